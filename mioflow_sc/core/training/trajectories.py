"""The stored trajectories: samples of the Markov chain, joined by the neural ODE."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from mioflow_sc.core.dynamics.model import Flow
from mioflow_sc.core.ot.measure import EmpiricalMeasure
from mioflow_sc.core.ot.sampling import sample_categorical, sample_stratified
from mioflow_sc.core.transitions.markov_chain import MarkovChain

_GRID_STEPS = 48
_CANDIDATES_PER_BLOCK = 1024
_RAKING_SWEEPS = 5


@dataclass(frozen=True)
class TrajectorySample:
    """Weighted trajectories, which are NaN at times outside the course."""

    start_indices: np.ndarray  #: the cells of the first time point, shape (n_paths,)
    states: np.ndarray  #: shape (n_times, n_paths, n_dims)
    weights: np.ndarray  #: shape (n_times, n_paths); the initial mean is 1


def make_time_grid(time_points: np.ndarray) -> np.ndarray:
    """Return about 50 times that include `time_points` and resolve the short intervals."""
    durations = np.diff(time_points)
    fractions = (durations / durations.sum() + 1 / len(durations)) / 2
    counts = np.maximum(np.rint(_GRID_STEPS * fractions + 1e-6), 2).astype(int)
    spans = zip(pairwise(time_points), counts, strict=True)
    return np.r_[*(np.linspace(a, b, n, endpoint=False) for (a, b), n in spans), time_points[-1]]


def sample_trajectories(
    chain: MarkovChain, flow: Flow, times: np.ndarray, n_paths: int, rng: np.random.Generator
) -> TrajectorySample:
    """Sample `n_paths` trajectories that pass through an observed cell at each time point.

    Within an interval a trajectory follows the ODE, plus a linear term that takes it to its cell.
    A flow that was not trained on the chain gives samples of its own SDE instead.
    """
    if not flow.field.has_score:
        return _sample_sde(chain.data.marginals[0], flow, times, n_paths, rng)
    cells, weights = _sample_cell_sequences(chain, n_paths, rng)
    knots = [marginal.points[i] for marginal, i in zip(chain.data.marginals, cells, strict=True)]
    states = np.full((len(times), *knots[0].shape), np.nan, np.float32)
    log_weights = np.full(states.shape[:2], np.nan, np.float32)
    for step, (start, end) in enumerate(pairwise(flow.time_points)):
        mask = (times >= start) & (times <= end)
        solution = flow.simulate(knots[step], times[mask])[0]
        progress = np.array([flow.time_warp.warp_time(time) - step for time in times[mask]])
        states[mask] = solution + progress[:, None, None] * (knots[step + 1] - solution[-1])
        fractions = ((times[mask] - start) / (end - start))[:, None]
        log_weights[mask] = np.log(weights[step]) + fractions * np.log(
            weights[step + 1] / weights[step]
        )
    return TrajectorySample(cells[0], states, np.exp(log_weights))


def _sample_sde(
    source: EmpiricalMeasure, flow: Flow, times: np.ndarray, n_paths: int, rng: np.random.Generator
) -> TrajectorySample:
    """Integrate the SDE from the first `n_paths` cells of `source`, repeated if there are fewer."""
    cells = np.arange(n_paths) % len(source)
    states = np.full((len(times), n_paths, source.points.shape[1]), np.nan, np.float32)
    weights = np.full(states.shape[:2], np.nan, np.float32)
    mask = (times >= flow.time_points[0]) & (times <= flow.time_points[-1])
    states[mask], weights[mask] = flow.simulate(source.points[cells], times[mask], rng)
    return TrajectorySample(cells, states, weights)


def _sample_cell_sequences(
    chain: MarkovChain, n_paths: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return the cell indices and the weights of paths, each of shape (n_time_points, n_paths).

    Many candidates are subsampled by their terminal cluster, so that rare states keep paths.
    """
    marginals = chain.data.marginals
    n_blocks = len(chain.blocks[0].indices)
    per_block = max(_CANDIDATES_PER_BLOCK, -(-n_paths // n_blocks))
    candidates = [np.resize(np.arange(len(marginals[0])), n_blocks * per_block)]
    masses = [
        (marginals[0].weights / np.bincount(candidates[0], minlength=len(marginals[0])).clip(1))[
            candidates[0]
        ]
    ]
    for coupling, source, growth in zip(
        chain.couplings, chain.data.denoised, chain.growth, strict=False
    ):
        kernel = coupling.forward
        order = rng.permutation(n_blocks * per_block)
        queries = kernel.center(source[candidates[-1][order]]).unflatten(0, (n_blocks, -1))
        quantiles = queries.new_tensor(rng.random((n_blocks, per_block, 1)))
        choices = sample_categorical(kernel.compute_probabilities(queries), quantiles)[..., 0]
        masses.append(masses[-1] * growth[candidates[-1]])
        candidates.append(
            kernel.indices.gather(1, choices).flatten().cpu().numpy()[np.argsort(order)]
        )

    clusters = [chain.assign_clusters(step) for step in range(len(marginals))]
    priority = masses[0] / masses[0].sum() + masses[-1] / masses[-1].sum()
    (selected,), (importance,) = sample_stratified(
        priority / 2, clusters[-1][candidates[-1]], n_paths, rng
    )
    selected = selected[importance > 0]
    cells = np.array(candidates)[:, selected]
    weights = np.array(masses)[:, selected] * importance[importance > 0] / priority[selected]
    targets = [np.bincount(c, m.weights) for c, m in zip(clusters, marginals, strict=True)]
    weights = _rake(weights, [c[i] for c, i in zip(clusters, cells, strict=True)], targets)
    sizes = np.ones(len(marginals)) if chain.data.sizes is None else chain.data.sizes
    return cells, weights * (sizes / sizes[0] / weights.mean(axis=1))[:, None]


def _rake(
    weights: np.ndarray, clusters: Sequence[np.ndarray], targets: Sequence[np.ndarray]
) -> np.ndarray:
    """Rescale whole paths until each cluster has its observed mass, exactly so at the end."""
    for _ in range(_RAKING_SWEEPS):
        for step, (labels, target) in enumerate(zip(clusters, targets, strict=True)):
            totals = np.bincount(labels, weights[step] / weights[step].sum())
            weights = weights * (target[labels] / totals[labels])
    return weights

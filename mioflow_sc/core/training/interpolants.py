"""Cubic interpolants between coupled cells: the mean paths of the Brownian bridges."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, normalize

from mioflow_sc.core.ot.sampling import sample_categorical
from mioflow_sc.core.ot.sinkhorn import compute_cost
from mioflow_sc.core.runtime.context import TrainingContext
from mioflow_sc.core.transitions.couplings import TransitionKernel
from mioflow_sc.core.transitions.markov_chain import MarkovChain

PAIRS_PER_BLOCK = 256
_N_NEIGHBORS = 12


@dataclass(frozen=True)
class CubicInterpolants:
    """Paths `(1 - u) x0 + u x1 + u (1 - u) ((1 - u) c0 + u c1)` for `u` in [0, 1]."""

    controls: Tensor  #: (x0, x1, c0, c1), shape (..., n_paths, 4, n_dims)
    log_growth: Tensor  #: over the interval, shape (..., n_paths)


def evaluate_interpolants(controls: Tensor, u: Tensor) -> tuple[Tensor, Tensor]:
    """Return the position and its derivative at the progress `u` of shape (..., 1)."""
    start, end, early, late = controls.unbind(dim=-2)
    curvature = torch.lerp(early, late, u)
    position = torch.lerp(start, end, u) + u * (1 - u) * curvature
    return position, end - start + (1 - 2 * u) * curvature + u * (1 - u) * (late - early)


def sample_interpolants(
    chain: MarkovChain,
    step: int,
    points: Sequence[np.ndarray],
    curvature_weights: np.ndarray,
    bridge_variance: float,
    context: TrainingContext,
) -> CubicInterpolants:
    """Sample pairs from the coupling of interval `step`, and join each by a cubic.

    `points` holds the standardized cells of each time point, and `bridge_variance` is the variance
    of the bridges at their midpoint. `curvature_weights` has shape (2, 4).
    """
    steps = range(max(step - 1, 0), min(step + 3, len(points)))
    cells = {k: context.to_tensor(points[k][chain.blocks[k].indices]) for k in steps}
    weights = {k: context.to_tensor(chain.blocks[k].weights) for k in steps}
    growth = context.to_tensor(chain.growth[step][chain.blocks[step].indices])
    n_blocks = len(growth)

    def compute_probabilities(kernel: TransitionKernel, k: int, indices: Tensor) -> Tensor:
        queries = kernel.center(chain.data.denoised[k][chain.blocks[k].indices])
        return kernel.compute_probabilities(_gather(queries, indices))

    # The mixture covers the cells that die as well as the few that expand.
    ranks = torch.arange(PAIRS_PER_BLOCK, device=context.device)
    quantiles = (ranks + context.sample_uniform(n_blocks, 1)) / PAIRS_PER_BLOCK
    sources = sample_categorical(weights[step] * (1 + growth), quantiles)
    probabilities = compute_probabilities(chain.couplings[step].forward, step, sources)
    quantiles = context.sample_uniform(n_blocks, PAIRS_PER_BLOCK, 1)
    targets = sample_categorical(probabilities, quantiles)[..., 0]
    previous = start = _gather(cells[step], sources)
    following = end = _gather(cells[step + 1], targets)
    if step - 1 in steps:
        kernel = chain.couplings[step - 1].backward
        previous = compute_probabilities(kernel, step, sources) @ cells[step - 1]
    if step + 2 in steps:
        kernel = chain.couplings[step + 1].forward
        following = compute_probabilities(kernel, step + 1, targets) @ cells[step + 2]

    # The curvature of one path is mostly sampling noise, so it is averaged over similar paths.
    pairs = torch.cat([start, end], dim=-1)
    similar = _find_neighbors(compute_cost(pairs, pairs))
    knots = torch.stack([_average_neighbors(x, similar) for x in (previous, start, end, following)])
    curvatures = torch.tensordot(context.to_tensor(curvature_weights), knots, 1)

    midpoints = (start + end) / 2 + curvatures.mean(dim=0) / 4
    observed = torch.cat(list(cells.values()), dim=1)
    is_padding = torch.cat(list(weights.values()), dim=1) == 0
    offsets = _compute_manifold_offsets(start, midpoints, end, observed, is_padding)
    offsets = _average_neighbors(offsets, similar)
    chords = normalize(knots[2] - knots[1], dim=-1)
    offsets = offsets - (offsets * chords).sum(dim=-1, keepdim=True) * chords
    offsets += _compute_variance_offsets(start - knots[1], end - knots[2], bridge_variance)

    controls = torch.stack([start, end, *(curvatures + 4 * offsets)], dim=-2)
    return CubicInterpolants(controls.flatten(0, 1), growth.gather(1, sources).log().flatten())


def _gather(points: Tensor, indices: Tensor) -> Tensor:
    return points.take_along_dim(indices[..., None], dim=1)


def _find_neighbors(cost: Tensor, *, n_skipped: int = 0) -> Tensor:
    """Return each row's cheapest columns after `n_skipped`, shape (n_blocks, n_rows, k)."""
    k = min(_N_NEIGHBORS, cost.shape[-1] // 2)
    return cost.topk(k + n_skipped, largest=False).indices[..., n_skipped:]


def _average_neighbors(values: Tensor, neighbors: Tensor) -> Tensor:
    """Return the mean of `values` (n_blocks, n, n_dims) over each row of `neighbors`."""
    offsets = values.shape[1] * torch.arange(len(values), device=values.device)[:, None, None]
    means = embedding_bag((neighbors + offsets).flatten(0, 1), values.flatten(0, 1), mode="mean")
    return means.unflatten(0, neighbors.shape[:2])


def _compute_manifold_offsets(
    start: Tensor, midpoints: Tensor, end: Tensor, cells: Tensor, is_padding: Tensor
) -> Tensor:
    """Return one mean-shift step from each midpoint toward the observed `cells`.

    Observed cells also differ from the mean of their neighbors. That part is subtracted, or the
    step would shrink the distribution.
    """
    # Up to a constant in each row, the cost is one matrix product.
    norms = cells.square().sum(dim=-1).masked_fill(is_padding, torch.finfo(cells.dtype).max / 2)

    def shift(points: Tensor, n_skipped: int) -> Tensor:
        cost = torch.baddbmm(norms[:, None], points, cells.mT, alpha=-2)
        return _average_neighbors(cells, _find_neighbors(cost, n_skipped=n_skipped)) - points

    return shift(midpoints, 0) - (shift(start, 1) + shift(end, 1)) / 2


def _compute_variance_offsets(start: Tensor, end: Tensor, bridge_variance: float) -> Tensor:
    """Return the offsets that give the noisy midpoints the variance of the end points.

    `start` and `end` are deviations from the local mean. Interpolation averages out a quarter of
    the variance of their difference, and the bridge adds `bridge_variance`.
    """
    midpoints = (start + end) / 2
    variances = midpoints.square().mean(dim=(0, 1))
    deficits = (end - start).square().mean(dim=(0, 1)) / 4 - bridge_variance
    return midpoints * ((1 + (deficits / (variances + 1e-12)).clamp(-0.5, 1)).sqrt() - 1)

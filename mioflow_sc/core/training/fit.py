"""Training of a batch of neural SDEs, phase by phase."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import ceil

import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence

from mioflow_sc.core.arrays.pca import compute_center_and_scale
from mioflow_sc.core.dynamics.model import Flow
from mioflow_sc.core.dynamics.time_warp import TimeWarp
from mioflow_sc.core.dynamics.vector_field import VectorField
from mioflow_sc.core.nn.tensor_tree import select_member
from mioflow_sc.core.runtime.context import TrainingContext
from mioflow_sc.core.runtime.parallel import limit_threads, map_in_threads
from mioflow_sc.core.training.bridge_matching import Bridges, train_drift, train_growth
from mioflow_sc.core.training.gaussian_process import fit_interpolation
from mioflow_sc.core.training.interpolants import CubicInterpolants, sample_interpolants
from mioflow_sc.core.training.settings import FlowSettings
from mioflow_sc.core.training.simulation import LOSS_TERMS, Marginals, Phase, train_phase
from mioflow_sc.core.transitions.markov_chain import MarkovChain
from mioflow_sc.core.transitions.time_course import TimeCourseData

#: The loss at each step, by (phase, term).
History = dict[tuple[str, str], np.ndarray]

_GROWTH_STEPS = 200
_REFERENCE_INTERVALS = 4  #: the course length for which the step counts are stated
_WARM_START_EXPONENT = 0.75  #: below 1, because neighboring intervals of a long course are similar
_RELATIVE_VARIANCE_FLOOR = 0.03  #: of the bridges, as a fraction of epsilon
_MAX_CALIBRATION_CELLS = 1000


@dataclass(frozen=True)
class FlowFit:
    """A trained flow and its loss history."""

    flow: Flow
    history: History


def compute_step_counts(data: TimeCourseData, settings: FlowSettings) -> dict[str, int]:
    """Return the number of steps of each phase."""
    length = max(data.n_intervals / _REFERENCE_INTERVALS, 1)
    return {
        "growth": round(_GROWTH_STEPS * length**0.5) * data.growth,
        "warm start": round(settings.warm_start_steps * length**_WARM_START_EXPONENT),
        "local": settings.local_steps,
        "global": ceil(settings.global_steps / length**0.5),  # each step spans every interval
    }


def fit_flows(
    chains: Sequence[MarkovChain], settings: FlowSettings, context: TrainingContext
) -> list[FlowFit]:
    """Train one flow for each chain, as one batch.

    The chains have equal numbers of time points and dimensions, and all or none have growth.
    """
    with limit_threads():
        problems = [_prepare_problem(chain, settings, context) for chain in chains]
        field = VectorField.initialize(
            len(problems[0].center),
            context.to_tensor(np.stack([each.noise for each in problems])),
            settings.width,
            context,
            growth=chains[0].data.growth,
            has_score=settings.warm_start_steps > 0,
        )
        bridges = Bridges(
            _stack_interpolants([each.interpolants for each in problems]),
            context.to_tensor(np.stack([each.variance_floors for each in problems])),
        )
        losses = _train_field(
            field,
            bridges,
            _stack_marginals(chains, problems, context),
            compute_step_counts(chains[0].data, settings),
            settings,
            context,
        )

        fits = []
        for index, (chain, problem) in enumerate(zip(chains, problems, strict=True)):
            log_sizes = np.zeros(len(chain.data.time_points))
            flow = Flow(
                problem.time_warp,
                problem.center,
                problem.scale,
                select_member(field, index),
                log_sizes,
                settings.solver,
            )
            history = {key: values[index] for key, values in losses.items()}
            fits.append(FlowFit(_calibrate_total_mass(flow, chain.data), history))
        return fits


@dataclass(frozen=True)
class _Problem:
    """The training targets of one member, in its standardized coordinates."""

    center: np.ndarray
    scale: float
    time_warp: TimeWarp
    noise: np.ndarray  #: sigma of each interval
    variance_floors: np.ndarray
    interpolants: CubicInterpolants


def _prepare_problem(
    chain: MarkovChain, settings: FlowSettings, context: TrainingContext
) -> _Problem:
    marginals = chain.data.marginals
    pooled = np.vstack([marginal.points[:_MAX_CALIBRATION_CELLS] for marginal in marginals])
    center, scale = compute_center_and_scale(pooled)
    points = [(marginal.points - center) / scale for marginal in marginals]
    means = (np.array([marginal.mean for marginal in marginals]) - center) / scale
    interpolation = fit_interpolation(chain.data.time_points, means)
    epsilon = np.array([coupling.epsilon for coupling in chain.couplings]) / scale**2
    noise = np.sqrt(epsilon / 2)  # the Schrodinger bridge of the squared Euclidean cost
    if settings.diffusion is not None:
        variance = np.mean([marginal.total_variance for marginal in marginals]) / len(center)
        noise = np.full_like(noise, settings.diffusion * np.sqrt(variance) / scale)

    floors = _RELATIVE_VARIANCE_FLOOR * epsilon
    variances = noise**2 / 4 + floors
    contexts = context.spawn(len(noise))

    def sample_interval(step: int) -> CubicInterpolants:
        weights = interpolation.curvature_weights[step]
        return sample_interpolants(chain, step, points, weights, variances[step], contexts[step])

    interpolants = _stack_interpolants(map_in_threads(sample_interval, range(len(noise))))
    time_warp = interpolation.time_warp
    if not settings.warm_start_steps:  # the fitted warp applies only to a field of interpolants
        time_warp = TimeWarp.make_linear(chain.data.time_points)
    return _Problem(center, scale, time_warp, noise, floors, interpolants)


def _stack_interpolants(items: Sequence[CubicInterpolants]) -> CubicInterpolants:
    return CubicInterpolants(
        torch.stack([each.controls for each in items]),
        torch.stack([each.log_growth for each in items]),
    )


def _stack_marginals(
    chains: Sequence[MarkovChain], problems: Sequence[_Problem], context: TrainingContext
) -> Marginals:
    points, weights = [], []
    for chain, problem in zip(chains, problems, strict=True):
        for step, marginal in enumerate(chain.data.marginals):
            order = np.argsort(chain.assign_clusters(step), kind="stable")
            points.append(
                context.to_tensor((marginal.points[order] - problem.center) / problem.scale)
            )
            weights.append(context.to_tensor(marginal.weights[order]))
    return Marginals(
        *(
            pad_sequence(each, batch_first=True).unflatten(0, (len(chains), -1))
            for each in (points, weights)
        )
    )


def _train_field(
    field: VectorField,
    bridges: Bridges,
    marginals: Marginals,
    step_counts: dict[str, int],
    settings: FlowSettings,
    context: TrainingContext,
) -> History:
    """Run every phase; each loss has shape (n_members, n_steps)."""
    losses = {}
    if n_steps := step_counts["growth"]:
        losses["growth", "growth"] = train_growth(field, bridges, n_steps, context)
    if n_steps := step_counts["warm start"]:
        losses["warm start", "flow matching"] = train_drift(
            field, bridges, n_steps, settings.learning_rate, context
        )
    phases: tuple[Phase, ...] = ("local", "global")
    for phase in phases:
        if n_steps := step_counts[phase]:
            terms = train_phase(field, marginals, phase, n_steps, settings, context)
            losses |= {(phase, term): terms[..., i] for i, term in enumerate(LOSS_TERMS)}
    return losses


def _calibrate_total_mass(flow: Flow, data: TimeCourseData) -> Flow:
    """Offset the growth so that the total mass stays 1, or follows the true population sizes."""
    if not data.growth:
        return flow
    log_totals = [0.0]
    for step, marginal in enumerate(data.marginals[:-1]):
        sample = marginal[:_MAX_CALIBRATION_CELLS]
        factors = flow.push_forward(sample.points, *data.time_points[step : step + 2])[1]
        log_totals.append(np.log(sample.weights @ factors))
    log_sizes = 0.0 if data.sizes is None else np.log(data.sizes / data.sizes[0])
    return replace(flow, log_sizes=log_sizes - np.cumsum(log_totals))

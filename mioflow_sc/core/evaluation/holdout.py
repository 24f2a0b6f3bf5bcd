"""Leave-one-time-point-out cross-validation, with simple baselines."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any, Literal

import numpy as np

from mioflow_sc.core.autoencoder.model import Autoencoder
from mioflow_sc.core.autoencoder.training import MAX_CELLS, fit_autoencoders
from mioflow_sc.core.ot.exact import compute_exact_coupling, sample_from_coupling
from mioflow_sc.core.ot.measure import EmpiricalMeasure
from mioflow_sc.core.ot.metrics import METRICS, compute_metrics
from mioflow_sc.core.runtime.context import TrainingContext
from mioflow_sc.core.runtime.parallel import map_in_threads
from mioflow_sc.core.training.batching import map_batches
from mioflow_sc.core.training.fit import fit_flows
from mioflow_sc.core.training.settings import FlowSettings
from mioflow_sc.core.transitions.markov_chain import MarkovChain
from mioflow_sc.core.transitions.time_course import TimeCourseData

Start = Literal["previous", "first"]
#: The value of each metric, by method.
Scores = dict[str, dict[str, float]]

MODEL = "MIOFlow"
FLOOR = "sampling floor"
BASELINES = PREVIOUS, NEIGHBORS, STATIC = "previous snapshot", "both neighbours", "static OT"
_MAX_SCORED_CELLS = 1000
_MAX_REPEATS = 8


def cross_validate(
    conditions: Sequence[TimeCourseData],
    start: Start,
    autoencoder_options: dict[str, Any] | None,
    settings: FlowSettings,
    context: TrainingContext,
) -> dict[tuple[int, float], Scores]:
    """Refit without each inner time point; return scores by (condition index, held-out time).

    `autoencoder_options` are passed to `fit_autoencoders`; None fits the flow in the input space.
    """
    folds = sorted((t, i) for i, data in enumerate(conditions) for t in data.time_points[1:-1])
    times = sorted({time for time, _ in folds})
    autoencoders: dict[float, Autoencoder | None] = dict.fromkeys(times)
    if autoencoder_options is not None:
        datasets = [_pool_cells(conditions, time, context.rng) for time in times]
        fit = partial(_fit_autoencoder_batch, autoencoder_options)
        autoencoders = dict(
            zip(times, map_batches(fit, datasets, [None] * len(times), context), strict=True)
        )

    problems = [(conditions[i].drop_time_point(t), autoencoders[t], t) for t, i in folds]
    keys = [(data.n_intervals, model and model.n_comps) for data, model, _ in problems]
    predictions = map_batches(partial(_predict_batch, start, settings), problems, keys, context)
    jobs = zip(predictions, folds, context.spawn(len(folds)), strict=True)
    scores = map_in_threads(
        lambda job: _score_fold(job[0], conditions[job[1][1]], job[1][0], job[2].rng), jobs
    )
    return {(index, time): each for (time, index), each in zip(folds, scores, strict=True)}


def _pool_cells(
    conditions: Sequence[TimeCourseData], time: float, rng: np.random.Generator
) -> np.ndarray:
    """Return a sample of the cells that are not at `time`; conditions repeat their baseline."""
    points = np.vstack(
        [m.points for data in conditions for m in data.drop_time_point(time).marginals]
    )
    return rng.permutation(np.unique(points, axis=0))[:MAX_CELLS]


def _fit_autoencoder_batch(
    options: dict[str, Any], datasets: list[np.ndarray], context: TrainingContext
) -> list[Autoencoder]:
    return [fit.model for fit in fit_autoencoders(datasets, context, **options)]


def _predict_batch(
    start: Start,
    settings: FlowSettings,
    problems: list[tuple[TimeCourseData, Autoencoder | None, float]],
    context: TrainingContext,
) -> list[EmpiricalMeasure]:
    """Fit a flow to each (training data, autoencoder, time), and predict the cells at that time."""
    latent = [
        data if model is None else data.transform(model.encode) for data, model, _ in problems
    ]
    chains = [MarkovChain.fit(data, context.rng, device=context.device) for data in latent]
    predictions = []
    for (data, model, time), encoded, fit in zip(
        problems, latent, fit_flows(chains, settings, context), strict=True
    ):
        step = int(np.searchsorted(data.time_points, time)) - 1 if start == "previous" else 0
        source = encoded.marginals[step].points[:_MAX_SCORED_CELLS]
        points, factors = fit.flow.push_forward(source, data.time_points[step], time, context.rng)
        if model is not None:
            points = model.decode_with_residual(data.marginals[step].points[: len(points)], points)
        predictions.append(EmpiricalMeasure.from_points(points, factors))
    return predictions


def _score_fold(
    predicted: EmpiricalMeasure, data: TimeCourseData, time: float, rng: np.random.Generator
) -> Scores:
    """Score each method against held-out cells, with one sample size for all methods.

    Every metric decreases with the sample size, so only equal sizes are comparable.
    """
    step = int(np.searchsorted(data.time_points, time))
    before, held_out, after = data.marginals[step - 1 : step + 2]
    fraction = np.interp(time, data.time_points[[step - 1, step + 1]], [0, 1])
    static = _interpolate_displacement(before, after, float(fraction), rng)
    measures = {MODEL: predicted, PREVIOUS: before, NEIGHBORS: after, STATIC: static}
    size = max(min(len(held_out) // 2, *map(len, measures.values()), _MAX_SCORED_CELLS), 1)
    repeats = []
    for _ in range(min(_MAX_SCORED_CELLS // size, _MAX_REPEATS)):
        shuffled = held_out[rng.permutation(len(held_out))]
        samples = [each[rng.permutation(len(each))[:size]] for each in measures.values()]
        samples.append(shuffled[-size:])
        repeats.append([list(compute_metrics(each, shuffled[:size]).values()) for each in samples])
    means = dict(zip([*measures, FLOOR], np.mean(repeats, axis=0), strict=True))
    means[NEIGHBORS] = (means[PREVIOUS] + means[NEIGHBORS]) / 2
    return {method: dict(zip(METRICS, row, strict=True)) for method, row in means.items()}


def _interpolate_displacement(
    source: EmpiricalMeasure, target: EmpiricalMeasure, fraction: float, rng: np.random.Generator
) -> EmpiricalMeasure:
    """Return the McCann interpolant of the exact coupling at `fraction`."""
    source = source[:_MAX_SCORED_CELLS]
    target = target[:_MAX_SCORED_CELLS]
    ends = target.points[sample_from_coupling(compute_exact_coupling(source, target), rng)]
    return EmpiricalMeasure.from_points(source.points + fraction * (ends - source.points))

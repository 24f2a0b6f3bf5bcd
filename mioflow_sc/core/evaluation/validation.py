"""Scores of a flow at each time point, on validation cells that it did not train on."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mioflow_sc.core.arrays.distances import compute_squared_distances
from mioflow_sc.core.dynamics.model import Flow
from mioflow_sc.core.ot.measure import EmpiricalMeasure
from mioflow_sc.core.ot.metrics import compute_energy_distance, compute_mean_distance
from mioflow_sc.core.transitions.time_course import TimeCourseData

MIN_VALIDATION_CELLS = 8  #: a time point that cannot spare this many is not scored
_MAX_CELLS = 400
# A fit is poor if its error exceeds both this fraction of the change from the first time point,
# and this fraction of the mean distance between cells.
_MAX_FRACTION_OF_CHANGE = 0.25
_MAX_FRACTION_OF_DISTANCE = 0.05


@dataclass(frozen=True)
class ValidationScore:
    """Unbiased energy distances to the validation cells of one time point.

    The field names are the columns of the stored `report`.
    """

    time: float
    n_unseen: int  #: the number of validation cells
    model: float = np.nan  #: from the initial cells, pushed forward by the flow
    unmoved: float = np.nan  #: from the initial cells
    floor: float = np.nan  #: from the training cells of the same time point
    poor: bool = False


def split_train_validation(data: TimeCourseData) -> tuple[TimeCourseData, list[np.ndarray]]:
    """Return the data without about 5% of each time point but the first, and those points."""
    masks = []
    for step, marginal in enumerate(data.marginals):
        can_split = step > 0 and len(marginal) >= 10 * MIN_VALIDATION_CELLS
        n_validation = max(len(marginal) // 20, MIN_VALIDATION_CELLS) if can_split else 0
        masks.append(np.arange(len(marginal)) < len(marginal) - n_validation)
    validation = [m.points[~mask] for m, mask in zip(data.marginals, masks, strict=True)]
    return data.reweight(masks), validation


def evaluate_marginals(
    flow: Flow, train: TimeCourseData, validation: Sequence[np.ndarray], rng: np.random.Generator
) -> list[ValidationScore]:
    """Sample the SDE from the first time point, and score it at each later one."""
    initial = train.marginals[0][:_MAX_CELLS]
    positions, factors = flow.simulate(initial.points, train.time_points, rng)
    scores = []
    for step, time in enumerate(train.time_points[1:], start=1):
        if not len(validation[step]):
            scores.append(ValidationScore(time, 0))
            continue
        target = EmpiricalMeasure.from_points(validation[step])
        observed = train.marginals[step][:_MAX_CELLS]
        predicted = EmpiricalMeasure.from_points(positions[step], initial.weights * factors[step])
        model, unmoved, floor = (
            compute_energy_distance(m, target) for m in (predicted, initial, observed)
        )
        model_distances, floor_distances = (
            m.weights @ np.sqrt(compute_squared_distances(m.points, target.points))
            for m in (predicted, observed)
        )
        # The standard error of `model - floor` over the validation cells.
        error = 2 * np.std(model_distances - floor_distances, ddof=1) / np.sqrt(len(target))
        tolerance = max(
            _MAX_FRACTION_OF_CHANGE * (unmoved - floor),
            _MAX_FRACTION_OF_DISTANCE * compute_mean_distance(observed),
        )
        is_poor = bool(model - floor - 2 * error > tolerance + 1e-2 * flow.scale)
        scores.append(ValidationScore(time, len(target), model, unmoved, floor, is_poor))
    return scores

"""The training data of each condition."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from mioflow_sc._adata.inputs.cells import compute_canonical_order
from mioflow_sc._adata.inputs.design import Condition, Design
from mioflow_sc._adata.inputs.obs import read_numbers
from mioflow_sc.core.arrays.chunks import Matrix, take_rows
from mioflow_sc.core.arrays.pca import check_not_constant, find_inliers
from mioflow_sc.core.ot.measure import EmpiricalMeasure
from mioflow_sc.core.ot.sampling import MAX_CELLS
from mioflow_sc.core.transitions.time_course import TimeCourseData

if TYPE_CHECKING:
    from anndata import AnnData

#: The true number of cells by time label; with arms, such a mapping for each arm.
Sizes = Mapping[Any, float] | Mapping[Any, Mapping[Any, float]]

FEW_CELLS = 20
_MAX_PRIOR_RANGE = 20


@dataclass(frozen=True)
class ConditionData:
    """The time course of one condition, and the AnnData indices of its cells per time point."""

    arm: Condition
    time_course: TimeCourseData
    rows: list[np.ndarray]


def load_training_data(
    adata: AnnData,
    design: Design,
    points: Matrix,
    *,
    growth: bool,
    prior_key: str | None = None,
    sizes: Sizes | None = None,
) -> list[ConditionData]:
    """Load a bounded sample of each time point, so that training does not grow with the data."""
    if not growth and (prior_key is not None or sizes is not None):
        raise ValueError("`growth_prior` and `population_sizes` need `growth=True`.")
    prior = None if prior_key is None else _read_prior(adata, prior_key)
    true_sizes = {
        a.name: None if sizes is None else _read_population_sizes(design, a, sizes)
        for a in design.arms
    }
    snapshots = design.index_snapshots(adata, compute_canonical_order(adata.obs_names))
    conditions = []
    for arm in design.arms:
        _warn_of_few_cells(design, arm)
        rows = [indices[:MAX_CELLS] for indices in snapshots[arm.name]]
        data = gather_condition(arm, rows, take_rows(points, np.concatenate(rows)), growth, prior)
        check_not_constant(np.vstack([each.points for each in data.time_course.marginals]))
        conditions.append(
            replace(data, time_course=replace(data.time_course, sizes=true_sizes[arm.name]))
        )
    return conditions


def gather_condition(
    arm: Condition,
    rows: list[np.ndarray],
    points: np.ndarray,
    growth: bool,
    prior: np.ndarray | None,
) -> ConditionData:
    """Split the concatenated `points` of `rows` by time point, and drop extreme outliers.

    `prior` has a value for each cell of the AnnData.
    """
    boundaries = np.cumsum([len(indices) for indices in rows[:-1]])
    # A time point that consists of outliers is kept: its cells are all there is to fit.
    masks = [m if m.any() else ~m for m in np.split(find_inliers(points), boundaries)]
    rows = [indices[mask] for indices, mask in zip(rows, masks, strict=True)]
    marginals = [
        EmpiricalMeasure.from_points(each[mask].astype(float))
        for each, mask in zip(np.split(points, boundaries), masks, strict=True)
    ]
    priors = None if prior is None else [prior[indices] for indices in rows]
    return ConditionData(arm, TimeCourseData(arm.time_points, marginals, growth, priors), rows)


def _read_prior(adata: AnnData, key: str) -> np.ndarray:
    prior = read_numbers(adata, key)
    if np.ptp(prior) > _MAX_PRIOR_RANGE:
        raise ValueError(
            f"Expected obs[{key!r}] to be a log fold change over a mean interval, with a range "
            f"below {_MAX_PRIOR_RANGE}; found {np.ptp(prior):.3g}. Scale it down."
        )
    return prior


def _read_population_sizes(design: Design, arm: Condition, sizes: Mapping[Any, Any]) -> np.ndarray:
    """Return an arm's size at each time point; shared ones may be listed under the baseline."""
    entries = list(sizes.items())
    if design.condition_key is not None:
        if not all(isinstance(value, Mapping) for value in sizes.values()):
            raise ValueError("With arms, expected `population_sizes={arm: {time: size}}`.")
        by_arm = {str(name): value for name, value in sizes.items()}
        baseline_sizes = by_arm.get(design.baseline or "", {}).items()
        entries = [(t, n) for t, n in baseline_sizes if design.axis.resolve(t) in arm.shared_times]
        entries += by_arm.get(arm.name, {}).items()
    known = {design.axis.resolve(label): size for label, size in entries}
    values = np.array([known.get(time, np.nan) for time in arm.time_points], float)
    if not (usable := np.isfinite(values) & (values > 0)).all():
        raise ValueError(
            f"Expected a size above 0 in `population_sizes` for each time point of arm "
            f"{arm.name!r}; found none for {arm.time_points[~usable].tolist()}."
        )
    return values


def _warn_of_few_cells(design: Design, arm: Condition) -> None:
    names = dict(zip(design.axis.points, design.axis.names(), strict=True))
    counts = zip(arm.time_points, arm.n_cells, strict=True)
    if few := [f"{names[time]} ({n} cells)" for time, n in counts if n < FEW_CELLS]:
        where = f" of arm {arm.name!r}" if design.condition_key else ""
        warnings.warn(
            f"Very few cells stand for time point {', '.join(few)}{where}, and every path must "
            "pass through them. Consider dropping or merging it.",
            stacklevel=5,
        )

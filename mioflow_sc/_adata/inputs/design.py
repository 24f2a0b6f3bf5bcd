"""The design of an experiment: which cells belong to which time point of which arm."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import pandas as pd

from mioflow_sc._adata.inputs.obs import Groups, read_groups
from mioflow_sc._adata.lookup import make_key_error
from mioflow_sc._adata.time.axis import TimeAxis, read_time_axis

if TYPE_CHECKING:
    from anndata import AnnData

DEFAULT_CONDITION = "all"

TimeMap: TypeAlias = Mapping[Any, Any] | pd.Series


@dataclass(frozen=True)
class Condition:
    """One condition's time course."""

    name: str
    time_points: np.ndarray
    n_cells: np.ndarray  #: at each time point
    shared_times: np.ndarray  #: the time points whose cells come from the baseline


@dataclass(frozen=True)
class Design:
    """The columns of `obs` that describe the experiment, and the arms found in them."""

    axis: TimeAxis
    condition_key: str | None
    baseline: str | None
    sample_key: str | None
    arms: list[Condition]

    def get_arm(self, name: object = None) -> Condition:
        """Return the condition `name`, which may be None if there is only one."""
        arms = {arm.name: arm for arm in self.arms}
        if name is None and len(arms) == 1:
            return self.arms[0]
        if name is None:
            raise ValueError(f"Name the arm to follow with `arm=`: one of {list(arms)}.")
        if str(name) not in arms:
            raise make_key_error(name, arms, "the fitted arms")
        return arms[str(name)]

    def get_arm_index(self, name: str) -> int:
        """Return the index in `arms` of the condition `name`."""
        return [arm.name for arm in self.arms].index(name)

    def read_condition_labels(self, adata: AnnData) -> Groups:
        """Return each cell's condition."""
        return _read_labels(adata, self.condition_key)

    def read_replicates(self, adata: AnnData) -> Groups:
        """Return each cell's replicate."""
        return _read_labels(adata, self.sample_key)

    def get_cell_mask(self, arm: Condition, conditions: Groups, times: np.ndarray) -> np.ndarray:
        """Return the mask of the cells of `arm`, including its baseline cells."""
        shared = conditions.mask(self.baseline) & np.isin(times, arm.shared_times)
        return conditions.mask(arm.name) | shared

    def index_snapshots(self, adata: AnnData, order: np.ndarray) -> dict[str, list[np.ndarray]]:
        """Return the cell indices per condition and time point, sorted as in `order`.

        Raises ValueError for a subset, on which a comparison of paths with cells would be biased.
        """
        times = self.axis.get_cell_times(adata)
        conditions = self.read_condition_labels(adata)
        snapshots = {}
        for arm in self.arms:
            rows = order[self.get_cell_mask(arm, conditions, times)[order]]
            arm_times = times[rows]
            snapshots[arm.name] = [rows[arm_times == time] for time in arm.time_points]
            counts = [len(indices) for indices in snapshots[arm.name]]
            if counts != arm.n_cells.tolist() or sum(counts) != len(rows):
                raise ValueError(
                    f"The flow was fitted on {arm.n_cells.tolist()} cells at its time points, and "
                    f"adata has {counts} of {len(rows)}. This call needs the cells of the fit: "
                    "make it before subsetting, or run `mf.tl.mioflow` again."
                )
        return snapshots


def read_design(
    adata: AnnData,
    time_key: str,
    time_map: TimeMap | None,
    condition_key: str | None,
    baseline: object = None,
    sample_key: str | None = None,
) -> Design:
    """Read the time axis and the conditions."""
    if isinstance(time_map, pd.Series):
        if (time_map.groupby(level=0, observed=True).nunique() > 1).any():
            raise ValueError(
                "Expected one time per label in `time_map`, found conflicting entries."
            )
        time_map = time_map.to_dict()
    axis = read_time_axis(adata, time_key, time_map)
    return read_conditions(adata, axis, condition_key, baseline, sample_key)


def read_conditions(
    adata: AnnData,
    axis: TimeAxis,
    condition_key: str | None,
    baseline: object = None,
    sample_key: str | None = None,
) -> Design:
    """Read the conditions on a given time axis. Each needs at least two time points."""
    times = axis.get_cell_times(adata)
    conditions = _read_labels(adata, condition_key)
    _read_labels(adata, sample_key)  # raises if the column is absent or incomplete
    baseline_name = None if baseline is None else str(baseline)
    if baseline_name is not None and condition_key is None:
        raise ValueError("`baseline` names one of the conditions, so it needs `condition_key`.")
    if baseline_name is not None and baseline_name not in conditions.names:
        raise make_key_error(baseline_name, conditions.names, f"obs[{condition_key!r}]")

    baseline_times = times[conditions.mask(baseline_name)]
    arms = []
    for name in conditions.names:
        arm_times = times[conditions.mask(name)]
        shared = (
            baseline_times[:0]
            if name == baseline_name
            else _select_shared_times(baseline_times, arm_times, name)
        )
        time_points, n_cells = np.unique(np.r_[shared, arm_times], return_counts=True)
        if len(time_points) > 1:
            arms.append(Condition(name, time_points, n_cells, np.unique(shared)))
        elif name != baseline_name:
            raise ValueError(
                f"Expected at least two time points in arm {name!r} of obs[{condition_key!r}], "
                f"found one. If it is the start of the others, pass `baseline={name!r}`."
            )
    return Design(axis, condition_key, baseline_name, sample_key, arms)


def _select_shared_times(
    baseline_times: np.ndarray, arm_times: np.ndarray, name: str
) -> np.ndarray:
    """Return the times of the baseline cells that precede the first time point of an arm."""
    if len(baseline_times) and arm_times.min() < baseline_times.min():
        raise ValueError(
            f"Arm {name!r} starts at {arm_times.min():g}, before its baseline at "
            f"{baseline_times.min():g}."
        )
    return baseline_times[
        (baseline_times < arm_times.min()) | (baseline_times == baseline_times.min(initial=np.inf))
    ]


def _read_labels(adata: AnnData, key: str | None) -> Groups:
    if key is None:
        return Groups(np.zeros(adata.n_obs, np.int16), [DEFAULT_CONDITION])
    return read_groups(adata, key, complete=True)

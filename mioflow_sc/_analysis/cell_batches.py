"""Selection of cells to integrate, in batches that share a condition and a start time."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from mioflow_sc._adata.inputs.cells import Cells, compute_canonical_order, select_cells
from mioflow_sc._adata.inputs.design import Condition, Design
from mioflow_sc._adata.inputs.matrices import check_finite, read_matrix
from mioflow_sc._analysis.fitted_model import FittedModel
from mioflow_sc.core.arrays.chunks import (
    CHUNK_ROWS,
    Matrix,
    check_dense_size,
    is_dask,
    map_rows,
    take_rows,
)

if TYPE_CHECKING:
    from anndata import AnnData

UNASSIGNED = -1


@dataclass(frozen=True)
class CellBatch:
    """At most `CHUNK_ROWS` cells with one condition and one start time."""

    arm: Condition
    start: float
    indices: np.ndarray  #: indices into the `CellSelection`


@dataclass(frozen=True)
class CellSelection:
    """Selected cells of an AnnData, in the requested order."""

    rows: np.ndarray  #: shape (n_selected,), indices into the AnnData
    inputs: np.ndarray  #: shape (n_selected, n_input_dims)
    times: np.ndarray  #: shape (n_selected,)
    batches: list[CellBatch]
    latent: np.ndarray | None = None  #: known latent states, which replace encoding `inputs`

    def get_arm_names(self) -> np.ndarray:
        """Return the name of the condition that each cell follows, shape (n_selected,)."""
        names = np.empty(len(self.rows), object)
        for batch in self.batches:
            names[batch.indices] = batch.arm.name
        return names


def select_cell_batches(fit: FittedModel, cells: Cells | None, arm: object = None) -> CellSelection:
    """Select cells of the fitted AnnData. None selects each condition's first time point."""
    adata = fit.adata
    times = fit.design.axis.get_cell_times(adata)
    if cells is None:
        rows = _find_initial_cells(fit.design, adata, times, arm)
    else:
        rows = select_cells(adata, cells)
    arms = resolve_conditions(fit.design, adata, times, rows, arm)
    return build_selection(fit.design, adata, fit.record.input_key, rows, times[rows], arms)


def build_selection(
    design: Design, adata: AnnData, key: str, rows: np.ndarray, times: np.ndarray, arms: np.ndarray
) -> CellSelection:
    """Load `rows` of the matrix `key`, and batch them by their `times` and condition indices."""
    matrix = read_matrix(adata, key)
    check_dense_size((len(rows), matrix.shape[1]), "Choose fewer `cells`.")
    inputs = take_rows(matrix, rows)
    check_finite(int((~np.isfinite(inputs).all(axis=1)).sum()), key)
    inputs = inputs.astype(np.promote_types(inputs.dtype, np.float32), copy=False)

    # In canonical order, a cell receives the same noise however the AnnData is sorted.
    order = compute_canonical_order(adata.obs_names[rows])
    batches = []
    for arm_index, arm in enumerate(design.arms):
        in_arm = order[arms[order] == arm_index]
        for start in np.unique(times[in_arm]):
            indices = in_arm[times[in_arm] == start]
            chunks = np.split(indices, range(CHUNK_ROWS, len(indices), CHUNK_ROWS))
            batches += [CellBatch(arm, float(start), chunk) for chunk in chunks]
    return CellSelection(rows, inputs, times, batches)


def resolve_conditions(
    design: Design,
    adata: AnnData,
    times: np.ndarray,
    rows: np.ndarray,
    arm: object,
    previous: np.ndarray | None = None,
) -> np.ndarray:
    """Return the index in `design.arms` of the flow that each of `rows` follows.

    Baseline cells that belong to `arm` follow it, and other cells follow their own condition, or
    `previous`, shape (len(rows),), if given. `times` has shape (adata.n_obs,).
    """
    if design.condition_key is None or design.condition_key not in adata.obs.columns:
        if arm is None and previous is not None and (previous != UNASSIGNED).all():
            return previous
        return np.full(len(rows), design.get_arm_index(design.get_arm(arm).name))
    conditions = design.read_condition_labels(adata)
    indices = index_conditions(design, conditions.names)[conditions.codes[rows]]
    if previous is not None:
        indices = previous.copy()
    if arm is not None or (indices == UNASSIGNED).any():
        chosen = design.get_arm(arm)
        is_member = design.get_cell_mask(chosen, conditions, times)[rows]
        indices[is_member] = design.get_arm_index(chosen.name)
    if len(unassigned := rows[indices == UNASSIGNED]):
        raise ValueError(
            f"{len(unassigned):,} cell(s), such as one with obs[{design.condition_key!r}] = "
            f"{conditions.names[conditions.codes[unassigned[0]]]!r} at time "
            f"{times[unassigned[0]]:g}, belong to no fitted arm and not to the baseline of "
            f"`arm={arm!r}`. Exclude them, or run `mf.tl.mioflow` with them."
        )
    return indices


def index_conditions(design: Design, names: list[str]) -> np.ndarray:
    """Return the index in `design.arms` of each name, or `UNASSIGNED`."""
    indices = {arm.name: index for index, arm in enumerate(design.arms)}
    return np.array([indices.get(name, UNASSIGNED) for name in names])


def map_cells(
    fit: FittedModel,
    arms: np.ndarray,
    function: Callable[[np.ndarray, int, float], np.ndarray],
    n_columns: int,
) -> Matrix:
    """Apply `function(latent, arm_index, time)` to all cells; shape (n_cells, n_columns)."""
    inputs = read_matrix(fit.adata, fit.record.input_key)
    if not is_dask(inputs):
        check_dense_size((fit.adata.n_obs, n_columns), "Hold the input as a Dask array.")
    autoencoder = fit.autoencoder  # a Dask task must not capture the AnnData

    def map_chunk(inputs: np.ndarray, arms: np.ndarray, times: np.ndarray) -> np.ndarray:
        latent = inputs.astype(float) if autoencoder is None else autoencoder.encode(inputs)
        result = np.empty((len(inputs), n_columns), np.float32)
        for arm in np.unique(arms):
            for time in np.unique(times[arms == arm]):
                mask = (arms == arm) & (times == time)
                result[mask] = function(latent[mask], arm, time)
        return result

    times = fit.design.axis.get_cell_times(fit.adata)
    return map_rows(map_chunk, inputs, arms, times, width=n_columns)


def _find_initial_cells(
    design: Design, adata: AnnData, times: np.ndarray, arm: object
) -> np.ndarray:
    conditions = design.read_condition_labels(adata)
    mask = np.zeros(len(times), bool)
    for condition in design.arms if arm is None else [design.get_arm(arm)]:
        mask |= design.get_cell_mask(condition, conditions, times) & (
            times == condition.time_points[0]
        )
    if not mask.any():
        raise ValueError("There is no cell of the first time point. Choose some with `cells=`.")
    return np.flatnonzero(mask)

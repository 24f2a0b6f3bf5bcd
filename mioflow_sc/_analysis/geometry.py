"""The inputs of the diffusion-geometry tools."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from mioflow_sc._adata.inputs.cells import compute_canonical_order
from mioflow_sc._adata.inputs.matrices import format_slot, read_matrix, read_representation
from mioflow_sc._adata.lookup import get_indices
from mioflow_sc._adata.store.geometry import PhateRecord
from mioflow_sc._adata.store.serialization import read_record
from mioflow_sc._analysis.cell_batches import select_cell_batches
from mioflow_sc._logging import logger
from mioflow_sc.core.arrays.chunks import Matrix, check_dense_size, take_rows
from mioflow_sc.core.arrays.neighbors import find_distinct_rows

if TYPE_CHECKING:
    from collections.abc import Sequence

    from anndata import AnnData

    from mioflow_sc._adata.inputs.design import Condition
    from mioflow_sc._analysis.fitted_model import FittedModel


MIN_POINTS = 3
_N_CHECKED_CELLS = 64


def read_points(adata: AnnData, keys: Sequence[str]) -> tuple[list[np.ndarray], np.ndarray]:
    """Return the distinct cells in each representation, and the point index of each cell."""
    matrices = [read_representation(adata, key) for key in keys]
    n_columns = sum(matrix.shape[1] for matrix in matrices)
    check_dense_size((adata.n_obs, n_columns), "Run `sc.pp.pca(adata)` and use its result.")
    order = compute_canonical_order(adata.obs_names)
    return _drop_duplicates([take_rows(matrix, order) for matrix in matrices], order, adata.n_obs)


def simulate_points(
    model: FittedModel, condition: Condition
) -> tuple[list[np.ndarray], np.ndarray]:
    """Integrate the distinct cells of `condition` to each of its time points, without noise.

    Return one matrix of shape (n_points, n_latent) for each time point, and the point index of
    each cell, which is -1 for cells outside the condition.
    """
    adata = model.adata
    design = model.design
    times = condition.time_points
    flow = model.get_models(condition).flow
    cells = design.get_cell_mask(
        condition, design.read_condition_labels(adata), design.axis.get_cell_times(adata)
    )
    selection = select_cell_batches(model, cells, condition.name)
    shape = len(times), len(selection.rows), model.record.trajectories.shape[2]
    check_dense_size(shape, "Subsample the cells.")
    states = np.empty(shape, np.float32)
    for batch in selection.batches:
        latent = model.encode(selection.inputs[batch.indices])
        forward_indices = np.flatnonzero(times >= batch.start)
        backward_indices = np.flatnonzero(times < batch.start)[::-1]
        for time_indices in (forward_indices, backward_indices):
            trajectories, _ = flow.simulate(latent, np.r_[batch.start, times[time_indices]])
            states[np.ix_(time_indices, batch.indices)] = trajectories[1:]
    order = compute_canonical_order(adata.obs_names[selection.rows])
    return _drop_duplicates(list(states[:, order]), selection.rows[order], adata.n_obs)


def _drop_duplicates(
    matrices: list[np.ndarray], cell_indices: np.ndarray, n_cells: int
) -> tuple[list[np.ndarray], np.ndarray]:
    """Drop each row that equals an earlier one in all matrices; row i is cell `cell_indices[i]`.

    Many copies of a cell would be each other's only neighbors, and form a spurious component.
    """
    matrices = [m.astype(np.result_type(m, np.float32), copy=False) for m in matrices]
    first, inverse = find_distinct_rows(np.hstack(matrices))
    if len(first) < MIN_POINTS:
        raise ValueError(
            f"Expected at least {MIN_POINTS} cells with different coordinates, found {len(first)}."
        )
    point_indices = np.full(n_cells, -1)
    point_indices[cell_indices] = inverse
    return [matrix[first] for matrix in matrices], point_indices


def check_not_input(key_added: str, input_keys: Sequence[str]) -> None:
    """Raise ValueError if the result would overwrite one of its input representations."""
    if key_added in input_keys:
        raise ValueError(f"{format_slot(key_added)} is the input. Choose another `key_added`.")


def log_connected_components(n_components: int) -> None:
    """Log a warning if the affinity graph is disconnected."""
    if n_components > 1:
        logger.warning(
            "The affinity graph has %d connected components, and distances between components "
            "are not meaningful. A larger `n_neighbors` may connect them.",
            n_components,
        )


def read_phate(adata: AnnData, key: str) -> PhateRecord:
    """Return a PHATE record; raise ValueError if its input representation has changed."""
    record = read_record(adata, key, PhateRecord, call="mf.tl.phate(adata)")
    matrix = read_matrix(adata, record.use_rep)
    if matrix.shape[1] == record.model.points.shape[1]:
        sample = take_rows(matrix, np.linspace(0, adata.n_obs - 1, _N_CHECKED_CELLS, dtype=int))
        # Cells may have been added after the fit, so one match is sufficient.
        if record.model.is_training_point(sample[np.isfinite(sample).all(axis=1)]).any():
            return record
    raise ValueError(
        f"{format_slot(record.use_rep)} has changed since adata.obsm[{key!r}] was computed from "
        "it. Run `mf.tl.phate(adata)` again."
    )


def read_query(query: AnnData, reference: AnnData, key: str) -> tuple[Matrix, np.ndarray]:
    """Return the representation `key` of `query`, and the index there of each reference column.

    The columns of `X` are matched by gene name, unless `query` has anndata's default names.
    """
    has_default_names = query.var_names.tolist() == list(map(str, range(query.n_vars)))
    if key == "X" and not has_default_names and not query.var_names.equals(reference.var_names):
        duplicate_hint = "Call `var_names_make_unique()` on both objects before reordering genes."
        missing_hint = "PHATE was computed from `X`, so every gene of `reference` is required."
        if reference.var_names.has_duplicates:
            raise ValueError(f"reference.var_names has duplicates. {duplicate_hint}")
        columns = get_indices(
            reference.var_names, query.var_names, "adata.var_names", duplicate_hint, missing_hint
        )
        return read_representation(query, key, max_columns=query.n_vars), columns
    matrix = read_representation(query, key)
    n_dims = read_matrix(reference, key).shape[1]
    if matrix.shape[1] != n_dims:
        raise ValueError(
            f"Expected {format_slot(key)} to have the {n_dims} dimensions that PHATE was computed "
            f"from, found {matrix.shape[1]}."
        )
    return matrix, np.arange(n_dims)

"""Query cells: verification of their coordinate space, and their start times and conditions."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from mioflow_sc._adata.inputs.cells import Cells, select_cells
from mioflow_sc._adata.inputs.expression import find_expression
from mioflow_sc._adata.inputs.matrices import check_finite, format_slot, read_matrix
from mioflow_sc._adata.inputs.obs import read_groups, read_numbers
from mioflow_sc._adata.store.space import find_space, get_output_key
from mioflow_sc._analysis.cell_batches import (
    CellSelection,
    build_selection,
    index_conditions,
    resolve_conditions,
)
from mioflow_sc._analysis.fitted_model import FittedModel
from mioflow_sc._analysis.projection import (
    COORDINATE_TOLERANCE,
    bind_projection,
    find_projection,
    sample_probe_rows,
)
from mioflow_sc._logging import logger
from mioflow_sc.core.arrays.chunks import reduce_rows, take_rows

if TYPE_CHECKING:
    from anndata import AnnData

#: The `obs` columns by which a result of `tl.predict` can be passed back as a query.
PREDICTED_TIME = "predicted_time"
PREDICTED_ARM = "predicted_arm"

_HINT = "Run `mf.pp.project(query, adata)`."
# The mean of a PCA is 0 up to rounding; that of n projected cells is about n**-0.5 of their spread.
_CENTERED_TOLERANCE = 1e-5


def is_prediction(query: AnnData) -> bool:
    """Return whether the cells are a result of `tl.predict`."""
    return PREDICTED_TIME in query.obs.columns


def select_query_batches(
    fit: FittedModel, query: AnnData, cells: Cells | None, arm: object
) -> CellSelection:
    """Verify the coordinates of `query`, and select `cells` of it; None selects all."""
    design = fit.design
    key = _find_query_key(fit, query)
    _check_space(fit, query, key)
    rows = np.arange(query.n_obs) if cells is None else select_cells(query, cells)
    previous = None
    if is_prediction(query):
        # These are times, and must not be read as labels and mapped again by `time_map`.
        times = read_numbers(query, PREDICTED_TIME)
        followed = read_groups(query, PREDICTED_ARM)
        previous = index_conditions(design, followed.names)[followed.codes[rows]]
    else:
        times = design.axis.get_cell_times(query)
    arms = resolve_conditions(design, query, times, rows, arm, previous)
    selection = build_selection(design, query, key, rows, times[rows], arms)
    # Continue a prediction from its latent states; encoding it again would add an error.
    space = None if fit.autoencoder is None else find_space(query, fit.record.latent_key)
    if space is not None and space.autoencoder == fit.record.autoencoder:
        return replace(selection, latent=take_rows(read_matrix(query, fit.record.latent_key), rows))
    return selection


def _find_query_key(fit: FittedModel, query: AnnData) -> str:
    input_key = fit.record.input_key
    # scanpy's presets store the PCA with or without the prefix.
    for key in (get_output_key(input_key), f"X_{input_key}", input_key.removeprefix("X_")):
        if key in query.obsm:
            return key
    if input_key == "X" and query.var_names.equals(fit.adata.var_names):
        return "X"
    raise ValueError(f"The query lacks the columns of {format_slot(input_key)}. {_HINT}")


def _check_space(fit: FittedModel, query: AnnData, key: str) -> None:
    """Raise ValueError if the query is in another space, and log if that cannot be determined."""
    name = format_slot(key).replace("adata", "query", 1)
    matrix = read_matrix(query, key)
    n_dims = fit.record.start_inputs.shape[1]
    if matrix.shape[1] != n_dims:
        raise ValueError(f"Expected {n_dims} columns in {name}, found {matrix.shape[1]}. {_HINT}")
    rows = sample_probe_rows(query.n_obs)
    coordinates = take_rows(matrix, rows).astype(float)
    is_finite = np.isfinite(coordinates).all(axis=1)
    check_finite(0 if is_finite.any() else query.n_obs, key)
    rows = rows[is_finite]
    coordinates = coordinates[is_finite]
    reference = read_matrix(fit.adata, fit.record.input_key)
    spread = np.sqrt(take_rows(reference, sample_probe_rows(fit.adata.n_obs)).var(0, float).sum())

    def is_close(expected: np.ndarray) -> bool:
        error = np.sqrt(((coordinates - expected) ** 2).sum(axis=1).mean())
        return bool(error <= COORDINATE_TOLERANCE * spread)

    if (space := find_space(query, key)) is not None and space.space_id == fit.space_id:
        return
    if fit.adata.obs_names.is_unique:
        reference_rows = fit.adata.obs_names.get_indexer(query.obs_names[rows])
        if (reference_rows >= 0).all() and is_close(take_rows(reference, reference_rows)):
            return
    expected = None if is_prediction(query) else _project_rows(fit, query, rows)
    if expected is not None:
        if is_close(expected):
            return
        raise ValueError(f"{name} is not the projection of the query on the fit's space. {_HINT}")
    mean = reduce_rows(lambda block: block.sum(axis=0, dtype=float), matrix) / query.n_obs
    if np.linalg.norm(mean) < _CENTERED_TOLERANCE * np.sqrt(coordinates.var(axis=0).sum()):
        raise ValueError(
            f"{name} is centered on the query's own mean, as after `sc.pp.pca(query)`, so it is "
            f"not in the space of the fit. {_HINT}"
        )
    logger.warning(
        "Cannot verify that %s is in the space of the fit, which needs loadings in adata and "
        "expression in the query. The prediction is valid only if it is.",
        name,
    )


def _project_rows(fit: FittedModel, query: AnnData, rows: np.ndarray) -> np.ndarray | None:
    """Return the projection of `rows`, or None without loadings or expression."""
    if (projection := find_projection(fit.adata, fit.record.input_key)) is None:
        return None
    expression = find_expression(query, projection.source) or find_expression(query, ".X")
    if expression is None:
        return None
    transform = bind_projection(projection, fit.adata, query, expression)
    return transform(take_rows(expression.matrix, rows))

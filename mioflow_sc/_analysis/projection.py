"""Projection of query cells into the input space of a reference, and its verification."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from mioflow_sc._adata.inputs.expression import Expression, find_expression
from mioflow_sc._adata.inputs.matrices import format_slot, read_matrix
from mioflow_sc._adata.lazy import load_column, to_memory
from mioflow_sc._adata.lookup import format_names, get_indices
from mioflow_sc.core.arrays.chunks import Matrix, map_rows, reduce_rows, take_rows, to_dense

if TYPE_CHECKING:
    from anndata import AnnData

_N_PROBES = 200
#: The RMS error, relative to the spread of the reference, up to which coordinates are equal.
COORDINATE_TOLERANCE = 0.02


@dataclass(frozen=True)
class Projection:
    """The affine map from expression to the coordinates of a reference."""

    source: str  #: the `Expression.source` that the coordinates were computed from
    genes: pd.Index  #: those with a nonzero loading
    loadings: np.ndarray | None  #: shape (n_genes, n_dims); None for the identity
    offset: np.ndarray  #: shape (n_dims,)


@dataclass(frozen=True)
class QueryTransform:
    """A `Projection` bound to the genes and the scaling of one query."""

    projection: Projection
    columns: np.ndarray  #: the index in the query of each of `projection.genes`
    scaling: tuple[np.ndarray, np.ndarray, float] | None  #: means, standard deviations, clip value

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """Map expression, shape (n_cells, n_query_genes), to shape (n_cells, n_dims)."""
        values = values[:, self.columns].astype(float)
        if self.scaling is not None:
            means, deviations, max_value = self.scaling
            values = np.clip((values - means) / deviations, -max_value, max_value)
        loadings = self.projection.loadings
        return values if loadings is None else values @ loadings + self.projection.offset


def sample_probe_rows(n_cells: int) -> np.ndarray:
    """Return evenly spaced cell indices for spot checks."""
    return np.unique(np.linspace(0, n_cells - 1, _N_PROBES).astype(int))


def iter_loadings(adata: AnnData, n_genes: int, n_dims: int) -> Iterator[np.ndarray]:
    """Yield each float entry of `varm` with this shape; pipelines name their loadings freely."""
    for candidate in adata.varm.values():
        if candidate.shape == (n_genes, n_dims):
            loadings = to_dense(to_memory(candidate))
            if loadings.dtype.kind == "f":
                yield np.nan_to_num(loadings)


def find_projection(reference: AnnData, key: str) -> Projection | None:
    """Return loadings that reproduce the matrix `key` from `X` or a layer, or None."""
    matrix = read_matrix(reference, key)
    if key == "X":
        return Projection(".X", reference.var_names, None, np.zeros(matrix.shape[1]))
    candidates = list(iter_loadings(reference, reference.n_vars, matrix.shape[1]))
    if not candidates:
        return None
    rows = sample_probe_rows(reference.n_obs)
    coordinates = take_rows(matrix, rows).astype(float)
    for source in (".X", *(f"layer {name}" for name in reference.layers if name)):
        if (expression := find_expression(reference, source)) is None:
            continue
        values = take_rows(expression.matrix, rows).astype(float)
        for loadings in candidates:
            is_used = loadings.any(axis=1)
            residuals = coordinates - values[:, is_used] @ loadings[is_used]
            # A constant residual is the centering term, on any subset of the reference.
            if (
                residuals.var(axis=0).sum()
                < COORDINATE_TOLERANCE**2 * coordinates.var(axis=0).sum()
            ):
                genes = expression.names[is_used]
                return Projection(source, genes, loadings[is_used], residuals.mean(axis=0))
    return None


def bind_projection(
    projection: Projection, reference: AnnData, query: AnnData, expression: Expression
) -> QueryTransform:
    """Match the genes of `expression` by name, and check that its units are the reference's."""
    if len(absent := projection.genes.difference(expression.names, sort=False)):
        raise ValueError(
            f"The query lacks {len(absent):,} of the {len(projection.genes):,} genes that the "
            f"reference's coordinates use: {format_names(absent)}. Use the same gene names, or "
            "compute the reference's PCA on the shared genes."
        )
    columns = _index_genes(projection, expression.names, "the query")
    reference_expression = find_expression(reference, projection.source)
    assert reference_expression is not None
    values = _sample_values(expression.matrix)[:, columns]
    reference_columns = _index_genes(projection, reference_expression.names, "the reference")
    reference_values = _sample_values(reference_expression.matrix)[:, reference_columns]

    statistics = _read_scale_statistics(reference, reference_columns, reference_values)
    query_statistics = _read_scale_statistics(query, columns, values)
    if query_statistics is not None:
        if statistics is None or not np.allclose(statistics, query_statistics, rtol=1e-3):
            raise ValueError(
                "The query has been standardized with its own gene means by `sc.pp.scale`, which "
                "removes its offset from the reference. Pass it before scaling."
            )
        return QueryTransform(projection, columns, None)
    if _is_counts(values) and not _is_counts(reference_values):
        raise ValueError(
            f"The query holds integer counts in {expression.source}, and the reference does not. "
            "Normalize the query as the reference was normalized."
        )
    if statistics is None or (values < 0).any():
        return QueryTransform(projection, columns, None)
    scaling = statistics[0], statistics[1], _infer_clip_value(reference_expression.matrix)
    return QueryTransform(projection, columns, scaling)


def project_cells(
    query: AnnData, expression: Expression, reference: AnnData, projection: Projection
) -> Matrix:
    """Return the coordinates of all query cells, shape (n_cells, n_dims)."""
    transform = bind_projection(projection, reference, query, expression)
    return map_rows(transform, expression.matrix, width=len(projection.offset))


def require_projection(reference: AnnData, key: str) -> Projection:
    """Return the result of `find_projection`, or raise ValueError."""
    if (projection := find_projection(reference, key)) is None:
        raise ValueError(
            f"No loadings in the reference's `varm` reproduce its {format_slot(key)} from `X` or a "
            "layer. That happens after batch correction, or if genes were dropped or normalized "
            "after the PCA. Map the query with the method that produced those coordinates."
        )
    return projection


def _index_genes(projection: Projection, names: pd.Index, owner: str) -> np.ndarray:
    if projection.genes.equals(names):
        return np.arange(len(names))
    hint = "Call `var_names_make_unique()` on both objects."
    return get_indices(projection.genes, names, f"the genes of {owner}", hint)


def _sample_values(matrix: Matrix) -> np.ndarray:
    return take_rows(matrix, sample_probe_rows(matrix.shape[0]))


def _is_counts(values: np.ndarray) -> bool:
    return bool(values.any() and (values % 1 == 0).all())


def _read_scale_statistics(
    adata: AnnData, columns: np.ndarray, values: np.ndarray
) -> np.ndarray | None:
    """Return the means and standard deviations of `sc.pp.scale`, if `values` are z-scores."""
    if not ({"mean", "std"} <= set(adata.var.columns) and (values < 0).any()):
        return None
    return np.array([load_column(adata.var, name).to_numpy()[columns] for name in ("mean", "std")])


def _infer_clip_value(matrix: Matrix) -> float:
    """Recover `max_value`, which `sc.pp.scale` does not store: it is a round maximum."""
    maximum = float(reduce_rows(lambda block: abs(block).max(), matrix, combine=max))
    return maximum if abs(maximum - round(maximum, 1)) < 1e-6 else np.inf

"""Representations of cells: `X` and the entries of `obsm`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from mioflow_sc._adata.lazy import to_memory
from mioflow_sc._adata.lookup import make_key_error
from mioflow_sc.core.arrays.chunks import Block, Matrix, is_dask, reduce_rows

if TYPE_CHECKING:
    from anndata import AnnData

MAX_COLUMNS = 10_000


def resolve_basis_key(adata: AnnData, basis: str | None) -> str:
    """Return the key of a representation: `"X"`, or one of `obsm`, with or without its `X_`.

    None selects scanpy's PCA, which its presets store under either key.
    """
    name = "X_pca" if basis is None else basis
    if name == "X":
        return name
    for key in (name, f"X_{name}", name.removeprefix("X_")):
        if key in adata.obsm:
            return key
    producers = {"pca": "sc.pp.pca", "gae": "mf.pp.gae_embed", "umap": "sc.tl.umap"}
    call = producers.get(name.removeprefix("X_"))
    raise make_key_error(
        name, adata.obsm, "adata.obsm", f"Run `{call}(adata)` first." if call else ""
    )


def read_matrix(adata: AnnData, key: str) -> Matrix:
    """Return a representation as it is stored, without a pass over its values."""
    if key != "X" and key not in adata.obsm:
        raise make_key_error(key, adata.obsm, "adata.obsm")
    matrix = adata.X if key == "X" else adata.obsm[key]
    if matrix is None:
        raise KeyError("adata.X is empty. Name an entry of adata.obsm with `use_rep=`.")
    matrix = matrix if is_dask(matrix) else to_memory(matrix)
    if isinstance(matrix, pd.DataFrame):
        if not all(map(pd.api.types.is_numeric_dtype, matrix.dtypes)):
            raise ValueError(
                f"Expected numbers in {format_slot(key)}, found columns of another type."
            )
        matrix = matrix.to_numpy(float, na_value=np.nan)
    if isinstance(matrix, np.ndarray):
        matrix = np.asarray(matrix)[:, None] if matrix.ndim == 1 else np.asarray(matrix)
    if len(matrix.shape) != 2 or 0 in matrix.shape or matrix.dtype.kind not in "biuf":
        raise ValueError(
            f"Expected numbers for cells by dimensions in {format_slot(key)}, "
            f"found shape {matrix.shape} and type {matrix.dtype}."
        )
    return matrix


def read_representation(adata: AnnData, key: str, *, max_columns: int = MAX_COLUMNS) -> Matrix:
    """Return a representation, after checking that it is finite and within `max_columns`."""
    matrix = read_matrix(adata, key)
    if matrix.shape[1] > max_columns:
        raise ValueError(
            f"{format_slot(key)} has {matrix.shape[1]:,} columns, and the limit is "
            f"{max_columns:,}. Run `sc.pp.pca(adata)` and use its result."
        )
    check_finite(reduce_rows(_count_not_finite, matrix), key)
    return matrix


def check_finite(n_bad_cells: int, key: str) -> None:
    """Raise ValueError if any cell has a non-finite value in the representation `key`."""
    if n_bad_cells:
        raise ValueError(
            f"{n_bad_cells:,} cell(s) have NaN or infinity in {format_slot(key)}. "
            "Drop those cells, or compute the representation again."
        )


def format_slot(key: str) -> str:
    """Return the expression that accesses a representation, for error messages."""
    return "adata.X" if key == "X" else f"adata.obsm[{key!r}]"


def _count_not_finite(block: Block) -> int:
    if isinstance(block, np.ndarray):
        return int((~np.isfinite(block).all(axis=1)).sum())
    entries = np.flatnonzero(~np.isfinite(block.data))
    return len(np.unique(np.searchsorted(block.indptr, entries, side="right")))

"""Selection and canonical ordering of cells."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
import pandas as pd

from mioflow_sc._adata.lookup import get_indices

if TYPE_CHECKING:
    from anndata import AnnData

Cells: TypeAlias = str | Sequence[str] | Sequence[bool] | np.ndarray | pd.Series | pd.Index

_HASH_CHUNK_SIZE = 2**18


def hash_cell_names(names: pd.Index) -> np.ndarray:
    """Return a uint64 hash of each name."""
    chunks = (names[i : i + _HASH_CHUNK_SIZE] for i in range(0, len(names), _HASH_CHUNK_SIZE))
    return np.concatenate(
        [pd.util.hash_array(chunk.to_numpy(object), categorize=False) for chunk in chunks]
    )


def compute_canonical_order(names: pd.Index) -> np.ndarray:
    """Return a pseudorandom permutation of the cells that depends only on their names.

    Sampling cells in this order makes a result invariant to the row order of the AnnData.
    """
    return np.argsort(hash_cell_names(names), kind="stable")


def select_cells(adata: AnnData, cells: Cells) -> np.ndarray:
    """Return the indices for a boolean mask, or for names in the order given."""
    values = pd.Series([cells] if isinstance(cells, str) else cells)
    if pd.api.types.is_bool_dtype(values):
        indices = _select_by_mask(adata, values, by_name=isinstance(cells, pd.Series))
    elif pd.api.types.is_numeric_dtype(values):
        raise ValueError(
            "Expected a mask or cell names in `cells`, found numbers. "
            "For indices, pass `adata.obs_names[indices]`."
        )
    else:
        indices = get_indices(values, adata.obs_names, "adata.obs_names", "Pass a mask instead.")
    if not len(indices):
        raise ValueError("`cells` selects no cell.")
    return indices


def _select_by_mask(adata: AnnData, mask: pd.Series, *, by_name: bool) -> np.ndarray:
    if len(mask) != adata.n_obs:
        raise ValueError(f"Expected a mask of {adata.n_obs:,} cells, found {len(mask):,}.")
    values = mask.to_numpy(bool, na_value=False)
    if by_name and mask.index.dtype.kind != "i" and not mask.index.equals(adata.obs_names):
        return np.sort(select_cells(adata, mask.index[values]))
    return np.flatnonzero(values)

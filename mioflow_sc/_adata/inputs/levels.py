"""Condensation levels as categorical columns."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pandas as pd

from mioflow_sc._adata.lazy import to_memory
from mioflow_sc._adata.lookup import make_key_error

if TYPE_CHECKING:
    from anndata import AnnData


def find_level(adata: AnnData, name: str) -> pd.Series | None:
    """Return the level with a name such as `"condensation_9"`, or None if it is no such name."""
    key, _, n_clusters = str(name).rpartition("_")
    table = to_memory(adata.obsm.get(key)) if n_clusters.isdigit() else None
    if not isinstance(table, pd.DataFrame):
        return None
    if name not in table.columns:
        raise make_key_error(name, table.columns[::-1], f"adata.obsm[{key!r}]")
    return table[name]

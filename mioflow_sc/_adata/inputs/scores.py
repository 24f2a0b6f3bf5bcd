"""Per-cell numbers that stand in for a gene: columns of `obs`, and of the tables in `obsm`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from anndata.experimental.backed import Dataset2D

from mioflow_sc._adata.lazy import load_column
from mioflow_sc._adata.lookup import format_names

if TYPE_CHECKING:
    from anndata import AnnData


@dataclass(frozen=True)
class Score:
    """The location of one column."""

    column: str
    obsm_key: str | None = None  #: None for a column of `obs`

    @property
    def source(self) -> str:
        """The name of the table, for axis labels and messages."""
        return ".obs" if self.obsm_key is None else f".obsm[{self.obsm_key!r}]"

    def read(self, adata: AnnData) -> np.ndarray:
        """Return the values, shape (n_cells,), or raise ValueError unless all are finite."""
        table = adata.obs if self.obsm_key is None else adata.obsm[self.obsm_key]
        column = load_column(table, self.column)
        location = f"adata{self.source}[{self.column!r}]"
        if not pd.api.types.is_numeric_dtype(column):
            raise ValueError(
                f"Expected a numeric column in `genes`, but {location} has dtype {column.dtype}. "
                "To split by a label, pass it as `groupby`."
            )
        values = column.to_numpy(float, na_value=np.nan)
        if n_invalid := int((~np.isfinite(values)).sum()):
            raise ValueError(f"{n_invalid:,} cell(s) have NaN or infinity in {location}.")
        return values


def find_score(adata: AnnData, name: str, *, is_gene: bool) -> Score | None:
    """Return the column that `name` refers to, or None if it refers to a gene or to nothing.

    A column of `obsm[key]` is named `"key/column"`, or `"column"` if nothing else has that name.
    """
    if name in adata.obs.columns:
        if is_gene:
            raise ValueError(
                f"{name!r} is both a gene and a column of adata.obs. Rename or drop the column."
            )
        return Score(name)
    if is_gene:
        return None
    keys = [key for key, value in adata.obsm.items() if isinstance(value, pd.DataFrame | Dataset2D)]
    key, _, column = str(name).partition("/")
    if key in keys and column in adata.obsm[key].columns:
        return Score(column, key)
    matches = [key for key in keys if name in adata.obsm[key].columns]
    if len(matches) > 1:
        options = format_names(f"{key}/{name}" for key in matches)
        raise ValueError(f"{name!r} is in several tables of adata.obsm. Pass one of {options}.")
    return Score(name, matches[0]) if matches else None

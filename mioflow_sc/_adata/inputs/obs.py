"""Columns of `obs`: groups of cells, and numbers for cells."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from natsort import natsorted

from mioflow_sc._adata.inputs.levels import find_level
from mioflow_sc._adata.lazy import load_column
from mioflow_sc._adata.lookup import make_key_error

if TYPE_CHECKING:
    from anndata import AnnData

MAX_GROUPS = 500
UNLABELLED = "NA"


@dataclass(frozen=True)
class Groups:
    """A group for each cell. Names are text, in the order of the categories."""

    codes: np.ndarray
    names: list[str]

    def mask(self, name: str | None) -> np.ndarray:
        """Return the boolean mask of a group; all False for an unknown `name`."""
        return self.codes == (self.names.index(name) if name in self.names else -1)


def has_column(adata: AnnData, key: str) -> bool:
    """Return whether a name is a column of `obs` or a level of a condensation."""
    return key in adata.obs.columns or find_level(adata, key) is not None


def read_column(adata: AnnData, key: str) -> pd.Series:
    """Return a column of `obs`, in memory, or a level of a condensation."""
    if key not in adata.obs.columns:
        if (level := find_level(adata, key)) is not None:
            return level
        raise make_key_error(key, adata.obs.columns, "adata.obs")
    return load_column(adata.obs, key)


def read_groups(adata: AnnData, key: str, *, complete: bool = False) -> Groups:
    """Return the groups present. Cells without one form a group, unless `complete` is set."""
    values = read_column(adata, key)
    column = pd.Categorical(values).remove_unused_categories()
    if len(column.categories) > MAX_GROUPS and key in adata.obs.columns:
        raise ValueError(
            f"Expected at most {MAX_GROUPS} groups in obs[{key!r}], found "
            f"{len(column.categories):,} distinct values. Bin numbers with `pd.cut`."
        )
    if not isinstance(values.dtype, pd.CategoricalDtype) and values.dtype.kind in "OTU":
        # The order that anndata gives strings when scanpy converts them: "2" before "10".
        column = column.reorder_categories(natsorted(column.categories))
    codes = column.codes.astype(np.int16)
    names = [str(name) for name in column.categories]
    if n_missing := int((codes < 0).sum()):
        if complete:
            raise ValueError(
                f"{n_missing:,} cell(s) have no value in obs[{key!r}]. Fill it in, or drop them "
                f"with `adata = adata[adata.obs[{key!r}].notna()].copy()`."
            )
        names += [UNLABELLED] * (UNLABELLED not in names)
        codes[codes < 0] = names.index(UNLABELLED)
    return Groups(codes, names)


def read_numbers(adata: AnnData, key: str) -> np.ndarray:
    """Return a column of finite numbers."""
    values = pd.to_numeric(read_column(adata, key), errors="coerce").to_numpy(
        float, na_value=np.nan
    )
    if n_bad := int((~np.isfinite(values)).sum()):
        raise ValueError(f"Expected finite numbers in obs[{key!r}]; {n_bad:,} cell(s) have none.")
    return values


def sanitize_column_names(names: list[str]) -> list[str]:
    """Return unique names that h5ad and zarr accept as columns of a table in `obsm`."""
    columns: list[str] = []
    for name in names:
        column = name.replace("/", "_").replace("\\", "_")
        while (
            column in columns
            or column in ("", ".", "..", "_index")
            or (column != name and column in names)
        ):
            column += "_"
        columns.append(column)
    return columns

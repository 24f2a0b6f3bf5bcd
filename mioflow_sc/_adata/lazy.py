"""Loading of values that are on disk (`anndata.experimental.read_lazy`) or on a GPU."""

from __future__ import annotations

from typing import Any

import pandas as pd
from anndata.experimental.backed import Dataset2D

from mioflow_sc.core.arrays.chunks import is_dask


def to_host(value: Any) -> Any:
    """Return a CuPy array or sparse matrix as its NumPy or SciPy copy, and other values as is."""
    return value.get() if type(value).__module__.split(".")[0] in ("cupy", "cupyx") else value


def to_memory(value: Any) -> Any:
    """Load a lazy table, a Dask array or a CuPy array; return other values as is."""
    if isinstance(value, Dataset2D):
        return value.to_memory()
    return to_host(value.compute(scheduler="synchronous") if is_dask(value) else value)


def get_column_names(table: pd.DataFrame | Dataset2D) -> list[str]:
    """Return the columns in their stored order, which `Dataset2D.columns` does not keep."""
    return [name for name in table if name in table.columns]


def load_column(table: pd.DataFrame | Dataset2D, name: str) -> pd.Series:
    """Load one column into memory."""
    if not isinstance(table, Dataset2D):
        return table[name]
    return pd.Series(table[name].variable.compute().data, table.index, name=name)


def drop_column(table: pd.DataFrame | Dataset2D, name: str) -> None:
    """Remove a column in place, if it is there."""
    if name in table.columns:
        del (table.ds if isinstance(table, Dataset2D) else table)[name]

"""Factorize a time column of any dtype into text labels and integer codes."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from datetime import date, timedelta
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from mioflow_sc._adata.lazy import load_column
from mioflow_sc._adata.time.encoded_values import find_sentinels
from mioflow_sc._adata.time.units import normalize_label

if TYPE_CHECKING:
    from anndata import AnnData

MAX_TIME_POINTS = 200
# Missing values after a conversion to strings.
_MISSING_LABELS = {"", "nan", "na", "n/a", "<na>", "nat", "none", "null", "inf", "-inf"}


@dataclass(frozen=True)
class TimeColumn:
    """A factorized column: cell `i` has the label `labels[codes[i]]`."""

    labels: list[str]
    codes: np.ndarray  #: shape (n_cells,)
    ordered: bool  #: whether `labels` are in the order of an ordered categorical


def format_label(value: object) -> str:
    """Convert a scalar to text, so that 2, 2.0 and "2" are equal and float32 0.1 is "0.1"."""
    if isinstance(value, float | np.floating):
        return repr(float(str(value)) + 0.0).removesuffix(".0")
    if isinstance(value, timedelta | np.timedelta64):
        return str(pd.Timedelta(value))
    if isinstance(value, date | np.datetime64):
        return str(pd.Timestamp(value)).removesuffix(" 00:00:00")
    return value.decode() if isinstance(value, bytes) else str(value)


def read_time_column(adata: AnnData, key: str, *, known: Collection[str] = ()) -> TimeColumn:
    """Factorize `obs[key]`. Raise ValueError for a missing time whose label is not in `known`."""
    if key not in adata.obs:
        raise KeyError(
            f"Expected the time of each cell in obs[{key!r}], found the columns "
            f"{list(adata.obs.columns)}. Pass one of them as `time_key`."
        )
    column = load_column(adata.obs, key)
    ordered = isinstance(column.dtype, pd.CategoricalDtype) and bool(column.dtype.ordered)
    # Checking the first rows avoids hashing millions of distinct pseudotimes.
    _check_distinct_count(len(column.iloc[:10_000].dropna().unique()), adata, key)
    array = column.to_numpy() if isinstance(column.dtype, np.dtype) else column.array
    codes, distinct = pd.factorize(array, sort=ordered)
    _check_distinct_count(len(distinct), adata, key)

    values = np.asarray(distinct)
    if column.dtype == np.float16:  # pd.factorize upcasts it
        values = values.astype(np.float16)
    texts = [format_label(value) for value in values]
    _check_not_missing(key, codes, values, texts, known)

    labels = list(dict.fromkeys(texts))
    label_indices = np.array([labels.index(text) for text in texts], dtype=np.uint8)
    return TimeColumn(labels, label_indices[codes], ordered)


def suggest_binning(adata: AnnData, key: str) -> str:
    """Return the end of an error message, with a line of code that bins `obs[key]`."""
    source = f"adata.obs[{key!r}]"
    if load_column(adata.obs, key).dtype.kind in "mM":
        source = f"({source} - {source}.min()).dt.total_seconds() / 86400"
    return (
        "If it is a pseudotime or another continuous time, bin it and pass time_key='time_bin':\n"
        f"    adata.obs['time_bin'] = pd.cut({source}, 6)"
    )


def _check_distinct_count(distinct_count: int, adata: AnnData, key: str) -> None:
    if distinct_count > MAX_TIME_POINTS:
        raise ValueError(
            f"Expected discrete sampling times in obs[{key!r}], found more than {MAX_TIME_POINTS} "
            f"distinct values. {suggest_binning(adata, key)}"
        )


def _check_not_missing(
    key: str, codes: np.ndarray, values: np.ndarray, texts: list[str], known: Collection[str]
) -> None:
    """Reject cells with the code -1, a label such as "NA", or a sentinel such as -999."""
    sentinels = find_sentinels({*texts, *known}).difference(known)
    is_placeholder = [
        text in sentinels or (normalize_label(text) in _MISSING_LABELS and text not in known)
        for text in texts
    ]
    # The last entry is indexed by the code -1, which pandas assigns to missing values.
    missing_count = np.count_nonzero(np.array([*is_placeholder, True])[codes])
    if not missing_count:
        return
    mask = f"adata.obs[{key!r}].notna()"
    if any(is_placeholder):
        literals = ", ".join(map(_format_literal, values[is_placeholder]))
        mask += f" & ~adata.obs[{key!r}].isin([{literals}])"
    hint = ""
    if sentinels:
        hint = (
            f" The values {sorted(sentinels)} look like placeholders for a missing time; list any "
            "that is a real time in `time_map`."
        )
    raise ValueError(
        f"Expected a time for every cell, found {missing_count:,} of {len(codes):,} without one "
        f"in obs[{key!r}].{hint} Drop those cells with\n    adata = adata[{mask}].copy()"
    )


def _format_literal(value: object) -> str:
    """Return a Python expression that evaluates to `value`."""
    if isinstance(value, float | np.floating):
        return f"float('{float(value)}')"
    if isinstance(value, date | np.datetime64):
        return f"pd.Timestamp({format_label(value)!r})"
    return repr(value.item() if isinstance(value, np.generic) else value)

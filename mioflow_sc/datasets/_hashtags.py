"""Demultiplex a pooled library by its hashtag counts."""

from __future__ import annotations

import re

import numpy as np
import pandas as pd
from anndata import AnnData

NEGATIVE = "negative"
DOUBLET = "doublet"


def build_hashtag_table(hashtags: AnnData, barcodes: pd.Index) -> pd.DataFrame:
    """Return hashtag counts, shape (n_barcodes, n_hashtags), with 0 for absent RNA `barcodes`."""
    tags = [re.search(r"(?<=[-_])A\d{4}(?=[-_]|$)", name) for name in hashtags.var_names]
    columns = {tag[0]: column for column, tag in enumerate(tags) if tag}
    # If a hashtag were skipped, its doublets would be called as singlets.
    if len(columns) < max(2, (hashtags.var_names != "unmapped").sum()):
        raise ValueError(
            f"expected hashtags named like 'TotalSeq-A0301-...', found {list(hashtags.var_names)}"
        )
    # Cell Ranger adds "-1" to a barcode, and the hashtag counter does not.
    hashtag_barcodes = hashtags.obs_names.str.removesuffix("-1")
    rna_barcodes = barcodes.str.removesuffix("-1")
    if not rna_barcodes.isin(hashtag_barcodes).any():
        raise ValueError(
            f"no hashtag barcode, such as {hashtag_barcodes[0]!r}, is an RNA barcode, "
            f"such as {rna_barcodes[0]!r}"
        )
    counts = hashtags.X[:, list(columns.values())].toarray()
    table = pd.DataFrame(counts, index=hashtag_barcodes, columns=list(columns))
    return table.reindex(rna_barcodes, fill_value=0).set_axis(barcodes)


def call_hashtags(table: pd.DataFrame, *, min_counts: float, min_ratio: float) -> np.ndarray:
    """Return each cell's hashtag, or `NEGATIVE` or `DOUBLET`.

    A hashtag's background is its median in the cells where it is not the maximum. In a singlet,
    the highest count is at least `min_ratio` times its background. After background subtraction,
    it is also at least `min_counts`, and at least `min_ratio` times the second highest.
    """
    counts = table.to_numpy()
    is_maximum = counts == counts.max(axis=1, keepdims=True)
    background = table.mask(is_maximum).median().fillna(0).to_numpy()
    signal = counts - background
    top_index = signal.argmax(axis=1)
    second, first = np.sort(signal, axis=1)[:, -2:].T
    is_stained = first >= np.maximum(min_counts, (min_ratio - 1) * background[top_index])
    is_singlet = first >= min_ratio * second
    return np.where(
        is_stained, np.where(is_singlet, table.columns.to_numpy()[top_index], DOUBLET), NEGATIVE
    )

"""Stored rankings of genes."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd

from mioflow_sc._adata.store.fingerprint import FINGERPRINTS, Fingerprint
from mioflow_sc._adata.store.genes import read_derived_record
from mioflow_sc._adata.store.schema import (
    ARRAY,
    STRING,
    TABLE,
    make_optional,
)
from mioflow_sc._adata.store.serialization import register_format

if TYPE_CHECKING:
    from anndata import AnnData

Criterion = Literal["change", "transient", "fate", "survival"]

RANKINGS_PART = "rank_genes"
ALL_PATHS = "all"


@register_format(
    "rankings",
    version=2,
    fields={
        "rankings": ("rankings", TABLE),
        "effects": ("effects", ARRAY),
        "margins": ("margins", make_optional(ARRAY)),
        "pvalues": ("pvalues", make_optional(ARRAY)),
        "times": ("times", ARRAY),
        "names": ("names", ARRAY),
        "r2": ("r2", ARRAY),
        "unit": ("unit", STRING),
        "groupby": ("groupby", make_optional(STRING)),
        "dependencies": ("dependencies", FINGERPRINTS),
    },
)
@dataclass(frozen=True)
class RankingsRecord:
    """What `tl.rank_genes` stores beside the flow."""

    rankings: pd.DataFrame  #: `by`, `arm` and `group` of each ranking
    effects: np.ndarray  #: shape (n_rankings, n_genes)
    margins: np.ndarray | None  #: half-widths of the 95% intervals; None in format 1
    pvalues: np.ndarray | None  #: unadjusted; None in format 1
    times: np.ndarray  #: shape (n_rankings, n_genes): the peak time, or the early time point
    names: np.ndarray
    r2: np.ndarray
    unit: str
    groupby: str | None
    dependencies: list[Fingerprint] = field(default_factory=list)


def read_rankings(adata: AnnData, key: str) -> RankingsRecord:
    """Return the rankings that belong to a flow."""
    return read_derived_record(
        adata, key, RankingsRecord, call="mf.tl.rank_genes", part=RANKINGS_PART
    )

"""The stored scores at held-out time points."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import pandas as pd

from mioflow_sc._adata.store.components import TIME_AXIS_SCHEMA
from mioflow_sc._adata.store.fingerprint import FINGERPRINTS, Fingerprint
from mioflow_sc._adata.store.schema import (
    STRING,
    TABLE,
)
from mioflow_sc._adata.store.serialization import register_format
from mioflow_sc._adata.store.staleness import read_current_record
from mioflow_sc._adata.time.axis import TimeAxis

if TYPE_CHECKING:
    from anndata import AnnData

HOLDOUT_KEY = "mioflow_holdout"
METRIC_NAMES = {
    "w1": "W1",
    "mmd_gaussian": "Gaussian MMD",
    "mmd_mean": "mean MMD",
    "energy": "energy distance",
}


@register_format(
    "holdout",
    version=2,
    fields={
        "table": ("table", TABLE),
        "verdict": ("verdict", STRING),
        "axis": ("axis", TIME_AXIS_SCHEMA),
        "start": ("start", STRING),
        "dependencies": ("dependencies", FINGERPRINTS),
    },
)
@dataclass(frozen=True)
class HoldoutRecord:
    """What `tl.holdout` stores in `uns`."""

    table: pd.DataFrame  #: `arm`, `time`, `method`, and a column for each metric
    verdict: str
    axis: TimeAxis
    start: str
    dependencies: list[Fingerprint] = field(default_factory=list)


def read_holdout(adata: AnnData, key: str) -> HoldoutRecord:
    """Return stored scores."""
    return read_current_record(adata, key, HoldoutRecord, call="mf.tl.holdout")

"""The stored result of `tl.compare_conditions`."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import pandas as pd

from mioflow_sc._adata.store.fingerprint import FINGERPRINTS, Fingerprint
from mioflow_sc._adata.store.schema import FLOAT, STRING, TABLE
from mioflow_sc._adata.store.serialization import register_format
from mioflow_sc._adata.store.staleness import read_current_record

if TYPE_CHECKING:
    from anndata import AnnData


CONTRASTS_PART = "contrasts"


@register_format(
    "contrasts",
    version=1,
    fields={
        "table": ("table", TABLE),
        "reference": ("reference", STRING),
        "alpha": ("alpha", FLOAT),
        "dependencies": ("dependencies", FINGERPRINTS),
    },
)
@dataclass(frozen=True)
class ContrastsRecord:
    """What `tl.compare_conditions` stores beside the flow."""

    table: pd.DataFrame  #: the columns of `get.condition_contrasts`
    reference: str
    alpha: float
    dependencies: list[Fingerprint] = field(default_factory=list)


def read_contrasts(adata: AnnData, key: str) -> ContrastsRecord:
    """Return the latest comparison of the conditions of a flow."""
    return read_current_record(
        adata, key, ContrastsRecord, call="mf.tl.compare_conditions", part=CONTRASTS_PART
    )

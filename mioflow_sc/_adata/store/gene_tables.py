"""The stored results of `tl.compare_lineages` and `tl.gene_modules`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

from mioflow_sc._adata.store.fingerprint import FINGERPRINTS, Fingerprint
from mioflow_sc._adata.store.genes import read_derived_record
from mioflow_sc._adata.store.schema import STRING, TABLE, make_optional
from mioflow_sc._adata.store.serialization import register_format

if TYPE_CHECKING:
    from anndata import AnnData

LINEAGE_CONTRASTS_PART = "lineage_contrasts"
MODULES_PART = "gene_modules"


@register_format(
    "lineage_contrasts",
    version=1,
    fields={
        "table": ("table", TABLE),
        "unit": ("unit", STRING),
        "groupby": ("groupby", STRING),
        "group": ("group", STRING),
        "reference": ("reference", make_optional(STRING)),
        "dependencies": ("dependencies", FINGERPRINTS),
    },
)
@dataclass(frozen=True)
class LineageContrastsRecord:
    """What `tl.compare_lineages` stores beside the flow."""

    table: pd.DataFrame  #: the table of `get.lineage_contrasts`, with the decoded gene names
    unit: str
    groupby: str
    group: str
    reference: str | None  #: None for all other groups
    dependencies: list[Fingerprint]


@register_format(
    "gene_modules",
    version=1,
    fields={
        "table": ("table", TABLE),
        "profiles": ("profiles", TABLE),
        "groupby": ("groupby", make_optional(STRING)),
        "dependencies": ("dependencies", FINGERPRINTS),
    },
)
@dataclass(frozen=True)
class ModulesRecord:
    """What `tl.gene_modules` stores beside the flow."""

    table: pd.DataFrame  #: `gene`, `module` and `correlation`, with the decoded gene names
    profiles: pd.DataFrame  #: `module`, `arm`, `group`, `time`, `mean`, `lower` and `upper`
    groupby: str | None
    dependencies: list[Fingerprint]


def read_lineage_contrasts(adata: AnnData, key: str) -> LineageContrastsRecord:
    """Return the lineage contrasts that belong to a flow."""
    return read_derived_record(
        adata,
        key,
        LineageContrastsRecord,
        call="mf.tl.compare_lineages",
        part=LINEAGE_CONTRASTS_PART,
    )


def read_modules(adata: AnnData, key: str) -> ModulesRecord:
    """Return the gene modules that belong to a flow."""
    return read_derived_record(
        adata, key, ModulesRecord, call="mf.tl.gene_modules", part=MODULES_PART
    )

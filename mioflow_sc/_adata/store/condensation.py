"""The nested clusters of a condensation."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from mioflow_sc._adata.lazy import to_memory
from mioflow_sc._adata.store.fingerprint import FINGERPRINTS, Fingerprint, fingerprint_matrix
from mioflow_sc._adata.store.schema import (
    ARRAY,
    OPTIONS,
)
from mioflow_sc._adata.store.serialization import (
    format_record_path,
    read_record,
    register_format,
    write_record,
)
from mioflow_sc._adata.store.staleness import check_dependencies

if TYPE_CHECKING:
    from anndata import AnnData

    from mioflow_sc.core.geometry.condensation import Hierarchy


_CALL = "mf.tl.condensation(adata)"


@register_format(
    "hierarchy",
    version=2,
    fields={
        "levels": ("levels", ARRAY),
        "bandwidths": ("bandwidths", ARRAY),
        "persistence": ("persistence", ARRAY),
        "persistent": ("persistent", ARRAY),
        "params": ("params", OPTIONS),
        "dependencies": ("dependencies", FINGERPRINTS),
    },
)
@dataclass(frozen=True)
class HierarchyRecord:
    """The name, bandwidth and persistence of each level, and the names of the most persistent."""

    levels: np.ndarray
    bandwidths: np.ndarray
    persistence: np.ndarray
    persistent: np.ndarray
    params: dict
    dependencies: list[Fingerprint] = field(default_factory=list)


def write_hierarchy(
    adata: AnnData, key: str, hierarchy: Hierarchy, cells: np.ndarray, params: dict
) -> None:
    """Store every level in `obsm` and the most persistent in `obs`; `cells` index the points."""
    table = pd.DataFrame(index=adata.obs_names)
    for labels in hierarchy.labels:
        clusters = [str(cluster) for cluster in range(labels.max() + 1)]
        table[f"{key}_{len(clusters)}"] = pd.Categorical.from_codes(labels[cells], clusters)
    levels = table.columns.to_numpy(object)
    persistent = levels[hierarchy.get_persistent_levels()]
    dependencies = [fingerprint_matrix(adata, params["use_rep"])]
    record = HierarchyRecord(
        levels, hierarchy.bandwidths, hierarchy.persistence, persistent, params, dependencies
    )
    adata.obsm[key] = table
    adata.obs[key] = table[persistent[0]].array.copy()
    adata.uns.pop(f"{key}_colors", None)  # the palette of the previous clusters
    write_record(adata, key, record)


def read_hierarchy(adata: AnnData, key: str) -> tuple[pd.DataFrame, HierarchyRecord]:
    """Return cluster indices, shape (n_cells, n_levels) with the finest first, and the record."""
    record = read_record(adata, key, HierarchyRecord, call=_CALL)
    table = to_memory(adata.obsm.get(key))
    if not isinstance(table, pd.DataFrame) or not set(record.levels) <= set(table.columns):
        raise ValueError(f"adata.obsm[{key!r}] lacks levels of the condensation. Run `{_CALL}`.")
    table = table[list(record.levels)]
    if n_new := int(table.isna().any(axis=1).sum()):
        raise ValueError(f"{n_new:,} cell(s) were not in the condensation. Run `{_CALL}` again.")
    check_dependencies(adata, record.dependencies, format_record_path(key), f"`{_CALL}`")
    return table.astype(np.int16), record

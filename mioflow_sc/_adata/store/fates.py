"""Stored fates and origins. They are nested in the flow's record, so a refit deletes them."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from mioflow_sc._adata.inputs.matrices import format_slot, read_matrix
from mioflow_sc._adata.inputs.obs import sanitize_column_names
from mioflow_sc._adata.lazy import to_memory
from mioflow_sc._adata.store.fingerprint import FINGERPRINTS, Fingerprint, fingerprint_matrix
from mioflow_sc._adata.store.schema import (
    FLOAT,
    INTEGER,
    STRING,
    TABLE,
    make_list,
    make_optional,
)
from mioflow_sc._adata.store.serialization import (
    check_key,
    has_record,
    read_record,
    register_format,
    write_record,
)
from mioflow_sc._adata.store.staleness import read_current_record

if TYPE_CHECKING:
    from anndata import AnnData


@register_format(
    "fates",
    version=2,
    fields={
        "obsm_key": ("obsm_key", STRING),
        "groupby": ("groupby", STRING),
        "states": ("states", make_list(STRING)),
        "arm": ("arm", make_optional(STRING)),
        "transitions": ("transitions", TABLE),
        "blur": ("blur", make_optional(FLOAT)),
        "seed": ("seed", make_optional(INTEGER)),
        "time": ("time", make_optional(FLOAT)),
        "growth_rates": ("growth_rates", make_optional(TABLE)),
        "intervals": ("intervals", make_optional(TABLE)),
        "dependencies": ("dependencies", FINGERPRINTS),
    },
)
@dataclass(frozen=True)
class FatesRecord:
    """What `tl.fates` stores beside the flow."""

    obsm_key: str
    groupby: str
    states: list[str]  #: the unsanitized column names
    arm: str | None
    transitions: pd.DataFrame
    blur: float | None = None  #: None in results of version 1
    seed: int | None = None  #: for sampling the reference cells; None in results of version 1
    time: float | None = (
        None  #: of the states; None is the last time point, or for origins the first
    )
    growth_rates: pd.DataFrame | None = None  #: None in results of version 1
    intervals: pd.DataFrame | None = None  #: the mean fates by group, if they were resampled
    dependencies: list[Fingerprint] = field(default_factory=list)


def get_fates_part(*, backward: bool) -> str:
    """Return the key, within the flow's record, of the result for one direction."""
    return "origins" if backward else "fates"


def write_fates(
    adata: AnnData, key: str, record: FatesRecord, probabilities: np.ndarray, *, backward: bool
) -> None:
    """Store the cells' probabilities and their record."""
    columns = sanitize_column_names(record.states)
    adata.obsm[record.obsm_key] = pd.DataFrame(probabilities, adata.obs_names, columns)
    # Another call, or the user, can overwrite the `obsm` entry, so it is a dependency too.
    output = fingerprint_matrix(adata, record.obsm_key)
    record = replace(record, dependencies=[*record.dependencies, output])
    write_record(adata, key, record, part=get_fates_part(backward=backward))


def read_fates(adata: AnnData, key: str, *, backward: bool = False) -> FatesRecord:
    """Return the record of the latest call in one direction."""
    call = "mf.tl.fates(adata, groupby, backward=True)" if backward else "mf.tl.fates"
    return read_current_record(
        adata, key, FatesRecord, call=call, part=get_fates_part(backward=backward)
    )


def read_probabilities(adata: AnnData, record: FatesRecord) -> np.ndarray:
    """Return the probabilities, shape (n_cells, n_states)."""
    values = read_matrix(adata, record.obsm_key)
    columns = getattr(to_memory(adata.obsm[record.obsm_key]), "columns", [])
    if list(columns) != sanitize_column_names(record.states):
        raise ValueError(
            f"{format_slot(record.obsm_key)} has been overwritten. Run `mf.tl.fates` again."
        )
    return values


def find_unverified_fates(adata: AnnData, key: str) -> FatesRecord | None:
    """Return the record of the fates, else of the origins, for its options; it may be stale."""
    for part in ("fates", "origins"):
        if has_record(adata, key, FatesRecord, part=part):
            return read_record(adata, key, FatesRecord, call="mf.tl.fates", part=part)
    return None


def check_fates_key(adata: AnnData, key: str, obsm_key: str, *, backward: bool) -> None:
    """Raise ValueError if `obsm_key` is invalid, or holds the result of the other direction."""
    check_key(obsm_key)
    part = get_fates_part(backward=not backward)
    if has_record(adata, key, FatesRecord, part=part) and obsm_key in adata.obsm:
        other = read_record(adata, key, FatesRecord, call="mf.tl.fates", part=part)
        if other.obsm_key == obsm_key:
            raise ValueError(
                f"`key_added={obsm_key!r}` would overwrite the {part} in adata.obsm. "
                "Choose another."
            )

"""A tag that says in which reference space the coordinates of a query or a prediction are."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from mioflow_sc._adata.store.fingerprint import FINGERPRINTS, Fingerprint, fingerprint_matrix
from mioflow_sc._adata.store.schema import STRING, make_optional
from mioflow_sc._adata.store.serialization import (
    has_record,
    read_record,
    register_format,
    write_record,
)
from mioflow_sc._adata.store.staleness import find_mismatch

if TYPE_CHECKING:
    from anndata import AnnData

SPACE_KEY = "mioflow_space"


@register_format(
    "space",
    version=1,
    fields={
        "space_id": ("space_id", STRING),
        "autoencoder": ("autoencoder", make_optional(STRING)),
        "dependencies": ("dependencies", FINGERPRINTS),
    },
)
@dataclass(frozen=True)
class SpaceRecord:
    """The identifiers of a fit's spaces, and the fingerprints of coordinates in them."""

    space_id: str
    autoencoder: str | None  #: `AutoencoderRecord.fingerprint`, if latent coordinates are present
    dependencies: list[Fingerprint]


def get_output_key(input_key: str) -> str:
    """Return the `obsm` key for coordinates in an input space, which may be `X`."""
    return "X_input" if input_key == "X" else input_key


def write_space(
    adata: AnnData, keys: Iterable[str], space_id: str, autoencoder: str | None = None
) -> None:
    """Record that the `obsm` entries `keys` are in the spaces with these identifiers."""
    dependencies = [fingerprint_matrix(adata, key) for key in keys]
    write_record(adata, SPACE_KEY, SpaceRecord(space_id, autoencoder, dependencies))


def find_space(adata: AnnData, key: str) -> SpaceRecord | None:
    """Return the record that covers `obsm[key]`, or None if there is none or it is stale."""
    if not has_record(adata, SPACE_KEY, SpaceRecord) or key not in adata.obsm:
        return None
    record = read_record(adata, SPACE_KEY, SpaceRecord, call="mf.tl.predict")
    is_covered = any(fingerprint.key == key for fingerprint in record.dependencies)
    return record if is_covered and not find_mismatch(adata, record.dependencies) else None

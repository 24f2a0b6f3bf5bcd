"""Stored velocities, under the names at which scVelo and CellRank look for them."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from mioflow_sc._adata.inputs.matrices import read_matrix
from mioflow_sc._adata.lookup import format_names
from mioflow_sc._adata.store.fingerprint import FINGERPRINTS, Fingerprint, fingerprint_matrix
from mioflow_sc._adata.store.schema import (
    STRING,
    make_list,
    make_optional,
)
from mioflow_sc._adata.store.serialization import register_format, write_record
from mioflow_sc._adata.store.staleness import read_current_record
from mioflow_sc.core.arrays.chunks import Matrix, is_dask

if TYPE_CHECKING:
    from anndata import AnnData

_PART = "velocity"


@register_format(
    "velocity",
    version=2,
    fields={
        "prefix": ("prefix", STRING),
        "spaces": ("spaces", make_list(STRING)),
        "arm": ("arm", make_optional(STRING)),
        "dependencies": ("dependencies", FINGERPRINTS),
    },
)
@dataclass(frozen=True)
class VelocityRecord:
    """What `tl.velocity` stores beside the flow."""

    prefix: str
    spaces: list[str]  #: the representations with a velocity; plots default to the last
    arm: str | None
    dependencies: list[Fingerprint] = field(default_factory=list)

    def get_key(self, space: str) -> str:
        """Return the key of a representation's velocity: in `layers` for `X`, else in `obsm`."""
        return self.prefix if space == "X" else f"{self.prefix}_{space.removeprefix('X_')}"

    def read_values(self, adata: AnnData, space: str) -> Matrix:
        """Return the velocity in a representation."""
        if space not in self.spaces:
            raise KeyError(
                f"There is a velocity in {format_names(self.spaces)}, and none in {space!r}. "
                f"Run `mf.tl.velocity(adata, basis={space!r})` first."
            )
        return (
            adata.layers[self.prefix] if space == "X" else read_matrix(adata, self.get_key(space))
        )


def write_velocity(adata: AnnData, key: str, record: VelocityRecord, values: list[Matrix]) -> None:
    """Store the velocity in each of the record's spaces."""
    dependencies = list(record.dependencies)
    for space, matrix in zip(record.spaces, values, strict=True):
        (adata.layers if space == "X" else adata.obsm)[record.get_key(space)] = matrix
        # Detect a later overwrite, unless probing would evaluate a lazy result.
        if space != "X" and not is_dask(matrix):
            dependencies.append(fingerprint_matrix(adata, record.get_key(space)))
    write_record(adata, key, replace(record, dependencies=dependencies), part=_PART)


def read_velocity(adata: AnnData, key: str) -> VelocityRecord:
    """Return the record of the latest velocities of a flow."""
    return read_current_record(adata, key, VelocityRecord, call="mf.tl.velocity", part=_PART)

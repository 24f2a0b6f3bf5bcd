"""Stored diffusion-geometry embeddings."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from mioflow_sc._adata.store.schema import (
    ARRAY,
    FLOAT,
    INTEGER,
    OPTIONS,
    STRING,
    make_schema,
)
from mioflow_sc._adata.store.serialization import register_format, write_record
from mioflow_sc.core.geometry.phate import Phate

if TYPE_CHECKING:
    from anndata import AnnData


_PHATE_SCHEMA = make_schema(
    Phate,
    {
        "points": ("points", ARRAY),
        "widths": ("bandwidths", ARRAY),
        "anchors": ("landmark_coordinates", ARRAY),
        "n_neighbors": ("n_neighbors", INTEGER),
        "decay": ("decay", FLOAT),
        "diffusion_time": ("diffusion_time", INTEGER),
        "entropy": ("entropy", ARRAY),
        "n_islands": ("n_connected_components", INTEGER),
    },
)


@register_format(
    "spectral",
    version=1,
    fields={
        "spectrum": ("spectrum", ARRAY),
        "n_islands": ("n_connected_components", INTEGER),
        "params": ("params", OPTIONS),
    },
)
@dataclass(frozen=True)
class SpectralRecord:
    """A diffusion map or a time-coupled one: a value for each coordinate, and the options."""

    spectrum: np.ndarray
    n_connected_components: int
    params: dict


@register_format(
    "phate",
    version=1,
    fields={
        "use_rep": ("use_rep", STRING),
        "model": ("model", _PHATE_SCHEMA),
    },
)
@dataclass(frozen=True)
class PhateRecord:
    """A PHATE embedding, with its own copy of the input so that it outlives subsetting."""

    use_rep: str
    model: Phate


def write_embedding(
    adata: AnnData, key: str, coordinates: np.ndarray, cells: np.ndarray, record: object
) -> None:
    """Store each cell's row of the coordinates, NaN for -1, in `obsm`, and the record in `uns`."""
    adata.obsm[key] = np.where(cells[:, None] < 0, np.nan, coordinates[cells]).astype(np.float32)
    write_record(adata, key, record)

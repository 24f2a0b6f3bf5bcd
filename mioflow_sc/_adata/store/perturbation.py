"""The stored result of `tl.perturb`."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from mioflow_sc._adata.store.fingerprint import FINGERPRINTS, Fingerprint
from mioflow_sc._adata.store.schema import (
    ARRAY,
    BOOLEAN,
    FLOAT,
    STRING,
    make_list,
    make_optional,
)
from mioflow_sc._adata.store.serialization import register_format
from mioflow_sc._adata.store.staleness import read_current_record

if TYPE_CHECKING:
    from anndata import AnnData


PERTURBATION_PART = "perturbation"


@register_format(
    "perturbation",
    version=2,
    fields={
        "genes": ("genes", make_list(STRING)),
        "values": ("values", ARRAY),
        "groupby": ("groupby", STRING),
        "states": ("states", make_list(STRING)),
        "cells": ("cells", ARRAY),
        "arms": ("arms", ARRAY),
        "fates": ("fates", ARRAY),
        "descendants": ("descendants", ARRAY),
        "map_fitted": ("map_fitted", BOOLEAN),
        "map_r2": ("map_r2", FLOAT),
        "sustained": ("sustained", make_optional(BOOLEAN)),
        "screen": ("screen", make_optional(BOOLEAN)),
        "dependencies": ("dependencies", FINGERPRINTS),
    },
)
@dataclass(frozen=True)
class PerturbationRecord:
    """What `tl.perturb` stores beside the flow.

    For a screen, axis 0 of `fates` and `descendants` is the control followed by each gene, and
    axis 1 holds the mean over the cells of each of `arms`, which lists each arm once.
    """

    genes: list[str]
    values: np.ndarray
    groupby: str
    states: list[str]
    cells: np.ndarray
    arms: np.ndarray  #: the name of the arm that each cell follows
    fates: np.ndarray  #: shape (2, n_cells, n_states): unperturbed, perturbed
    descendants: np.ndarray  #: shape (2, n_cells)
    map_fitted: bool
    map_r2: float
    sustained: bool | None = None
    screen: bool | None = None
    dependencies: list[Fingerprint] = field(default_factory=list)


def read_perturbation(adata: AnnData, key: str) -> PerturbationRecord:
    """Return the latest perturbation of a flow."""
    return read_current_record(
        adata, key, PerturbationRecord, call="mf.tl.perturb", part=PERTURBATION_PART
    )

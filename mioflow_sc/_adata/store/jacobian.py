"""The stored result of `tl.jacobian`."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from mioflow_sc._adata.store.fingerprint import FINGERPRINTS, Fingerprint
from mioflow_sc._adata.store.schema import (
    ARRAY,
    TABLE,
)
from mioflow_sc._adata.store.serialization import register_format
from mioflow_sc._adata.store.staleness import read_current_record

if TYPE_CHECKING:
    from anndata import AnnData


JACOBIAN_PART = "jacobian"


@register_format(
    "jacobian",
    version=2,
    fields={
        "genes": ("genes", ARRAY),
        "places": ("snapshots", TABLE),
        "means": ("means", ARRAY),
        "spreads": ("spreads", ARRAY),
        "dependencies": ("dependencies", FINGERPRINTS),
    },
)
@dataclass(frozen=True)
class JacobianRecord:
    """What `tl.jacobian` stores beside the flow."""

    genes: np.ndarray
    snapshots: pd.DataFrame  #: `arm`, `time` and `n_cells` of each matrix
    means: np.ndarray  #: shape (n_matrices, n_sources, n_targets)
    spreads: np.ndarray
    dependencies: list[Fingerprint] = field(default_factory=list)


def read_jacobian(adata: AnnData, key: str) -> JacobianRecord:
    """Return the latest Jacobian of a flow."""
    return read_current_record(
        adata, key, JacobianRecord, call="mf.tl.jacobian", part=JACOBIAN_PART
    )

"""The stored autoencoder."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from mioflow_sc._adata.store.components import MLP_SCHEMA, SCALED_PCA_SCHEMA
from mioflow_sc._adata.store.fingerprint import hash_arrays
from mioflow_sc._adata.store.schema import (
    ARRAY,
    FLOAT,
    INTEGER,
    OPTIONS,
    STRING,
    TENSOR,
    make_schema,
)
from mioflow_sc._adata.store.serialization import read_record, register_format
from mioflow_sc.core.autoencoder.model import Autoencoder, AutoencoderReport, ResidualMLP

if TYPE_CHECKING:
    from anndata import AnnData


LATENT_KEY = "X_gae"


_RESIDUAL_MLP_SCHEMA = make_schema(
    ResidualMLP,
    {
        "linear": ("linear", TENSOR),
        "network": ("network", MLP_SCHEMA),
    },
)
_AUTOENCODER_SCHEMA = make_schema(
    Autoencoder,
    {
        "frame": ("pca", SCALED_PCA_SCHEMA),
        "encoder": ("encoder", _RESIDUAL_MLP_SCHEMA),
        "decoder": ("decoder", _RESIDUAL_MLP_SCHEMA),
    },
)
_REPORT_SCHEMA = make_schema(
    AutoencoderReport,
    {
        "n_cells": ("n_cells", INTEGER),
        "distance_correlation": ("distance_correlation", FLOAT),
        "reconstruction_r2": ("reconstruction_r2", FLOAT),
    },
)


@register_format(
    "autoencoder",
    version=1,
    fields={
        "input_key": ("input_key", STRING),
        "model": ("model", _AUTOENCODER_SCHEMA),
        "report": ("report", _REPORT_SCHEMA),
        "distance_loss": ("distance_loss", ARRAY),
        "reconstruction_loss": ("reconstruction_loss", ARRAY),
        "params": ("params", OPTIONS),
    },
)
@dataclass(frozen=True)
class AutoencoderRecord:
    """What `pp.gae_embed` stores in `uns`."""

    input_key: str
    model: Autoencoder
    report: AutoencoderReport
    distance_loss: np.ndarray
    reconstruction_loss: np.ndarray
    params: dict[str, Any]

    @property
    def fingerprint(self) -> str:
        """A hash of the encoder, which identifies the latent space."""
        pca = self.model.pca
        encoder = self.model.encoder
        arrays = [pca.center, pca.axes, *(p.numpy() for p in encoder.network.parameters)]
        return hash_arrays(arrays)


def read_autoencoder(adata: AnnData, key: str) -> AutoencoderRecord:
    """Return the autoencoder that produced `obsm[key]`."""
    return read_record(adata, key, AutoencoderRecord, call="mf.pp.gae_embed")

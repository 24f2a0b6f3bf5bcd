"""The latent and input representations of a fit."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from mioflow_sc._adata.inputs.matrices import (
    format_slot,
    read_matrix,
    read_representation,
    resolve_basis_key,
)
from mioflow_sc._adata.store.autoencoder import LATENT_KEY, AutoencoderRecord, read_autoencoder
from mioflow_sc._adata.store.fingerprint import N_PROBES
from mioflow_sc._adata.store.serialization import has_record
from mioflow_sc.core.arrays.chunks import Matrix, take_rows

if TYPE_CHECKING:
    from anndata import AnnData

MAX_FLOW_COLUMNS = 1000


@dataclass(frozen=True)
class Representations:
    """The latent space of a flow and its input space, which coincide without an autoencoder."""

    latent_key: str
    latent: Matrix
    input_key: str
    inputs: Matrix
    fingerprint: str | None


def read_representations(adata: AnnData, use_rep: str) -> Representations:
    """Return the space under a key, checked against its autoencoder if it has one."""
    key = resolve_basis_key(adata, use_rep)
    latent = read_representation(adata, key, max_columns=MAX_FLOW_COLUMNS)
    if key != LATENT_KEY and not has_record(adata, key, AutoencoderRecord):
        return Representations(key, latent, key, latent, None)
    record = read_autoencoder(adata, key)
    _check_latent(adata, key, record)
    inputs = read_matrix(adata, record.input_key)
    return Representations(key, latent, record.input_key, inputs, record.fingerprint)


def _check_latent(adata: AnnData, key: str, record: AutoencoderRecord) -> None:
    """Raise ValueError unless encoding the current input reproduces `obsm[key]`."""
    rows = np.unique(np.linspace(0, adata.n_obs - 1, N_PROBES).astype(int))
    inputs = take_rows(read_matrix(adata, record.input_key), rows)
    latent = take_rows(read_matrix(adata, key), rows)
    model = record.model
    has_shape = (inputs.shape[1], latent.shape[1]) == (len(model.pca.center), model.n_comps)
    if not (has_shape and np.allclose(model.encode(inputs), latent, rtol=1e-2, atol=1e-2)):
        raise ValueError(
            f"{format_slot(key)} is stale: it differs from the stored autoencoder's encoding of "
            f"{format_slot(record.input_key)}. Run `mf.pp.gae_embed` again."
        )

from __future__ import annotations

from typing import TYPE_CHECKING

from mioflow_sc._adata.inputs.matrices import format_slot, resolve_basis_key
from mioflow_sc._adata.store.fingerprint import fingerprint_matrix
from mioflow_sc._adata.store.flow import FLOW_KEY
from mioflow_sc._adata.store.serialization import check_key, prepare_output
from mioflow_sc._adata.store.velocity import VelocityRecord, write_velocity
from mioflow_sc._analysis.fitted_model import load_model
from mioflow_sc._analysis.placement import move_model, select_device
from mioflow_sc._analysis.transitions import assign_conditions
from mioflow_sc._analysis.velocity import compute_velocities
from mioflow_sc._api import public_function
from mioflow_sc._validation import Label
from mioflow_sc.core.runtime.device import Device

if TYPE_CHECKING:
    from anndata import AnnData


@public_function
def velocity(
    adata: AnnData,
    *,
    basis: str | None = None,
    arm: Label | None = None,
    key: str = FLOW_KEY,
    key_added: str | None = None,
    device: Device = "auto",
    copy: bool = False,
) -> AnnData | None:
    """Evaluate the velocity of the flow at each cell's state and time, per unit of real time.

    This is the velocity of the probability-flow ODE, without noise and growth. At an inner time
    point it is the mean of the two one-sided limits. It is estimated from the time course, not
    from splicing, and is stored in the format that scVelo and CellRank read.

    Parameters
    ----------
    adata
        The cells, after :func:`~mioflow_sc.tl.mioflow`.
    basis
        An embedding in `obsm`, such as `"umap"`, in which to give the velocity too. It is mapped
        by the Jacobian of a smooth regression of the embedding on the latent space.
    arm
        The arm that cells of the baseline follow. Other cells follow their own.
    key
        The key of the flow in `uns`.
    key_added
        The prefix of each key written, which is scVelo's `vkey`; by default `f"{key}_velocity"`.
    device
        `"cpu"`, `"cuda"`, or `"auto"` for CUDA if a GPU is available. A Dask input uses the CPU.
    copy
        Return a modified copy instead of writing to `adata`.

    Returns
    -------
    The copy if `copy=True`, else None. It sets

    `obsm[f"{key_added}_gae"]`, `obsm[f"{key_added}_pca"]`, `obsm[f"{key_added}_{basis}"]`
        The velocity in the latent space, in its input and in `basis`, each named after that space
        without its `X_`. They are Dask arrays if the input is one.
    `layers[key_added]`
        The velocity in `X`, if that was the input.
    `uns[key]["velocity"]`
        What :func:`~mioflow_sc.pl.velocity` reads, for the latest call.

    Examples
    --------
    >>> mf.tl.velocity(adata)
    >>> adata.obsm["mioflow_velocity_pca"].shape == adata.obsm["X_pca"].shape
    True
    """
    key_added = f"{key}_velocity" if key_added is None else key_added
    check_key(key_added)
    fit = load_model(adata, key)
    fit = move_model(fit, select_device(fit, device))
    arms = assign_conditions(fit, arm)
    spaces = list(dict.fromkeys([fit.record.latent_key, fit.record.input_key]))
    embedding_key = None
    dependencies = []
    if basis is not None and (basis_key := resolve_basis_key(adata, basis)) not in spaces:
        embedding_key = basis_key
        spaces.append(basis_key)
        dependencies.append(fingerprint_matrix(adata, basis_key))
    record = VelocityRecord(key_added, spaces, None if arm is None else str(arm), dependencies)
    if conflicts := [name for name in map(record.get_key, spaces) if name in spaces]:
        raise ValueError(f"`key_added={key_added!r}` would overwrite {format_slot(conflicts[0])}.")
    velocities = compute_velocities(fit, arms, embedding_key)

    adata = prepare_output(adata, copy=copy)
    write_velocity(adata, key, record, velocities)
    return adata if copy else None

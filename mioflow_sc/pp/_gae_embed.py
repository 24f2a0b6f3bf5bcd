from __future__ import annotations

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import numpy as np

from mioflow_sc._adata.inputs.cells import compute_canonical_order
from mioflow_sc._adata.inputs.matrices import read_representation, resolve_basis_key
from mioflow_sc._adata.store.autoencoder import LATENT_KEY, AutoencoderRecord
from mioflow_sc._adata.store.serialization import check_key_available, prepare_output, write_record
from mioflow_sc._api import public_function
from mioflow_sc._logging import create_progress_bar, logger
from mioflow_sc._validation import Bounds
from mioflow_sc.core.arrays.chunks import map_rows, take_rows
from mioflow_sc.core.autoencoder.settings import AutoencoderSettings
from mioflow_sc.core.autoencoder.training import (
    DEFAULT_SETTINGS,
    MAX_CELLS,
    MAX_COMPS,
    Distance,
    fit_autoencoders,
)
from mioflow_sc.core.geometry.kernels import Kernel
from mioflow_sc.core.runtime.context import Seed, TrainingContext
from mioflow_sc.core.runtime.device import Device, resolve_device

if TYPE_CHECKING:
    from anndata import AnnData


@public_function
def gae_embed(
    adata: AnnData,
    *,
    use_rep: str | None = None,
    n_comps: Annotated[int, Bounds(1, MAX_COMPS)] | None = None,
    kernel: Kernel = "alpha_decay",
    distance: Distance = "geodesic",
    settings: AutoencoderSettings | None = None,
    key_added: str = LATENT_KEY,
    rng: Seed = 0,
    device: Device = "auto",
    progress: bool = True,
    copy: bool = False,
) -> AnnData | None:
    """Embed cells with a geodesic autoencoder, whose latent distances follow the manifold.

    The encoder learns to keep distances along the manifold, as the diffusion geodesic distance
    ranks them. The decoder maps latent points back. Training uses about 8,000 cells, however
    many there are.

    Parameters
    ----------
    adata
        The cells of all time points.
    use_rep
        A key of `obsm`, or `"X"`. None takes scanpy's PCA, which must be there already.
    n_comps
        The latent dimension. None keeps that of the input, within 8 to 32. Two suffice for
        plotting, but a flow in them is far less accurate.
    kernel
        `"alpha_decay"` adapts to each cell's neighborhood; `"gaussian"` has one bandwidth.
    distance
        What the latent distances match. `"potential"` is the distance of PHATE, which removes
        more noise and spreads branches apart, but makes all far cells about equally far.
    settings
        Training settings; None takes the defaults. :meth:`AutoencoderSettings.paper` gives those
        of the published algorithm.
    key_added
        Where to store the result.
    rng
        A seed or a generator.
    device
        `"cpu"`, `"cuda"`, or `"auto"` for CUDA if a GPU is available.
    progress
        Show a progress bar.
    copy
        Return a modified copy instead of writing to `adata`.

    Returns
    -------
    The copy if `copy=True`, else None. It sets

    `obsm[key_added]`
        The latent coordinates; a Dask array if the input is one.
    `uns[key_added]`
        The autoencoder. Its `report` holds `distance_correlation` and `reconstruction_r2`, on
        cells that it did not train on.

    Examples
    --------
    >>> mf.pp.gae_embed(adata, n_comps=2, key_added="X_gae2d")
    >>> adata.obsm["X_gae2d"].shape
    (600, 2)
    """
    check_key_available(adata, key_added, AutoencoderRecord)
    input_key = resolve_basis_key(adata, use_rep)
    if input_key == key_added:
        raise ValueError(f"`key_added={key_added!r}` would overwrite the input. Choose another.")
    points = read_representation(adata, input_key)
    sample = take_rows(points, compute_canonical_order(adata.obs_names)[:MAX_CELLS])

    settings = settings or DEFAULT_SETTINGS
    with create_progress_bar(2 * settings.n_steps, "Autoencoder", show=progress) as bar:
        context = TrainingContext(
            np.random.default_rng(rng), resolve_device(device), bar, settings.cuda_graphs
        )
        (fit,) = fit_autoencoders(
            [sample], context, settings=settings, n_comps=n_comps, kernel=kernel, distance=distance
        )
    model = fit.model  # on the CPU: a lazy result may be computed on a machine without a GPU
    latent = map_rows(model.encode, points, width=model.n_comps)
    logger.info("Fitted the autoencoder on %s: %s.", context.device, fit.report)

    params = {
        "use_rep": input_key,
        "n_comps": model.n_comps,
        "kernel": kernel,
        "distance": distance,
        **asdict(settings),
    }
    adata = prepare_output(adata, copy=copy)
    adata.obsm[key_added] = latent
    write_record(adata, key_added, AutoencoderRecord(input_key, **vars(fit), params=params))
    return adata if copy else None

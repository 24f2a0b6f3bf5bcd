"""`tl.phate`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

import numpy as np

from mioflow_sc._adata.inputs.matrices import resolve_basis_key
from mioflow_sc._adata.store.geometry import PhateRecord, write_embedding
from mioflow_sc._adata.store.serialization import check_key_available, prepare_output
from mioflow_sc._analysis.geometry import check_not_input, log_connected_components, read_points
from mioflow_sc._api import public_function
from mioflow_sc._validation import Bounds
from mioflow_sc.core.geometry.graph import MAX_NEIGHBORS
from mioflow_sc.core.geometry.landmarks import MAX_LANDMARKS, MIN_LANDMARKS
from mioflow_sc.core.geometry.phate import fit_phate

if TYPE_CHECKING:
    from anndata import AnnData

    from mioflow_sc.core.runtime.context import Seed


@public_function
def phate(
    adata: AnnData,
    *,
    use_rep: str | None = None,
    n_comps: Annotated[int, Bounds(1)] = 2,
    n_neighbors: Annotated[int, Bounds(1, MAX_NEIGHBORS)] = 5,
    decay: Annotated[float, Bounds(1)] = 40.0,
    diffusion_time: Annotated[int, Bounds(1, 10**6)] | None = None,
    n_landmarks: Annotated[int, Bounds(MIN_LANDMARKS, MAX_LANDMARKS)] = 1000,
    key_added: str = "X_phate",
    rng: Seed = 0,
    copy: bool = False,
) -> AnnData | None:
    r"""Embed cells with PHATE, which preserves branches and progressions (Moon et al. 2019).

    The Markov operator :math:`P` of the alpha-decay kernel gives each cell the potential
    :math:`-\log P^t_{i:}`. Metric MDS embeds the distances between potentials, with larger
    weights on short distances.

    Parameters
    ----------
    adata
        Annotated data matrix. Cells with identical coordinates count once.
    use_rep
        A key of `obsm`, or `"X"`. The default is scanpy's PCA.
    n_comps
        The number of coordinates.
    n_neighbors
        Each cell's bandwidth is the distance to the neighbor of this rank. At most 500.
    decay
        The power of the distance in the kernel's exponent. At least 1.
    diffusion_time
        The number of diffusion steps :math:`t`, at most 1,000,000. The default is the knee of the
        von Neumann entropy.
    n_landmarks
        With more cells than this, diffusion runs on this many k-means clusters. From 10 to 5,000.
    key_added
        The key of the result.
    rng
        A seed or a random generator.
    copy
        Write to a copy of `adata`, and return it.

    Returns
    -------
    None, or the copy. Writes

    `obsm[key_added]`
        The coordinates, shape (n_cells, n_comps), for `sc.pl.embedding(adata, "phate")`.
    `uns[key_added]`
        `use_rep` and `model`. The model holds the `diffusion_time` used, the `entropy` at times 1
        to 100, and a copy of the input, which :func:`phate_ingest` needs.

    Examples
    --------
    >>> import mioflow_sc as mf
    >>> tree = mf.datasets.branching_tree(200)
    >>> mf.tl.phate(tree, use_rep="X")
    >>> tree.obsm["X_phate"].shape
    (200, 2)
    """
    check_key_available(adata, key_added, PhateRecord)
    use_rep = resolve_basis_key(adata, use_rep)
    check_not_input(key_added, [use_rep])
    (points,), point_indices = read_points(adata, [use_rep])

    coordinates, model = fit_phate(
        points,
        n_comps=n_comps,
        n_neighbors=n_neighbors,
        decay=decay,
        diffusion_time=diffusion_time,
        n_landmarks=n_landmarks,
        rng=np.random.default_rng(rng),
    )
    log_connected_components(model.n_connected_components)

    adata = prepare_output(adata, copy=copy)
    write_embedding(adata, key_added, coordinates, point_indices, PhateRecord(use_rep, model))
    return adata if copy else None

"""`tl.diffusion_map`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

import numpy as np

from mioflow_sc._adata.inputs.matrices import resolve_basis_key
from mioflow_sc._adata.store.geometry import SpectralRecord, write_embedding
from mioflow_sc._adata.store.serialization import check_key_available, prepare_output
from mioflow_sc._analysis.geometry import check_not_input, log_connected_components, read_points
from mioflow_sc._api import public_function
from mioflow_sc._validation import Bounds
from mioflow_sc.core.geometry.diffusion_map import compute_diffusion_map
from mioflow_sc.core.geometry.graph import MAX_NEIGHBORS, build_affinity_graph

if TYPE_CHECKING:
    from anndata import AnnData

    from mioflow_sc.core.geometry.kernels import Kernel
    from mioflow_sc.core.runtime.context import Seed


@public_function
def diffusion_map(
    adata: AnnData,
    *,
    use_rep: str | None = None,
    n_comps: Annotated[int, Bounds(1)] = 15,
    density_exponent: Annotated[float, Bounds(0, 1)] = 1.0,
    diffusion_time: Annotated[float, Bounds(0)] = 1.0,
    kernel: Kernel = "gaussian",
    n_neighbors: Annotated[int, Bounds(1, MAX_NEIGHBORS)] = 15,
    key_added: str = "X_dm",
    rng: Seed = 0,
    copy: bool = False,
) -> AnnData | None:
    r"""Embed cells so that Euclidean distance is diffusion distance (Coifman and Lafon 2006).

    The coordinates are :math:`\lambda_k^t \psi_k`, from the eigenvalues and the non-constant right
    eigenvectors of the Markov operator :math:`P`. With all of them,

    .. math:: \|\Psi_t(i) - \Psi_t(j)\|^2 = \sum_l (P^t_{il} - P^t_{jl})^2 / \pi_l

    Parameters
    ----------
    adata
        Annotated data matrix. Cells with identical coordinates count once.
    use_rep
        A key of `obsm`, or `"X"`. The default is scanpy's PCA.
    n_comps
        The number of coordinates, clipped to the number of distinct cells minus one. At most 200
        for more than 4,000 cells.
    density_exponent
        From 0, which keeps the effect of the sampling density, to 1, which removes it.
    diffusion_time
        The number of diffusion steps :math:`t`. A larger value shrinks the later coordinates.
    kernel
        `"gaussian"` has one bandwidth, increased only for outliers. `"alpha_decay"` adapts the
        bandwidth to the local density around each cell.
    n_neighbors
        The bandwidth is the distance to the neighbor of this rank; for `"gaussian"`, its median
        over the cells. At most 500.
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
        The coordinates, shape (n_cells, n_comps), for `sc.pl.embedding(adata, "dm")`.
    `uns[key_added]`
        `spectrum` (the eigenvalue of each coordinate), `params`, and the number of connected
        components of the graph.

    Examples
    --------
    >>> import mioflow_sc as mf
    >>> tree = mf.datasets.branching_tree(200)
    >>> mf.tl.diffusion_map(tree, use_rep="X", n_comps=5)
    >>> tree.obsm["X_dm"].shape
    (200, 5)
    """
    check_key_available(adata, key_added, SpectralRecord)
    use_rep = resolve_basis_key(adata, use_rep)
    check_not_input(key_added, [use_rep])
    (points,), point_indices = read_points(adata, [use_rep])

    rng = np.random.default_rng(rng)
    affinity = build_affinity_graph(points, kernel, n_neighbors, rng).affinity
    result = compute_diffusion_map(affinity, n_comps, density_exponent, diffusion_time, rng)
    log_connected_components(result.n_connected_components)

    params = {
        "use_rep": use_rep,
        "density_exponent": density_exponent,
        "diffusion_time": diffusion_time,
        "kernel": kernel,
        "n_neighbors": n_neighbors,
    }
    record = SpectralRecord(result.values, result.n_connected_components, params)
    adata = prepare_output(adata, copy=copy)
    write_embedding(adata, key_added, result.coordinates, point_indices, record)
    return adata if copy else None

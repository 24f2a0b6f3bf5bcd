"""`tl.condensation`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

import numpy as np

from mioflow_sc._adata.inputs.matrices import resolve_basis_key
from mioflow_sc._adata.store.condensation import HierarchyRecord, write_hierarchy
from mioflow_sc._adata.store.serialization import check_key_available, prepare_output
from mioflow_sc._analysis.geometry import check_not_input, read_points
from mioflow_sc._api import public_function
from mioflow_sc._validation import Bounds
from mioflow_sc.core.geometry.condensation import compute_condensation
from mioflow_sc.core.geometry.graph import MAX_NEIGHBORS
from mioflow_sc.core.geometry.landmarks import MAX_LANDMARKS, MIN_LANDMARKS

if TYPE_CHECKING:
    from anndata import AnnData

    from mioflow_sc.core.runtime.context import Seed


@public_function
def condensation(
    adata: AnnData,
    *,
    use_rep: str | None = None,
    n_neighbors: Annotated[int, Bounds(1, MAX_NEIGHBORS)] = 5,
    n_landmarks: Annotated[int, Bounds(MIN_LANDMARKS, MAX_LANDMARKS)] = 1000,
    key_added: str = "condensation",
    rng: Seed = 0,
    copy: bool = False,
) -> AnnData | None:
    """Cluster cells hierarchically by diffusion condensation (Brugnone et al. 2019).

    Each iteration applies the Markov operator to the cell coordinates, merges cells that coincide,
    and rebuilds the operator. At convergence the clusters form a level, and the bandwidth
    increases. A level's persistence is the number of bandwidth doublings until the next level.

    Parameters
    ----------
    adata
        Annotated data matrix. Cells with identical coordinates count once.
    use_rep
        A key of `obsm`, or `"X"`. The default is scanpy's PCA.
    n_neighbors
        The kernel always covers this many other cells, so every cluster is larger. At most 500.
    n_landmarks
        With more cells than this, cells are first merged into this many k-means clusters. From 10
        to 5,000.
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
        A table of shape (n_cells, n_levels), finest level first. The level with 9 clusters is
        named `"condensation_9"`, and that name is a valid `groupby`.
    `obs[key_added]`
        The most persistent level.
    `uns[key_added]`
        `levels` with their `bandwidths` and `persistence`; `persistent`, the names of up to three
        levels, most persistent first; and `params`.

    Examples
    --------
    >>> import mioflow_sc as mf
    >>> tree = mf.datasets.branching_tree(200)
    >>> mf.tl.condensation(tree, use_rep="X")
    >>> tree.obsm["condensation"].columns[-1]
    'condensation_1'
    """
    check_key_available(adata, key_added, HierarchyRecord)
    use_rep = resolve_basis_key(adata, use_rep)
    check_not_input(key_added, [use_rep])
    (points,), point_indices = read_points(adata, [use_rep])

    hierarchy = compute_condensation(points, n_neighbors, n_landmarks, np.random.default_rng(rng))

    params = {"use_rep": use_rep, "n_neighbors": n_neighbors, "n_landmarks": n_landmarks}
    adata = prepare_output(adata, copy=copy)
    write_hierarchy(adata, key_added, hierarchy, point_indices, params)
    return adata if copy else None

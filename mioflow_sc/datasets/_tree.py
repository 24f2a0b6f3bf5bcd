"""A noisy binary tree, whose geodesic distances are known."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

import numpy as np
import pandas as pd
from anndata import AnnData

from mioflow_sc._api import public_function
from mioflow_sc._validation import Bounds
from mioflow_sc.datasets._simulation import CellCount, check_matrix_size, format_source

if TYPE_CHECKING:
    from mioflow_sc.core.runtime.context import Seed


@public_function
def branching_tree(
    n_cells: CellCount = 2000,
    *,
    n_branches: Annotated[int, Bounds(1, 1000)] = 7,
    n_dims: Annotated[int, Bounds(1, 100_000)] = 50,
    noise: Annotated[float, Bounds(0)] = 0.05,
    rng: Seed = 0,
) -> AnnData:
    """Simulate cells along a binary tree.

    Branch 0 is the trunk, and branch `b` splits into branches `2b + 1` and `2b + 2`. Each has
    length 1 and is orthogonal to all the others.

    Parameters
    ----------
    n_cells
        The number of cells, spread evenly over the branches.
    n_branches
        The number of branches, the trunk included.
    n_dims
        The number of dimensions, at least `n_branches`.
    noise
        The standard deviation of the Gaussian noise in each dimension.
    rng
        A seed or a generator.

    Returns
    -------
    Simulated cells, with

    `X`
        The noisy coordinates. Pass `use_rep="X"` to use them.
    `obs["branch"]`, `obs["depth"]`
        Each cell's branch, and its distance from the root along the tree.
    `obsm["X_tree"]`
        The length of each branch that lies between the root and the cell. The Manhattan distance
        between two rows is the true distance along the tree.

    Examples
    --------
    >>> import mioflow_sc as mf
    >>> tree = mf.datasets.branching_tree(100, n_branches=3, n_dims=10)
    >>> tree.shape, tree.obsm["X_tree"].shape
    ((100, 10), (100, 3))
    """
    if n_branches > min(n_dims, n_cells):
        raise ValueError(
            "Expected n_branches <= min(n_dims, n_cells), found "
            f"{n_branches=}, {n_dims=} and {n_cells=}."
        )
    check_matrix_size(n_cells, "n_dims", n_dims)
    rng = np.random.default_rng(rng)
    ancestors = np.zeros((n_branches, n_branches))
    for child in range(1, n_branches):
        parent = (child - 1) // 2
        ancestors[child] = ancestors[parent]
        ancestors[child, parent] = 1
    branches = np.arange(n_cells) % n_branches
    tree_coordinates = ancestors[branches]
    tree_coordinates[np.arange(n_cells), branches] = rng.random(n_cells)

    directions = np.linalg.qr(rng.normal(size=(n_dims, n_branches)))[0].T
    points = tree_coordinates @ directions + rng.normal(scale=noise, size=(n_cells, n_dims))
    obs = pd.DataFrame(
        {
            "branch": pd.Categorical.from_codes(branches, [str(b) for b in range(n_branches)]),
            "depth": tree_coordinates.sum(axis=1),
        },
        index=[f"cell_{i}" for i in range(n_cells)],
    )
    uns = {"source": format_source("branching_tree")}
    return AnnData(points.astype(np.float32), obs=obs, obsm={"X_tree": tree_coordinates}, uns=uns)

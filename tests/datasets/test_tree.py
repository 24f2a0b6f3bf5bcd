import numpy as np
import pytest
from scipy.sparse.csgraph import shortest_path
from scipy.spatial.distance import cdist
from sklearn.neighbors import radius_neighbors_graph

import mioflow_sc as mf


def test_manhattan_distance_is_distance_along_the_tree():
    tree = mf.datasets.branching_tree(1400, noise=0)
    paths = shortest_path(radius_neighbors_graph(tree.X, 0.06, mode="distance"), indices=range(20))
    coordinates = tree.obsm["X_tree"]
    np.testing.assert_allclose(paths, cdist(coordinates[:20], coordinates, "cityblock"), atol=0.12)
    assert tree.obs.groupby("branch", observed=True)["depth"].max().round().tolist() == [
        1, 2, 2, 3, 3, 3, 3,
    ]  # fmt: skip


def test_source_is_labeled_as_simulated():
    assert "Simulated" in mf.datasets.branching_tree(10).uns["source"]


def test_too_few_dimensions_raise():
    with pytest.raises(ValueError, match="n_dims=3"):
        mf.datasets.branching_tree(n_dims=3)

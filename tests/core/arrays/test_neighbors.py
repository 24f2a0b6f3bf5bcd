from unittest.mock import Mock

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from mioflow_sc.core.arrays import neighbors


@pytest.fixture(params=[0, 10**6], ids=["float32 or tree", "float64"])
def _search_method(request, monkeypatch):
    monkeypatch.setattr(neighbors, "_MAX_FLOAT64_POINTS", request.param)


def compute_true_distances(points, k):
    return np.sort(cdist(points, points), axis=1)[:, 1 : k + 1]


@pytest.mark.parametrize(("n_points", "k"), [(3, 2), (50, 49), (701, 1), (701, 20)])
@pytest.mark.parametrize("n_dims", [2, 30])
@pytest.mark.usefixtures("_search_method")
def test_neighbors_are_exact(n_points, k, n_dims):
    rng = np.random.default_rng(0)
    points = rng.normal(size=(n_points, n_dims))
    distances, indices = neighbors.build_knn_graph(points, k, rng)
    np.testing.assert_allclose(distances, compute_true_distances(points, k), rtol=1e-4)
    np.testing.assert_allclose(
        np.take_along_axis(cdist(points, points), indices, 1), distances, rtol=1e-4
    )


@pytest.mark.usefixtures("_search_method")
def test_small_distances_are_precise_in_distant_clusters():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(400, 20))
    points[:200] += 1e4
    distances, _ = neighbors.build_knn_graph(points, 5, rng)
    np.testing.assert_allclose(distances, compute_true_distances(points, 5), rtol=1e-4)


@pytest.mark.usefixtures("_search_method")
@pytest.mark.parametrize(("n_queries", "k"), [(0, 3), (300, 3), (5, 99)])
@pytest.mark.parametrize("n_dims", [2, 30])
def test_queries_match_sorted_distance_matrix(n_queries, k, n_dims, monkeypatch):
    monkeypatch.setattr(neighbors, "torch", Mock(get_num_threads=lambda: 2))
    monkeypatch.setattr(neighbors, "get_thread_count", lambda: 2)
    rng = np.random.default_rng(0)
    queries = rng.normal(size=(n_queries, n_dims))
    points = rng.normal(size=(40, n_dims))
    distances, indices = neighbors.find_nearest_neighbors(queries, points, k)
    np.testing.assert_array_equal(indices, cdist(queries, points).argsort(axis=1)[:, :k])
    np.testing.assert_allclose(distances, np.sort(cdist(queries, points))[:, :k], rtol=1e-4)


def test_a_point_is_not_its_own_neighbor_among_duplicates():
    rng = np.random.default_rng(0)
    points = np.repeat(rng.normal(size=(4, 20)), 10, axis=0)
    _, indices = neighbors.build_knn_graph(points, 3, rng)
    assert (indices != np.arange(40)[:, None]).all()
    assert (indices // 10 == np.arange(40)[:, None] // 10).all()


def test_distinct_rows_keep_their_order():
    first, inverse = neighbors.find_distinct_rows(
        np.array([[5, 0.0], [1, 1], [5, -0.0], [0, 0], [1, 1]])
    )
    assert first.tolist() == [0, 1, 3]
    assert inverse.tolist() == [0, 1, 0, 2, 1]


def test_failed_approximate_queries_are_searched_exactly(monkeypatch):
    def search_with_failures(points, k, rng):
        distances, indices = neighbors.find_nearest_neighbors(points, points, k)
        distances[::7, 2:], indices[::7, 2:] = np.inf, -1
        return distances, indices

    monkeypatch.setattr(neighbors, "MAX_EXACT_POINTS", 10)
    monkeypatch.setattr(neighbors, "_search_approximate", search_with_failures)
    rng = np.random.default_rng(0)
    points = rng.normal(size=(100, 20))
    distances, _ = neighbors.build_knn_graph(points, 5, rng)
    np.testing.assert_allclose(distances, compute_true_distances(points, 5), rtol=1e-4)


@pytest.mark.slow
def test_approximate_search_has_high_recall(monkeypatch):
    rng = np.random.default_rng(0)
    points = 1e3 + 1e-4 * rng.normal(size=(3000, 20))
    exact_distances, exact = neighbors.build_knn_graph(points, 45, rng)
    monkeypatch.setattr(neighbors, "MAX_EXACT_POINTS", 10)
    distances, approximate = neighbors.build_knn_graph(points, 45, rng)
    assert (approximate[:, :, None] == exact[:, None]).any(axis=1).mean() > 0.97
    np.testing.assert_allclose(distances.mean(), exact_distances.mean(), rtol=0.01)

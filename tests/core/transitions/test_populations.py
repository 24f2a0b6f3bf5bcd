import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from mioflow_sc.core.transitions.populations import MIN_POPULATION_SIZE, Partition


@pytest.mark.parametrize(("n_dims", "unit"), [(2, 1e-3), (10, 1), (50, 1e3)])
def test_separated_populations_are_recovered(sample_mixture, rng, n_dims, unit):
    points, labels = sample_mixture((400, 180, 20), rng, n_dims=n_dims)
    partition = Partition.fit(unit * points)
    populations = partition.populations[partition.assign_clusters(unit * points)]
    assert adjusted_rand_score(labels, populations) == 1


@pytest.mark.parametrize("distribution", ["normal", "uniform"])
@pytest.mark.parametrize("n_dims", [1, 2, 200])
def test_elongated_continuum_is_one_population(rng, distribution, n_dims):
    points = getattr(rng, distribution)(size=(600, n_dims))
    points[:, 0] *= 10
    assert Partition.fit(points).n_populations == 1


def test_few_outliers_are_no_population(sample_mixture, rng):
    points, _ = sample_mixture((300, 0, MIN_POPULATION_SIZE - 1), rng)
    assert Partition.fit(points).n_populations == 1


def test_identical_points_are_one_population():
    assert Partition.fit(np.ones((50, 3))).n_populations == 1


def test_merge_masks_follow_the_levels():
    partition = Partition(np.zeros((3, 2)), np.array([[1, 0, 1], [0, 0, 0]]))
    np.testing.assert_array_equal(partition.compute_merge_masks(), [np.eye(2), np.ones((2, 2))])

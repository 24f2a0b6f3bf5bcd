import numpy as np
import pandas as pd
import pytest

from mioflow_sc.pl._draw.lineages import cluster_trajectories, compute_mean_paths, sample_paths

TIMES = np.linspace(0, 1, 20)[:, None, None]


def simulate_branches(counts, n_dims=10):
    """Return Brownian paths that drift along one axis per branch, and their true labels."""
    labels = np.repeat(np.arange(len(counts)), counts)
    noise = np.random.default_rng(0).normal(0, 0.02, (len(TIMES), len(labels), n_dims))
    return TIMES * np.eye(n_dims)[labels] + noise.cumsum(axis=0), labels


@pytest.mark.parametrize("counts", [[300], [200, 100], [900, 80, 20], [60] * 5])
@pytest.mark.parametrize("scale", [1e-4, 1e4])
def test_clusters_equal_true_branches(counts, scale):
    states, expected = simulate_branches(counts)
    labels = cluster_trajectories(scale * states, np.ones(states.shape[:2]))
    np.testing.assert_array_equal(pd.factorize(labels)[0], expected)
    assert labels.min() >= 0


@pytest.mark.parametrize(("weight", "is_outlier"), [(1, True), (100, False)])
def test_distant_path_is_outlier_unless_it_has_weight(weight, is_outlier):
    states, _ = simulate_branches([1000])
    states[-1, 0] += 10
    weights = np.ones(states.shape[:2])
    weights[-1, 0] = weight
    labels = cluster_trajectories(states, weights)
    assert (labels[0] == -1) == is_outlier
    assert labels[0] not in labels[1:]


def test_identical_paths_form_one_cluster():
    assert cluster_trajectories(np.zeros((3, 9, 1)), np.ones((3, 9)), 4).tolist() == [0] * 9


def test_mean_uses_weights_of_each_time():
    states = np.tile([[0.0], [4.0], [9.0]], (3, 1, 1))
    weights = np.array([[1.0, 1, 1], [1, 3, 1], [0, 0, 1]])
    means = compute_mean_paths(states, weights, np.array([[True, True, False]]))
    np.testing.assert_allclose(means.ravel(), [2, 3, 2])


def test_paths_are_sampled_in_proportion_to_weight():
    weights = np.repeat([[9.0, 1.0]], 5000, axis=1)
    assert np.mean(sample_paths(weights, 400) < 5000) == pytest.approx(0.9, abs=0.04)

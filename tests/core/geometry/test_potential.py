"""The diffusion potential, the selection of its time, and metric MDS."""

import numpy as np
from scipy.spatial.distance import cdist, pdist
from scipy.stats import entropy

from mioflow_sc.core.geometry.mds import compute_metric_mds
from mioflow_sc.core.geometry.potential import compute_potential, find_knee


def test_potential_is_negative_log_of_transition_matrix_power():
    points = np.random.default_rng(0).normal(size=(40, 2))
    affinity = np.exp(-(cdist(points, points) ** 2))
    transitions = np.linalg.matrix_power(affinity / affinity.sum(axis=1, keepdims=True), 7)
    result = compute_potential(affinity, 7)
    np.testing.assert_allclose(np.exp(-result.values), transitions, atol=2e-9)
    np.testing.assert_allclose(result.entropy[6], entropy(np.abs(np.linalg.eigvals(transitions))))
    assert compute_potential(affinity).diffusion_time == 1 + find_knee(result.entropy)


def test_knee_is_the_breakpoint_of_a_piecewise_linear_curve():
    assert find_knee(np.interp(np.arange(100), [0, 23, 99], [9, 2, 1])) == 23


def test_mds_recovers_a_plane():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(60, 2)) @ rng.normal(size=(2, 9))
    np.testing.assert_allclose(pdist(compute_metric_mds(points, 2, rng)), pdist(points), atol=1e-6)


def test_mds_minimizes_the_stress_of_a_tetrahedron():
    # This side minimizes the stress of a square for six unit distances; PCA gives a smaller one.
    rng = np.random.default_rng(0)
    corners = np.eye(4) / np.sqrt(2) + 1e-4 * rng.normal(size=(4, 4))
    side = (2 + np.sqrt(2)) / 4
    distances = np.sort(pdist(compute_metric_mds(corners, 2, rng)))
    np.testing.assert_allclose(distances, [side] * 4 + [side * np.sqrt(2)] * 2, atol=0.01)


def test_mds_distorts_short_distances_less_than_long_ones():
    # In 1D, the sides 1, 10 and 10 have a total error of 1, which uniform weights split evenly.
    corners = np.array([[0, 0], [1, 0], [0.6, 10]])
    errors = np.abs(
        pdist(compute_metric_mds(corners, 1, np.random.default_rng(0))) - pdist(corners)
    )
    assert errors[0] < errors[1:].min() / 5

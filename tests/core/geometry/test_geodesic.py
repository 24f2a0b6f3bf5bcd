import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist, squareform
from scipy.stats import spearmanr

from mioflow_sc.core.geometry.geodesic import (
    compute_dense_affinity,
    compute_diffusion_geodesic,
    compute_geodesic_distances,
    estimate_max_scale,
)
from mioflow_sc.core.geometry.kernels import build_markov_operator

KERNELS = ["alpha_decay", "gaussian"]
# Three quarters of a circle, whose ends are close in space and distant along the arc.
ANGLES = np.linspace(0, 1.5 * np.pi, 200)
ARC = np.column_stack([np.cos(ANGLES), np.sin(ANGLES)])
ARC_LENGTHS = pdist(ANGLES[:, None])


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(("max_scale", "alpha"), [(0, 0.5), (4, 0.3)])
def test_diffusion_geodesic_equals_its_formula(kernel, max_scale, alpha, rng):
    points = rng.normal(size=(30, 3))
    affinity = compute_dense_affinity(cdist(points, points), kernel)
    density = affinity.sum(axis=1)
    normalized = affinity / np.outer(density, density)
    degrees = normalized.sum(axis=1)
    stationary = degrees / degrees.sum()
    expected = 2 ** (-(max_scale + 1) / 2) * np.abs(stationary[:, None] - stationary)
    for k in range(max_scale + 1):
        power = np.linalg.matrix_power(normalized / degrees[:, None], 2**k)
        expected += 2 ** (-(max_scale - k) * alpha) * cdist(power, power, "cityblock")

    distances = compute_diffusion_geodesic(*build_markov_operator(affinity, 1), max_scale, alpha)

    np.testing.assert_allclose(squareform(distances), expected, atol=1e-5)


@pytest.mark.parametrize("kernel", KERNELS)
def test_diffusion_geodesic_ranks_pairs_by_arc_length(kernel):
    operator = build_markov_operator(compute_dense_affinity(cdist(ARC, ARC), kernel), 1)
    distances = compute_diffusion_geodesic(*operator, estimate_max_scale(*operator))
    assert spearmanr(distances, ARC_LENGTHS).statistic > 0.97


@pytest.mark.parametrize("kernel", KERNELS)
def test_target_distances_are_arc_lengths(kernel):
    distances = squareform(compute_geodesic_distances(ARC, kernel))
    assert np.abs(distances - ARC_LENGTHS).mean() < 0.04 * ARC_LENGTHS.mean()


def test_flat_data_keep_their_distances(rng):
    points = rng.random((300, 2))
    ratios = squareform(compute_geodesic_distances(points, "alpha_decay")) / pdist(points)
    assert np.abs(ratios / ratios.mean() - 1).mean() < 0.08


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("n_dims", [2, 20])
@pytest.mark.parametrize("gap", [10, 30])
def test_no_route_is_invented_between_three_separated_clusters(kernel, n_dims, gap, rng):
    """A route through the middle cluster would be 1.41 times as long as the straight line."""
    points = rng.normal(size=(3, 80, n_dims))
    points[..., :2] += gap * np.array([[0, 0], [1, 0], [1, 1]])[:, None]
    distances = compute_geodesic_distances(np.vstack(points), kernel)
    assert (distances[:80, 160:] / cdist(points[0], points[2])).mean() < 1.05


def test_disconnected_components_and_duplicates_have_euclidean_distances(rng):
    component = np.repeat(rng.normal(size=(20, 3)), 2, axis=0)
    points = np.vstack([component, component + 100])
    distances = compute_geodesic_distances(points, "alpha_decay")
    np.testing.assert_allclose(distances[:40, 40:], cdist(points[:40], points[40:]))
    np.testing.assert_allclose(distances[0, 1], 0, atol=1e-6)

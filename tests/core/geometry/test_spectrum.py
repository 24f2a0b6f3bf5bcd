"""The eigensolvers and the product of operators, against dense linear algebra."""

import numpy as np
import pytest
from scipy.spatial.distance import pdist

from mioflow_sc.core.geometry import spectrum
from mioflow_sc.core.geometry.diffusion_map import compute_diffusion_map
from mioflow_sc.core.geometry.graph import build_affinity_graph
from mioflow_sc.core.geometry.kernels import build_markov_operator
from mioflow_sc.core.geometry.time_coupled import compute_time_coupled_map


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def make_affinity(rng, n_points, n_components=1, kernel="gaussian"):
    points = rng.normal(size=(n_points, 3)) + 100 * (np.arange(n_points) % n_components)[:, None]
    return build_affinity_graph(points, kernel, 8, rng).affinity


@pytest.mark.parametrize("kernel", ["gaussian", "alpha_decay"])
@pytest.mark.parametrize(("exponent", "time", "n_components"), [(0, 1, 1), (0.5, 3, 3), (1, 8, 1)])
def test_distance_in_the_full_map_is_diffusion_distance(rng, kernel, exponent, time, n_components):
    affinity = make_affinity(rng, 90, n_components, kernel)
    density = affinity.sum(axis=1) ** exponent
    normalized = affinity.toarray() / np.outer(density, density)
    degrees = normalized.sum(axis=1)
    transitions = np.linalg.matrix_power(normalized / degrees[:, None], time)
    result = compute_diffusion_map(affinity, 1000, exponent, time, rng)
    assert result.coordinates.shape == (90, 89)
    assert result.n_connected_components == n_components
    expected = pdist(transitions / np.sqrt(degrees / degrees.sum()))
    np.testing.assert_allclose(pdist(result.coordinates), expected, atol=1e-6)


@pytest.mark.parametrize("banded", [True, False])
@pytest.mark.parametrize("n_components", [1, 4, 12])
def test_iteration_finds_the_leading_eigenpairs(rng, monkeypatch, banded, n_components):
    if not banded:
        monkeypatch.setattr(spectrum, "_MAX_CHOLESKY_FLOPS", 0)
    affinity = make_affinity(rng, 400, n_components)
    operator, stationary = build_markov_operator(affinity, 1)
    result = compute_diffusion_map(affinity, 8, 1, 0, rng)
    eigenvectors = result.coordinates
    expected = np.sort(np.linalg.eigvals(operator.toarray()).real)
    np.testing.assert_allclose(result.values, expected[-2:-10:-1], atol=1e-8)
    np.testing.assert_allclose(operator @ eigenvectors, eigenvectors * result.values, atol=1e-5)
    np.testing.assert_allclose(eigenvectors.T * stationary @ eigenvectors, np.eye(8), atol=1e-7)
    np.testing.assert_allclose(stationary @ eigenvectors, 0, atol=1e-7)


@pytest.mark.parametrize(
    ("component_counts", "n_union_components"), [((1, 1, 1), 1), ((4, 2, 6), 2)]
)
def test_the_time_coupled_map_is_the_svd_of_the_product(rng, component_counts, n_union_components):
    affinities = [make_affinity(rng, 300, n_components) for n_components in component_counts]
    (first, _), (second, _), (third, stationary) = (
        build_markov_operator(affinity, 1) for affinity in affinities
    )
    product = (third @ second @ first).toarray()
    rows = product / np.sqrt(stationary @ product)
    singular = np.linalg.svd(np.sqrt(stationary)[:, None] * rows, compute_uv=False)

    leading = compute_time_coupled_map(affinities, 5, 1, rng)
    assert leading.n_connected_components == n_union_components
    np.testing.assert_allclose(leading.values, singular[1:6], atol=1e-7)
    full = compute_time_coupled_map(affinities, 299, 1, rng)
    np.testing.assert_allclose(pdist(full.coordinates), pdist(rows), atol=1e-5)


def test_too_many_eigenpairs_raise_for_large_input(rng, monkeypatch):
    monkeypatch.setattr(spectrum, "MAX_DENSE_POINTS", 250)
    with pytest.raises(ValueError, match="`n_comps` of at most 200"):
        compute_diffusion_map(make_affinity(rng, 300), 299, 1, 1, rng)

import numpy as np
from scipy.spatial.distance import cdist

from mioflow_sc.core.geometry.condensation import _diffuse


def test_sparse_diffusion_step_matches_dense_markov_operator():
    rng = np.random.default_rng(0)
    positions = rng.normal(size=(60, 3))
    masses = rng.integers(1, 9, 60).astype(float)
    bandwidths = rng.uniform(0.3, 1.5, 60)
    distances = cdist(positions, positions)
    kernel = np.exp(-((distances / bandwidths[:, None]) ** 10))
    weights = (kernel + kernel.T) * masses
    expected = weights @ positions / weights.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(_diffuse(positions, masses, distances**2, bandwidths), expected)

import numpy as np
import pytest

from mioflow_sc.core.transitions.markov_chain import MarkovChain


@pytest.fixture(scope="session")
def selection(make_data, sample_mixture):
    """A chain of two populations, of which the second expands, and their indicator matrices."""
    rng = np.random.default_rng(0)
    counts = (400, 100), (300, 200), (100, 400)
    samples = [sample_mixture(each, rng, drift=step) for step, each in enumerate(counts)]
    chain = MarkovChain.fit(make_data([points for points, _ in samples], growth=True), rng)
    return chain, [np.eye(2)[labels] for _, labels in samples]


@pytest.fixture(scope="session")
def drift(make_data):
    """A chain of one moving Gaussian, and indicator matrices of the sign of its first axis."""
    rng = np.random.default_rng(0)
    snapshots = [rng.normal([mean, 0, 0], size=(600, 3)) for mean in (-0.5, 0, 0.8)]
    chain = MarkovChain.fit(make_data(snapshots, growth=True), rng)
    return chain, [np.eye(2)[(points[:, 0] > 0).astype(int)] for points in snapshots]

import numpy as np
import pytest

from mioflow_sc.core.runtime.context import TrainingContext
from mioflow_sc.core.training.fit import fit_flows
from mioflow_sc.core.training.settings import FlowSettings
from mioflow_sc.core.training.trajectories import make_time_grid, sample_trajectories
from mioflow_sc.core.transitions.markov_chain import MarkovChain

COUNTS = np.array([(400, 500, 100), (550, 400, 50), (700, 290, 10)])
SIZES = np.array([10, 30, 20])
TIMES = np.arange(0, 3, 0.5)


@pytest.fixture(scope="module")
def fitted(make_data, sample_mixture):
    """The chain and the flow of three populations, of which the last shrinks to 1%."""
    rng = np.random.default_rng(0)
    snapshots = [sample_mixture(counts, rng, n_dims=4)[0] for counts in COUNTS]
    chain = MarkovChain.fit(make_data(snapshots, growth=True, sizes=SIZES), rng)
    settings = FlowSettings(warm_start_steps=5, local_steps=0, global_steps=0, width=8)
    return chain, fit_flows([chain], settings, TrainingContext(rng))[0].flow


@pytest.mark.parametrize("n_paths", [100, 1000])
def test_trajectories_end_in_the_observed_proportions(fitted, rng, n_paths):
    sample = sample_trajectories(*fitted, TIMES, n_paths, rng)
    labels = np.rint(sample.states[4, :, 0] / 12).astype(int)
    proportions = np.bincount(labels, sample.weights[4]) / sample.weights[4].sum()
    np.testing.assert_allclose(proportions, COUNTS[-1] / 1000, rtol=0.05)
    assert (np.rint(sample.states[0, :, 0] / 12) == labels).mean() > 0.97


def test_trajectories_pass_through_observed_cells_with_the_true_total_weight(fitted, rng):
    sample = sample_trajectories(*fitted, TIMES, 50, rng)
    marginals = fitted[0].data.marginals
    np.testing.assert_allclose(sample.states[0], marginals[0].points[sample.start_indices], 1e-6)
    for states, marginal in zip(sample.states[::2], marginals, strict=True):
        assert np.abs(states[:, None] - marginal.points).max(axis=2).min(axis=1).max() < 1e-4
    np.testing.assert_allclose(sample.weights[::2].mean(axis=1), SIZES / SIZES[0], rtol=1e-5)
    assert np.isnan(sample.states[-1]).all()


def test_time_grid_contains_the_time_points_and_resolves_short_intervals():
    grid = make_time_grid(np.array([0, 1, 1000.0]))
    assert {0, 1, 1000} <= set(grid)
    assert ((grid > 0) & (grid < 1)).sum() >= 5

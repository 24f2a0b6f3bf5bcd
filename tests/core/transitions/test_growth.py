import numpy as np
import pytest

from mioflow_sc.core.transitions.growth import Growth
from mioflow_sc.core.transitions.markov_chain import fit_partitions

N_CELLS = 300


@pytest.fixture
def sample_snapshot(sample_mixture, rng):
    """A function that samples two populations; it returns the points and a mask of the second."""

    def sample(fraction, **options):
        count = round(fraction * N_CELLS)
        points, labels = sample_mixture((N_CELLS - count, count), rng, **options)
        return points, labels == 1

    return sample


@pytest.fixture
def estimate_factors(make_data):
    def estimate(source, target, **options):
        data = make_data([source, target], **{"growth": True} | options).denoise()
        return Growth.estimate(data, 0, fit_partitions(data)[0]).factors

    return estimate


@pytest.mark.parametrize(("n_dims", "unit"), [(2, 1e-3), (10, 1), (32, 1e3), (200, 1)])
def test_factors_are_the_change_in_proportion(sample_snapshot, estimate_factors, n_dims, unit):
    source, mask = sample_snapshot(0.2, n_dims=n_dims)
    target, _ = sample_snapshot(0.6, n_dims=n_dims, drift=2)
    factors = estimate_factors(unit * source, unit * target)
    np.testing.assert_allclose([factors[mask].mean(), factors[~mask].mean()], [3, 0.5], rtol=0.08)


@pytest.mark.parametrize("n_dims", [10, 200])
@pytest.mark.parametrize(("before", "after"), [(0.02, 0.06), (0.05, 0.15), (0.1, 0.3), (0.02, 0.9)])
def test_rare_population_expands_by_growth(
    sample_snapshot, estimate_factors, before, after, n_dims
):
    source, mask = sample_snapshot(before, n_dims=n_dims)
    target, _ = sample_snapshot(after, n_dims=n_dims, drift=2)
    assert estimate_factors(source, target)[mask].mean() == pytest.approx(after / before, rel=0.1)


@pytest.mark.parametrize("n_dims", [10, 200])
@pytest.mark.parametrize("drift", [0, 2, 30])
def test_drift_is_not_growth(sample_snapshot, estimate_factors, drift, n_dims):
    source, _ = sample_snapshot(0.5, n_dims=n_dims)
    target, _ = sample_snapshot(0.5, n_dims=n_dims, drift=drift)
    assert np.abs(np.log(estimate_factors(source, target))).max() < 0.25


def test_prior_applies_within_populations_but_not_between_them(sample_snapshot, estimate_factors):
    source, mask = sample_snapshot(0.5)
    is_cycling = np.arange(N_CELLS) % 2 == 0
    priors = [1.0 * is_cycling + 1.0 * mask, np.zeros(N_CELLS)]
    logs = np.log(estimate_factors(source, sample_snapshot(0.5)[0], priors=priors))
    assert logs[is_cycling].mean() - logs[~is_cycling].mean() == pytest.approx(1, abs=0.1)
    assert logs[mask].mean() - logs[~mask].mean() == pytest.approx(0, abs=0.15)


@pytest.mark.parametrize("n_doublets", [1, 3])
@pytest.mark.parametrize("offset", [15, 30])
def test_few_doublets_near_the_target_do_not_take_over(
    sample_snapshot, estimate_factors, n_doublets, offset
):
    source, _ = sample_snapshot(0)
    source[:n_doublets, 1] += offset
    factors = estimate_factors(source, sample_snapshot(0, drift=30)[0])
    assert np.abs(np.log(factors[n_doublets:])).max() < 0.25


def test_disabled_growth_gives_unit_factors(sample_snapshot, estimate_factors):
    factors = estimate_factors(sample_snapshot(0.2)[0], sample_snapshot(0.6)[0], growth=False)
    np.testing.assert_allclose(factors, 1)

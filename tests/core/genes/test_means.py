import numpy as np
import pytest

from mioflow_sc.core.genes.means import SampleMoments, pool_samples


def summarize_samples(values, times):
    """Return the moments of `values`, shape (n_samples, n_cells, n_genes)."""
    counts = np.full(len(values), values.shape[1])
    return SampleMoments(times, counts, counts, values.mean(axis=1), values.var(axis=1))


@pytest.mark.parametrize("batch_sd", [0, 0.5])
@pytest.mark.parametrize("n_replicates", [2, 3, 6])
def test_interval_covers_the_true_mean_with_replicates(n_replicates, batch_sd):
    rng = np.random.default_rng(0)
    times = np.repeat([0.0, 1, 2, 3], n_replicates)
    values = rng.normal(rng.normal(0, batch_sd, (len(times), 1, 1000)), 1, (len(times), 40, 1000))
    measured = pool_samples(summarize_samples(values, times), np.zeros(1000, bool))
    assert 0.93 < (np.abs(measured.means) < measured.margins).mean() < 0.99


@pytest.mark.parametrize("rate", [0.01, 0.1, 5])
def test_interval_covers_the_true_mean_of_counts(rate):
    values = np.random.default_rng(0).poisson(rate, (4, 200, 1000))
    measured = pool_samples(summarize_samples(values, np.arange(4.0)), np.ones(1000, bool))
    assert (np.abs(measured.means - rate) <= measured.margins).mean() > 0.93
    assert measured.margins.mean() == pytest.approx(
        1.96 * np.sqrt(rate / 200), rel=0.1, abs=1 / 150
    )

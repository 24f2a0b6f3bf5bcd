import numpy as np
import pytest

from mioflow_sc.core.training.ensemble import sample_bootstrap_weights


@pytest.mark.parametrize("n_replicates", [1, 10])
def test_bootstrap_variance_of_a_mean_follows_the_replicates(rng, n_replicates):
    replicates = np.arange(500) % n_replicates
    values = rng.normal(size=500) + 3 * rng.normal(size=n_replicates)[replicates]
    means = [
        np.average(values, weights=sample_bootstrap_weights(replicates, rng)) for _ in range(500)
    ]
    between = np.var([values[replicates == each].mean() for each in range(n_replicates)])
    assert np.var(means) == pytest.approx(between / n_replicates + values.var() / 500, rel=0.2)

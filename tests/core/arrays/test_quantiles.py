import numpy as np

from mioflow_sc.core.arrays.quantiles import compute_weighted_quantiles


def test_batched_quantiles_match_numpy():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(3, 4, 31))
    weights = rng.random((4, 31))
    expected = np.quantile(
        values,
        [0.1, 0.9],
        axis=-1,
        weights=np.broadcast_to(weights, values.shape),
        method="inverted_cdf",
    )
    np.testing.assert_array_equal(compute_weighted_quantiles(values, weights, [0.1, 0.9]), expected)

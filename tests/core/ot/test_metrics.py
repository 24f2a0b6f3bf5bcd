import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist
from scipy.stats import energy_distance, wasserstein_distance

from mioflow_sc.core.ot.measure import EmpiricalMeasure
from mioflow_sc.core.ot.metrics import compute_energy_distance, compute_metrics


def test_weighted_metrics_equal_their_definitions_in_one_dimension(rng):
    predicted = EmpiricalMeasure.from_points(rng.normal(size=(30, 1)), rng.random(30))
    observed = EmpiricalMeasure.from_points(rng.normal(1, 2, (40, 1)))
    pooled = np.vstack([predicted.points, observed.points])
    signed_weights = np.r_[predicted.weights, -observed.weights]
    bandwidth = pdist(pooled, "sqeuclidean").mean()
    squared = cdist(pooled, pooled, "sqeuclidean")
    kernel = sum(np.exp(-squared / (bandwidth * 2.0**k)) for k in range(-2, 3))
    samples = predicted.points[:, 0], observed.points[:, 0], predicted.weights
    expected = {
        "w1": wasserstein_distance(*samples),
        "energy": energy_distance(*samples) ** 2,
        "mmd_mean": (signed_weights @ pooled[:, 0]) ** 2,
        "mmd_gaussian": signed_weights @ kernel @ signed_weights,
    }
    assert compute_metrics(predicted, observed) == pytest.approx(expected)


def test_energy_distance_is_unbiased_for_small_samples(rng):
    pairs = rng.normal(size=(400, 2, 8, 5))
    distances = [compute_energy_distance(*map(EmpiricalMeasure.from_points, p)) for p in pairs]
    assert abs(np.mean(distances)) < 0.03

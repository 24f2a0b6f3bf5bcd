import numpy as np
import pytest

from mioflow_sc.core.arrays.pca import compute_center_and_scale


@pytest.fixture
def points():
    return np.random.default_rng(0).normal(size=(300, 4))


def test_clean_data_with_a_rare_cluster_gets_its_mean_and_deviation(points):
    points[:3, 0] += 10
    center, scale = compute_center_and_scale(points)
    np.testing.assert_allclose(center, points.mean(axis=0))
    assert scale == pytest.approx(np.sqrt(points.var(axis=0).mean()))


def test_extreme_outliers_change_neither_center_nor_scale(points):
    expected_center, expected_scale = compute_center_and_scale(points)
    center, scale = compute_center_and_scale(np.r_[points, 1e3 * points[:3]])
    np.testing.assert_allclose(center, expected_center)
    assert scale == pytest.approx(expected_scale)


def test_one_distinct_point_among_duplicates_sets_the_scale():
    points = np.full((100, 2), 0.1)
    with pytest.raises(ValueError, match="same coordinates"):
        compute_center_and_scale(points)
    points[0, 0] = 1
    assert compute_center_and_scale(points)[1] == pytest.approx(points[:, 0].std())

import numpy as np

from mioflow_sc.core.genes.means import MeasuredMeans
from mioflow_sc.core.genes.trends import add_residuals, compute_band_margins, match_means

TIME_POINTS = np.array([0.0, 1, 3])
TIMES = np.linspace(0, 3, 7)


def make_exact_means(means):
    return MeasuredMeans(TIME_POINTS, np.c_[means], np.zeros((3, 1)), np.full((3, 1), 100))


def test_residuals_remove_a_linear_bias_and_keep_the_shape():
    biased = np.c_[TIMES**2 + 2 * TIMES - 1]
    actual = add_residuals(biased, TIMES, make_exact_means(TIME_POINTS**2))
    np.testing.assert_allclose(actual[:, 0], TIMES**2, atol=1e-12)


def test_interpolation_error_vanishes_for_a_line_and_at_the_time_points():
    line = compute_band_margins(np.c_[TIMES], TIMES, make_exact_means(TIME_POINTS), [])
    np.testing.assert_allclose(line, 0, atol=1e-7)
    curve = compute_band_margins(np.c_[TIMES**2], TIMES, make_exact_means(TIME_POINTS**2), [])
    np.testing.assert_array_equal(curve[:, 0] == 0, np.isin(TIMES, TIME_POINTS))


def test_non_negative_gene_is_lowered_by_scaling():
    values = np.array([[[0.0, 0, 0], [4, 4, 4]]])
    actual = match_means(values, np.ones((1, 2)), np.array([[1, 1, 3]]), np.array([0, -np.inf, 0]))
    np.testing.assert_allclose(actual, [[[0, -1, 1], [2, 3, 5]]])

import numpy as np
import pytest

from mioflow_sc.core.dynamics.time_warp import TimeWarp

# Linear in the first interval, and quadratic in the second.
TIME_WARP = TimeWarp(np.array([2.0, 3, 7]), np.array([[0.0, 1, 0, 0], [0, 0, 1, 0]]))


@pytest.mark.parametrize(
    ("time", "expected"), [(0, -2), (2, 0), (2.5, 0.5), (3, 1), (5, 1.25), (7, 2), (15, 4)]
)
def test_warp_is_polynomial_inside_and_linear_outside_the_course(time, expected):
    assert TIME_WARP.warp_time(time) == pytest.approx(expected)


@pytest.mark.parametrize("time", [2, 2.5, 3, 6])
def test_derivative_equals_the_forward_difference(time):
    difference = (TIME_WARP.warp_time(time + 1e-7) - TIME_WARP.warp_time(time)) / 1e-7
    assert TIME_WARP.compute_derivative(time) == pytest.approx(difference, abs=1e-5)

import numpy as np
import pytest
import torch

from mioflow_sc.core.training.gaussian_process import fit_interpolation
from mioflow_sc.core.training.interpolants import evaluate_interpolants


def interpolate_means(times, means, time):
    interpolation = fit_interpolation(np.array(times, float), means)
    interval = interpolation.time_warp.find_interval(time)
    knots = np.pad(means, [(1, 1), (0, 0)])[interval : interval + 4]
    controls = np.vstack([knots[1:3], interpolation.curvature_weights[interval] @ knots])
    progress = torch.tensor([interpolation.time_warp.warp_time(time) - interval])
    return evaluate_interpolants(torch.tensor(controls), progress.double())[0].numpy()


@pytest.mark.parametrize("times", [(0, 4), (0, 1, 2), (0, 1, 4), (3, 4, 5, 9, 20), (0, 1, 100)])
def test_uniform_motion_is_reproduced(times):
    velocity = np.array([3.0, -4.0])
    means = np.outer(times, velocity) + 50
    for start, duration in zip(times, np.diff(times), strict=False):
        time = start + 0.4 * duration
        error = interpolate_means(times, means, time) - (time * velocity + 50)
        assert np.linalg.norm(error) < 0.05 * 5 * duration


def test_curvature_depends_on_real_time():
    """A turn bends the first interval much less if it takes 99 times as long."""
    means = np.array([[0.0, 0], [1, 0], [1, 1]])
    even, uneven = (interpolate_means((0, 1, last), means, 0.5)[1] for last in (2, 100))
    assert even == pytest.approx(-0.125, abs=0.05)  # the value of the parabola
    assert abs(uneven) < abs(even) / 2


def test_interpolation_of_an_arc_is_better_than_its_chord():
    angles = np.arange(6) * 0.6
    midpoint = interpolate_means(angles, np.c_[np.cos(angles), np.sin(angles)], 1.5)
    assert np.linalg.norm(midpoint - [np.cos(1.5), np.sin(1.5)]) < (1 - np.cos(0.3)) / 2


@pytest.mark.parametrize("seed", range(3))
def test_time_warp_is_strictly_increasing(seed):
    rng = np.random.default_rng(seed)
    times = rng.lognormal(0, 2, 6).cumsum()
    time_warp = fit_interpolation(times, rng.normal(size=(6, 3)).cumsum(axis=0)).time_warp
    grid = np.interp(np.linspace(0, 5, 101), range(6), times)
    warped = [time_warp.warp_time(time) for time in grid]
    np.testing.assert_allclose(warped[::20], range(6), atol=1e-9)
    assert (np.diff(warped) > 0).all()

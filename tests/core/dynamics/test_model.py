import numpy as np
import pytest
import torch

from mioflow_sc.core.dynamics.model import Flow
from mioflow_sc.core.dynamics.time_warp import TimeWarp

START = np.eye(2)


def make_flow(field, *, scale=1.0, log_sizes=(0, 0, 0)):
    """Return a flow through the times 0, 1 and 5, which is linear in each interval."""
    time_warp = TimeWarp(np.array([0, 1, 5.0]), np.tile([0, 1.0, 0, 0], (2, 1)))
    return Flow(time_warp, np.zeros(2), scale, field, np.array(log_sizes, float))


def test_backward_ode_inverts_forward_ode(make_field, rotate):
    flow = make_flow(make_field(rotate, noise=(1.0, 1.0)))
    end, _ = flow.push_forward(START, 0.1, 4.8)
    assert np.abs(end - START).max() > 1
    np.testing.assert_allclose(flow.push_forward(end, 4.8, 0.1)[0], START, atol=2e-3)


@pytest.mark.parametrize("seed", [None, 0])
def test_output_times_do_not_change_the_solver_steps(make_field, rotate, seed):
    flow = make_flow(make_field(rotate, noise=(1.0, 1.0)))
    coarse, fine = (
        flow.simulate(START, times, None if seed is None else np.random.default_rng(seed))[0]
        for times in (np.linspace(0, 5, 3), np.linspace(0, 5, 101))
    )
    np.testing.assert_array_equal(coarse, fine[::50])


def test_velocity_is_the_derivative_of_the_path_in_real_time(make_field, rotate):
    flow = make_flow(make_field(rotate, noise=(0.0, 0.0)), scale=3.0)
    derivative = (flow.push_forward(START, 2, 2.01)[0] - START) / 0.01
    np.testing.assert_allclose(flow.compute_velocity(START, 2), derivative, atol=2e-3)


def test_each_interval_has_its_own_bias(make_field):
    field = make_field(noise=(0.0, 0.0))
    field.biases[:4, :2] = torch.tensor([[1.0, 0.0], [0.0, 8.0]]).repeat(2, 1)
    flow = make_flow(field)
    np.testing.assert_allclose(flow.push_forward(START, 0, 3)[0] - START, [[1, 4]] * 2, atol=1e-5)
    np.testing.assert_allclose(flow.compute_velocity(START, 3), [[0, 2]] * 2, atol=1e-5)


def test_weight_factor_is_the_integral_of_the_growth_rate(make_field):
    field = make_field(growth=lambda x: x[:, :1], noise=(0.0, 0.0))
    flow = make_flow(field, log_sizes=(0, 0, 2))
    np.testing.assert_allclose(flow.compute_growth_rate(START, 2), [0.75, 0.5])
    np.testing.assert_allclose(flow.push_forward(START, 1, 3)[1], np.exp([1.5, 1]), rtol=1e-5)


@pytest.mark.parametrize(
    "functions", [{"velocity": lambda x: x * torch.nan}, {"growth": lambda x: x[:, :1] * torch.nan}]
)
def test_non_finite_trajectories_raise(make_field, functions):
    with pytest.raises(FloatingPointError, match="diverged between times 0 and 1"):
        make_flow(make_field(**functions, noise=(0.0, 0.0))).push_forward(START, 0, 1)

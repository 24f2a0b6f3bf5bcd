import numpy as np
import pytest
import torch

from mioflow_sc.core.dynamics.solver import integrate

FIRST_INTERVAL = torch.tensor([0])


def test_solver_is_second_order(make_field, rotate):
    start = torch.tensor([[1.0, 0.0]])
    expected = torch.tensor([[np.cos(1), np.sin(1)]])
    ends = [integrate(make_field(rotate), start, FIRST_INTERVAL, n).points[-1] for n in (4, 8, 16)]
    errors = [(end - expected).norm() for end in ends]
    np.testing.assert_allclose(-np.diff(np.log2(errors)), 2, atol=0.05)


def test_energy_and_growth_are_path_integrals(make_field):
    field = make_field(lambda x: 0 * x + torch.tensor([3.0, 4.0]), growth=lambda x: x[:, :1])
    solution = integrate(field, torch.zeros(1, 2), FIRST_INTERVAL, 4, span=(0, 0.5))
    assert solution.energy[-1].item() == pytest.approx(25 * 0.5)
    assert solution.log_growth[-1].item() == pytest.approx(3 * 0.5**2 / 2)


@pytest.mark.parametrize("n_steps", [1, 8])
@pytest.mark.parametrize("span", [(0, 0.25), (0, 1), (1, 0.5)])
def test_brownian_variance_follows_the_sigma_of_each_interval(make_field, context, n_steps, span):
    n_points = 10_000
    solution = integrate(
        make_field(noise=(0.5, 2.0)),
        torch.zeros(2 * n_points, 2),
        torch.arange(2).repeat_interleave(n_points),
        n_steps,
        span=span,
        noise=context.sample_normal(n_steps, 2 * n_points, 2),
    )
    variances = [each.var().item() for each in solution.points[-1].split(n_points)]
    np.testing.assert_allclose(variances, np.ptp(span) * np.array([0.25, 4]), rtol=0.04)


@pytest.mark.parametrize("span", [(0, 1), (1, 0)])
def test_score_keeps_a_gaussian_stationary_in_both_directions(make_field, context, span):
    field = make_field(score=lambda x: -x / 2, noise=(1.0,))
    start, *noise = context.sample_normal(9, 10_000, 2)
    intervals = FIRST_INTERVAL.expand(len(start))
    solution = integrate(field, start, intervals, 8, span=span, noise=torch.stack(noise))
    assert solution.points[-1].var().item() == pytest.approx(1, abs=0.04)

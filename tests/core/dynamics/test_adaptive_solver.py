from dataclasses import replace
from typing import get_args

import numpy as np
import pytest
import torch

from mioflow_sc.core.dynamics.solver import AdaptiveSolver, integrate

FIRST_INTERVAL = torch.tensor([0])


@pytest.mark.parametrize("solver", get_args(AdaptiveSolver))
def test_adaptive_solver_integrates_a_stiff_field(make_field, solver):
    rates = torch.tensor([60.0, 1.0])
    arguments = make_field(lambda x: -rates * x), torch.ones(1, 2), FIRST_INTERVAL, 8
    assert integrate(*arguments).points[-1].max() > 1e6
    actual = integrate(*arguments, solver=solver).points[:, 0]
    np.testing.assert_allclose(actual, (-rates * torch.arange(9)[:, None] / 8).exp(), atol=5e-3)


@pytest.mark.parametrize("span", [(0, 1), (1, 0.5)])
def test_adaptive_solver_adds_each_brownian_increment_once(make_field, context, span):
    noise = context.sample_normal(4, 1, 2)
    field = make_field(noise=(2.0,))
    solution = integrate(
        field, torch.zeros(1, 2), FIRST_INTERVAL, 4, span=span, noise=noise, solver="dopri5"
    )
    expected = 2 * np.sqrt(np.ptp(span) / 4) * noise.cumsum(dim=0).numpy()
    np.testing.assert_allclose(solution.points[1:], expected, atol=1e-4)


def test_adaptive_solver_is_differentiable(make_field):
    start = torch.ones(1, 2, requires_grad=True)
    solution = integrate(make_field(torch.neg), start, FIRST_INTERVAL, 2, solver="dopri5")
    (gradient,) = torch.autograd.grad(solution.points[-1].sum(), start)
    np.testing.assert_allclose(gradient, np.exp(-1), atol=1e-3)


def test_adaptive_solver_raises_for_a_singularity(make_field):
    with pytest.raises(FloatingPointError, match="solver='dopri5'"):
        integrate(
            make_field(torch.square), torch.full((1, 2), 3.0), FIRST_INTERVAL, 1, solver="dopri5"
        )


def test_untrained_score_is_not_part_of_the_drift(make_field):
    field = replace(make_field(score=torch.ones_like), has_score=False)
    solution = integrate(field, torch.zeros(1, 2), FIRST_INTERVAL, 1, noise=torch.zeros(1, 1, 2))
    assert not solution.points.any()

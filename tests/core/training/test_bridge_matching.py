"""Bridges between independent Gaussians, whose marginals are known at every time."""

import numpy as np
import pytest
import torch

from mioflow_sc.core.dynamics.solver import integrate
from mioflow_sc.core.dynamics.vector_field import VectorField
from mioflow_sc.core.runtime.context import TrainingContext
from mioflow_sc.core.training.bridge_matching import Bridges, train_drift, train_growth
from mioflow_sc.core.training.interpolants import CubicInterpolants

N_PATHS = 4000
SIGMA = 1.0
FLOOR = 0.05


def compute_moments(u):
    """Return the mean and the standard deviation of each coordinate at progress `u`."""
    return 2 * u, np.sqrt((1 - u) ** 2 + (1.5 * u) ** 2 + SIGMA**2 * u * (1 - u) + FLOOR)


@pytest.fixture(scope="module")
def field():
    context = TrainingContext(np.random.default_rng(0))
    controls = context.sample_normal(1, 1, N_PATHS, 4, 2) * torch.tensor([[1], [1.5], [0], [0]])
    controls[..., 1, :] += 2
    interpolants = CubicInterpolants(controls, torch.full((1, 1, N_PATHS), 0.7))
    bridges = Bridges(interpolants, torch.full((1, 1), FLOOR))
    noise = torch.full((1, 1), SIGMA)
    field = VectorField.initialize(2, noise, 32, context, growth=True, has_score=True)
    train_drift(field, bridges, 500, 1e-2, context)
    train_growth(field, bridges, 100, context)
    return field


@pytest.mark.parametrize("is_stochastic", [False, True], ids=["ode", "sde"])
@pytest.mark.parametrize("span", [(0, 1), (1, 0)], ids=["forward", "backward"])
def test_solution_has_the_gaussian_marginals(field, context, span, is_stochastic):
    mean, std = compute_moments(span[0])
    start = mean + std * context.sample_normal(1, N_PATHS, 2)
    noise = context.sample_normal(8, *start.shape) if is_stochastic else None
    intervals = torch.zeros(1, N_PATHS, dtype=torch.long)
    solution = integrate(field, start, intervals, 8, span=span, noise=noise)
    means, stds = compute_moments(np.linspace(*span, 9))
    np.testing.assert_allclose(solution.points.mean(dim=(1, 2, 3)), means, atol=0.08)
    np.testing.assert_allclose(solution.points.std(dim=(1, 2, 3)), stds, rtol=0.06)
    assert solution.log_growth[-1].mean() == pytest.approx(0.7 * (span[1] - span[0]), abs=0.02)

import numpy as np
import ot
import pytest
import torch
from scipy.spatial.distance import cdist
from torch.nn.functional import pad

from mioflow_sc.core.ot.sinkhorn import compute_cost, solve_sinkhorn


@pytest.fixture
def problems(rng):
    """The costs, source weights and target weights of two problems."""
    costs = [cdist(rng.normal(size=(30, 3)), rng.normal(1, 2, (40, 3))) ** 2 for _ in range(2)]
    arrays = np.array(costs), rng.dirichlet(np.full(30, 3), 2), rng.dirichlet(np.full(40, 3), 2)
    return [torch.tensor(each, dtype=torch.float32) for each in arrays]


def solve_plans(cost, source_weights, target_weights, epsilon, **options):
    solution = solve_sinkhorn(cost, source_weights, target_weights, epsilon, **options)
    potentials = solution.source_potential[:, :, None] + solution.target_potential[:, None]
    log_weights = source_weights.log()[:, :, None] + target_weights.log()[:, None]
    return ((potentials - cost) / epsilon[:, None, None] + log_weights).exp().numpy(), solution


def test_cost_is_the_squared_euclidean_distance(rng):
    source, target = rng.normal(size=(2, 5, 3))
    cost = compute_cost(torch.tensor(source), torch.tensor(target))
    np.testing.assert_allclose(cost, cdist(source, target, "sqeuclidean"))


@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
def test_plans_match_pot_in_any_unit(problems, unit):
    cost, *weights = problems
    epsilon = torch.tensor([0.3, 3.0])
    plans, solution = solve_plans(unit * cost, *weights, unit * epsilon, tolerance=1e-4)
    assert solution.converged
    for index, plan in enumerate(plans):
        a, b = (each[index].double().numpy() for each in weights)
        arguments = a / a.sum(), b / b.sum(), cost[index].double().numpy(), epsilon[index].item()
        expected = ot.sinkhorn(*arguments, numItermax=10_000, stopThr=1e-7)
        assert np.abs(plan - expected).sum() < 2e-3


def test_zero_weight_padding_leaves_plans_unchanged(problems):
    cost, *weights = problems
    epsilon = torch.ones(2)
    expected, _ = solve_plans(cost, *weights, epsilon)
    padded = pad(cost, (0, 5, 0, 5)), *(pad(each, (0, 5)) for each in weights)
    plans, solution = solve_plans(*padded, epsilon)
    assert solution.converged
    np.testing.assert_allclose(plans, np.pad(expected, [(0, 0), (0, 5), (0, 5)]), atol=1e-5)


def test_one_unconverged_problem_makes_the_batch_unconverged(problems):
    plans, solution = solve_plans(*problems, torch.tensor([3.0, 1e-3]))
    errors = np.abs(plans.sum(axis=1) - problems[2].numpy()).sum(axis=1)
    assert not solution.converged
    assert errors[0] < 5e-3 < errors[1]


@pytest.mark.parametrize("relative_epsilon", [1e-2, 1e-4, 1e-6])
def test_marginal_error_is_that_of_the_returned_potentials(problems, relative_epsilon):
    cost, source_weights, target_weights = problems
    epsilon = relative_epsilon * cost.mean(dim=(1, 2))
    solution = solve_sinkhorn(*problems, epsilon)
    logits = (solution.target_potential[:, None].double() - cost) / epsilon[:, None, None]
    plans = source_weights[..., None] * (logits + target_weights.log()[:, None]).softmax(dim=-1)
    errors = (plans.sum(dim=1) - target_weights).abs().sum(dim=1)
    assert solution.converged == bool((errors < 5e-3).all())
    np.testing.assert_allclose(solution.marginal_error, errors, rtol=0.2, atol=1e-3)

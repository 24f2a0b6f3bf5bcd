from itertools import repeat

import numpy as np
import pytest
import torch

from mioflow_sc.core.nn.optimize import fit_least_squares, minimize_loss


def test_each_member_reaches_its_least_squares_solution(context):
    inputs = context.sample_normal(2, 50, 3)
    targets = context.sample_normal(2, 50, 1)
    weights = torch.zeros(2, 3, 1)
    losses = fit_least_squares(
        lambda x: x @ weights, ([weights], 0.05), repeat((inputs, targets)), 150, context, phase=""
    )
    solution = torch.linalg.lstsq(inputs, targets).solution
    np.testing.assert_allclose(weights, solution, atol=1e-3)
    errors = (inputs @ solution - targets).square().mean(dim=(1, 2))
    np.testing.assert_allclose(losses[:, -1], errors, rtol=1e-4)


def test_each_group_has_its_own_learning_rate(context):
    slow, fast = torch.zeros(1), torch.zeros(1)
    groups = [([slow], 0.01), ([fast], 0.1)]
    minimize_loss(lambda: slow + fast, groups, repeat(()), 10, context, phase="")
    assert fast.item() / slow.item() == pytest.approx(10, rel=1e-4)


def test_non_finite_loss_names_the_phase_and_the_learning_rate(context):
    weight = torch.zeros(1)
    with pytest.raises(FloatingPointError, match=r"'decoder'.*learning rate of 0\.5"):
        minimize_loss(weight.log, [([weight], 0.5)], repeat(()), 5, context, phase="decoder")

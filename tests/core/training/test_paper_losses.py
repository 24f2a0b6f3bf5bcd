import numpy as np
import pytest
import torch

from mioflow_sc.core.training.losses import compute_density_loss, compute_exact_marginal_loss


def test_exact_loss_and_gradient_equal_those_of_sorted_points(context):
    predicted = context.sample_normal(2, 3, 20, 1).requires_grad_()
    observed = 2 + 3 * context.sample_normal(2, 3, 20, 1)
    weights = torch.full((2, 3, 20), 1 / 20)
    actual = compute_exact_marginal_loss(predicted, weights, observed, weights)
    residuals = predicted.sort(dim=2).values - observed.sort(dim=2).values
    expected = residuals.square().mean(dim=(2, 3)).sqrt()
    np.testing.assert_allclose(actual.detach(), expected.detach(), rtol=1e-5)
    gradients = [torch.autograd.grad(each.sum(), predicted)[0] for each in (actual, expected)]
    np.testing.assert_allclose(*gradients, atol=1e-5)


@pytest.mark.parametrize(("n_neighbors", "margin", "expected"), [(1, 0, 1), (2, 2, 0.5), (2, 4, 0)])
def test_density_loss_is_the_mean_distance_beyond_a_fixed_margin(n_neighbors, margin, expected):
    observed = torch.tensor([[1.0], [3.0], [9.0]])
    loss = compute_density_loss(torch.zeros(1, 1), torch.ones(1), observed, n_neighbors, margin)
    assert loss.item() == pytest.approx(expected)

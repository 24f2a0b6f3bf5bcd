import numpy as np
import pytest
import torch

from mioflow_sc.core.training.losses import compute_density_loss, compute_marginal_loss

WEIGHTS = torch.full((1, 400), 1 / 400)


def test_marginal_loss_of_a_translation_is_its_length(context):
    predicted, observed = context.sample_normal(2, 1, 400, 2)
    loss = compute_marginal_loss(predicted, WEIGHTS, observed + torch.tensor([3, 4]), WEIGHTS)
    assert loss.item() == pytest.approx(5, abs=0.15)


@pytest.mark.parametrize(
    ("scale", "lower", "upper"), [(0.5, 0.3, 1), (1, -0.04, 0.04), (2, -1, -0.2)]
)
def test_marginal_gradient_corrects_only_a_wrong_variance(context, scale, lower, upper):
    predicted, observed = context.sample_normal(2, 1, 400, 10)
    predicted = (scale * predicted).requires_grad_()
    loss = compute_marginal_loss(predicted, WEIGHTS, observed, WEIGHTS)
    (gradient,) = torch.autograd.grad(loss.square().sum() / 2, predicted)
    displacements = -gradient / WEIGHTS[..., None]
    assert lower < (displacements * predicted).sum() / predicted.square().sum() < upper


def test_gradients_are_finite_for_coincident_points():
    points = torch.zeros(1, 400, 2, requires_grad=True)
    loss = compute_marginal_loss(points, WEIGHTS, points.detach(), WEIGHTS)
    loss = loss + compute_density_loss(points, WEIGHTS, points.detach(), 5)
    assert torch.autograd.grad(loss, points)[0].isfinite().all()


def test_density_loss_is_the_distance_beyond_the_margin():
    observed = torch.arange(10.0)[None, :, None]  # a spacing of 1 gives a margin of 1
    predicted = torch.tensor([[[4.5], [12.0]]])
    loss = compute_density_loss(predicted, torch.tensor([[0.75, 0.25]]), observed, 1)
    np.testing.assert_allclose(loss, 0.25 * 2, rtol=1e-5)

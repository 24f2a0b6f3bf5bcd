"""The marginal and density losses of MIOFlow, on batches of weighted point sets.

Points have shape (..., n_points, n_dims), and weights shape (..., n_points) with a sum of 1.
"""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor

from mioflow_sc.core.ot.exact import compute_exact_coupling
from mioflow_sc.core.ot.measure import EmpiricalMeasure
from mioflow_sc.core.ot.sinkhorn import compute_cost, solve_sinkhorn

_RELATIVE_EPSILON = 0.05  # of the mean cost; a smoother plan gives a less noisy gradient
_MARGIN_QUANTILE = 0.95


def compute_marginal_loss(
    predicted: Tensor, predicted_weights: Tensor, observed: Tensor, observed_weights: Tensor
) -> Tensor:
    """Return the debiased W2 distance under fixed plans, shape (...).

    Between finite samples, W2 is smallest for a prediction that is too narrow. So each half of the
    prediction is attracted to half of the observed cells, and repelled from its own other half;
    the two terms cancel if the distributions are equal. `n_points` is even.
    """
    with torch.no_grad():
        points, observed_points = (_split_halves(each) for each in (predicted, observed))
        weights, target_weights = (
            torch.nn.functional.normalize(_split_halves(each[..., None])[..., 0], p=1, dim=-1)
            for each in (predicted_weights, observed_weights)
        )
        targets = torch.stack([observed_points, points.flip(0)])
        target_weights = torch.stack([target_weights, weights.flip(0)])
        cost = compute_cost(points, targets)
        mean_cost = (weights[..., None, :] @ cost @ target_weights[..., None])[..., 0, 0]
        epsilon = _RELATIVE_EPSILON * mean_cost.mean(dim=(0, 1)) + 1e-12
        solution = solve_sinkhorn(cost, weights, target_weights, epsilon, tolerance=2e-2)
        logits = (solution.target_potential[..., None, :] - cost) / epsilon[..., None, None]
        attraction, repulsion = (logits + target_weights.log()[..., None, :]).softmax(-1) @ targets
        displacements = (attraction - repulsion).movedim(0, -2).flatten(-3, -2)
    residuals = predicted - (predicted.detach() + displacements)
    return ((predicted_weights * residuals.square().sum(dim=-1)).sum(dim=-1) + 1e-8).sqrt()


def compute_exact_marginal_loss(
    predicted: Tensor, predicted_weights: Tensor, observed: Tensor, observed_weights: Tensor
) -> Tensor:
    """Return the W2 distance under the exact optimal plans, shape (...)."""
    x, a, y, b = (
        each.detach().cpu().double().numpy()
        for each in (predicted, predicted_weights, observed, observed_weights)
    )
    plans = [
        compute_exact_coupling(
            EmpiricalMeasure.from_points(x[i], a[i]), EmpiricalMeasure.from_points(y[i], b[i])
        )
        for i in np.ndindex(a.shape[:-1])
    ]
    cost = compute_cost(predicted, observed)
    squared = (cost.new_tensor(np.reshape(plans, cost.shape)) * cost).sum(dim=(-2, -1))
    return squared.clamp(min=1e-8).sqrt()


def compute_density_loss(
    predicted: Tensor,
    predicted_weights: Tensor,
    observed: Tensor,
    n_neighbors: int,
    margin: float | None = None,
) -> Tensor:
    """Return the mean distance to the nearest observed cells beyond a margin, shape (...).

    If `margin` is None, it is a high quantile of the same distance among the observed cells.
    """
    k = min(n_neighbors, observed.shape[-2] - 1)
    margins = _estimate_margins(observed, k) if margin is None else margin
    distances = (
        compute_cost(predicted, observed).topk(k, largest=False).values.clamp(min=1e-8).sqrt()
    )
    return (predicted_weights * (distances - margins).relu().mean(dim=-1)).sum(dim=-1)


def _estimate_margins(observed: Tensor, k: int) -> Tensor:
    """Return a quantile of the distance to the `k`-th neighbor, shape (..., 1, 1)."""
    squared = compute_cost(observed, observed).topk(k + 1, largest=False).values[..., -1]
    return squared.clamp(min=0).sqrt().quantile(_MARGIN_QUANTILE, dim=-1)[..., None, None]


def _split_halves(points: Tensor) -> Tensor:
    """Return the even and the odd points along a new first axis."""
    return points.unflatten(-2, (-1, 2)).movedim(-2, 0)

"""Batched entropic optimal transport.

POT's log-domain solver takes two `logsumexp` passes over the cost matrix per iteration, and its
kernel-domain solver underflows in float32 at our `epsilon`. This one absorbs the scalings into
the potentials between stages, so that an iteration is two matrix-vector products.
"""

from __future__ import annotations

from dataclasses import dataclass

import torch
from torch import Tensor

#: Multiples of `epsilon` in the first stages (epsilon scaling); the later stages use 1.
_EPSILON_SCHEDULE = (16, 4, 2)
_ITERATIONS_PER_STAGE = 10
_MAX_STAGES = 40
_LOG_KERNEL_FLOOR = -50.0  # keeps every row and column of the float32 kernel positive


@dataclass(frozen=True)
class SinkhornSolution:
    """Dual potentials of a batch of problems.

    The coupling is `a_i b_j exp((f_i + g_j - cost_ij) / epsilon)` for the marginals `a` and `b`.
    """

    source_potential: Tensor  #: f, shape (..., n_source)
    target_potential: Tensor  #: g, shape (..., n_target)
    marginal_error: Tensor  #: L1 error of the target marginal, shape (...); the source is exact
    converged: bool  #: whether every `marginal_error` is below the tolerance


def compute_cost(source: Tensor, target: Tensor) -> Tensor:
    """Return squared Euclidean distances, shape (..., n_source, n_target)."""
    cost = source @ (-2 * target).mT
    cost += source.square().sum(dim=-1)[..., :, None]
    cost += target.square().sum(dim=-1)[..., None, :]
    return cost


def solve_sinkhorn(
    cost: Tensor,
    source_weights: Tensor,
    target_weights: Tensor,
    epsilon: Tensor,
    *,
    tolerance: float = 5e-3,
) -> SinkhornSolution:
    """Solve balanced entropic OT for a batch of problems.

    `cost` has shape (..., n_source, n_target) and `epsilon` shape (...). Each vector of weights
    sums to 1 and may contain zeros, which pad problems of unequal size.
    """
    a = source_weights[..., None, :]
    b = target_weights[..., None, :]
    padding = torch.where(b > 0, 0, -torch.inf)
    g = (a @ cost).clone()  # exact for a translation, which is the largest part of the cost
    for stage in range(_MAX_STAGES):
        is_scaled = stage < len(_EPSILON_SCHEDULE)
        scale = epsilon[..., None, None] * (_EPSILON_SCHEDULE[stage] if is_scaled else 1)
        kernel = torch.addcdiv(g / scale + padding, cost, scale, value=-1)
        row_maxima = kernel.amax(dim=-1, keepdim=True)
        kernel = kernel.sub_(row_maxima).clamp_(min=_LOG_KERNEL_FLOOR).exp_()

        v = torch.ones_like(b)
        u = (b @ kernel.mT).reciprocal()
        for _ in range(_ITERATIONS_PER_STAGE):
            v = _overrelax(v, (a * u) @ kernel)
            u = _overrelax(u, (b * v) @ kernel.mT)
        u = ((b * v) @ kernel.mT).reciprocal()
        g = g + scale * torch.where(b > 0, v, 1).log()
        error = (b * (v * ((a * u) @ kernel) - 1).abs()).sum(dim=(-2, -1))
        if converged := not is_scaled and bool((error < tolerance).all()):
            break
    # Large scalings move mass through floored kernel entries, which hides the true error.
    if not converged or (u.amax() * torch.where(b > 0, v, 0).amax()).log() > -_LOG_KERNEL_FLOOR / 2:
        transitions = (b.log() + (g - cost) / scale).softmax(dim=-1)
        error = (a @ transitions - b).abs().sum(dim=(-2, -1))
        converged = bool((error < tolerance).all())
    f = scale * (u.log() - row_maxima.mT)
    return SinkhornSolution(f[..., 0, :], g[..., 0, :], error, converged)


def _overrelax(scaling: Tensor, marginal: Tensor) -> Tensor:
    """Return the Sinkhorn update `1 / marginal`, over-relaxed by 1.5 within a trust region."""
    return (scaling * marginal).clamp(0.5, 2).rsqrt() / marginal

"""Simulation-free training: regress the field on Brownian bridges around the interpolants."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from mioflow_sc.core.dynamics.vector_field import VectorField
from mioflow_sc.core.nn.optimize import fit_least_squares
from mioflow_sc.core.runtime.context import TrainingContext
from mioflow_sc.core.training.interpolants import CubicInterpolants, evaluate_interpolants

_BATCH_SIZE = 256
_BATCHES_PER_DRAW = 10
_GROWTH_LEARNING_RATE = 1e-2


@dataclass(frozen=True)
class Bridges:
    """Gaussian paths with the variance `sigma**2 * u * (1 - u) + floor` around interpolants.

    The floor keeps the score finite at the time points.
    """

    interpolants: CubicInterpolants  #: with the leading axes (n_members, n_intervals)
    variance_floors: Tensor  #: shape (n_members, n_intervals)


def train_drift(
    field: VectorField,
    bridges: Bridges,
    n_steps: int,
    learning_rate: float,
    context: TrainingContext,
) -> np.ndarray:
    """Train the velocity and the score; return the loss, shape (n_members, n_steps)."""
    batches = (batch[:3] for batch in _iter_batches(field, bridges, context))
    group = field.drift_parameters, learning_rate
    return fit_least_squares(
        field.compute_outputs, group, batches, n_steps, context, phase="warm start"
    )


def train_growth(
    field: VectorField, bridges: Bridges, n_steps: int, context: TrainingContext
) -> np.ndarray:
    """Train a growth rate that is constant along each path; return the loss as `train_drift`."""
    assert field.growth is not None
    batches = ((*batch[:2], batch[3]) for batch in _iter_batches(field, bridges, context))
    group = field.growth.parameters, _GROWTH_LEARNING_RATE
    return fit_least_squares(field.compute_growth, group, batches, n_steps, context, phase="growth")


def _iter_batches(
    field: VectorField, bridges: Bridges, context: TrainingContext
) -> Iterator[tuple[Tensor, ...]]:
    """Yield (points, time features, velocity and score, log growth) without end.

    Each has the leading axes (n_members, batch_size).
    """
    controls = bridges.interpolants.controls
    n_members, n_intervals, n_paths, _, n_dims = controls.shape
    controls = controls.flatten(0, 2)
    log_growth = bridges.interpolants.log_growth.flatten()
    variances = (2 * field.log_noise).exp().flatten()
    floors = bridges.variance_floors.flatten()
    shape = _BATCHES_PER_DRAW, n_members, _BATCH_SIZE
    offsets = torch.arange(n_members, device=context.device)[:, None] * (n_intervals * n_paths)
    while True:
        paths = context.sample_integers(n_intervals * n_paths, *shape) + offsets
        problems = (paths // n_paths)[..., None]
        u = context.sample_uniform(*shape, 1)
        noise = context.sample_normal(*shape, n_dims)
        sampled = controls.index_select(0, paths.flatten()).unflatten(0, shape)
        means, velocities = evaluate_interpolants(sampled, u)
        std = (variances[problems] * u * (1 - u) + floors[problems]).sqrt()
        scores = noise * (-variances[problems] / (2 * std))
        targets = torch.cat([velocities - (1 - 2 * u) * scores, scores], dim=-1)
        features = torch.lerp(*field.encode_time(problems[..., 0] % n_intervals), u)
        yield from zip(means + std * noise, features, targets, log_growth[paths, None], strict=True)

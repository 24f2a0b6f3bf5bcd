"""The local and global phases of MIOFlow: simulate, compare with the snapshots, backpropagate."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from mioflow_sc.core.dynamics.solver import AdaptiveSolver, integrate
from mioflow_sc.core.dynamics.vector_field import VectorField
from mioflow_sc.core.nn.optimize import minimize_loss
from mioflow_sc.core.ot.sampling import sample_categorical
from mioflow_sc.core.runtime.context import TrainingContext
from mioflow_sc.core.training.losses import (
    compute_density_loss,
    compute_exact_marginal_loss,
    compute_marginal_loss,
)
from mioflow_sc.core.training.settings import FlowSettings

Phase = Literal["local", "global"]
LOSS_TERMS = ("marginal", "energy", "density")
_MARGINAL_LOSSES = {"debiased": compute_marginal_loss, "exact": compute_exact_marginal_loss}

_SOLVER_STEPS = 3
_MAX_LOCAL_INTERVALS = 4
_NOISE_LEARNING_RATE = 0.03
#: The learning rate after a warm start, relative to `FlowSettings.learning_rate`.
_FINE_TUNING_FACTOR = 0.03


@dataclass(frozen=True)
class Marginals:
    """The training cells of a batch of members, sorted by cluster and padded with zero weights."""

    points: Tensor  #: shape (n_members, n_times, n_cells, n_dims)
    weights: Tensor  #: shape (n_members, n_times, n_cells)

    def sample(self, size: int, context: TrainingContext) -> Tensor:
        """Return one cell from each of `size` equal slices of the mass of every time point."""
        slices = torch.arange(size, device=context.device)
        quantiles = (slices + context.sample_uniform(*self.weights.shape[:2], size)) / size
        indices = sample_categorical(self.weights, quantiles)
        return self.points.take_along_dim(indices[..., None], dim=2)


def train_phase(
    field: VectorField,
    marginals: Marginals,
    phase: Phase,
    n_steps: int,
    settings: FlowSettings,
    context: TrainingContext,
) -> np.ndarray:
    """Train the field; return the `LOSS_TERMS`, shape (n_members, n_steps, 3).

    The local phase integrates from each time point to the next, and the global phase from the
    first through all the others.
    """
    size = settings.batch_size
    n_local_intervals = _MAX_LOCAL_INTERVALS if field.has_score else field.n_intervals

    def iter_batches() -> Iterator[tuple[Tensor, ...]]:
        while True:
            cells = marginals.sample(size, context)
            if phase == "global":
                steps = torch.arange(field.n_intervals, device=context.device)
                yield cells[:, :1], steps[:, None], cells[:, 1:]
            else:
                steps = context.sample_uniform(field.n_intervals).argsort()[:n_local_intervals]
                yield cells[:, steps], steps[None], cells[:, steps + 1]

    def compute_loss(start: Tensor, steps: Tensor, observed: Tensor) -> Tensor:
        predicted, log_growth, energy = (
            each.unflatten(1, (-1, size))
            for each in _roll_out(field, start, steps, settings.solver, context)
        )
        weights = log_growth.detach().softmax(dim=-1)
        uniform = torch.full_like(weights, 1 / size)
        terms = (
            _MARGINAL_LOSSES[settings.marginal_loss](predicted, weights, observed, uniform),
            settings.energy_weight * (weights * energy).sum(dim=-1),
            settings.density_weight
            * compute_density_loss(
                predicted, weights, observed, settings.density_neighbors, settings.density_margin
            ),
        )
        return torch.stack(terms, dim=-1).mean(dim=1)

    factor = _FINE_TUNING_FACTOR if field.has_score else 1
    groups = [(field.drift_parameters, factor * settings.learning_rate)]
    if not field.has_score and settings.diffusion != 0:
        groups.append(([field.log_noise], _NOISE_LEARNING_RATE))
    return minimize_loss(
        compute_loss, groups, iter_batches(), n_steps, context, phase=phase, capturable=False
    )


def _roll_out(
    field: VectorField,
    start: Tensor,
    steps: Tensor,
    solver: AdaptiveSolver | None,
    context: TrainingContext,
) -> tuple[Tensor, Tensor, Tensor]:
    """Sample the SDE through consecutive intervals.

    `start` has shape (n_members, n_starts, size, n_dims), and `steps` (n_rounds, n_starts) holds
    the interval of each start in each round. The positions, cumulative log growth and energy
    after every round are concatenated along axis 1.
    """
    points = start.flatten(1, 2)
    log_growth = torch.zeros_like(points[..., 0])
    results = []
    for intervals in steps.repeat_interleave(start.shape[2], dim=1):
        noise = context.sample_normal(_SOLVER_STEPS, *points.shape)
        solution = integrate(
            field,
            points,
            intervals.expand(len(points), -1),
            _SOLVER_STEPS,
            noise=noise,
            solver=solver,
        )
        points = solution.points[-1]
        log_growth = log_growth + solution.log_growth[-1]
        results.append((points, log_growth, solution.energy[-1]))
    positions, log_growths, energies = (
        torch.cat(each, dim=1) for each in zip(*results, strict=True)
    )
    return positions, log_growths, energies

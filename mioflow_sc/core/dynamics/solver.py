"""Numerical integration of the vector field within an interval."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

import torch
from torch import Tensor
from torchdiffeq import odeint

from mioflow_sc.core.dynamics.vector_field import VectorField

#: The adaptive Runge-Kutta methods of torchdiffeq; "fehlberg2" misses its tolerance when stiff.
AdaptiveSolver = Literal["dopri5", "dopri8", "bosh3", "adaptive_heun"]

_TOLERANCE = 1e-4  #: relative and absolute, in standardized coordinates
_MAX_SUBSTEPS = 2000


@dataclass(frozen=True)
class Solution:
    """The state at the start and after each solver step, along the first axis."""

    points: Tensor  #: shape (n_steps + 1, ..., n_points, n_dims)
    log_growth: Tensor  #: shape (n_steps + 1, ..., n_points)
    energy: Tensor  #: the integral of the squared velocity, shape (n_steps + 1, ..., n_points)


def integrate(
    field: VectorField,
    points: Tensor,
    intervals: Tensor,
    n_steps: int,
    *,
    span: tuple[float, float] = (0.0, 1.0),
    noise: Tensor | None = None,
    solver: AdaptiveSolver | None = None,
) -> Solution:
    """Integrate each point over `span` of its interval, by the midpoint rule.

    Without `noise` this solves the ODE. With standard normal `noise` of shape
    (n_steps, *points.shape) it samples the SDE: the Brownian increment acts as a constant force
    within each step. Outside [0, 1] the field is held at the boundary of the interval. An adaptive
    `solver` replaces the midpoint rule, and subdivides each of the `n_steps` steps.
    """
    step_size = (span[1] - span[0]) / n_steps
    n_dims = points.shape[-1]
    start_features, end_features = field.encode_time(intervals)
    if noise is not None:
        sigma = start_features[..., : field.n_intervals] @ field.log_noise.exp()[..., None]
        noise = noise * sigma * abs(step_size) ** 0.5

    def compute_rhs(step: Tensor, state: Tensor, noise_index: Tensor | None = None) -> Tensor:
        progress = (span[0] + step_size * step).clamp(0, 1)
        features = torch.lerp(start_features, end_features, progress)
        positions = state[..., :n_dims]
        velocity, score = field.compute_outputs(positions, features).split(n_dims, dim=-1)
        increment = step_size * velocity
        if noise is not None:
            if field.has_score:  # otherwise the velocity is the whole drift
                increment = increment + abs(step_size) * score
            index = step if noise_index is None else noise_index
            increment = increment + noise.index_select(0, index.long()[None])[0]
        growth = step_size * field.compute_growth(positions.detach(), features)
        energy = abs(step_size) * velocity.square().sum(dim=-1, keepdim=True)
        return torch.cat([increment, growth, energy], dim=-1)

    steps = torch.arange(n_steps + 1.0, device=points.device)
    initial = torch.nn.functional.pad(points, (0, 2))
    if solver is None:
        states = odeint(compute_rhs, initial, steps, method="midpoint")
    else:
        states = _solve_adaptively(compute_rhs, initial, steps, solver)
    return Solution(states[..., :n_dims], states[..., n_dims], states[..., n_dims + 1])


def _solve_adaptively(
    compute_rhs: Callable[..., Tensor], initial: Tensor, steps: Tensor, solver: AdaptiveSolver
) -> Tensor:
    """Return the state at each of `steps`; the solver restarts there, because the noise jumps."""
    options = {
        "norm": lambda error: error.abs().max(),  # the default, a mean, hides a few stiff cells
        "first_step": 0.1,
        "max_num_steps": _MAX_SUBSTEPS,
    }
    solve = partial(odeint, rtol=_TOLERANCE, atol=_TOLERANCE, method=solver, options=options)
    states = [initial]
    for span in steps.unfold(0, 2, 1):
        try:
            states.append(solve(partial(compute_rhs, noise_index=span[0]), states[-1], span)[-1])
        except AssertionError as error:  # torchdiffeq reports every failure by an assertion
            raise FloatingPointError(
                f"`solver={solver!r}` did not reach its tolerance in {_MAX_SUBSTEPS} substeps: the "
                "field diverges or is too stiff. Pass `settings` with a smaller `learning_rate` or "
                "a larger `energy_weight`."
            ) from error
    return torch.stack(states)

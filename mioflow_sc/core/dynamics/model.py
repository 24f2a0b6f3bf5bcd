"""A fitted neural SDE, in real time and in the units of the data."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from math import ceil

import numpy as np
import torch
from scipy.interpolate import make_interp_spline
from torch import Tensor

from mioflow_sc.core.dynamics.solver import AdaptiveSolver, integrate
from mioflow_sc.core.dynamics.time_warp import TimeWarp
from mioflow_sc.core.dynamics.vector_field import VectorField
from mioflow_sc.core.runtime.context import TrainingContext

STEPS_PER_INTERVAL = 8


@dataclass(frozen=True)
class Flow:
    """Transports points and their weights between any two times.

    The methods run on the device of `field`, and take one chunk of cells, shape (n_cells, n_dims).
    """

    time_warp: TimeWarp
    center: np.ndarray
    scale: float
    field: VectorField
    log_sizes: np.ndarray  #: the log growth that all cells share, up to each time point
    solver: AdaptiveSolver | None = None  #: None is the midpoint rule

    @property
    def time_points(self) -> np.ndarray:
        """The observed times, ascending."""
        return self.time_warp.time_points

    def push_forward(
        self, points: np.ndarray, start: float, end: float, rng: np.random.Generator | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the positions at time `end`, and the factor by which each weight changes.

        With an `rng` this samples the SDE; without one it follows the ODE.
        """
        positions, factors = self._solve(points, np.array([start, end]), rng)
        return positions[-1], factors[-1]

    def simulate(
        self, points: np.ndarray, times: np.ndarray, rng: np.random.Generator | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return float32 positions and weight factors at the monotone `times`, along axis 0.

        The first and last of `times` alone determine the solver's steps.
        """
        positions, factors = self._solve(points, times, rng)
        return positions.astype(np.float32), factors.astype(np.float32)

    def compute_velocity(self, points: np.ndarray, time: float) -> np.ndarray:
        """Return the velocity of the ODE per unit of real time, shape (n_cells, n_dims)."""
        outputs = self.field.compute_outputs(*self._build_inputs(points, time))
        velocity = outputs[:, : points.shape[1]].cpu().numpy()
        return velocity * (self.scale * self.time_warp.compute_derivative(time))

    def compute_growth_rate(self, points: np.ndarray, time: float) -> np.ndarray:
        """Return the growth of log mass per unit of real time, shape (n_cells,)."""
        interval = self.time_warp.find_interval(time)
        growth = self.field.compute_growth(*self._build_inputs(points, time))[:, 0].cpu().numpy()
        return (growth + np.diff(self.log_sizes)[interval]) / np.diff(self.time_points)[interval]

    def _solve(
        self, points: np.ndarray, times: np.ndarray, rng: np.random.Generator | None
    ) -> tuple[np.ndarray, np.ndarray]:
        start, end = times[[0, -1]]
        initial = self._standardize(points)
        is_stochastic = rng is not None and (end > start or self.field.has_score)
        context = TrainingContext(rng, initial.device) if rng and is_stochastic else None
        warped = np.array([self.time_warp.warp_time(time) for time in times])

        state = torch.nn.functional.pad(initial, (0, 1))  # the last column is the log growth
        outputs = state.repeat(len(times), 1, 1)
        for interval, span in self._split_time_span(start, end):
            n_steps = max(ceil(STEPS_PER_INTERVAL * abs(span[1] - span[0]) - 1e-6), 1)
            noise = None if context is None else context.sample_normal(n_steps, *initial.shape)
            intervals = torch.full((len(state),), interval, device=state.device)
            solution = integrate(
                self.field,
                state[:, :-1],
                intervals,
                n_steps,
                span=span,
                noise=noise,
                solver=self.solver,
            )
            states = torch.cat(
                [solution.points, solution.log_growth[..., None] + state[:, -1:]], -1
            )
            state = states[-1]
            steps = (warped - interval - span[0]) / (span[1] - span[0]) * n_steps
            for index in np.flatnonzero(steps > 0):
                step = min(steps[index], n_steps)
                outputs[index] = torch.lerp(
                    states[ceil(step) - 1], states[ceil(step)], step + 1 - ceil(step)
                )

        displacements = (outputs[..., :-1] - initial).cpu().numpy().astype(float)
        log_sizes = make_interp_spline(self.time_points, self.log_sizes, k=1)(times)
        with np.errstate(over="ignore"):
            factors = np.exp(outputs[..., -1].cpu().numpy() + (log_sizes - log_sizes[0])[:, None])
        # torchdiffeq's fixed-step solvers pass NaN through.
        if not (np.isfinite(displacements).all() and np.isfinite(factors).all()):
            raise FloatingPointError(
                f"The trajectories diverged between times {start:g} and {end:g}: the cells or the "
                "times are too far from those of the fit."
            )
        return points + self.scale * displacements, factors

    def _standardize(self, points: np.ndarray) -> Tensor:
        return self.field.log_noise.new_tensor((points - self.center) / self.scale)

    def _build_inputs(self, points: np.ndarray, time: float) -> tuple[Tensor, Tensor]:
        state = self._standardize(points)
        interval = self.time_warp.find_interval(time)
        features = self.field.encode_time(torch.full((len(state),), interval, device=state.device))
        progress = min(max(self.time_warp.warp_time(time) - interval, 0.0), 1.0)
        return state, torch.lerp(*features, progress)

    def _split_time_span(
        self, start: float, end: float
    ) -> Iterator[tuple[int, tuple[float, float]]]:
        """Yield each interval between `start` and `end`, with the span of progress within it."""
        inner = [t for t in self.time_points if min(start, end) < t < max(start, end)]
        for a, b in pairwise([start, *sorted(inner, reverse=bool(end < start)), end]):
            interval = self.time_warp.find_interval((a + b) / 2)
            span = self.time_warp.warp_time(a) - interval, self.time_warp.warp_time(b) - interval
            if span[0] != span[1]:
                yield interval, span

"""The velocity of a flow in the input space, and its directional derivatives."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mioflow_sc.core.autoencoder.model import Autoencoder
from mioflow_sc.core.dynamics.model import Flow

_RELATIVE_STEP = 0.02  # balances the truncation error against float32 rounding


# `torch.func.jvp` was measured on an MLP with 8,192 points (torch 2.13, CPU): it takes 1.9 times
# as long, adds 2 s to its first call, and raises RuntimeError when chunks run in several threads.
# Two nested `torch.func.vjp` take 1.5 times as long. All three agree to a relative 1e-4.
def estimate_directional_derivative(
    function: Callable[[np.ndarray], np.ndarray],
    points: np.ndarray,
    directions: np.ndarray,
    scale: float,
) -> np.ndarray:
    """Return the Jacobian-vector product of `function` by central differences.

    `points` has shape (n_points, n_dims), and `directions` broadcasts to it. The step length is
    proportional to `scale`, the standard deviation of the data.
    """
    norms = np.linalg.norm(directions, axis=-1, keepdims=True)
    step_sizes = _RELATIVE_STEP * scale / np.where(norms > 0, norms, 1)
    steps = step_sizes * directions
    return (function(points + steps) - function(points - steps)) / (2 * step_sizes)


@dataclass(frozen=True)
class Drift:
    """The velocity of the probability-flow ODE, mapped through the decoder."""

    flow: Flow
    autoencoder: Autoencoder | None

    def compute_velocity(self, latent: np.ndarray, time: float) -> tuple[np.ndarray, np.ndarray]:
        """Return the velocity at `latent`, shape (n_points, n_dims), in latent and input space."""
        velocity = self.flow.compute_velocity(latent, time)
        if time in self.flow.time_points[1:-1]:
            # The field is discontinuous at an inner time point, so average both one-sided limits.
            left_limit = self.flow.compute_velocity(latent, np.nextafter(time, -np.inf))
            velocity = (velocity + left_limit) / 2
        if self.autoencoder is None:
            return velocity, velocity
        return velocity, estimate_directional_derivative(
            self.autoencoder.decode, latent, velocity, self.flow.scale
        )

    def compute_jvp(self, inputs: np.ndarray, time: float, direction: np.ndarray) -> np.ndarray:
        """Return the derivative of the input-space velocity along `direction`, shape (n_dims,).

        `inputs` and the result have shape (n_points, n_dims).
        """
        autoencoder = self.autoencoder

        def compute_input_velocity(points: np.ndarray) -> np.ndarray:
            latent = points if autoencoder is None else autoencoder.encode(points)
            return self.compute_velocity(latent, time)[1]

        scale = self.flow.scale if autoencoder is None else autoencoder.pca.scale
        return estimate_directional_derivative(compute_input_velocity, inputs, direction, scale)

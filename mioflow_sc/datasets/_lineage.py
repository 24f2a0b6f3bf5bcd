"""The SDE of fate choice that `simulate_differentiation` samples from.

A cell has an age in days and a position u in the plane, where each of three fates has a direction:

    du = sigmoid((age - 3) / 0.7) * rate * (attractor(u) - u) dt + noise dW

The fate bias is the projection of u on the three directions. `attractor(u)` is proportional to
the mean of the directions, weighted by a softmax of the fate bias.
"""

from __future__ import annotations

import numpy as np
from scipy import ndimage
from scipy.special import expit

DT = 0.1
# Integration starts this many days before day 0, because a cell's age can be below its day.
BURN_IN_DAYS = 1.0
# A cell's fate is the argmax of its fate bias at this step.
COMMITMENT_STEP = 80
START_SD = 0.42
NOISE = 0.24

_ANGLES = np.pi / 2 + 2 * np.pi / 3 * np.arange(3)
DIRECTIONS = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])
_RATE = 0.5
_RADIUS = 2.2
_INVERSE_TEMPERATURE = 4.0
_GRID = np.linspace(-3.2, 3.2, 161)


def compute_fate_bias(positions: np.ndarray) -> np.ndarray:
    """Project positions, shape (n_cells, 2), on the fate directions, giving shape (n_cells, 3)."""
    return positions @ DIRECTIONS.T


def compute_drift(positions: np.ndarray, step: int) -> np.ndarray:
    """Return the drift, shape (n_cells, 2), at the age `step * DT - BURN_IN_DAYS`."""
    weights = np.exp(_INVERSE_TEMPERATURE * compute_fate_bias(positions))
    attractor = _RADIUS * (weights @ DIRECTIONS) / (weights @ np.ones((3, 1)))
    return expit((step * DT - BURN_IN_DAYS - 3) / 0.7) * _RATE * (attractor - positions)


def step_euler_maruyama(positions: np.ndarray, step: int, rng: np.random.Generator) -> np.ndarray:
    """Take one Euler-Maruyama step."""
    return (
        positions
        + DT * compute_drift(positions, step)
        + NOISE * np.sqrt(DT) * rng.standard_normal(positions.shape)
    )


def simulate_cells(steps: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return each cell's position after `steps`, shape (n_cells, 2), and its final fate index."""
    positions = rng.normal(0, START_SD, (len(steps), 2))
    observed = np.empty_like(positions)
    for step in range(max(steps.max(), COMMITMENT_STEP) + 1):
        observed[steps == step] = positions[steps == step]
        if step == COMMITMENT_STEP:
            fate = compute_fate_bias(positions).argmax(axis=1)
        positions = step_euler_maruyama(positions, step, rng)
    return observed, fate


def compute_fate_probabilities(
    positions: np.ndarray, steps: np.ndarray, fate: np.ndarray
) -> np.ndarray:
    """Return the fate probabilities given each cell's state, shape (n_cells, 3).

    Solves the backward Kolmogorov equation of the discretized SDE on a grid, so the cost is
    almost independent of n_cells. Cells with `steps >= COMMITMENT_STEP` get a one-hot `fate`.
    """
    spacing = _GRID[1] - _GRID[0]
    nodes = np.stack(np.meshgrid(_GRID, _GRID, indexing="ij"), axis=-1).reshape(-1, 2)
    noise_sd_in_nodes = NOISE * np.sqrt(DT) / spacing

    probabilities = np.eye(3)[fate]
    grid_probabilities = np.eye(3)[compute_fate_bias(nodes).argmax(axis=1)]
    for step in reversed(range(COMMITMENT_STEP)):
        # The third probability follows from the other two.
        smoothed = ndimage.gaussian_filter(
            grid_probabilities.T[:2].reshape(2, len(_GRID), len(_GRID)),
            (0, noise_sd_in_nodes, noise_sd_in_nodes),
            mode="nearest",
        )
        points = np.vstack([nodes, positions[steps == step]])
        grid_coordinates = (points + DT * compute_drift(points, step) - _GRID[0]).T / spacing
        first_two = [
            ndimage.map_coordinates(p, grid_coordinates, order=1, mode="nearest") for p in smoothed
        ]
        interpolated = np.column_stack([*first_two, 1 - first_two[0] - first_two[1]]).clip(0, 1)
        grid_probabilities, probabilities[steps == step] = np.split(interpolated, [len(nodes)])
    return probabilities

"""Nearest-neighbor projection of latent trajectories onto a two-dimensional embedding."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d

from mioflow_sc.core.arrays.neighbors import find_nearest_neighbors

_MAX_NEIGHBORS = 20
_TRANSITION_COST = 3.0  # per unit of distance moved, relative to the emission cost of one step
_SMOOTHING_SIGMA = 2.0  # in time steps
# Distances are fractions of the extent of the embedding.
_KERNEL_BANDWIDTH = 0.08
_MIN_GAP_RADIUS = 0.025


@dataclass(frozen=True)
class ProjectedTrajectories:
    """Curves in a two-dimensional embedding."""

    coordinates: np.ndarray  #: shape (n_times, n_curves, 2)
    is_discontinuous: np.ndarray  #: shape (n_times - 1, n_curves); the step crosses empty space

    def select(self, curves: np.ndarray) -> ProjectedTrajectories:
        """Return the curves with the indices `curves`."""
        return ProjectedTrajectories(self.coordinates[:, curves], self.is_discontinuous[:, curves])


def project_trajectories(
    states: np.ndarray, cell_states: np.ndarray, cell_coordinates: np.ndarray
) -> ProjectedTrajectories:
    """Project `states`, shape (n_times, n_curves, n_dims), through their nearest cells.

    `cell_states` has shape (n_cells, n_dims) and `cell_coordinates` (n_cells, 2). The plain mean of
    the neighbors would fall between disconnected UMAP clusters, so the neighbors are averaged with
    a Gaussian kernel centered on their Viterbi path. Each continuous segment is then smoothed.
    """
    origin = cell_coordinates.min(axis=0)
    extent = _compute_extent(cell_coordinates)
    normalized = (cell_coordinates - origin) / extent
    n_neighbors = int(np.clip(len(cell_states) // 20, 1, _MAX_NEIGHBORS))
    _, indices = find_nearest_neighbors(
        states.reshape(-1, states.shape[-1]), cell_states, n_neighbors
    )
    neighbors = normalized[indices].reshape(*states.shape[:2], n_neighbors, 2)

    offsets = (neighbors - _decode_viterbi(neighbors)[:, :, None]) / _KERNEL_BANDWIDTH
    kernel = np.exp(-np.square(offsets).sum(axis=-1, keepdims=True) / 2)
    coordinates = (kernel * neighbors).sum(axis=2) / kernel.sum(axis=2)
    is_discontinuous = _find_discontinuities(coordinates, normalized)
    for curve, breaks in enumerate(is_discontinuous.T):
        for segment in np.split(coordinates[:, curve], np.flatnonzero(breaks) + 1):
            segment[:] = gaussian_filter1d(segment, _SMOOTHING_SIGMA, axis=0, mode="nearest")
    return ProjectedTrajectories(origin + extent * coordinates, is_discontinuous)


def compute_excursions(coordinates: np.ndarray, cell_coordinates: np.ndarray) -> np.ndarray:
    """Return how far each curve leaves the cells, as a fraction of the extent of the embedding.

    `coordinates` has shape (n_times, n_curves, 2). A curve that stays among the cells gets 0.
    """
    cell_coordinates = cell_coordinates[np.isfinite(cell_coordinates).all(axis=1)]
    extent = _compute_extent(cell_coordinates)
    normalized = cell_coordinates / extent
    distances = _compute_cell_distances(coordinates / extent, normalized).max(axis=0)
    return np.maximum(distances - _estimate_gap_radius(normalized), 0)


def _decode_viterbi(neighbors: np.ndarray) -> np.ndarray:
    """Select one of `neighbors`, shape (n_times, n_curves, n_neighbors, 2), per time and curve.

    The emission cost is the mean distance to the other neighbors, and the transition cost is
    proportional to the distance moved. Returns shape (n_times, n_curves, 2).
    """
    # Complex coordinates make a pairwise distance one subtraction and one modulus.
    points = neighbors[..., 0] + 1j * neighbors[..., 1]
    cost = np.zeros(points.shape[1:])
    previous = points[0]
    backpointers = []
    for current in points:
        totals = cost[:, None] + _TRANSITION_COST * np.abs(current[:, :, None] - previous[:, None])
        backpointers.append(totals.argmin(axis=2))
        cost = totals.min(axis=2) + np.abs(current[:, :, None] - current[:, None]).mean(axis=2)
        previous = current

    curves = np.arange(len(cost))
    selected = cost.argmin(axis=1)
    path = np.empty((*neighbors.shape[:2], 2))
    for step in reversed(range(len(neighbors))):
        path[step] = neighbors[step, curves, selected]
        selected = backpointers[step][curves, selected]
    return path


def _find_discontinuities(coordinates: np.ndarray, cell_coordinates: np.ndarray) -> np.ndarray:
    """Return which steps cross a region without cells, shape (n_times - 1, n_curves)."""
    radius = _estimate_gap_radius(cell_coordinates)
    steps = np.diff(coordinates, axis=0)
    samples = coordinates[:-1] + np.linspace(0, 1, 9)[:, None, None, None] * steps
    leaves_cells = _compute_cell_distances(samples, cell_coordinates).max(axis=0) > radius
    return leaves_cells & (np.linalg.norm(steps, axis=-1) > 2 * radius)


def _estimate_gap_radius(cell_coordinates: np.ndarray) -> float:
    """Return the distance to the nearest cell above which a point is outside the data."""
    # The radius grows with the nearest-neighbor distance, so that sparse data has no false gaps.
    queries = cell_coordinates[:: len(cell_coordinates) // 500 + 1]
    _, nn_distances = find_nearest_neighbors(queries, cell_coordinates, 2)[0].T
    return max(_MIN_GAP_RADIUS, 3 * float(np.median(nn_distances)))


def _compute_cell_distances(points: np.ndarray, cell_coordinates: np.ndarray) -> np.ndarray:
    """Return the distance from each of `points`, shape (..., 2), to the nearest cell."""
    distances, _ = find_nearest_neighbors(points.reshape(-1, 2), cell_coordinates, 1)
    return distances.reshape(points.shape[:-1])


def _compute_extent(coordinates: np.ndarray) -> np.ndarray:
    """Return the range of each column, or 1 if the column is constant."""
    extent = np.ptp(coordinates, axis=0)
    return np.where(extent > 0, extent, 1)

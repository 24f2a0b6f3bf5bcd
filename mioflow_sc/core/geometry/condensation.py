"""Diffusion condensation (Brugnone et al. 2019): hierarchical clustering by iterated diffusion."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from mioflow_sc.core.arrays.distances import compute_squared_distances
from mioflow_sc.core.arrays.neighbors import find_nearest_neighbors, find_smallest
from mioflow_sc.core.geometry.graph import build_affinity_graph
from mioflow_sc.core.geometry.kernels import (
    DECAY,
    compute_affinities,
    compute_bandwidths,
    compute_cutoff,
)
from mioflow_sc.core.geometry.landmarks import assign_landmarks, diffuse_points, encode_one_hot

_BANDWIDTH_GROWTH = 1.1
_MAX_PERSISTENT_LEVELS = 3
_CONVERGENCE_TOLERANCE = 0.01  # the largest displacement in a step, relative to the bandwidth
_MERGE_THRESHOLD = 0.05  # relative to the bandwidth
_MAX_STEPS = 50  # for each bandwidth; evenly spaced points on a curve converge much more slowly


@dataclass(frozen=True)
class Hierarchy:
    """Nested cluster labels, from the finest level to a single cluster."""

    labels: np.ndarray  #: shape (n_levels, n_points)
    bandwidths: np.ndarray  #: the bandwidth at which each level formed
    persistence: np.ndarray  #: the log2 ratio of the next level's bandwidth to this level's

    def get_persistent_levels(self) -> np.ndarray:
        """Return the indices of up to three levels by decreasing persistence, coarser first."""
        order = np.lexsort([np.arange(len(self.labels)), self.persistence.round(6)])[::-1]
        return order[: np.clip(np.count_nonzero(self.persistence), 1, _MAX_PERSISTENT_LEVELS)]


def compute_condensation(
    points: np.ndarray, n_neighbors: int, n_landmarks: int, rng: np.random.Generator
) -> Hierarchy:
    """Diffuse and merge distinct points until one is left, raising the bandwidth at convergence."""
    graph = build_affinity_graph(points, "alpha_decay", n_neighbors, rng)
    positions = diffuse_points(points, graph.affinity)
    landmark_labels = assign_landmarks(positions, n_landmarks, rng)
    positions, masses = _merge_points(positions, np.ones(len(points)), landmark_labels)
    neighbor_distances, _ = find_nearest_neighbors(positions, positions, n_neighbors + 1)
    spacing = compute_bandwidths(neighbor_distances[:, -1], "gaussian")[0]

    # Diffusion contracts the data, so clusters can end much closer than the initial spacing.
    bandwidth = spacing / 10
    labels = np.arange(len(positions))
    levels: list[np.ndarray] = []
    bandwidths: list[float] = []
    while not levels or len(positions) > 1:
        positions, masses, parents = _condense_until_converged(
            positions, masses, bandwidth, n_neighbors
        )
        labels = parents[labels]
        if not levels or len(positions) < len(parents):
            levels.append(labels)
            bandwidths.append(bandwidth)
        bandwidth *= _BANDWIDTH_GROWTH

    # Persistence at bandwidths below the point spacing does not indicate structure.
    log_bandwidths = np.log2(np.maximum(bandwidths, spacing))
    persistence = np.diff(log_bandwidths, append=log_bandwidths[-1])
    point_labels = _relabel_by_parent(levels)[:, landmark_labels]
    return Hierarchy(point_labels, np.array(bandwidths), persistence)


def _condense_until_converged(
    positions: np.ndarray, masses: np.ndarray, bandwidth: float, n_neighbors: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the converged positions, their masses, and the output index of each input point."""
    labels = np.arange(len(positions))
    for _ in range(_MAX_STEPS):
        squared_distances = compute_squared_distances(positions, positions)
        pairs = _find_pairs(squared_distances < (_MERGE_THRESHOLD * bandwidth) ** 2)
        if (pairs[0] != pairs[1]).any():
            adjacency = sparse.csr_array((np.ones(len(pairs[0])), pairs), squared_distances.shape)
            _, parents = connected_components(adjacency, directed=False)
            positions, masses = _merge_points(positions, masses, parents)
            labels = parents[labels]
            squared_distances = compute_squared_distances(positions, positions)
        radii = _compute_knn_radii(squared_distances, masses, n_neighbors)
        diffused = _diffuse(positions, masses, squared_distances, np.maximum(bandwidth, radii))
        if np.linalg.norm(diffused - positions, axis=1).max() < _CONVERGENCE_TOLERANCE * bandwidth:
            break
        positions = diffused
    return positions, masses, labels


def _diffuse(
    positions: np.ndarray, masses: np.ndarray, squared_distances: np.ndarray, bandwidths: np.ndarray
) -> np.ndarray:
    """Apply one step of the Markov operator of the mass-weighted alpha-decay kernel."""
    decay = DECAY["alpha_decay"]
    # The kernel is evaluated only inside its support, which holds a small fraction of the pairs.
    rows, columns = _find_pairs(
        squared_distances < (compute_cutoff(decay) * bandwidths[:, None]) ** 2
    )
    distances = np.sqrt(squared_distances[rows, columns])
    values = compute_affinities(distances[:, None], bandwidths[rows], decay).ravel()
    kernel = sparse.csr_array((values, (rows, columns)), squared_distances.shape)
    weighted = np.column_stack([positions * masses[:, None], masses])
    sums = kernel @ weighted + kernel.T @ weighted
    return sums[:, :-1] / sums[:, -1:]


def _find_pairs(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return `np.nonzero(mask)` for a square mask; the flat search is several times as fast."""
    return np.divmod(np.flatnonzero(mask), len(mask))


def _compute_knn_radii(
    squared_distances: np.ndarray, masses: np.ndarray, n_neighbors: int
) -> np.ndarray:
    """Return the radius around each point that encloses a mass above `n_neighbors`.

    As a lower bound on the bandwidth, it merges outliers early. Otherwise each outlier would
    create a level of its own.
    """
    rows = np.flatnonzero(masses <= n_neighbors)
    neighbors = find_smallest(squared_distances[rows], min(n_neighbors + 1, len(masses)))
    ranks = (np.cumsum(masses[neighbors], axis=1) <= n_neighbors)[:, :-1].sum(axis=1)
    radii = np.zeros(len(masses))
    radii[rows] = np.sqrt(squared_distances[rows, neighbors[np.arange(len(rows)), ranks]])
    return radii


def _merge_points(
    positions: np.ndarray, masses: np.ndarray, labels: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the center of mass and the total mass of each label."""
    total_masses = np.bincount(labels, masses)
    weighted_sums = encode_one_hot(labels).T @ (positions * masses[:, None])
    return weighted_sums / total_masses[:, None], total_masses


def _relabel_by_parent(levels: list[np.ndarray]) -> np.ndarray:
    """Return labels, shape (n_levels, n_points), that are consecutive within each parent."""
    order = np.lexsort(levels)
    labels = np.zeros((len(levels), len(order)), np.int16)
    labels[:, order[1:]] = np.cumsum(np.diff(np.array(levels)[:, order]) != 0, axis=1)
    return labels

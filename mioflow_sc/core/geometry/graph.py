"""Sparse affinity matrices on the k-nearest-neighbor graph."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from mioflow_sc.core.arrays.neighbors import build_knn_graph
from mioflow_sc.core.geometry.kernels import DECAY, Kernel, compute_affinities, compute_bandwidths

#: Smaller affinities are dropped: they cost memory and give eigenvalues that round to 1.
MIN_AFFINITY = 1e-4
#: A bandwidth is at least the distance to the neighbor of this rank, so outliers stay connected.
MIN_NEIGHBORS = 5
#: The upper limit of `n_neighbors`; the graph has about 3 * `n_neighbors` edges for each point.
MAX_NEIGHBORS = 500


@dataclass(frozen=True)
class AffinityGraph:
    """A kernel matrix and its bandwidths."""

    affinity: sparse.csr_array  #: symmetric with a unit diagonal, shape (n_points, n_points)
    bandwidths: np.ndarray  #: shape (n_points,)


def get_search_size(n_neighbors: int, n_points: int) -> int:
    """Return the number of neighbors to search, so that the kernel decays before its truncation."""
    return min(n_neighbors * 3 + 30, n_points - 1)


def build_affinity_graph(
    points: np.ndarray,
    kernel: Kernel,
    n_neighbors: int,
    rng: np.random.Generator,
    *,
    decay: float | None = None,
) -> AffinityGraph:
    """Build the graph of a kernel whose bandwidth is the distance to neighbor `n_neighbors`."""
    n_points = len(points)
    distances, indices = build_knn_graph(points, get_search_size(n_neighbors, n_points), rng)
    rank = min(n_neighbors, n_points - 1)
    bandwidths = compute_bandwidths(distances[:, rank - 1], kernel)
    bandwidths = np.maximum(bandwidths, distances[:, min(rank, MIN_NEIGHBORS) - 1])
    values = compute_affinities(distances, bandwidths, DECAY[kernel] if decay is None else decay)
    is_edge = values >= MIN_AFFINITY
    index_dtype = sparse.get_index_dtype(maxval=is_edge.size)
    indptr = np.r_[0, np.cumsum(is_edge.sum(axis=1))].astype(index_dtype)
    directed = sparse.csr_array(
        (values[is_edge] / 2, indices[is_edge].astype(index_dtype), indptr), (n_points, n_points)
    )
    affinity = directed + directed.T + sparse.eye_array(n_points, format="csr")
    return AffinityGraph(affinity, bandwidths)

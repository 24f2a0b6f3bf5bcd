"""PHATE (Moon et al. 2019): metric MDS of the distances between diffusion potentials."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from mioflow_sc.core.arrays.chunks import Matrix, map_rows
from mioflow_sc.core.arrays.neighbors import find_nearest_neighbors
from mioflow_sc.core.geometry.graph import build_affinity_graph, get_search_size
from mioflow_sc.core.geometry.kernels import compute_affinities
from mioflow_sc.core.geometry.landmarks import assign_landmarks, diffuse_points, encode_one_hot
from mioflow_sc.core.geometry.mds import compute_metric_mds
from mioflow_sc.core.geometry.potential import compute_potential

_MATCH_TOLERANCE = 1e-3  # on the distance to a training point, relative to its bandwidth


@dataclass(frozen=True)
class Phate:
    """A fitted PHATE model, which embeds new points."""

    points: np.ndarray  #: the training points, shape (n_points, n_dims)
    bandwidths: np.ndarray  #: the bandwidth of each point
    landmark_coordinates: np.ndarray  #: of each point's landmark, shape (n_points, n_comps)
    n_neighbors: int
    decay: float
    diffusion_time: int
    entropy: np.ndarray  #: the von Neumann entropy at diffusion times 1, 2, ...
    n_connected_components: int

    def transform(self, queries: Matrix, columns: np.ndarray) -> Matrix:
        """Embed each query at the kernel-weighted mean of its neighbors' landmark coordinates.

        `queries[:, columns]` must correspond to the columns of `points`.
        """
        return map_rows(
            lambda chunk: self._transform_chunk(chunk[:, columns]),
            queries,
            width=self.landmark_coordinates.shape[1],
            threads=False,  # the neighbor search has its own thread pool
        )

    def is_training_point(self, queries: np.ndarray) -> np.ndarray:
        """Return whether each query equals a training point, up to rounding."""
        distances, indices = find_nearest_neighbors(queries, self.points, 1)
        return (distances < _MATCH_TOLERANCE * self.bandwidths[indices])[:, 0]

    def _transform_chunk(self, queries: np.ndarray) -> np.ndarray:
        # One more neighbor than in the fit, because a training point finds itself.
        k = 1 + get_search_size(self.n_neighbors, len(self.points))
        distances, indices = find_nearest_neighbors(queries, self.points, k)
        query_bandwidths = distances[:, min(self.n_neighbors, k - 1)]
        weights = compute_affinities(distances, query_bandwidths, self.decay)
        scaled_distances = distances / self.bandwidths[indices]
        weights += compute_affinities(scaled_distances, np.ones(len(queries)), self.decay)
        weighted_sums = np.einsum("qk,qkd->qd", weights, self.landmark_coordinates[indices])
        return weighted_sums / weights.sum(axis=1)[:, None]


def fit_phate(
    points: np.ndarray,
    *,
    n_comps: int,
    n_neighbors: int,
    decay: float,
    diffusion_time: int | None,
    n_landmarks: int,
    rng: np.random.Generator,
) -> tuple[np.ndarray, Phate]:
    """Return the embedding of distinct points, shape (n_points, n_comps), and the fitted model."""
    graph = build_affinity_graph(points, "alpha_decay", n_neighbors, rng, decay=decay)
    landmark_labels = assign_landmarks(diffuse_points(points, graph.affinity), n_landmarks, rng)
    if len(points) <= n_landmarks:
        point_to_landmark = encode_one_hot(landmark_labels)
        landmark_affinity = graph.affinity
    else:
        # One step of the landmark operator goes from a landmark to a point to a landmark.
        cross_affinity = graph.affinity @ encode_one_hot(landmark_labels)
        point_to_landmark = sparse.diags_array(1 / cross_affinity.sum(axis=1)) @ cross_affinity
        landmark_affinity = cross_affinity.T @ point_to_landmark
    potential = compute_potential(landmark_affinity.toarray(), diffusion_time)
    landmark_embedding = compute_metric_mds(potential.values, n_comps, rng)
    model = Phate(
        points=points,
        bandwidths=graph.bandwidths,
        landmark_coordinates=landmark_embedding[landmark_labels],
        n_neighbors=n_neighbors,
        decay=decay,
        diffusion_time=potential.diffusion_time,
        entropy=potential.entropy,
        n_connected_components=connected_components(landmark_affinity, directed=False)[0],
    )
    return point_to_landmark @ landmark_embedding, model

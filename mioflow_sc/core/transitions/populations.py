"""Partition of a snapshot into clusters, and of the clusters into separated populations."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from sklearn.cluster import KMeans

from mioflow_sc.core.arrays.distances import compute_squared_distances
from mioflow_sc.core.arrays.neighbors import find_distinct_rows

#: Clusters merge unless their denoised means differ by this many standard deviations along the
#: axis that joins them; the halves of a uniform distribution differ by 3.5. Growth is averaged
#: over these thresholds, so that it changes gradually with the separation.
SEPARATION_THRESHOLDS = (4.5, 4.75, 5.0, 5.25)
#: Fewer cells than this are outliers or doublets, and are merged into the nearest population.
MIN_POPULATION_SIZE = 6
_MAX_CLUSTERS = 32
_MAX_CELLS = 2000


@dataclass(frozen=True)
class Partition:
    """K-means clusters of one snapshot, grouped into populations at each threshold."""

    centers: np.ndarray  #: shape (n_clusters, n_dims)
    levels: np.ndarray  #: population indices, shape (n_thresholds, n_clusters); the finest first

    @classmethod
    def fit(cls, points: np.ndarray) -> Partition:
        """Over-cluster `points`, which are in random order, and merge the clusters that overlap."""
        points = points[:_MAX_CELLS]
        n_distinct = len(find_distinct_rows(points.astype(np.float32))[0])
        n_clusters = int(np.clip(n_distinct // (2 * MIN_POPULATION_SIZE), 1, _MAX_CLUSTERS))
        kmeans = KMeans(n_clusters, n_init=1, max_iter=10, random_state=0)
        clusters = np.unique(kmeans.fit_predict(points), return_inverse=True)[1]
        indicators = np.eye(clusters.max() + 1)[clusters]
        centers = indicators.T @ points / indicators.sum(axis=0)[:, None]
        moments = _ClusterMoments.compute(points, clusters, centers)
        return cls(centers, np.array(list(_merge_clusters(moments))))

    @property
    def populations(self) -> np.ndarray:
        """The population index of each cluster, at the lowest threshold."""
        return self.levels[0]

    @property
    def n_populations(self) -> int:
        """The number of populations at the lowest threshold."""
        return int(self.populations.max()) + 1

    def assign_clusters(self, points: np.ndarray) -> np.ndarray:
        """Return the index of the nearest cluster center, shape (n_points,)."""
        return compute_squared_distances(points, self.centers).argmin(axis=1)

    def compute_merge_masks(self) -> np.ndarray:
        """Return whether two populations are merged, shape (n_thresholds, n_pop, n_pop)."""
        groups = self.levels[:, np.unique(self.populations, return_index=True)[1]]
        return groups[:, :, None] == groups[:, None]


@dataclass(frozen=True)
class _ClusterMoments:
    """Moments of the clusters in the span of their centers, which holds every population mean."""

    sizes: np.ndarray  #: shape (n_clusters,)
    gram: np.ndarray  #: inner products of the centers, shape (n_clusters, n_clusters)
    scatter: np.ndarray  #: of each cluster's residuals, projected on the centers; 3 cluster axes
    residual_sums: np.ndarray  #: the sum of each cluster's squared residuals

    @classmethod
    def compute(
        cls, points: np.ndarray, clusters: np.ndarray, centers: np.ndarray
    ) -> _ClusterMoments:
        residuals = points - centers[clusters]
        centers = centers - points.mean(axis=0)
        projections = [residuals[clusters == k] @ centers.T for k in range(len(centers))]
        return cls(
            np.bincount(clusters),
            centers @ centers.T,
            np.stack([each.T @ each for each in projections]),
            np.bincount(clusters, np.square(residuals).sum(axis=1)),
        )

    def compare_populations(self, populations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the squared distances between population means, and their separations."""
        membership = np.eye(populations.max() + 1)[populations].T
        counts = membership @ self.sizes
        dof = np.maximum(counts - 1, 1)
        # Vectors are expressed as weights on the centers.
        means = membership * self.sizes / counts[:, None]
        axes = means[:, None] - means
        offsets = np.eye(len(self.sizes)) - means[populations]
        between = offsets @ self.gram
        scatter = self.scatter + self.sizes[:, None, None] * between[:, :, None] * between[:, None]
        variances = ((axes @ np.tensordot(membership, scatter, 1)) * axes).sum(-1) / dof[:, None]
        distances = ((axes @ self.gram) * axes).sum(axis=-1) + np.diag(np.full(len(means), np.inf))
        # The sampling error of a mean adds to its squared distance from any other.
        totals = membership @ (self.residual_sums + self.sizes * (between * offsets).sum(axis=1))
        errors = totals / dof / counts
        scales = np.sqrt(np.maximum(variances + variances.T, 1e-24) / 2)
        return distances, (distances - errors - errors[:, None]) / scales


def _merge_clusters(moments: _ClusterMoments) -> Iterator[np.ndarray]:
    """Merge the least separated pair repeatedly; yield the populations at each threshold."""
    populations = np.arange(len(moments.sizes))
    for threshold in SEPARATION_THRESHOLDS:
        while populations.any():
            distances, separations = moments.compare_populations(populations)
            counts = np.bincount(populations, moments.sizes)
            if counts.min() < MIN_POPULATION_SIZE:
                first = counts.argmin()
                second = distances[first].argmin()
            elif separations.min() < threshold:
                first, second = np.unravel_index(separations.argmin(), separations.shape)
            else:
                break
            merged = np.where(populations == first, second, populations)
            populations = np.unique(merged, return_inverse=True)[1]
        yield populations

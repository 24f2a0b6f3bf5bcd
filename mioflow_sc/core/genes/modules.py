"""Clustering of genes by the shape of their trends."""

from __future__ import annotations

import numpy as np
from sklearn.cluster import KMeans
from sklearn.metrics import silhouette_score
from sklearn.preprocessing import normalize
from threadpoolctl import threadpool_limits

_MIN_AUTOMATIC_MODULES = 4
_MAX_AUTOMATIC_MODULES = 12
_MAX_SILHOUETTE_GENES = 1000
# The silhouette favors coarse splits, such as rising against falling genes, so the number of
# modules is the largest whose silhouette reaches this fraction of the best.
_SILHOUETTE_TOLERANCE = 0.85
_MAX_CENTER_CORRELATION = 0.9  # two modules that are more similar have one shape


def standardize_profiles(profiles: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return z-scores of each row of `profiles` (n_genes, n_points), for `weights` (n_points,)."""
    centered = profiles - np.average(profiles, axis=1, weights=weights, keepdims=True)
    variances = np.average(centered**2, axis=1, weights=weights, keepdims=True)
    return centered / np.sqrt(np.where(variances > 0, variances, 1))


def cluster_profiles(
    profiles: np.ndarray, weights: np.ndarray, n_modules: int | None, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the k-means label of each standardized profile, and its correlation with its center.

    If `n_modules` is None, it is chosen by the silhouette coefficient.
    """
    points = profiles * np.sqrt(weights / weights.sum())  # unit vectors
    n_distinct = len(np.unique(points.round(6), axis=0))
    if n_modules is None:
        n_modules = _select_module_count(points, n_distinct, seed)
    labels = _run_kmeans(points, min(n_modules, n_distinct), seed)
    return labels, (points * _compute_centers(points, labels)[labels]).sum(axis=1)


def _select_module_count(points: np.ndarray, n_distinct: int, seed: int) -> int:
    sample = np.random.default_rng(seed).permutation(points)[:_MAX_SILHOUETTE_GENES]
    counts = np.arange(_MIN_AUTOMATIC_MODULES, min(_MAX_AUTOMATIC_MODULES + 1, n_distinct))
    if not len(counts):
        return n_distinct
    scores = np.array(
        [_score_clustering(sample, _run_kmeans(sample, int(n), seed)) for n in counts]
    )
    if scores.max() <= 0:
        return _MIN_AUTOMATIC_MODULES
    return int(counts[scores >= _SILHOUETTE_TOLERANCE * scores.max()].max())


def _score_clustering(points: np.ndarray, labels: np.ndarray) -> float:
    """Return the silhouette coefficient, or 0 if two clusters have the same shape."""
    centers = _compute_centers(points, labels)
    is_redundant = np.triu(centers @ centers.T, 1).max() > _MAX_CENTER_CORRELATION
    return 0.0 if is_redundant else float(silhouette_score(points, labels))


def _compute_centers(points: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return the mean direction of each cluster, shape (n_clusters, n_points)."""
    return normalize(np.eye(labels.max() + 1)[labels].T @ points)


def _run_kmeans(points: np.ndarray, n_clusters: int, seed: int) -> np.ndarray:
    with threadpool_limits(1, "openmp"):  # the order of threaded sums is not reproducible
        return KMeans(n_clusters, n_init=4, random_state=seed).fit_predict(points)

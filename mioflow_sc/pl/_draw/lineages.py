"""Summaries of weighted trajectories: clusters, cluster means and representative samples.

`states` has shape (n_times, n_paths, n_dims), `weights` (n_times, n_paths) and `labels` (n_paths,).
"""

from __future__ import annotations

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from sklearn.cluster import KMeans

from mioflow_sc.pl._draw.axes import select_evenly

MIN_RELIABLE_PATHS = 20  #: with fewer, the 10th percentile depends on one or two paths
_MAX_CLUSTERS = 8
_N_FEATURE_TIMES = 5
_MIN_SEPARATION = 1.0  # relative to the RMS radius of all states
_MIN_CLUSTER_WEIGHT = 0.005


def cluster_trajectories(
    states: np.ndarray, weights: np.ndarray, n_clusters: int | None = None
) -> np.ndarray:
    """Return labels from weighted k-means on the states, with later times weighted more.

    If `n_clusters` is None, 8 clusters are fitted and then merged by complete linkage while their
    centers are closer than the RMS radius of all states. A merged cluster with less than 0.5% of
    the weight is an outlier, and gets the label -1.
    """
    path_weights = _compute_peak_fractions(weights)
    key_states = states[select_evenly(len(states), _N_FEATURE_TIMES)].astype(float)
    # The squares sum to 1, so that distances between features are in the units of the states.
    time_weights = np.arange(1, len(key_states) + 1) ** 2
    features = np.hstack(key_states * (time_weights / np.linalg.norm(time_weights))[:, None, None])
    n_distinct = len(np.unique(features[path_weights > 0], axis=0))
    kmeans = KMeans(min(n_clusters or _MAX_CLUSTERS, n_distinct), n_init=3, random_state=0)
    labels = kmeans.fit_predict(features, sample_weight=path_weights)
    if n_clusters is not None or n_distinct == 1:
        return labels

    pooled_weights = np.tile(path_weights, len(key_states))
    covariance = np.cov(np.vstack(key_states).T, aweights=pooled_weights, ddof=0)
    threshold = _MIN_SEPARATION * np.sqrt(np.trace(np.atleast_2d(covariance)))
    labels = fcluster(linkage(kmeans.cluster_centers_, "complete"), threshold, "distance")[labels]
    is_outlier = np.bincount(labels, path_weights) < _MIN_CLUSTER_WEIGHT
    return np.where(is_outlier[labels], -1, labels)


def compute_mean_paths(states: np.ndarray, weights: np.ndarray, masks: np.ndarray) -> np.ndarray:
    """Return the weighted mean of each of `masks`, shape (n_lineages, n_paths), at each time.

    The result has shape (n_times, n_lineages, n_dims).
    """
    # The floor makes the mean unweighted at times when a lineage has no weight.
    masked_weights = np.maximum(weights, np.finfo(np.float32).tiny)[:, None] * masks
    return (masked_weights / masked_weights.sum(axis=2, keepdims=True)) @ states


def sample_paths(weights: np.ndarray, n_paths: int) -> np.ndarray:
    """Return the indices of at most `n_paths` paths, sampled by weight without replacement."""
    # Sorting by weight / Exponential(1) is equivalent, and tolerates weights of zero.
    noise = np.random.default_rng(0).exponential(size=weights.shape[1])
    return np.argsort(-_compute_peak_fractions(weights) / noise)[:n_paths]


def format_lineage_label(name: str, n_paths: int) -> str:
    """Return `name`, with `n_paths` appended if that is below `MIN_RELIABLE_PATHS`."""
    if n_paths >= MIN_RELIABLE_PATHS:
        return name
    return f"{name} ({n_paths} {'path' if n_paths == 1 else 'paths'})"


def _compute_peak_fractions(weights: np.ndarray) -> np.ndarray:
    """Return each path's maximum fraction of the total weight over time, normalized to sum to 1."""
    peaks = (weights / weights.sum(axis=1, keepdims=True)).max(axis=0).astype(float)
    return peaks / peaks.sum()

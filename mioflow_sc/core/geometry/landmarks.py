"""Landmarks: k-means clusters that replace the points of a large data set."""

from __future__ import annotations

import warnings

import numpy as np
from scipy import sparse
from sklearn.cluster import KMeans, kmeans_plusplus
from sklearn.exceptions import ConvergenceWarning

from mioflow_sc.core.geometry.kernels import build_markov_operator

MIN_LANDMARKS = 10
#: Matrices of shape (n_landmarks, n_landmarks) are dense.
MAX_LANDMARKS = 5000
_INIT_POINTS_PER_LANDMARK = 10  # sets the size of the subsample for k-means++


def diffuse_points(points: np.ndarray, affinity: sparse.csr_array) -> np.ndarray:
    """Center `points`, and denoise them with two steps of the Markov operator."""
    operator, _ = build_markov_operator(affinity, 0)
    return operator @ (operator @ (points - points.mean(axis=0, dtype=float)))


def assign_landmarks(points: np.ndarray, n_landmarks: int, rng: np.random.Generator) -> np.ndarray:
    """Return consecutive k-means labels; up to `n_landmarks` points each get their own label."""
    if len(points) <= n_landmarks:
        return np.arange(len(points))
    sample = points[rng.permutation(len(points))[: _INIT_POINTS_PER_LANDMARK * n_landmarks]]
    seed = int(rng.integers(2**31))
    centers, _ = kmeans_plusplus(sample, n_landmarks, n_local_trials=1, random_state=seed)
    with warnings.catch_warnings():
        # Denoising can leave fewer distinct points than landmarks; empty clusters are dropped.
        warnings.simplefilter("ignore", ConvergenceWarning)
        kmeans = KMeans(n_landmarks, init=centers, max_iter=5, random_state=seed).fit(points)
    return np.unique(kmeans.labels_, return_inverse=True)[1]


def encode_one_hot(labels: np.ndarray) -> sparse.csr_array:
    """Return the one-hot matrix of consecutive integer labels, shape (n_points, n_labels)."""
    return sparse.csr_array((np.ones(len(labels)), (np.arange(len(labels)), labels)))

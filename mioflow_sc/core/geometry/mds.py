"""Metric multidimensional scaling."""

from __future__ import annotations

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.metrics import euclidean_distances
from sklearn.utils.extmath import randomized_svd

from mioflow_sc.core.geometry.spectrum import fix_signs

_MAX_STEPS = 500
_TOLERANCE = 1e-4  # on the norm of a step, relative to the norm of the embedding
_MOMENTUM = 0.85
_DISTANCE_OFFSET = 0.02  # relative to the mean distance; bounds the weight of near duplicates


def compute_metric_mds(points: np.ndarray, n_comps: int, rng: np.random.Generator) -> np.ndarray:
    """Return the embedding, shape (n_points, n_comps), that minimizes the weighted stress.

    As in Sammon's mapping, the weight of a pair is its inverse distance: with uniform weights, the
    many distant pairs push adjacent branches together. The solver is SMACOF with momentum,
    initialized by classical MDS; scikit-learn's SMACOF does not support weights.
    """
    if n_comps >= len(points):
        raise ValueError(
            f"Expected `n_comps` to be less than the number of distinct cells or landmarks, "
            f"{len(points):,}, found {n_comps:,}."
        )
    centered = points - points.mean(axis=0)
    target_distances = euclidean_distances(centered)
    weights = 1 / (target_distances / (target_distances.mean() or 1.0) + _DISTANCE_OFFSET)
    weighted_targets = weights * target_distances
    # Adding a constant makes the Laplacian invertible, and has no effect on a centered embedding.
    inverse_laplacian = np.linalg.inv(np.diag(weights.sum(axis=1)) - weights + 1)
    seed = int(rng.integers(2**31))
    left_vectors, singular_values, _ = randomized_svd(centered, n_comps, random_state=seed)
    embedding = extrapolated = left_vectors * singular_values
    for _ in range(_MAX_STEPS):
        previous = embedding
        embedding = _apply_guttman_transform(extrapolated, weighted_targets, inverse_laplacian)
        if np.linalg.norm(embedding - extrapolated) <= _TOLERANCE * np.linalg.norm(embedding):
            break
        extrapolated = embedding + _MOMENTUM * (embedding - previous)
    principal_axes = np.linalg.svd(embedding, full_matrices=False)[2]
    return fix_signs(embedding @ principal_axes.T)


def _apply_guttman_transform(
    embedding: np.ndarray, weighted_targets: np.ndarray, inverse_laplacian: np.ndarray
) -> np.ndarray:
    """Return the SMACOF update of `embedding`."""
    ratios = cdist(embedding, embedding)
    np.divide(weighted_targets, ratios, out=ratios, where=ratios > 0)
    return inverse_laplacian @ (ratios.sum(axis=1, keepdims=True) * embedding - ratios @ embedding)

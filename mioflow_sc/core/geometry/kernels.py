"""Affinity kernels and their Markov operator."""

from __future__ import annotations

from typing import Literal, TypeVar

import numpy as np
from scipy import sparse

Kernel = Literal["alpha_decay", "gaussian"]
Affinity = TypeVar("Affinity", np.ndarray, sparse.csr_array)

#: The power of the distance in each kernel's exponent.
DECAY: dict[Kernel, float] = {"alpha_decay": 10.0, "gaussian": 2.0}
_MAX_EXPONENT = 50.0  # smaller affinities are negligible, and their products slow (subnormal)


def compute_bandwidths(neighbor_distances: np.ndarray, kernel: Kernel) -> np.ndarray:
    """Return the bandwidths, shape (n_points,), from the distances to the k-th neighbor.

    The alpha-decay kernel uses each point's distance, and the Gaussian kernel their median. Zero
    distances, which duplicates have, are replaced by the smallest positive one.
    """
    positive = neighbor_distances[neighbor_distances > 0]
    bandwidths = np.maximum(neighbor_distances, positive.min() if positive.size else 1.0)
    if kernel == "alpha_decay":
        return bandwidths
    return np.full_like(bandwidths, np.median(bandwidths))


def compute_cutoff(decay: float) -> float:
    """Return the ratio of distance to bandwidth beyond which `compute_affinities` is zero."""
    return _MAX_EXPONENT ** (1 / decay)


def compute_affinities(distances: np.ndarray, bandwidths: np.ndarray, decay: float) -> np.ndarray:
    """Return `exp(-(distance / bandwidth) ** decay)`, with one bandwidth for each row."""
    exponents = np.minimum(distances / bandwidths[:, None], compute_cutoff(decay)) ** decay
    return np.where(exponents < 0.99 * _MAX_EXPONENT, np.exp(-exponents), 0)


def build_markov_operator(
    affinity: Affinity, density_exponent: float
) -> tuple[Affinity, np.ndarray]:
    """Return the transition matrix of a symmetric affinity, and its stationary distribution.

    A `density_exponent` of 1 removes the effect of the sampling density; 0 keeps it.
    """
    inverse_density = sparse.diags_array(affinity.sum(axis=1) ** -density_exponent)
    normalized = inverse_density @ affinity @ inverse_density
    degrees = normalized.sum(axis=1)
    return sparse.diags_array(1 / degrees) @ normalized, degrees / degrees.sum()

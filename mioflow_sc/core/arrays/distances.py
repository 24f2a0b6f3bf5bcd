"""Pairwise distances between small point sets."""

from __future__ import annotations

import numpy as np


def compute_squared_distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return the squared Euclidean distances between rows, shape (len(a), len(b))."""
    center = b.mean(axis=0, dtype=float)  # |a|^2 - 2 a.b + |b|^2 cancels far from the origin
    a, b = a - center, b - center
    squared = a @ (-2 * b.T)
    squared += np.square(a).sum(axis=1)[:, None]
    squared += np.square(b).sum(axis=1)
    return np.maximum(squared, 0, out=squared)

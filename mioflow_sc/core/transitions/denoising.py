"""Denoising of the coordinates from which the transport cost is computed."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from mioflow_sc.core.arrays.neighbors import find_nearest_neighbors

_MAX_ANCHORS = 3000
_N_NEIGHBORS = 20
_SHRINKAGE = 0.6


@dataclass(frozen=True)
class Denoiser:
    """Shrinks a cell toward the mean of its nearest anchors, which come from all time points.

    Measurement noise is not inherited, so it should not decide which cells are coupled.
    """

    anchors: np.ndarray  #: shape (n_anchors, n_dims)

    @classmethod
    def fit(cls, snapshots: Sequence[np.ndarray]) -> Denoiser:
        """Take equally many anchors from each snapshot, whose points are in random order."""
        return cls(np.vstack([points[: _MAX_ANCHORS // len(snapshots)] for points in snapshots]))

    def __call__(self, points: np.ndarray) -> np.ndarray:
        """Return the denoised `points`, shape (n_points, n_dims)."""
        k = max(min(_N_NEIGHBORS, len(self.anchors) // 20), 1)
        neighbors = find_nearest_neighbors(points, self.anchors, k)[1]
        entries = np.full(neighbors.size, 1 / k), neighbors.ravel(), k * np.arange(len(points) + 1)
        means = sparse.csr_array(entries, shape=(len(points), len(self.anchors))) @ self.anchors
        return points + _SHRINKAGE * (means - points)

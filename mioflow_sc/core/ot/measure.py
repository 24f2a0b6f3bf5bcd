"""Weighted point sets."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class EmpiricalMeasure:
    """Points of shape (n_points, n_dims), with weights that sum to 1."""

    points: np.ndarray
    weights: np.ndarray

    @classmethod
    def from_points(cls, points: np.ndarray, weights: np.ndarray | None = None) -> EmpiricalMeasure:
        """Return a measure with normalized `weights`; None gives uniform weights."""
        weights = np.ones(len(points)) if weights is None else np.asarray(weights, float)
        return cls(points, weights / weights.sum())

    @property
    def mean(self) -> np.ndarray:
        """The weighted mean, shape (n_dims,)."""
        return self.weights @ self.points

    @property
    def total_variance(self) -> float:
        """The trace of the weighted covariance matrix."""
        return float(self.weights @ np.square(self.points - self.mean).sum(axis=1))

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, indices: slice | np.ndarray) -> EmpiricalMeasure:
        return EmpiricalMeasure.from_points(self.points[indices], self.weights[indices])

"""PCA with one global scale, which makes coordinates independent of the input's origin and unit."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from sklearn.utils.extmath import randomized_svd

_MAX_TOTAL_VARIANCE = 8  # after scaling, the total variance is min(n_dims, this)
_MAX_EXACT_COLUMNS = 1000
_MIN_RELATIVE_VARIANCE = 1e-9
# An outlier's distance from the median exceeds `_OUTLIER_FACTOR` times that of all points but the
# farthest `_MAX_OUTLIER_FRACTION`, or but the farthest 5 if that is more.
_OUTLIER_FACTOR = 4
_MAX_OUTLIER_FRACTION = 0.004


def find_inliers(points: np.ndarray) -> np.ndarray:
    """Return the mask that excludes a few extreme outliers, shape (n_points,)."""
    radii = np.linalg.norm(points - np.median(points, axis=0).astype(float), axis=1)
    n_candidates = min(max(5, int(_MAX_OUTLIER_FRACTION * len(points))), len(points) // 4)
    max_radius = _OUTLIER_FACTOR * np.sort(radii)[-1 - n_candidates]
    return radii <= (max_radius or np.inf)


def check_not_constant(points: np.ndarray) -> None:
    """Raise ValueError if all `points` are equal."""
    if (points == points[0]).all():
        raise ValueError("All cells have the same coordinates, so no model can be fitted.")


def compute_center_and_scale(points: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the mean, shape (n_dims,), and one scale for all dimensions, ignoring outliers.

    A separate scale for each dimension would distort distances.
    """
    check_not_constant(points)
    inliers = points[find_inliers(points)]
    variances = inliers.var(axis=0, dtype=float)
    n_dims = np.count_nonzero(variances > _MIN_RELATIVE_VARIANCE * variances.max())
    scale = np.sqrt(variances.sum() / min(_MAX_TOTAL_VARIANCE, n_dims))
    return inliers.mean(axis=0, dtype=float), float(scale)


@dataclass(frozen=True)
class ScaledPCA:
    """Leading principal axes, with the center and scale of `compute_center_and_scale`."""

    center: np.ndarray  #: shape (n_dims,)
    scale: float
    axes: np.ndarray  #: shape (n_dims, n_axes)

    @classmethod
    def fit(cls, points: np.ndarray, max_axes: int) -> ScaledPCA:
        """Fit up to `max_axes` axes of nonzero variance, in order of decreasing variance."""
        center, scale = compute_center_and_scale(points)
        scaled = (points - center) / scale
        if points.shape[1] <= _MAX_EXACT_COLUMNS:
            _, variances, components = np.linalg.svd(scaled.T @ scaled, hermitian=True)
        else:
            _, singular_values, components = randomized_svd(
                scaled, max_axes, n_iter=3, random_state=0
            )
            variances = singular_values**2
        components = components[variances > _MIN_RELATIVE_VARIANCE * variances[0]][:max_axes]
        # The sign of an eigenvector is arbitrary. Positive skewness fixes it independently of the
        # order and orientation of the input columns.
        signs = np.where(((scaled @ components.T) ** 3).sum(axis=0) < 0, -1, 1)
        return cls(center, scale, components.T * signs)

    def transform(self, points: np.ndarray) -> np.ndarray:
        """Map points of shape (..., n_dims) to coordinates of shape (..., n_axes)."""
        return (points - self.center) @ (self.axes / self.scale)

    def inverse_transform_tangent(self, vectors: np.ndarray) -> np.ndarray:
        """Map tangent vectors of shape (..., n_axes) to the input space, shape (..., n_dims)."""
        return vectors @ (self.axes.T * self.scale)

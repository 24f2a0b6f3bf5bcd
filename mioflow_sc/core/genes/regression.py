"""Ridge regression of gene expression on linear and radial basis features."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy import sparse
from scipy.special import softmax
from sklearn.cluster import KMeans
from threadpoolctl import threadpool_limits

from mioflow_sc.core.arrays.chunks import Block, to_dense
from mioflow_sc.core.arrays.distances import compute_squared_distances
from mioflow_sc.core.arrays.neighbors import find_nearest_neighbors
from mioflow_sc.core.arrays.pca import ScaledPCA
from mioflow_sc.core.runtime.device import CPU

MAX_CELLS = 100_000  #: the number of cells in the regression; the observed means use all
BASIS_CELLS = 8192
_MAX_AXES = 100
_MAX_CENTERS = 96
_KMEANS_ITERATIONS = 10
_CELLS_PER_FEATURE = 10
_RIDGE = 1e-2


@dataclass(frozen=True)
class RBFFeatures:
    """An intercept, the principal axes, and normalized radial basis functions.

    The linear part alone is the inverse of a PCA. The radial functions add genes that are
    expressed only in a small region.
    """

    pca: ScaledPCA
    centers: np.ndarray
    bandwidth: float

    @classmethod
    def fit(cls, points: np.ndarray) -> RBFFeatures:
        """Fit the PCA and the k-means centers on `points`, shape (n_cells, n_dims)."""
        max_features = max(len(points) // _CELLS_PER_FEATURE, 2)
        pca = ScaledPCA.fit(points, min(_MAX_AXES, 2 * max_features))
        projected = pca.transform(points)
        n_centers = min(_MAX_CENTERS, max_features, len(np.unique(projected.round(6), axis=0)))
        kmeans = KMeans(n_centers, n_init=1, max_iter=_KMEANS_ITERATIONS, random_state=0)
        with threadpool_limits(1, "openmp"):  # the order of threaded sums is not reproducible
            centers = kmeans.fit(projected).cluster_centers_
        spacing = np.median(find_nearest_neighbors(centers, centers, 2)[0][:, -1])
        return cls(pca, centers, float(spacing) or 1.0)

    def __call__(self, points: np.ndarray) -> np.ndarray:
        """Return the features, shape (n_points, n_features)."""
        projected = self.pca.transform(points)
        logits = compute_squared_distances(projected, self.centers) / -(self.bandwidth**2)
        radial = softmax(logits, axis=1)
        radial[radial < 1e-12] = 0  # subnormal in single precision, and slow
        return np.column_stack([np.ones(len(points)), projected, radial])


@dataclass(frozen=True)
class SufficientStatistics:
    """Sufficient statistics of the regression and the group means, additive over chunks."""

    gram: np.ndarray  #: shape (n_features, n_features)
    products: np.ndarray  #: shape (n_features, n_genes)
    squares: np.ndarray
    n_negative: np.ndarray
    group_sums: np.ndarray  #: shape (n_groups, n_genes)
    group_squares: np.ndarray  #: shape (n_groups, n_genes)

    @classmethod
    def from_chunk(
        cls,
        values: Block,
        features: np.ndarray,
        is_training: np.ndarray,
        groups: np.ndarray,
        n_groups: int,
        device: torch.device = CPU,
    ) -> SufficientStatistics:
        """Summarize a chunk. `features` has a row for each cell in `is_training`.

        A cell whose entry in `groups` is -1 belongs to no group.
        """
        values = values.astype(float, copy=False)
        targets = values[np.flatnonzero(is_training)]
        members = np.flatnonzero(groups >= 0)
        entries = np.ones(len(members)), (groups[members], members)
        one_hot = sparse.csr_array(entries, shape=(n_groups, len(groups)))
        return cls(
            features.T @ features,
            _multiply_transposed(features, targets, device),
            (targets * targets).sum(axis=0),
            (targets < 0).sum(axis=0),
            to_dense(one_hot @ values),
            to_dense(one_hot @ (values * values)),
        )

    def __add__(self, other: SufficientStatistics) -> SufficientStatistics:
        return SufficientStatistics(
            **{name: value + vars(other)[name] for name, value in vars(self).items()}
        )


def _multiply_transposed(features: np.ndarray, targets: Block, device: torch.device) -> np.ndarray:
    """Return `features.T @ targets`. On the CPU a sparse chunk stays sparse."""
    if device == CPU:
        return (targets.T @ features).T
    left, right = (torch.tensor(to_dense(each), device=device) for each in (features, targets))
    return (left.T @ right).cpu().numpy()


@dataclass(frozen=True)
class GeneRegression:
    """A regression of every gene on one basis."""

    basis: RBFFeatures
    coefficients: np.ndarray  #: shape (n_features, n_genes)
    floors: np.ndarray  #: 0 for genes that are never negative, else minus infinity
    r2: np.ndarray  #: adjusted R^2, shape (n_genes,)

    @classmethod
    def solve(cls, basis: RBFFeatures, statistics: SufficientStatistics) -> GeneRegression:
        """Return the least-squares fit."""
        gram = statistics.gram
        products = statistics.products
        n_cells = gram[0, 0]
        inverse = np.linalg.inv(gram + _RIDGE * np.diag(np.arange(len(gram)) > 0))
        coefficients = inverse @ products
        residual = statistics.squares - (coefficients * (2 * products - gram @ coefficients)).sum(
            axis=0
        )
        total = statistics.squares - products[0] ** 2 / n_cells
        degrees_of_freedom = max(n_cells - np.vdot(inverse, gram), 1)
        varies = total > 1e-10 * statistics.squares
        unexplained = np.divide(residual, total, out=np.full(len(total), np.nan), where=varies)
        r2 = np.clip(1 - unexplained * (n_cells - 1) / degrees_of_freedom, 0, 1)
        floors = np.where(statistics.n_negative > 0, -np.inf, 0)
        return cls(basis, *(array.astype(np.float32) for array in (coefficients, floors, r2)))

    @classmethod
    def concatenate(cls, parts: Sequence[GeneRegression]) -> GeneRegression:
        """Join the genes of regressions on the same basis."""
        return cls(
            parts[0].basis,
            np.hstack([part.coefficients for part in parts]),
            np.hstack([part.floors for part in parts]),
            np.hstack([part.r2 for part in parts]),
        )

    def select(self, genes: np.ndarray) -> GeneRegression:
        """Return the regression of the genes at these indices."""
        return GeneRegression(
            self.basis, self.coefficients[:, genes], self.floors[genes], self.r2[genes]
        )

    def predict(self, points: np.ndarray, genes: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Return the expression at `points`, shape (n_points, n_genes)."""
        return self.expand(self.basis(points), genes)

    def expand(self, features: np.ndarray, genes: np.ndarray | slice) -> np.ndarray:
        """Map `features`, shape (..., n_features), to expression, shape (..., n_genes)."""
        return np.maximum(features @ self.coefficients[:, genes], self.floors[genes])

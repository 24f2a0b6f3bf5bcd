"""The evidence from lineage barcodes on the transitions and the growth of one interval.

Both are regressions on the denoised cell state, so they extend to cells without a barcode.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from sklearn.linear_model import PoissonRegressor, RidgeCV

MIN_CLONES = 10  #: an interval with fewer clones at both ends is not informed
_CLONES_PER_DIMENSION = 10  #: at this many, the clones and the distance have equal weight


@dataclass(frozen=True)
class BarcodedCells:
    """Cells with a clone label."""

    points: np.ndarray  #: denoised, shape (n_cells, n_dims)
    clones: np.ndarray  #: nonnegative integer codes, shape (n_cells,)


@dataclass(frozen=True)
class CloneEvidence:
    """Descendants are Gaussian around `x @ transition`, and number about `exp(x @ growth)`.

    Both hold up to a constant, which the marginals of the coupling determine.
    """

    transition: np.ndarray  #: shape (n_dims, n_dims)
    variance: float  #: of each coordinate of a descendant
    weight: float  #: of this Gaussian against that of the distance, from 0 to 1
    growth: np.ndarray  #: shape (n_dims,)

    @classmethod
    def fit(
        cls, source: BarcodedCells, target: BarcodedCells, later: BarcodedCells
    ) -> CloneEvidence:
        """Regress each clone's descendants on the state of its `source` cells.

        `target` holds the cells of the next time point. `later` holds the cells after that, each
        at the expected position of its ancestor at the next time point.
        """
        n_dims = source.points.shape[1]
        shared = np.intersect1d(source.clones, target.clones)
        if len(shared) < MIN_CLONES:
            return cls(np.eye(n_dims), 1.0, 0.0, np.zeros(n_dims))
        n_clones = 1 + max(each.clones.max(initial=0) for each in (source, target, later))
        source_means, source_counts = _average_clones([source], n_clones)
        descendant_means, descendant_counts = _average_clones([target, later], n_clones)
        penalties = source.points.var(axis=0).mean() * np.logspace(-1, 6, 15) + 1e-12

        is_informative = descendant_counts[source.clones] > 0
        regression = RidgeCV(penalties).fit(
            source.points[is_informative], descendant_means[source.clones[is_informative]]
        )
        is_shared = np.isin(target.clones, shared)
        predicted = regression.predict(source_means[target.clones[is_shared]]).reshape(-1, n_dims)
        variance = (target.points[is_shared] - predicted).var(axis=0).mean()
        n_informative = len(np.unique(source.clones[is_informative]))
        weight = n_informative / (n_informative + _CLONES_PER_DIMENSION * n_dims)

        observed = source_counts > 0
        counts = source_counts[observed]
        ratios = np.bincount(target.clones, minlength=n_clones)[observed] / counts
        ratios /= np.average(ratios, weights=counts)
        # At a mean ratio of 1 the Poisson model has the curvature of least squares, whose
        # leave-one-out error selects the penalty in closed form.
        penalty = RidgeCV(penalties).fit(source_means[observed], ratios, counts).alpha_
        centered = source_means[observed] - source.points.mean(axis=0)
        poisson = PoissonRegressor(alpha=penalty / counts.sum(), solver="newton-cholesky")
        growth = poisson.fit(centered, ratios, counts).coef_
        return cls(
            regression.coef_.reshape(n_dims, n_dims).T, max(float(variance), 1e-12), weight, growth
        )

    def combine(self, epsilon: float) -> tuple[np.ndarray, float]:
        """Return the map of the source and the epsilon of the weighted product of both Gaussians.

        `epsilon` belongs to the squared Euclidean cost, whose Gaussian has variance `epsilon / 2`.
        """
        precisions = np.array([(1 - self.weight) / epsilon, self.weight / (2 * self.variance)])
        matrices = np.array([np.eye(len(self.transition)), self.transition])
        return np.average(matrices, axis=0, weights=precisions), float(1 / precisions.sum())


def _average_clones(groups: list[BarcodedCells], n_clones: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each clone's mean, shape (n_clones, n_dims), and its number of cells."""
    clones = np.concatenate([each.clones for each in groups])
    sums = np.zeros((n_clones, groups[0].points.shape[1]))
    np.add.at(sums, clones, np.vstack([each.points for each in groups]))
    counts = np.bincount(clones, minlength=n_clones)
    return sums / np.maximum(counts, 1)[:, None], counts

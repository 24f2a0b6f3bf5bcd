"""Measured means of each time point, and their sampling error."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import stats

_UPPER_QUANTILE = 0.975
_PSEUDO_COUNT = 1.5  # gives n zeros the upper limit 3 / n, the rule of three
_MIN_REPLICATE_DOF = 0.5  # below this, one replicate holds nearly all the weight


@dataclass(frozen=True)
class SampleMoments:
    """Weighted moments of each sample: the cells of one replicate at one time point."""

    times: np.ndarray  #: shape (n_samples,)
    masses: np.ndarray  #: the sum of the cell weights, shape (n_samples,)
    squared_masses: np.ndarray  #: the sum of the squared cell weights, shape (n_samples,)
    means: np.ndarray  #: shape (n_samples, n_genes)
    variances: np.ndarray  #: between cells, shape (n_samples, n_genes)


@dataclass(frozen=True)
class MeasuredMeans:
    """The mean of each time point. `(estimate - truth) / error` follows a t distribution."""

    time_points: np.ndarray
    means: np.ndarray  #: shape (n_time_points, n_genes)
    errors: np.ndarray  #: standard errors, shape (n_time_points, n_genes)
    dof: np.ndarray  #: degrees of freedom, shape (n_time_points, 1)

    @property
    def margins(self) -> np.ndarray:
        """The half-widths of the 95% intervals, shape (n_time_points, n_genes)."""
        return self.errors * compute_critical_value(self.dof)


def compute_critical_value(dof: np.ndarray | float) -> np.ndarray:
    """Return the half-width of a 95% t interval, in standard errors."""
    return stats.t.ppf(_UPPER_QUANTILE, dof)


def divide_or_fill(numerator: np.ndarray, denominator: np.ndarray, fill: float) -> np.ndarray:
    """Return the quotient, or `fill` where `denominator` is 0."""
    is_zero = denominator == 0
    return np.where(is_zero, fill, numerator / np.where(is_zero, 1, denominator))


def pool_samples(samples: SampleMoments, is_non_negative: np.ndarray) -> MeasuredMeans:
    """Pool the samples of each time point. Replicates are the unit if any time point has several.

    `is_non_negative` has shape (n_genes,).
    """
    time_points, steps = np.unique(samples.times, return_inverse=True)
    membership = np.eye(len(time_points))[steps].T
    masses = (membership @ samples.masses)[:, None]
    fractions = membership * samples.masses / masses
    means = fractions @ samples.means
    between = fractions @ np.square(samples.means - means[steps])
    total = between + fractions @ samples.variances

    # One pseudo-cell keeps the error positive where no count was observed. For a sparse gene,
    # the variance-to-mean ratio is the size of one count.
    count_size = divide_or_fill(total.mean(axis=0), means.mean(axis=0) * is_non_negative, 0)
    pseudo_variance = np.maximum(total.mean(axis=0), np.square(_PSEUDO_COUNT * count_size))
    n_effective = masses**2 / (membership @ samples.squared_masses)[:, None]
    cell_dof = np.maximum(n_effective - 1, 1)
    cell_variances = (total + pseudo_variance / n_effective) / cell_dof

    replicate_dof = 1 / np.square(fractions).sum(axis=1, keepdims=True) - 1
    replicate_dof[replicate_dof < _MIN_REPLICATE_DOF] = 0
    if not replicate_dof.any():
        return MeasuredMeans(time_points, means, np.sqrt(cell_variances), cell_dof)
    dispersions, dof = _share_dispersions(
        divide_or_fill(between, replicate_dof * cell_variances, 0), replicate_dof
    )
    # Replicates that agree by chance must not make the interval narrower than that of the cells.
    minimum = np.square(compute_critical_value(cell_dof) / compute_critical_value(dof))
    errors = np.sqrt(cell_variances * np.maximum(dispersions, minimum))
    return MeasuredMeans(time_points, means, errors, dof)


def _share_dispersions(dispersions: np.ndarray, dof: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Average each time point's dispersion with that of the others, and return Satterthwaite dof.

    A dispersion is the variance of a mean between replicates, relative to that between cells.
    """
    other_dof = dof.sum() - dof
    others = divide_or_fill((dof * dispersions).sum(axis=0) - dof * dispersions, other_dof, 0)
    weights = np.where(other_dof > 0, 0.5, 1.0) * (dof > 0)
    inverse_dof = divide_or_fill(weights**2, dof, 0)
    inverse_dof += divide_or_fill((1 - weights) ** 2, other_dof, 0)
    return weights * dispersions + (1 - weights) * others, 1 / inverse_dof

"""Effect sizes by which the trends of genes are ranked.

`trends` and the half-widths of their bands, `margins`, have shape (n_times, n_genes).
"""

from __future__ import annotations

from math import comb

import numpy as np

from mioflow_sc.core.genes.jackknife import Effects, compute_pvalues
from mioflow_sc.core.genes.means import MeasuredMeans


def compute_change(trends: np.ndarray) -> np.ndarray:
    """Return the range of each trend, with the sign of its largest departure from its start."""
    rise = trends.max(axis=0) - trends[0]
    fall = trends[0] - trends.min(axis=0)
    return np.where(fall > rise, -1, 1) * (rise + fall)


def estimate_change(trends: np.ndarray, margins: np.ndarray, measured: MeasuredMeans) -> Effects:
    """Return `compute_change`, and test the highest measured mean against the lowest."""
    pvalues = _test_difference(measured, measured.means.argmax(0), measured.means.argmin(0))
    n_pairs = comb(len(measured.time_points), 2)  # for the Bonferroni correction
    return Effects(
        compute_change(trends),
        _combine_margins(margins, trends.argmax(axis=0), trends.argmin(axis=0)),
        np.minimum(n_pairs * pvalues, 1),
    )


def estimate_transient(trends: np.ndarray, margins: np.ndarray, measured: MeasuredMeans) -> Effects:
    """Return the height of each maximum above the higher end, and test that of the measured means.

    A peak that exists only between time points has a p-value of 1.
    """
    peaks = measured.means.argmax(axis=0)
    pvalues = np.maximum(
        *(_test_difference(measured, peaks, np.full_like(peaks, end)) for end in (0, -1))
    )
    n_inner = max(len(measured.time_points) - 2, 1)  # for the Bonferroni correction
    higher_ends = np.where(trends[0] > trends[-1], 0, -1)
    return Effects(
        trends.max(axis=0) - take_per_gene(trends, higher_ends),
        _combine_margins(margins, trends.argmax(axis=0), higher_ends),
        np.minimum(n_inner * pvalues, 1),
    )


def take_per_gene(array: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return `array[rows[j], j]` for each column `j`."""
    return array[rows, np.arange(len(rows))]


def _combine_margins(margins: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.hypot(take_per_gene(margins, first), take_per_gene(margins, second))


def _test_difference(measured: MeasuredMeans, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the p-value of each gene's difference between two time points, given by index."""
    means = take_per_gene(measured.means, first), take_per_gene(measured.means, second)
    # Differences at the level of single-precision rounding are not evidence.
    errors = np.maximum(_combine_margins(measured.errors, first, second), 1e-6 * np.abs(means[0]))
    dof = np.minimum(measured.dof[first, 0], measured.dof[second, 0])
    return compute_pvalues(means[0] - means[1], errors, dof)

"""The size and the onset of a difference between two lineages over time."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from mioflow_sc.core.genes.jackknife import Effects
from mioflow_sc.core.genes.means import divide_or_fill
from mioflow_sc.core.genes.ranking import take_per_gene


def summarize_divergence(
    time_points: np.ndarray, differences: Sequence[Effects]
) -> tuple[Effects, np.ndarray, np.ndarray]:
    """Return each gene's largest difference, the time of it, and the onset time.

    `differences` has an entry for each time point. The p-value is the smallest over the time
    points, with a Bonferroni correction.
    """
    values = np.array([each.values for each in differences])
    margins = np.array([each.margins for each in differences])
    pvalues = np.min([each.pvalues for each in differences], axis=0)
    peaks = np.abs(values).argmax(axis=0)
    effects = Effects(
        take_per_gene(values, peaks),
        take_per_gene(margins, peaks),
        np.minimum(len(time_points) * pvalues, 1),
    )
    return effects, time_points[peaks], _find_onsets(time_points, values, peaks)


def _find_onsets(time_points: np.ndarray, values: np.ndarray, peaks: np.ndarray) -> np.ndarray:
    """Return when the linear interpolation of `values` last crosses half its peak, before the peak.

    A gene that starts above half its peak and stays there gets the first time point.
    """
    fractions = divide_or_fill(values, take_per_gene(values, peaks), 1)
    steps = np.arange(len(time_points))[:, None]
    is_below = (fractions < 0.5) & (steps < peaks)
    last_below = (is_below * steps).max(axis=0)
    start, end = (take_per_gene(fractions, last_below + offset) for offset in (0, 1))
    progress = divide_or_fill(0.5 - start, end - start, 0) * is_below.any(axis=0)
    return time_points[last_below] + progress * np.diff(time_points)[last_below]

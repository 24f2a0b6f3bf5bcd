"""Differences in mean expression between two conditions, with tests over time points.

Each time point is tested on its own, and the Šidák correction combines the tests. It holds for any
correlation between time points, so a replicate may be sampled repeatedly.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats
from scipy.optimize import brentq
from scipy.special import digamma, polygamma

#: Limits the weight of the other genes in a variance estimate, in degrees of freedom.
_MAX_PRIOR_DOF = 12.0
_MIN_PRIOR_DOF = 1e-3
_MIN_MODERATED_GENES = 10
#: A difference below this fraction of the mean is rounding error in single precision.
_RELATIVE_PRECISION = 1e-6


@dataclass(frozen=True)
class SampleSums:
    """The sufficient statistics of the samples of one condition at one time point."""

    n_cells: np.ndarray  #: shape (n_samples,)
    sums: np.ndarray  #: shape (n_samples, n_genes)
    square_sums: np.ndarray  #: shape (n_samples, n_genes)

    @property
    def means(self) -> np.ndarray:
        """The mean of each sample, shape (n_samples, n_genes)."""
        return self.sums / self.n_cells[:, None]

    @property
    def residual_dof(self) -> int:
        """The degrees of freedom within the samples."""
        return int((self.n_cells - 1).sum())

    @property
    def cell_variance(self) -> np.ndarray:
        """The variance between the cells of a sample, shape (n_genes,)."""
        residuals = (self.square_sums - self.sums * self.means).sum(axis=0)
        return np.maximum(residuals, 0) / max(self.residual_dof, 1)

    @property
    def inverse_size(self) -> float:
        """The variance of the mean of `means` if the cells are independent with variance 1."""
        return float(np.mean(1 / self.n_cells) / len(self.n_cells))


@dataclass(frozen=True)
class MeanDifference:
    """An estimate of arm minus reference at one time point. Arrays have shape (n_genes,)."""

    estimate: np.ndarray
    variance: np.ndarray
    dof: np.ndarray


@dataclass(frozen=True)
class Contrast:
    """The summary of the differences over time. Arrays have shape (n_genes,)."""

    effect: np.ndarray  #: the signed difference of the largest magnitude
    ci_lower: np.ndarray
    ci_upper: np.ndarray
    peak_index: np.ndarray  #: the time index of `effect`
    onset_index: np.ndarray  #: the first significant time index; -1 if `pvalue_adj >= alpha`
    pvalue: np.ndarray
    pvalue_adj: np.ndarray


def compute_mean_difference(arm: SampleSums, reference: SampleSums) -> np.ndarray:
    """Return arm minus reference, with equal weights for the samples; shape (n_genes,)."""
    return arm.means.mean(axis=0) - reference.means.mean(axis=0)


def compare_cells(arm: SampleSums, reference: SampleSums) -> MeanDifference:
    """Estimate the difference with cells as the independent units, as in Welch's test."""
    sides = arm, reference
    dof = _compute_satterthwaite_dof(
        [side.cell_variance * side.inverse_size for side in sides],
        [side.residual_dof for side in sides],
    )
    variance = _compute_sampling_variance(arm, reference) + _compute_rounding_variance(arm)
    return MeanDifference(compute_mean_difference(arm, reference), variance, dof)


def compare_replicates(
    arm: SampleSums, reference: SampleSums, *, paired: bool, is_gene: np.ndarray
) -> MeanDifference:
    """Estimate the difference with samples as the independent units; each side needs two.

    If `paired`, row `i` of both sides is one replicate. Only the variances of the columns in the
    mask `is_gene` are moderated, because a score does not follow the distribution of the genes.
    """
    sides = arm, reference
    if paired:
        variance = (arm.means - reference.means).var(axis=0, ddof=1) / len(arm.n_cells)
        residual_dof = len(arm.n_cells) - 1.0
    else:
        sizes = [len(side.n_cells) for side in sides]
        variance = sum(side.means.var(axis=0, ddof=1) / len(side.n_cells) for side in sides)
        # The variance comes from the replicates or from sampling their cells; assume the worse.
        residual_dof = min(
            float(_compute_satterthwaite_dof(weights, [size - 1 for size in sizes]))
            for weights in ([1 / size for size in sizes], [side.inverse_size for side in sides])
        )
    rounding = _compute_rounding_variance(arm)
    sampling = _compute_sampling_variance(arm, reference)
    dof = np.full(len(variance), residual_dof)
    mask = is_gene & (sampling > rounding) & (variance > rounding)
    if mask.sum() >= _MIN_MODERATED_GENES:
        ratios, dof[mask] = _moderate_variances(variance[mask] / sampling[mask], residual_dof)
        variance[mask] = ratios * sampling[mask]
    # Replicates that agree by chance are no more precise than their cells.
    variance = np.maximum(variance, sampling) + rounding
    return MeanDifference(compute_mean_difference(arm, reference), variance, dof)


def summarize_differences(differences: Sequence[MeanDifference], alpha: float) -> Contrast:
    """Combine time points, and control the false discovery rate over genes at level `alpha`.

    The interval is derived from a band that covers all time points at once with probability
    `1 - alpha`. If the band establishes the sign of `effect`, the interval bounds the largest true
    difference with that sign; otherwise it spans the whole band.
    """
    estimates = np.array([each.estimate for each in differences])
    errors = np.sqrt([each.variance for each in differences])
    dof = np.array([each.dof for each in differences])
    n_times = len(differences)
    pointwise = 2 * stats.t.sf(np.abs(estimates) / errors, dof)
    with np.errstate(divide="ignore"):
        simultaneous = -np.expm1(n_times * np.log1p(-pointwise))
    margins = errors * stats.t.isf(-np.expm1(np.log1p(-alpha) / n_times) / 2, dof)

    peak_index = np.abs(estimates).argmax(axis=0)
    effect = estimates[peak_index, np.arange(len(peak_index))]
    lowers = estimates - margins
    uppers = estimates + margins
    is_increase = (effect > 0) & (lowers > 0).any(axis=0)
    is_decrease = (effect < 0) & (uppers < 0).any(axis=0)
    lower = np.where(is_increase, lowers.max(axis=0), lowers.min(axis=0))
    upper = np.where(is_decrease, uppers.min(axis=0), uppers.max(axis=0))
    pvalue = simultaneous.min(axis=0)
    pvalue_adj = stats.false_discovery_control(pvalue)
    onset_index = np.where(pvalue_adj < alpha, (simultaneous < alpha).argmax(axis=0), -1)
    return Contrast(effect, lower, upper, peak_index, onset_index, pvalue, pvalue_adj)


def _compute_sampling_variance(arm: SampleSums, reference: SampleSums) -> np.ndarray:
    """Return the variance of the difference that comes from sampling cells, shape (n_genes,).

    This is the larger of Welch's and the pooled estimate. For a rarely detected gene the first is
    too low if the smaller side has no count, and the second if only that side has one.
    """
    sides = arm, reference
    welch = sum(side.cell_variance * side.inverse_size for side in sides)
    pooled = sum(side.cell_variance * side.residual_dof for side in sides) / max(
        arm.residual_dof + reference.residual_dof, 1
    )
    return np.maximum(welch, pooled * (arm.inverse_size + reference.inverse_size))


def _compute_rounding_variance(samples: SampleSums) -> np.ndarray:
    return np.square(_RELATIVE_PRECISION * samples.means.mean(axis=0)) + np.finfo(float).tiny


def _compute_satterthwaite_dof(
    variances: Sequence[np.ndarray | float], dofs: Sequence[int]
) -> np.ndarray:
    """Return the degrees of freedom of the sum of two variance estimates."""
    total = variances[0] + variances[1]
    fraction = variances[0] / np.where(total > 0, total, 1)
    return 1 / (fraction**2 / dofs[0] + (1 - fraction) ** 2 / dofs[1])


def _moderate_variances(variances: np.ndarray, dof: float) -> tuple[np.ndarray, np.ndarray]:
    """Return empirical Bayes variances and their degrees of freedom, each shape (n_genes,).

    The scaled inverse chi-squared prior is fitted to the moments of the log variances (Smyth 2004).
    A gene whose variance is an outlier for that prior gets a proportionally lower prior weight.
    """
    logs = np.log(variances) - digamma(dof / 2) + np.log(dof / 2)
    excess = np.clip(
        logs.var(ddof=1) - polygamma(1, dof / 2),
        polygamma(1, _MAX_PRIOR_DOF / 2),
        polygamma(1, _MIN_PRIOR_DOF / 2),
    )
    prior_dof = brentq(
        lambda value: polygamma(1, value / 2) - excess, _MIN_PRIOR_DOF, _MAX_PRIOR_DOF
    )
    prior = np.exp(logs.mean() + digamma(prior_dof / 2) - np.log(prior_dof / 2))
    empirical_tail = (stats.rankdata(-variances) - 0.5) / len(variances)
    weights = prior_dof * np.minimum(
        stats.f.sf(variances / prior, dof, prior_dof) / empirical_tail, 1
    )
    return (weights * prior + dof * variances) / (weights + dof), weights + dof

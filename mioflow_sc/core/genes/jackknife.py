"""Jackknife errors of a difference between two weighted means of the same cells."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats
from scipy.special import polygamma

from mioflow_sc.core.arrays.chunks import Block
from mioflow_sc.core.genes.means import compute_critical_value, divide_or_fill

FALSE_DISCOVERY_RATE = 0.05
_PRIOR_DOF_GRID = np.geomspace(0.1, 20, 50)
_MIN_GENES_FOR_PRIOR = 20
_MIN_DISPERSION = 1e-6


@dataclass(frozen=True)
class Effects:
    """An effect of each gene, with its uncertainty. All arrays have one shape."""

    values: np.ndarray
    margins: np.ndarray  #: the half-widths of the 95% intervals
    pvalues: np.ndarray


@dataclass(frozen=True)
class Jackknife:
    """The contrasts that result from deleting, in turn, each unit of one time point.

    Each has shape (n_units, n_cells).
    """

    by_cells: np.ndarray  #: the units are random groups of cells
    by_replicates: np.ndarray | None  #: None with fewer than two replicates


def build_contrast(weights: np.ndarray, reference_weights: np.ndarray) -> np.ndarray:
    """Return the coefficients of a difference of two weighted means, shape (n_cells,)."""
    # The floor gives an unweighted mean if a deletion has removed all weight.
    first, second = (np.maximum(each, 1e-300) for each in (weights, reference_weights))
    return first / first.sum() - second / second.sum()


def compute_pvalues(effects: np.ndarray, errors: np.ndarray, dof: np.ndarray) -> np.ndarray:
    """Return two-sided t-test p-values, which are 1 for a constant gene."""
    return 2 * stats.t.sf(divide_or_fill(np.abs(effects), errors, 0), dof)


def adjust_pvalues(pvalues: np.ndarray) -> np.ndarray:
    """Return Benjamini-Hochberg adjusted p-values along the last axis."""
    return stats.false_discovery_control(np.nan_to_num(pvalues.astype(float), nan=1), axis=-1)


def describe_uncertainty(effects: Effects) -> dict[str, np.ndarray]:
    """Return the table columns that describe the uncertainty of one set of `effects`."""
    adjusted = adjust_pvalues(effects.pvalues)
    return {
        "ci_lower": effects.values - effects.margins,
        "ci_upper": effects.values + effects.margins,
        "pvalue": effects.pvalues,
        "pvalue_adj": adjusted,
        "significant": adjusted < FALSE_DISCOVERY_RATE,
    }


def estimate_effects(values: Block, contrast: np.ndarray, sources: Sequence[Jackknife]) -> Effects:
    """Return `contrast @ values`, with the errors of the independent `sources` added up.

    `values` has shape (n_cells, n_genes).
    """
    effects = contrast @ values
    parts = [_compute_variance(values, source.by_cells) for source in sources]
    variances = np.sum(parts, axis=0)
    inverse_dof = sum(
        divide_or_fill(part, variances, 1) ** 2 / max(len(source.by_cells) - 1, 1)
        for part, source in zip(parts, sources, strict=True)
    )
    dof = np.maximum(1 / np.maximum(inverse_dof, 1e-12), 1)  # Satterthwaite

    if counts := [len(s.by_replicates) for s in sources if s.by_replicates is not None]:
        replicate_parts = [
            part
            if source.by_replicates is None
            else _compute_variance(values, source.by_replicates)
            for part, source in zip(parts, sources, strict=True)
        ]
        dispersions, replicate_dof = _moderate_dispersions(
            divide_or_fill(np.sum(replicate_parts, axis=0), variances, 0), min(counts) - 1
        )
        variances = variances * np.maximum(dispersions, 1)
        dof = np.minimum(dof, replicate_dof)

    # The jackknife sees no variance in a sparse gene that a small lineage lacks by chance. The
    # variance under permutation of the cells does, so it is the minimum for the test.
    uniform = np.full(len(contrast), 1 / len(contrast))
    mean_squares = uniform @ (values * values)
    cell_variances = np.maximum(mean_squares - np.square(uniform @ values), 1e-12 * mean_squares)
    null_errors = np.sqrt(np.maximum(variances, cell_variances * (contrast @ contrast)))
    margins = np.sqrt(variances) * compute_critical_value(dof)
    return Effects(effects, margins, compute_pvalues(effects, null_errors, dof))


def _compute_variance(values: Block, contrasts: np.ndarray) -> np.ndarray:
    return (len(contrasts) - 1) * np.var(contrasts @ values, axis=0)


def _moderate_dispersions(dispersions: np.ndarray, dof: int) -> tuple[np.ndarray, float]:
    """Shrink the dispersions toward a scaled inverse chi-squared prior that is fitted to all genes.

    The prior matches the mean and the variance of their logarithms, as in limma's moderated t-test.
    """
    logs = np.log(dispersions[dispersions > _MIN_DISPERSION])
    if len(logs) < _MIN_GENES_FOR_PRIOR:
        return dispersions, dof
    expected_variances = polygamma(1, dof / 2) + polygamma(1, _PRIOR_DOF_GRID / 2)
    prior_dof = _PRIOR_DOF_GRID[np.abs(expected_variances - logs.var(ddof=1)).argmin()]
    bias, prior_bias = (polygamma(0, each / 2) - np.log(each / 2) for each in (dof, prior_dof))
    prior = np.exp(logs.mean() - bias + prior_bias)
    return (prior_dof * prior + dof * dispersions) / (prior_dof + dof), prior_dof + dof

"""Distances between empirical measures."""

from __future__ import annotations

import numpy as np

from mioflow_sc.core.arrays.distances import compute_squared_distances
from mioflow_sc.core.ot.exact import solve_emd
from mioflow_sc.core.ot.measure import EmpiricalMeasure

METRICS = ("w1", "mmd_gaussian", "mmd_mean", "energy")


def compute_mean_distance(a: EmpiricalMeasure, b: EmpiricalMeasure | None = None) -> float:
    """Return the mean distance between points of `a` and `b`, or between distinct points of `a`."""
    other = a if b is None else b
    total = a.weights @ np.sqrt(compute_squared_distances(a.points, other.points)) @ other.weights
    return float(total if b is not None else total / max(1 - a.weights @ a.weights, 1e-12))


def compute_energy_distance(a: EmpiricalMeasure, b: EmpiricalMeasure) -> float:
    """Return the unbiased estimate, whose mean is zero for two samples of one distribution."""
    return 2 * compute_mean_distance(a, b) - compute_mean_distance(a) - compute_mean_distance(b)


def compute_metrics(predicted: EmpiricalMeasure, observed: EmpiricalMeasure) -> dict[str, float]:
    """Return each of `METRICS`, without a correction for the sample size.

    The Gaussian MMD sums five kernels, with bandwidths of 1/4 to 4 times the mean squared distance
    of the pooled points. The mean MMD is the squared distance between the means.
    """
    pooled = np.vstack([predicted.points, observed.points])
    bandwidth = 2 * pooled.var(axis=0, ddof=1, dtype=float).sum()
    energy = 0.0
    gaussian = 0.0
    for a, b, factor in (
        (predicted, predicted, 1),
        (observed, observed, 1),
        (predicted, observed, -2),
    ):
        squared = compute_squared_distances(a.points, b.points)
        kernel = np.exp(squared / (-4 * bandwidth))
        for _ in range(5):  # squaring a Gaussian kernel halves its bandwidth
            gaussian += factor * a.weights @ kernel @ b.weights
            kernel *= kernel
        distances = np.sqrt(squared, out=squared)
        energy -= factor * a.weights @ distances @ b.weights
    w1 = np.vdot(solve_emd(distances, predicted.weights, observed.weights), distances)
    mean = np.square(predicted.mean - observed.mean).sum()
    return dict(zip(METRICS, map(float, (w1, gaussian, mean, energy)), strict=True))

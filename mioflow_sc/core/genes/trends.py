"""Mean curves that pass through the measured means, and their 95% bands.

Curves have shape (n_times, n_genes), on a grid of `times` that includes the time points.
"""

from __future__ import annotations

import numpy as np

from mioflow_sc.core.genes.means import MeasuredMeans, compute_critical_value, divide_or_fill

# The standard deviation of the interpolation error, relative to the roughness of the measured means
# and to the curvature of the trend. Both are calibrated by `benchmarks/genes.py`.
_ROUGHNESS_WEIGHT = 0.5
_CURVATURE_WEIGHT = 1.0
_TWO_POINT_ROUGHNESS = 0.25  # relative to the change, which is all that two time points show
_NOISE_MARGINS = 1.5  # a residual within this many 95% half-widths counts as noise


def build_interpolation_matrix(times: np.ndarray, time_points: np.ndarray) -> np.ndarray:
    """Return the weights of linear interpolation, shape (n_times, n_time_points)."""
    return np.column_stack([np.interp(times, time_points, row) for row in np.eye(len(time_points))])


def subtract_chords(curves: np.ndarray, times: np.ndarray, time_points: np.ndarray) -> np.ndarray:
    """Return `curves` minus the straight lines between their values at `time_points`."""
    knots = curves[np.searchsorted(times, time_points)]
    return curves - build_interpolation_matrix(times, time_points) @ knots


def add_residuals(decoded: np.ndarray, times: np.ndarray, measured: MeasuredMeans) -> np.ndarray:
    """Return `decoded` plus the linear interpolation of its residuals at the time points."""
    chords = build_interpolation_matrix(times, measured.time_points) @ measured.means
    return chords + subtract_chords(decoded, times, measured.time_points)


def match_means(
    values: np.ndarray, weights: np.ndarray, means: np.ndarray, floors: np.ndarray
) -> np.ndarray:
    """Return `values` (n_times, n_paths, n_genes), moved so that their weighted means are `means`.

    The values are translated, except that a gene with a floor of 0 is lowered by scaling, which
    keeps it non-negative. `weights` has shape (n_times, n_paths).
    """
    fractions = weights / weights.sum(axis=1, keepdims=True, dtype=float)
    current = np.einsum("tpg,tp->tg", values, fractions)
    is_scaled = (floors == 0) & (means < current)
    factors = np.where(is_scaled, divide_or_fill(means, current, 1), 1)
    return values * factors[:, None] + np.where(is_scaled, 0, means - current)[:, None]


def compute_band_margins(
    trend: np.ndarray, times: np.ndarray, measured: MeasuredMeans, ensemble: list[np.ndarray]
) -> np.ndarray:
    """Return the half-width of the 95% band around `trend`.

    It combines the sampling error of the measured means, the interpolation error, and the
    variation between the decoded curves in `ensemble`. The last two are 0 at the time points.
    """
    time_points = measured.time_points
    weights = build_interpolation_matrix(times, time_points)
    # The variance of a Brownian bridge over each interval, scaled to a maximum of 1.
    bridges = 4 * weights[:, :-1] * weights[:, 1:]
    variances = _ROUGHNESS_WEIGHT**2 * bridges @ _estimate_roughness(measured)
    variances += np.square(_CURVATURE_WEIGHT * subtract_chords(trend, times, time_points))
    if len(ensemble) > 1:
        curvatures = [subtract_chords(member, times, time_points) for member in ensemble]
        variances += np.var(curvatures, axis=0, ddof=1)
    sampling = weights**2 @ measured.margins**2
    return np.sqrt(sampling + compute_critical_value(np.inf) ** 2 * variances)


def compute_misfit(
    decoded: np.ndarray, decoded_errors: np.ndarray, measured: MeasuredMeans
) -> np.ndarray:
    """Return the RMS residual in excess of a constant offset and of noise, shape (n_genes,).

    `decoded` and its standard errors are given at the time points.
    """
    residuals = measured.means - decoded
    noise = np.hypot(measured.margins, compute_critical_value(np.inf) * decoded_errors)
    precisions = 1 / np.maximum(noise, 1e-12) ** 2
    offsets = (precisions * residuals).sum(axis=0) / precisions.sum(axis=0)
    excess = np.maximum(np.abs(residuals - offsets) - _NOISE_MARGINS * noise, 0)
    return np.sqrt(np.square(excess).mean(axis=0))


def _estimate_roughness(measured: MeasuredMeans) -> np.ndarray:
    """Return a squared scale of the error in each interval, shape (n_intervals, n_genes).

    It is the squared error with which the ends of the interval are interpolated from their
    neighbors, minus the part that sampling error explains.
    """
    durations = np.diff(measured.time_points)
    identity = np.eye(len(durations) + 1)
    if len(durations) == 1:
        contrasts = _TWO_POINT_ROUGHNESS * np.diff(identity, axis=0)
        allocation = np.ones((1, 1))
    else:
        spans = durations[:-1] + durations[1:]
        progress = (durations[:-1] / spans)[:, None]
        contrasts = identity[1:-1] - (1 - progress) * identity[:-2] - progress * identity[2:]
        is_end = (identity[:-1] + identity[1:])[:, 1:-1]
        allocation = is_end / is_end.sum(axis=1, keepdims=True) * durations[:, None] / spans
    excess = np.square(contrasts @ measured.means) - contrasts**2 @ measured.errors**2
    return allocation @ np.maximum(excess, 0)

"""Gaussian-process interpolation through the time points, in real time.

The kernel is a Matern-3/2 term plus a nugget, on a time axis that is warped between linear
and logarithmic. The hyperparameters are averaged, weighted by the likelihood of the snapshot means.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.linalg import null_space
from scipy.special import softmax

from mioflow_sc.core.dynamics.time_warp import TimeWarp

#: `log(1 + rate * t)` for `t` in [0, 1]; the prior halves from each rate to the next.
_WARP_RATES = (1e-6, 1, 3, 10, 30)
#: (length scale, nugget). The nugget stands for batch effects; the last pair is nearly linear.
_KERNELS = ((1.0, 3e-3), (1.0, 3e-2), (10.0, 1e-6))
#: The number of independent dimensions that the means count as in the likelihood.
_EFFECTIVE_DIMS = 2
_Hyperparameters = tuple[float, float, float]  #: warp rate, length scale, nugget
_FRACTIONS = np.array([0.25, 0.5, 0.75])


@dataclass(frozen=True)
class Interpolation:
    """How a path through time points `j - 1` to `j + 2` crosses each interval `j`."""

    time_warp: TimeWarp
    #: The weights of those four points in the two curvature terms of `CubicInterpolants`,
    #: shape (n_intervals, 2, 4). Points outside the course have weight 0.
    curvature_weights: np.ndarray


def fit_interpolation(time_points: np.ndarray, means: np.ndarray) -> Interpolation:
    """Return the posterior-mean interpolation for snapshot `means`, shape (n_times, n_dims)."""
    times = (time_points - time_points[0]) / np.ptp(time_points)
    candidates = [(rate, *kernel) for rate, kernel in product(_WARP_RATES, _KERNELS)]
    log_priors = -np.log(2) * np.repeat(np.arange(len(_WARP_RATES)), len(_KERNELS))
    log_likelihoods = [_compute_log_likelihood(times, means, each) for each in candidates]
    posterior = softmax(log_priors + log_likelihoods)
    if len(times) == 2:  # two means carry no information on the warp
        posterior = np.eye(len(candidates))[len(_KERNELS) - 1]

    warps, curvatures = [], []
    for interval in range(len(times) - 1):
        weights = np.tensordot(
            posterior, [_compute_weights(times, interval, c) for c in candidates], 1
        )
        fractions = [_compute_progress(times[interval : interval + 2], c[0]) for c in candidates]
        coefficients = _fit_monotone_cubic(posterior @ fractions)
        u = np.polynomial.polynomial.polyval(_FRACTIONS, coefficients)
        weights[:, 1:3] -= np.column_stack([1 - u, u])
        basis = (u * (1 - u))[:, None] * np.column_stack([1 - u, u])
        warps.append(coefficients)
        curvatures.append(np.linalg.lstsq(basis, weights)[0])
    return Interpolation(TimeWarp(time_points, np.array(warps)), np.array(curvatures))


def _compute_progress(span: np.ndarray, rate: float) -> np.ndarray:
    """Return the elapsed fraction of the warped `span` at `_FRACTIONS` of the real one."""
    start, end = np.log1p(rate * span)
    return (np.log1p(rate * np.interp(_FRACTIONS, [0, 1], span)) - start) / (end - start)


def _compute_kernel(times: np.ndarray, parameters: _Hyperparameters) -> np.ndarray:
    rate, length_scale, nugget = parameters
    warped = np.log1p(rate * times) / np.log1p(rate)
    distances = np.sqrt(3) * np.abs(warped[:, None] - warped) / length_scale
    return (1 + distances) * np.exp(-distances) + nugget * np.eye(len(times))


def _compute_log_likelihood(
    times: np.ndarray, means: np.ndarray, parameters: _Hyperparameters
) -> float:
    """Return the restricted log likelihood, with the amplitude of the kernel profiled out."""
    contrasts = null_space(np.ones((1, len(times))))
    kernel = contrasts.T @ _compute_kernel(times, parameters) @ contrasts
    values = contrasts.T @ means
    misfit = max(np.vdot(values, np.linalg.solve(kernel, values)), 1e-300)
    return -_EFFECTIVE_DIMS / 2 * (len(kernel) * np.log(misfit) + np.linalg.slogdet(kernel)[1])


def _compute_weights(times: np.ndarray, interval: int, parameters: _Hyperparameters) -> np.ndarray:
    """Return the ordinary-kriging weights of the four points at `_FRACTIONS`, shape (3, 4)."""
    knots = np.arange(max(interval - 1, 0), min(interval + 3, len(times)))
    queries = times[interval] + _FRACTIONS * (times[interval + 1] - times[interval])
    kernel = _compute_kernel(np.r_[times[knots], queries], parameters)[: len(knots)]
    system = np.pad(kernel[:, : len(knots)], (0, 1), constant_values=1)
    system[-1, -1] = 0
    targets = np.pad(kernel[:, len(knots) :], [(0, 1), (0, 0)], constant_values=1)
    weights = np.zeros((len(_FRACTIONS), 4))
    weights[:, knots - interval + 1] = np.linalg.solve(system, targets)[:-1].T
    return weights


def _fit_monotone_cubic(progress: np.ndarray) -> np.ndarray:
    """Return an increasing cubic from (0, 0) to (1, 1) near `progress` at `_FRACTIONS`."""
    s = _FRACTIONS
    basis = (s * (1 - s))[:, None] * np.column_stack([1 - s, -s])
    # Hermite slopes in (0, 3] keep a cubic monotone (Fritsch and Carlson 1980).
    start, end = np.clip(1 + np.linalg.lstsq(basis, progress - s)[0], 0.1, 3)
    return np.array([0, start, 3 - 2 * start - end, start + end - 2])

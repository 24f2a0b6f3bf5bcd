"""The diffusion potential (Moon et al. 2019), and the selection of its diffusion time."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import pdist, squareform
from scipy.special import entr
from sklearn.metrics import euclidean_distances

from mioflow_sc.core.geometry.geodesic import compute_dense_affinity
from mioflow_sc.core.geometry.kernels import Kernel

MAX_TIME = 100
# Added to the transition probabilities before the logarithm. A larger value saturates long
# distances; a smaller one lets them dominate the short ones.
_PROBABILITY_FLOOR = 1e-9


@dataclass(frozen=True)
class Potential:
    """The diffusion potential of a Markov operator P at diffusion time t."""

    values: np.ndarray  #: -log P^t, shape (n_points, n_points)
    diffusion_time: int
    entropy: np.ndarray  #: the von Neumann entropy of P^1 to P^MAX_TIME


def compute_potential(affinity: np.ndarray, diffusion_time: int | None = None) -> Potential:
    """Return the potential of a dense affinity; by default at the knee of the entropy curve."""
    sqrt_degrees = np.sqrt(affinity.sum(axis=1))
    eigenvalues, eigenvectors = np.linalg.eigh(affinity / sqrt_degrees / sqrt_degrees[:, None])
    spectra = np.abs(eigenvalues) ** np.arange(1, MAX_TIME + 1)[:, None]
    entropy = entr(spectra / spectra.sum(axis=1, keepdims=True)).sum(axis=1)
    diffusion_time = diffusion_time or 1 + find_knee(entropy)
    powers = eigenvalues**diffusion_time
    is_significant = np.abs(powers) > 1e-16
    basis = eigenvectors[:, is_significant]
    transitions = (basis * powers[is_significant]) @ basis.T * sqrt_degrees / sqrt_degrees[:, None]
    values = -np.log(np.maximum(transitions, 0) + _PROBABILITY_FLOOR)
    return Potential(values, diffusion_time, entropy)


def compute_potential_distances(points: np.ndarray, kernel: Kernel) -> np.ndarray:
    """Return the square matrix of potential distances, scaled to the mean Euclidean distance."""
    euclidean = squareform(pdist(points))
    potential = compute_potential(compute_dense_affinity(euclidean, kernel))
    distances = euclidean_distances(potential.values)
    return distances * euclidean.sum() / (distances.sum() or 1.0)


def find_knee(curve: np.ndarray) -> int:
    """Return the breakpoint index at which two regression lines have the least L1 residual."""
    residuals = [
        _compute_line_residual(curve[: index + 1]) + _compute_line_residual(curve[index:])
        for index in range(1, len(curve) - 1)
    ]
    return 1 + int(np.argmin(residuals))


def _compute_line_residual(y: np.ndarray) -> float:
    x = np.arange(len(y)) - (len(y) - 1) / 2
    return np.abs(y - y.mean() - x * (x @ y) / (x @ x)).sum()

"""The diffusion geodesic distance, and the target distances of the autoencoder."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
from scipy import sparse
from scipy.cluster.hierarchy import cophenet, linkage
from scipy.sparse.csgraph import shortest_path
from scipy.spatial.distance import pdist, squareform

from mioflow_sc.core.geometry.kernels import (
    DECAY,
    Kernel,
    build_markov_operator,
    compute_affinities,
    compute_bandwidths,
)

N_NEIGHBORS = 6
_MAX_SCALE = 12
_MIN_EDGE_AFFINITY = 0.1
_RANK_TOLERANCE = 1.3  # ranks are noisy, and the minimum of two noisy lengths is biased low
_MAX_GAP_RATIO = 2.0
_MAX_AFFINITY_EXPONENT = 5.0  #: of the median nearest neighbor, under a fixed bandwidth


@dataclass(frozen=True)
class GeodesicParameters:
    """The parameters of the diffusion geodesic distance G, and of its kernel."""

    alpha: float = 0.5
    max_scale: int | None = None  #: K; None takes `estimate_max_scale`
    n_neighbors: int = N_NEIGHBORS
    bandwidth: float | None = None  #: None takes it from the distances to neighbor `n_neighbors`


_DEFAULT_PARAMETERS = GeodesicParameters()


def compute_dense_affinity(
    distances: np.ndarray, kernel: Kernel, parameters: GeodesicParameters = _DEFAULT_PARAMETERS
) -> np.ndarray:
    """Return the symmetric affinity of a few hundred points."""
    if parameters.bandwidth is None:
        k = min(parameters.n_neighbors, len(distances) - 1)
        bandwidths = compute_bandwidths(np.partition(distances, k, axis=1)[:, k], kernel)
    else:
        spacing = np.median(np.partition(distances, 1, axis=1)[:, 1])
        if spacing > _MAX_AFFINITY_EXPONENT ** (1 / DECAY[kernel]) * parameters.bandwidth:
            raise ValueError(
                f"`bandwidth={parameters.bandwidth:g}` leaves most cells unconnected: the median "
                f"distance to the nearest neighbor is {spacing:.3g}. Increase it, or pass None."
            )
        bandwidths = np.full(len(distances), parameters.bandwidth)
    affinity = compute_affinities(distances, bandwidths, DECAY[kernel])
    return (affinity + affinity.T) / 2


def estimate_max_scale(operator: np.ndarray, stationary: np.ndarray) -> int:
    """Return K such that 2^K diffusion steps mix each connected component."""
    root = np.sqrt(stationary)
    spectral_gaps = 1 - np.linalg.eigvalsh(root[:, None] * operator / root)
    return int(
        np.clip(
            np.ceil(-np.log2(spectral_gaps[spectral_gaps > 1e-6].min(initial=1))), 1, _MAX_SCALE
        )
    )


def compute_diffusion_geodesic(
    operator: np.ndarray, stationary: np.ndarray, max_scale: int, alpha: float = 0.5
) -> np.ndarray:
    r"""Return the distance of Huguet et al. (2022) for each pair, in the order of `pdist`.

    .. math::
        G(i, j) = \sum_{k=0}^K 2^{-(K-k)\alpha} \|P^{2^k}_{i:} - P^{2^k}_{j:}\|_1
                  + 2^{-(K+1)/2} |\pi_i - \pi_j|
    """
    distances = 2 ** (-(max_scale + 1) / 2) * pdist(stationary[:, None], "cityblock")
    power = torch.tensor(operator, dtype=torch.float32)
    for k in range(max_scale + 1):
        power = power.masked_fill(power < 1e-15, 0)  # their products would be subnormal, and slow
        distances += 2 ** (-(max_scale - k) * alpha) * torch.pdist(power, p=1).numpy()
        power = power @ power
    return distances


def compute_diffusion_geodesic_matrix(
    points: np.ndarray, kernel: Kernel, parameters: GeodesicParameters
) -> np.ndarray:
    """Return G between `points`, shape (n_points, n_points)."""
    affinity = compute_dense_affinity(squareform(pdist(points)), kernel, parameters)
    return squareform(_compute_operator_and_distances(affinity, parameters)[1])


def compute_geodesic_distances(
    points: np.ndarray, kernel: Kernel, parameters: GeodesicParameters = _DEFAULT_PARAMETERS
) -> np.ndarray:
    """Return distances along the data in the unit of `points`, shape (n_points, n_points).

    G ranks pairs well but saturates, so an embedding of G is curled and straight lines in it leave
    the data. Each pair therefore gets the shortest-path length, between denoised points, that has
    its rank in G. Only the excess of that length over the denoised Euclidean distance is added to
    the Euclidean distance, which leaves flat data unchanged.
    """
    euclidean = pdist(points)
    affinity = compute_dense_affinity(squareform(euclidean), kernel, parameters)
    operator, ranking = _compute_operator_and_distances(affinity, parameters)

    denoised = pdist(operator @ (operator @ points))
    # The single-linkage distance of a pair is the widest gap that any route between them crosses.
    # A route across a gap of about their own distance is no evidence against a straight line.
    is_direct = denoised <= _MAX_GAP_RATIO * cophenet(linkage(denoised, "single"))
    is_edge = (affinity > _MIN_EDGE_AFFINITY) | squareform(is_direct)
    # The offset keeps edges between duplicates, which a sparse matrix would drop.
    graph = sparse.csr_array(np.where(is_edge, squareform(denoised) + 1e-12, 0))
    path_lengths = squareform(shortest_path(graph, directed=False), checks=False)
    lengths = np.empty_like(path_lengths)
    lengths[np.argsort(ranking)] = np.sort(path_lengths)
    lengths = np.minimum(
        denoised + _RANK_TOLERANCE * np.maximum(lengths - denoised, 0), path_lengths
    )
    return squareform(np.sqrt(euclidean**2 + np.maximum(lengths**2 - denoised**2, 0)))


def _compute_operator_and_distances(
    affinity: np.ndarray, parameters: GeodesicParameters
) -> tuple[np.ndarray, np.ndarray]:
    """Return the density-normalized Markov operator, and G in the order of `pdist`."""
    operator, stationary = build_markov_operator(affinity, density_exponent=1)
    max_scale = parameters.max_scale
    if max_scale is None:
        max_scale = estimate_max_scale(operator, stationary)
    return operator, compute_diffusion_geodesic(operator, stationary, max_scale, parameters.alpha)

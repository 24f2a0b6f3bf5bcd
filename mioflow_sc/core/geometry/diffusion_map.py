"""Diffusion maps (Coifman and Lafon 2006)."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components, reverse_cuthill_mckee

from mioflow_sc.core.geometry.kernels import build_markov_operator
from mioflow_sc.core.geometry.spectrum import build_shift_invert, compute_leading_eigenpairs


@dataclass(frozen=True)
class SpectralEmbedding:
    """The coordinates of a spectral embedding, with the spectrum of its operator."""

    coordinates: np.ndarray  #: shape (n_points, n_comps)
    values: np.ndarray  #: the eigenvalue or singular value of each coordinate
    n_connected_components: int


def compute_diffusion_map(
    affinity: sparse.csr_array,
    n_comps: int,
    density_exponent: float,
    diffusion_time: float,
    rng: np.random.Generator,
) -> SpectralEmbedding:
    """Return the Markov operator's eigenvectors, each scaled by eigenvalue ** `diffusion_time`."""
    # Reordering improves the cache locality of products, and minimizes the matrix bandwidth.
    order = reverse_cuthill_mckee(affinity, symmetric_mode=True)
    affinity = affinity[order][:, order]
    operator, stationary = build_markov_operator(affinity, density_exponent)
    sqrt_stationary = np.sqrt(stationary)
    symmetric = (
        sparse.diags_array(sqrt_stationary) @ operator @ sparse.diags_array(1 / sqrt_stationary)
    )
    n_components, component_labels = connected_components(affinity, directed=False)
    eigenvalues, eigenvectors = compute_leading_eigenpairs(
        symmetric.dot,
        stationary,
        component_labels,
        n_comps,
        rng,
        shift_invert=build_shift_invert(symmetric),
    )
    # A truncated kernel has some negative eigenvalues; their sign changes no distance.
    coordinates = eigenvectors[np.argsort(order)] * np.abs(eigenvalues) ** diffusion_time
    return SpectralEmbedding(coordinates, eigenvalues, n_components)

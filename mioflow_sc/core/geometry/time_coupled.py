"""Time-coupled diffusion maps (Marshall and Hirn 2018)."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components, reverse_cuthill_mckee

from mioflow_sc.core.geometry.diffusion_map import SpectralEmbedding
from mioflow_sc.core.geometry.kernels import build_markov_operator
from mioflow_sc.core.geometry.spectrum import compute_leading_eigenpairs


def compute_time_coupled_map(
    affinities: Iterable[sparse.csr_array],
    n_comps: int,
    density_exponent: float,
    rng: np.random.Generator,
) -> SpectralEmbedding:
    """Return the left singular vectors of `P_m ... P_1`, each scaled by its singular value.

    `affinities` holds one matrix over the same points for each time, in time order. Rows are
    weighted by the stationary distribution of `P_m`, and columns by its push-forward through the
    product. The first singular vector is then constant, and equal matrices give the diffusion map.
    """
    operators: list[sparse.csr_array] = []
    for affinity in affinities:
        if not operators:  # reordering improves the cache locality of products
            order = reverse_cuthill_mckee(affinity, symmetric_mode=True)
        operator, stationary = build_markov_operator(affinity[order][:, order], density_exponent)
        operators.append(operator)
    sqrt_stationary = np.sqrt(stationary)[:, None]

    def push_forward(masses: np.ndarray) -> np.ndarray:
        for operator in reversed(operators):
            masses = operator.T @ masses
        return masses

    column_weights = push_forward(stationary[:, None])

    def apply_gram_operator(vectors: np.ndarray) -> np.ndarray:
        vectors = push_forward(sqrt_stationary * vectors) / column_weights
        for operator in operators:
            vectors = operator @ vectors
        return sqrt_stationary * vectors

    n_components, component_labels = _find_union_components(operators)
    eigenvalues, eigenvectors = compute_leading_eigenpairs(
        apply_gram_operator, stationary, component_labels, n_comps, rng
    )
    singular_values = np.sqrt(np.maximum(eigenvalues, 0))
    coordinates = eigenvectors[np.argsort(order)] * singular_values
    return SpectralEmbedding(coordinates, singular_values, n_components)


def _find_union_components(operators: list[sparse.csr_array]) -> tuple[int, np.ndarray]:
    """Return the connected components of the union of the graphs, without summing the matrices."""
    n_points = operators[0].shape[0]
    # For each operator, every point gets an edge to the first point of its component.
    representatives = []
    for operator in operators:
        _, labels = connected_components(operator, directed=False)
        representatives.append(np.unique(labels, return_index=True)[1][labels])
    edges = np.tile(np.arange(n_points), len(operators)), np.concatenate(representatives)
    adjacency = sparse.csr_array((np.ones(len(edges[0])), edges), (n_points, n_points))
    return connected_components(adjacency, directed=False)

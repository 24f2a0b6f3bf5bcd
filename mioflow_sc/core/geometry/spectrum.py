"""The leading eigenpairs of a reversible Markov operator."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import LinearOperator, eigsh

#: Multiplies a symmetric matrix with an array of shape (n_points, n_vectors).
MatMul: TypeAlias = Callable[[np.ndarray], np.ndarray]

MAX_DENSE_POINTS = 4000
MAX_SPARSE_EIGENPAIRS = 200
_MAX_CHOLESKY_FLOPS = 2e10
_MAX_BAND_ENTRIES = 1e8
_SHIFT = 1 + 1e-10


def compute_leading_eigenpairs(
    matmul: MatMul,
    stationary: np.ndarray,
    component_labels: np.ndarray,
    n_comps: int,
    rng: np.random.Generator,
    *,
    shift_invert: MatMul | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the largest eigenvalues and their right eigenvectors, without the constant one.

    `matmul` applies the symmetric conjugate of the operator, and `component_labels` holds the
    connected component of each point. The eigenvectors have shape (n_points, n_comps) and are
    orthonormal under `stationary`. If given, the solver iterates on `shift_invert`, which has the
    same eigenvectors in the same order and larger spectral gaps.
    """
    n_points = len(stationary)
    n_comps = min(n_comps, n_points - 1)
    if n_points > MAX_DENSE_POINTS and n_comps > MAX_SPARSE_EIGENPAIRS:
        raise ValueError(
            f"Expected `n_comps` of at most {MAX_SPARSE_EIGENPAIRS} above {MAX_DENSE_POINTS:,} "
            f"cells, found {n_comps:,}. Lower `n_comps`, or subsample the cells."
        )
    # Each connected component has the eigenvalue 1. Lanczos iteration misses repeated eigenvalues,
    # so this eigenspace is constructed in closed form and deflated.
    sqrt_stationary = np.sqrt(stationary)
    masses = np.bincount(component_labels, stationary)
    indicator_values = sqrt_stationary / np.sqrt(masses)[component_labels]
    indicators = sparse.csr_array((indicator_values, (np.arange(n_points), component_labels)))
    eigenvectors = indicators @ _build_component_basis(masses, min(n_comps, len(masses) - 1))
    eigenvalues = np.ones(eigenvectors.shape[1])

    def apply_deflated(vectors: np.ndarray) -> np.ndarray:
        vectors = vectors.reshape(n_points, -1)
        projection = indicators @ (indicators.T @ vectors)
        product = (shift_invert or matmul)(vectors - projection)
        return product - indicators @ (indicators.T @ product) - projection

    if n_remaining := n_comps - len(eigenvalues):
        remaining = _solve_eigenvectors(apply_deflated, n_points, n_remaining, rng)
        rayleigh_quotients = np.einsum("ij,ij->j", remaining, matmul(remaining))
        order = np.argsort(-rayleigh_quotients, kind="stable")
        eigenvalues = np.r_[eigenvalues, rayleigh_quotients[order]]
        eigenvectors = np.c_[eigenvectors, remaining[:, order]]
    return eigenvalues, fix_signs(eigenvectors / sqrt_stationary[:, None])


def build_shift_invert(symmetric: sparse.csr_array) -> MatMul | None:
    """Return the product with `inv(_SHIFT * I - symmetric)`, or None if the band is too wide.

    Nearly one-dimensional data has eigenvalues so close to 1 that Lanczos iteration converges
    slowly. After reverse Cuthill-McKee ordering, such data also has a narrow band, which makes a
    banded Cholesky factorization cheap.
    """
    n_points = symmetric.shape[0]
    columns = symmetric.indices
    rows = np.arange(n_points, dtype=np.int32)
    n_diagonals = int((rows - np.minimum.reduceat(columns, symmetric.indptr[:-1])).max()) + 1
    n_entries = n_points * n_diagonals
    if n_entries * n_diagonals > _MAX_CHOLESKY_FLOPS or n_entries > _MAX_BAND_ENTRIES:
        return None
    offsets = np.repeat(rows, np.diff(symmetric.indptr)) - columns
    is_lower = offsets >= 0
    band = np.zeros((n_diagonals, n_points), order="F")
    band[offsets[is_lower], columns[is_lower]] = -symmetric.data[is_lower]
    band[0] += _SHIFT
    factor = linalg.cholesky_banded(band, lower=True, overwrite_ab=True)
    return lambda vectors: linalg.cho_solve_banded((factor, True), vectors, check_finite=False)


def fix_signs(columns: np.ndarray) -> np.ndarray:
    """Flip the sign of each column whose entry of largest magnitude is negative."""
    return columns * np.where(columns.max(axis=0) < -columns.min(axis=0), -1, 1)


def _build_component_basis(masses: np.ndarray, n_vectors: int) -> np.ndarray:
    """Return orthonormal combinations of component indicators, shape (n_components, n_vectors).

    They are orthogonal to the constant eigenvector, and separate the largest components first.
    """
    basis = np.zeros((len(masses), n_vectors + 1))
    basis[:, 0] = np.sqrt(masses)
    basis[np.argsort(-masses, kind="stable")[:n_vectors], 1 + np.arange(n_vectors)] = 1
    return np.linalg.qr(basis)[0][:, 1:]


def _solve_eigenvectors(matmul: MatMul, size: int, k: int, rng: np.random.Generator) -> np.ndarray:
    """Return the eigenvectors of the `k` largest eigenvalues, shape (size, k)."""
    n_krylov = 2 * k + 30
    if size <= min(4 * n_krylov, MAX_DENSE_POINTS):
        return linalg.eigh(matmul(np.eye(size)), driver="evd")[1][:, -k:]
    operator = LinearOperator((size, size), matmul, dtype=float)
    return eigsh(operator, k, which="LA", ncv=n_krylov, tol=1e-8, v0=rng.normal(size=size))[1]

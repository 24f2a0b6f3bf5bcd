"""Euclidean nearest-neighbor search."""

from __future__ import annotations

import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from scipy.spatial import KDTree

from mioflow_sc.core.runtime.parallel import limit_threads
from mioflow_sc.core.runtime.threads import get_thread_count

#: Up to this many points, pynndescent saves at most about the compilation time of its first call.
MAX_EXACT_POINTS = 250_000
_MAX_FLOAT64_POINTS = 2048  # up to this size, brute force in float64 is about as fast as the rest
_MAX_TREE_DIMS = 8  # up to this dimension, a k-d tree is fast for any number of points
_MIN_FLOAT32_RATIO = 1e-3  # of a squared distance to the squared norm of its query
_CHUNK_SIZE = 128


def find_nearest_neighbors(
    queries: np.ndarray, points: np.ndarray, k: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the distances and indices of the exact `k` nearest `points` of each query.

    `queries` has shape (n_queries, n_dims) and `points` (n_points, n_dims). Both results have
    shape (n_queries, min(k, n_points)) and are sorted by distance.
    """
    k = min(k, len(points))
    is_small = len(points) <= _MAX_FLOAT64_POINTS
    if not is_small and points.shape[1] <= _MAX_TREE_DIMS:
        return KDTree(points).query(queries, np.arange(1, k + 1))
    center, scale = _compute_center_and_range(points)
    points = (points - center) / scale
    queries = (queries - center) / scale
    squared, indices = _search_brute_force(
        queries, points, k, np.float64 if is_small else np.float32
    )
    # In float32, |q|^2 - 2 q.p + |p|^2 cancels for distances that are small relative to |q|.
    is_imprecise = squared[:, min(k - 1, 1)] < _MIN_FLOAT32_RATIO * (queries**2).sum(axis=1)
    if not is_small and is_imprecise.any():
        squared[is_imprecise], indices[is_imprecise] = _search_brute_force(
            queries[is_imprecise], points, k, np.float64
        )
    return scale * np.sqrt(np.maximum(squared, 0)), indices


def build_knn_graph(
    points: np.ndarray, k: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return the distances and indices of each point's `k` nearest other points.

    Both results have shape (n_points, k) and are sorted by distance. Above `MAX_EXACT_POINTS`
    high-dimensional points, the search is approximate (pynndescent).
    """
    if len(points) <= MAX_EXACT_POINTS or points.shape[1] <= _MAX_TREE_DIMS:
        distances, indices = find_nearest_neighbors(points, points, k + 1)
    else:
        distances, indices = _search_approximate(points, k + 1, rng)
        if (failed := (indices < 0).any(axis=1)).any():
            distances[failed], indices[failed] = find_nearest_neighbors(
                points[failed], points, k + 1
            )
    # Among duplicates, a point can be at any position of its own row, or absent from it.
    is_self = indices == np.arange(len(indices))[:, None]
    is_self[~is_self.any(axis=1), -1] = True
    return distances[~is_self].reshape(-1, k), indices[~is_self].reshape(-1, k)


def find_distinct_rows(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the ascending indices of the first occurrence of each row, and the inverse mapping.

    `points[first][inverse]` equals `points`.
    """
    points = np.ascontiguousarray(points + 0)  # adding zero turns -0.0 into 0.0
    row_bytes = points.view(f"V{points.shape[1] * points.itemsize}").ravel()
    _, first, inverse = np.unique(row_bytes, return_index=True, return_inverse=True)
    order = np.argsort(first)
    return first[order], np.argsort(order)[inverse]


def find_smallest(values: np.ndarray, k: int) -> np.ndarray:
    """Return the column indices of the `k` smallest values of each row, in ascending value."""
    columns = np.argpartition(values, k - 1, axis=1)[:, :k]
    return np.take_along_axis(columns, np.take_along_axis(values, columns, 1).argsort(axis=1), 1)


def _search_brute_force(
    queries: np.ndarray, points: np.ndarray, k: int, dtype: type[np.floating]
) -> tuple[np.ndarray, np.ndarray]:
    """Return squared distances and indices, each of shape (n_queries, k).

    The points are split into groups. The `k` nearest lie in the `k` groups with the smallest
    minima, and a minimum is much cheaper than a partition. For 76 neighbors among 29,394 points
    in 100 dimensions, this takes less than half the time of scikit-learn's brute-force search.
    """
    n_points, n_dims = points.shape
    group_size = int(np.sqrt(n_points / k))
    n_groups = -(-n_points // group_size)
    # [q, 1] @ [-2 p, |p|^2] is the score |q - p|^2 - |q|^2. Padding rows get the largest score.
    augmented_points = np.zeros((group_size * n_groups, n_dims + 1), dtype)
    augmented_points[:n_points, :-1] = -2 * points
    augmented_points[:n_points, -1] = (points**2).sum(axis=1)
    augmented_points[n_points:, -1] = np.finfo(dtype).max
    point_blocks = np.ascontiguousarray(augmented_points.reshape(group_size, n_groups, -1).mT)
    augmented_queries = np.column_stack([queries, np.ones(len(queries))]).astype(dtype)
    scores = np.empty((len(queries), k))
    indices = np.empty((len(queries), k), np.intp)

    def search_chunks(starts: range) -> None:
        buffer = np.empty((group_size, _CHUNK_SIZE, n_groups), dtype)
        for start in starts:
            rows = slice(start, start + _CHUNK_SIZE)
            scores[rows], indices[rows] = _search_chunk(
                augmented_queries[rows], point_blocks, k, buffer
            )

    starts = range(0, len(queries), _CHUNK_SIZE)
    # torch's thread count is 1 inside `limit_threads`, which includes the tasks of a thread pool.
    if min(torch.get_num_threads(), len(starts)) <= 1:
        search_chunks(starts)
    else:
        n_threads = get_thread_count()
        with limit_threads(), ThreadPoolExecutor(n_threads) as pool:
            list(pool.map(search_chunks, [starts[i::n_threads] for i in range(n_threads)]))
    return scores + (queries**2).sum(axis=1)[:, None], indices


def _search_chunk(
    queries: np.ndarray, point_blocks: np.ndarray, k: int, buffer: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the `k` smallest scores of each query and the indices of their points.

    `point_blocks` has shape (group_size, n_dims + 1, n_groups): each block holds one point of
    every group. `buffer` has shape (group_size, _CHUNK_SIZE, n_groups).
    """
    group_size, _, n_groups = point_blocks.shape
    n_queries = len(queries)
    minima = np.full((n_queries, n_groups), np.inf, buffer.dtype)
    for block, scores in zip(point_blocks, buffer[:, :n_queries], strict=True):
        np.minimum(minima, np.matmul(queries, block, out=scores), out=minima)  # while in the cache
    rows = np.arange(n_queries)[:, None]
    groups = np.argpartition(minima, k - 1, axis=1)[:, :k]
    candidates = buffer.reshape(group_size, -1).take(rows * n_groups + groups, axis=1)
    candidates = candidates.transpose(1, 0, 2).reshape(n_queries, -1)
    nearest = find_smallest(candidates, k)
    return candidates[rows, nearest], nearest // k * n_groups + groups[rows, nearest % k]


def _search_approximate(
    points: np.ndarray, k: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return distances and indices that include the point itself; -1 marks a failed search."""
    from pynndescent import NNDescent

    center, scale = _compute_center_and_range(points)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Failed to correctly find n_neighbors")
        indices, distances = NNDescent(
            ((points - center) / scale).astype(np.float32),
            n_neighbors=k,
            n_trees=8,
            max_candidates=20,
            random_state=int(rng.integers(2**31)),
        ).neighbor_graph
    return scale * distances.astype(float), indices


def _compute_center_and_range(points: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the mean and the largest column range, which normalize `points` for float32."""
    return points.mean(axis=0, dtype=float), float(np.ptp(points, axis=0).max()) or 1.0

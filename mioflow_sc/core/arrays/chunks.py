"""Chunked indexing, map and reduce over the rows of a dense, sparse, backed or Dask matrix."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from itertools import pairwise
from typing import Any, TypeAlias, TypeVar

import numpy as np
from scipy import sparse

from mioflow_sc.core.runtime.parallel import map_in_threads
from mioflow_sc.core.runtime.threads import MAX_THREADS
from mioflow_sc.core.runtime.torch_state import call_isolated

#: Any object that has a `shape` and supports row slicing.
Matrix: TypeAlias = Any
Block: TypeAlias = np.ndarray | sparse.csr_array
Result = TypeVar("Result")

CHUNK_ROWS = 8192
MAX_DENSE_BYTES = 4 * 10**9
_MAX_CHUNK_ENTRIES = 2**23  # limits the row count of a wide dense chunk


def is_dask(matrix: Matrix) -> bool:
    """Return whether `matrix` is a Dask collection, without importing the optional Dask."""
    return hasattr(matrix, "__dask_graph__")


def to_dense(block: Matrix) -> np.ndarray:
    """Return `block` as an in-memory NumPy array."""
    block = block.compute() if is_dask(block) else block
    return block.toarray() if sparse.issparse(block) else np.asarray(block)


def check_dense_size(shape: tuple[int, ...], hint: str, *, item_bytes: int = 4) -> None:
    """Raise ValueError, ending in `hint`, if an array of `shape` would exceed `MAX_DENSE_BYTES`."""
    n_bytes = item_bytes * np.prod(shape, dtype=float)
    if n_bytes > MAX_DENSE_BYTES:
        raise ValueError(
            f"The result would be {' x '.join(f'{n:,}' for n in shape)} numbers, "
            f"{n_bytes / 1e9:.1f} GB, and the limit is {MAX_DENSE_BYTES / 1e9:.0f} GB. {hint}"
        )


def take_rows(matrix: Matrix, rows: np.ndarray) -> np.ndarray:
    """Return `matrix[rows]` as a NumPy array; `rows` may be unsorted and contain repeats."""
    if isinstance(matrix, np.ndarray):
        return matrix[rows]
    return take_columns(matrix, rows, np.arange(matrix.shape[1]))


def take_columns(
    matrix: Matrix, rows: np.ndarray, columns: Sequence[int] | np.ndarray
) -> np.ndarray:
    """Return `matrix[rows][:, columns]` as a NumPy array, without densifying other columns."""
    columns = np.asarray(columns)
    if isinstance(matrix, np.ndarray):
        return matrix[np.ix_(rows, columns)]
    if not len(rows):
        return np.empty((0, len(columns)), matrix.dtype)
    if sparse.issparse(matrix):
        return _take_from_block(matrix, rows, columns)
    if _is_csc(matrix):
        return np.hstack([_take_from_block(matrix[:, j : j + 1], rows, [0]) for j in columns])
    # Backed arrays accept only strictly increasing indices.
    unique_rows, inverse = np.unique(rows, return_inverse=True)
    if is_dask(matrix):
        return _take_from_dask(matrix, unique_rows, columns)[inverse]
    slices = _iter_slices(len(unique_rows), _get_chunk_size(matrix))
    return np.vstack([to_dense(matrix[unique_rows[s]][:, columns]) for s in slices])[inverse]


def map_rows(
    function: Callable[..., np.ndarray],
    matrix: Matrix,
    *aligned: Matrix,
    width: int,
    threads: bool = True,
) -> Matrix:
    """Apply `function` to dense row chunks, and return a float32 matrix of shape (n_rows, width).

    Each `aligned` array has n_rows entries and is passed in the same chunks. A Dask input gives a
    lazy Dask result.
    """
    chunk_size = _get_dense_chunk_size(matrix, _MAX_CHUNK_ENTRIES // MAX_THREADS)
    if is_dask(matrix):
        import dask.array

        map_block = partial(map_rows, function, width=width, threads=False)  # Dask parallelizes
        tasks = _iter_dask_tasks(map_block, (matrix, *aligned), chunk_size)
        return dask.array.concatenate(
            [dask.array.from_delayed(task, (n_rows, width), np.float32) for n_rows, task in tasks]
        )
    result = np.empty((matrix.shape[0], width), np.float32)
    arrays = (_convert_csc_to_csr(matrix), *aligned)

    def map_chunk(rows: slice) -> None:
        result[rows] = function(*(to_dense(array[rows]) for array in arrays))

    list((map_in_threads if threads else map)(map_chunk, _iter_slices(len(result), chunk_size)))
    return result


def reduce_rows(
    function: Callable[..., Result],
    matrix: Matrix,
    *aligned: Matrix,
    combine: Callable[[Result, Result], Result] = operator.add,
) -> Result:
    """Apply `function` to row chunks, and reduce its results with `combine`.

    The chunks of a sparse `matrix` are CSR arrays; those of the `aligned` arrays are dense.
    """
    chunk_size = _get_chunk_size(matrix)
    if is_dask(matrix):
        import dask

        reduce_block = partial(reduce_rows, function, combine=combine)
        tasks = [task for _, task in _iter_dask_tasks(reduce_block, (matrix, *aligned), chunk_size)]
        while len(tasks) > 1:  # a tree reduction keeps few partial results in memory
            tasks = [dask.delayed(reduce)(combine, tasks[s]) for s in _iter_slices(len(tasks), 4)]
        return tasks[0].compute()
    results = (
        function(block, *(to_dense(array[rows]) for array in aligned))
        for rows, block in _iter_chunks(matrix, chunk_size)
    )
    return reduce(combine, results)


def _is_csc(matrix: Matrix) -> bool:
    return getattr(matrix, "format", None) == "csc"


def _get_chunk_size(matrix: Matrix) -> int:
    """Return the row count of a chunk that keeps the sparse or dense format of `matrix`."""
    block = matrix
    if is_dask(matrix):
        from dask.array.utils import meta_from_array

        block = meta_from_array(matrix)
    is_sparse = hasattr(block, "format")  # also true of anndata's backed sparse datasets
    return CHUNK_ROWS if is_sparse else _get_dense_chunk_size(matrix, _MAX_CHUNK_ENTRIES)


def _get_dense_chunk_size(matrix: Matrix, max_entries: int) -> int:
    return max(min(max_entries // matrix.shape[1], CHUNK_ROWS), 1)


def _iter_slices(length: int, size: int) -> Iterator[slice]:
    return (slice(start, min(start + size, length)) for start in range(0, length, size))


def _convert_csc_to_csr(matrix: Matrix) -> Matrix:
    """Convert a CSC matrix, in which each row slice reads every column; return others as is."""
    if not _is_csc(matrix):
        return matrix
    return sparse.csr_array(matrix if sparse.issparse(matrix) else matrix[:])


def _iter_chunks(matrix: Matrix, chunk_size: int) -> Iterator[tuple[slice, Block]]:
    matrix = _convert_csc_to_csr(matrix)
    for rows in _iter_slices(matrix.shape[0], chunk_size):
        block = matrix[rows]
        yield rows, sparse.csr_array(block) if sparse.issparse(block) else np.asarray(block)


def _take_from_block(
    block: Block, rows: np.ndarray, columns: Sequence[int] | np.ndarray
) -> np.ndarray:
    if not sparse.issparse(block):
        return np.asarray(block)[np.ix_(rows, np.asarray(columns, int))]
    if _is_csc(block):
        return block[:, columns][rows].toarray()
    block = sparse.csr_array(block)
    slices = _iter_slices(len(rows), CHUNK_ROWS)
    return np.vstack([block[rows[s]][:, columns].toarray() for s in slices])


def _iter_dask_tasks(
    function: Callable[..., Any], arrays: Sequence[Matrix], chunk_size: int
) -> Iterator[tuple[int, Any]]:
    """Yield the row count of each row block, and a delayed call on that block of every array.

    The block size is a multiple of `chunk_size`, so `function` receives the same chunks as for an
    in-memory matrix. Rounding depends on the chunks, and training would amplify a difference.
    """
    import dask

    block_size = chunk_size * max(round(arrays[0].chunksize[0] / chunk_size), 1)
    slices = list(_iter_slices(arrays[0].shape[0], block_size))
    blocks = [
        array.rechunk((block_size, *array.shape[1:]), method="tasks").to_delayed().ravel()
        if is_dask(array)
        else [array[rows] for rows in slices]
        for array in arrays
    ]
    # As a separate graph node, the function and the model that it holds are serialized once.
    function_node = dask.delayed(function, traverse=False)
    for rows, *arguments in zip(slices, *blocks, strict=True):
        yield rows.stop - rows.start, dask.delayed(call_isolated)(function_node, *arguments)


def _take_from_dask(matrix: Matrix, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Compute only the blocks that intersect `rows`, which are ascending, and `columns`."""
    import dask

    unique_columns, inverse = np.unique(columns, return_inverse=True)
    blocks = matrix.to_delayed()
    take = dask.delayed(_take_from_block)
    columns_by_block = _split_by_block(unique_columns, matrix.chunks[1])
    grid = [
        [take(blocks[i, j], block_rows, block_columns) for j, block_columns in columns_by_block]
        for i, block_rows in _split_by_block(rows, matrix.chunks[0])
    ]
    return np.block(dask.compute(grid)[0])[:, inverse]


def _split_by_block(indices: np.ndarray, sizes: Sequence[int]) -> list[tuple[int, np.ndarray]]:
    """Return (block index, indices within the block) for the blocks of ascending `indices`."""
    edges = np.cumsum([0, *sizes])
    ranges = pairwise(np.searchsorted(indices, edges))
    return [(i, indices[a:b] - edges[i]) for i, (a, b) in enumerate(ranges) if a < b]

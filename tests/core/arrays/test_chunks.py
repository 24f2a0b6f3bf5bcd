"""Chunked operations match NumPy for every storage format."""

import tracemalloc

import anndata
import dask.array
import h5py
import numpy as np
import pytest
import zarr
from anndata.experimental import read_elem_lazy
from scipy import sparse

from mioflow_sc.core.arrays import chunks
from mioflow_sc.core.arrays.chunks import map_rows, reduce_rows, take_columns, take_rows, to_dense

VALUES = np.random.default_rng(0).poisson(0.7, (250, 7)).astype(np.float32)
FORMATS = {"dense": np.array, "csr": sparse.csr_matrix, "csc": sparse.csc_matrix}


@pytest.fixture(autouse=True)
def _small_chunks(monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_ROWS", 32)


@pytest.fixture(params=FORMATS)
def stored(request):
    return FORMATS[request.param](VALUES)


@pytest.fixture(params=["memory", "backed", "lazy h5ad", "lazy zarr", "ragged Dask"])
def matrix(request, stored, tmp_path):
    if request.param == "memory":
        yield stored
    elif request.param == "ragged Dask":
        ragged = dask.array.from_array(VALUES, chunks=((5, 100, 1, 144), (3, 4)))
        yield ragged.map_blocks(type(stored)) if sparse.issparse(stored) else ragged
    elif request.param == "lazy zarr":
        group = zarr.open_group(tmp_path / "x.zarr", zarr_format=2)
        anndata.io.write_elem(group, "X", stored)
        by_columns = getattr(stored, "format", None) == "csc"
        yield read_elem_lazy(group["X"], chunks=(-1, 3) if by_columns else (70, -1))
    else:
        with h5py.File(tmp_path / "x.h5", "w") as file:
            anndata.io.write_elem(file, "X", stored)
        with h5py.File(tmp_path / "x.h5") as file:
            if request.param == "lazy h5ad":
                yield read_elem_lazy(file["X"])
            else:
                yield anndata.io.sparse_dataset(file["X"]) if sparse.issparse(stored) else file["X"]


def test_indexing_preserves_order_and_repeats(matrix):
    rows = np.r_[249, 0, 7, 7, np.arange(200, 110, -1)]
    columns = [6, 0, 6, 2]
    np.testing.assert_array_equal(take_rows(matrix, rows), VALUES[rows])
    np.testing.assert_array_equal(take_columns(matrix, rows, columns), VALUES[rows][:, columns])
    assert take_rows(matrix, rows[:0]).shape == (0, 7)


def test_map_receives_the_same_chunks_for_every_format(matrix):
    def summarize_chunk(chunk, indices):
        return np.c_[chunk.sum(axis=1), indices, np.full(len(chunk), indices[0])]

    indices = np.arange(250)
    expected = np.c_[VALUES.sum(axis=1), indices, indices // 32 * 32]
    np.testing.assert_array_equal(
        to_dense(map_rows(summarize_chunk, matrix, indices, width=3)), expected
    )


@pytest.mark.parametrize(
    "convert_weights", [np.array, lambda x: dask.array.from_array(x, chunks=(45, 1))]
)
def test_a_reduction_keeps_sparse_chunks_sparse(matrix, stored, convert_weights):
    def multiply_chunk(chunk, weights):
        assert sparse.issparse(chunk) == sparse.issparse(stored)
        return chunk.T @ weights

    weights = np.arange(500.0).reshape(250, 2)
    np.testing.assert_array_equal(
        reduce_rows(multiply_chunk, matrix, convert_weights(weights)), VALUES.T @ weights
    )


def test_only_required_dask_blocks_are_computed():
    computed_blocks = []

    def record_block(block, block_id=None):
        computed_blocks.append(block_id)
        return block

    lazy = dask.array.from_array(VALUES, chunks=(50, 2)).map_blocks(record_block, meta=VALUES[:0])
    mapped = map_rows(np.sqrt, lazy, width=7)
    assert not computed_blocks
    take_columns(lazy, np.array([3, 210]), [5])
    assert sorted(computed_blocks) == [(0, 2), (4, 2)]
    computed_blocks.clear()
    take_rows(mapped, np.array([3]))
    assert {row for row, _ in computed_blocks} <= {0, 1}


def test_wide_sparse_matrix_is_densified_in_small_chunks(monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_ROWS", 8192)
    wide = sparse.random_array((8000, 10_000), density=1e-4, format="csr", dtype=np.float32, rng=0)
    tracemalloc.start()
    sums = map_rows(lambda chunk: chunk.sum(axis=1, keepdims=True), wide, width=1)
    column = take_columns(wide, np.arange(8000), [17])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.15 * 4 * np.prod(wide.shape)
    np.testing.assert_allclose(sums[:, 0], wide.sum(axis=1), rtol=1e-6)
    np.testing.assert_array_equal(column, wide[:, [17]].toarray())

"""Representations in every container and type that users bring."""

import tracemalloc
from types import SimpleNamespace

import anndata
import dask.array
import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from scipy import sparse

import mioflow_sc as mf
from mioflow_sc._adata.inputs.expression import read_expression
from mioflow_sc._adata.inputs.matrices import read_matrix, read_representation

CONTAINERS = {
    "csr_matrix": sparse.csr_matrix,
    "csc_matrix": sparse.csc_matrix,
    "csr_array": sparse.csr_array,
    "csc_array": sparse.csc_array,
    "float16": lambda x: x.astype(np.float16),
    "float32": lambda x: x.astype(np.float32),
    "int8": lambda x: x.astype(np.int8),
    "uint16": lambda x: x.astype(np.uint16),
    "sparse integers": lambda x: sparse.csr_matrix(x.astype(np.uint8)),
    "column-major": np.asfortranarray,
    "dask": lambda x: dask.array.from_array(x, chunks=(50, 2)),
    "sparse dask": lambda x: dask.array.from_array(x, chunks=(50, -1)).map_blocks(
        sparse.csr_matrix
    ),
}


@pytest.fixture(scope="module")
def whole_numbers(make_two_lineages):
    """Lanes whose values every type holds exactly, though not their sums or squares."""
    adata = make_two_lineages(times=(0, 2), n_cells=40)
    adata.obsm["X_pca"] = np.rint(20 * adata.obsm["X_pca"] + 60)
    adata.X = np.rint(20 * adata.X.astype(float)).clip(max=127)
    return adata


@pytest.fixture(scope="module")
def analyse(run_gae_embed, run_mioflow):
    def run(adata, use_rep="X_pca"):
        run_gae_embed(adata, use_rep=use_rep)
        mf.tl.decode_genes(run_mioflow(adata, use_rep="X_gae"))
        return {
            "latent": adata.obsm["X_gae"],
            "trends": mf.get.gene_trends(adata, ["Rise", "Upper"], groupby="lane"),
            "means": mf.get.observed_means(adata, ["Rise", "Upper"]),
            "moved": mf.tl.predict(adata, 1, genes="Rise"),
        }

    return run


@pytest.fixture(scope="module")
def expected(whole_numbers, analyse):
    return analyse(whole_numbers.copy())


@pytest.mark.parametrize("kind", CONTAINERS)
def test_result_is_independent_of_matrix_type(kind, whole_numbers, analyse, expected, assert_same):
    store = CONTAINERS[kind]
    adata = AnnData(store(whole_numbers.X), whole_numbers.obs.copy(), whole_numbers.var.copy())
    adata.obsm["X_pca"] = store(whole_numbers.obsm["X_pca"])
    assert_same(analyse(adata), expected, atol=1e-2)
    assert isinstance(adata.obsm["X_gae"], dask.array.Array) == ("dask" in kind)


@pytest.mark.parametrize("dtype", [float, "Int64"])
def test_dataframe_in_obsm(dtype, whole_numbers, analyse, expected, assert_same):
    adata = whole_numbers.copy()
    adata.obsm["X_pca"] = pd.DataFrame(adata.obsm["X_pca"], adata.obs_names).astype(dtype)
    assert_same(analyse(adata), expected, atol=1e-2)


@pytest.fixture(params=[np.array, sparse.csr_matrix, sparse.csc_matrix])
def backed(request, whole_numbers, tmp_path):
    adata = whole_numbers.copy()
    adata.X = request.param(adata.X)
    adata.raw = adata
    adata.write_h5ad(tmp_path / "cells.h5ad")
    opened = anndata.read_h5ad(tmp_path / "cells.h5ad", backed="r")
    yield opened
    opened.file.close()


def test_backed_file_stays_on_disk(backed, analyse, expected, assert_same):
    assert_same(analyse(backed), expected, atol=1e-2)
    assert backed.isbacked


def test_x_of_a_backed_file_as_input(backed, whole_numbers, run_gae_embed):
    expected = run_gae_embed(whole_numbers, use_rep="X", copy=True).obsm["X_gae"]
    np.testing.assert_allclose(
        run_gae_embed(backed, use_rep="X", copy=True).obsm["X_gae"], expected
    )
    view = backed[:]
    run_gae_embed(view, use_rep="X")
    np.testing.assert_allclose(view.obsm["X_gae"], expected)
    assert backed.isbacked
    assert "X_gae" not in backed.obsm


@pytest.mark.parametrize("kind", ["csc_matrix", "float16", "uint16", "dask"])
def test_flow_without_autoencoder_accepts_any_matrix_type(
    kind, whole_numbers, run_mioflow, assert_same
):
    def get_trajectories(store):
        adata = whole_numbers.copy()
        adata.obsm["X_pca"] = store(adata.obsm["X_pca"])
        return mf.get.trajectories(run_mioflow(adata), groupby="lane"), mf.tl.predict(adata, 1)

    for actual, expected in zip(
        get_trajectories(CONTAINERS[kind]), get_trajectories(np.array), strict=True
    ):
        assert_same(actual, expected, atol=1e-2)


def test_checking_a_sparse_matrix_does_not_make_it_dense():
    matrix = sparse.random_array((8000, 5000), density=1e-3, format="csr", rng=0)
    adata = AnnData(matrix)
    tracemalloc.start()
    read_representation(adata, "X")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.05 * 8 * np.prod(matrix.shape)


AWKWARD = {
    "one dimension": lambda x: x[:, :1],
    "a constant column": lambda x: np.c_[x, np.full(len(x), 7.0)],
    "duplicate cells": lambda x: x[np.arange(len(x)) // 10 * 10],
    "one point for each time": lambda x: x[np.arange(len(x)) // 40 * 40],
    "disconnected": lambda x: x + 100 * (np.arange(len(x)) // 40)[:, None],
}


@pytest.mark.parametrize("use_rep", ["X_gae", "X_pca"])
@pytest.mark.parametrize("kind", AWKWARD)
def test_degenerate_geometry(kind, use_rep, make_two_lineages, run_gae_embed, run_mioflow):
    adata = make_two_lineages(times=(0, 2), n_cells=40)
    points = adata.obsm["X_pca"] = AWKWARD[kind](adata.obsm["X_pca"])
    run_gae_embed(adata)
    mf.tl.decode_genes(run_mioflow(adata, use_rep=use_rep, growth=use_rep == "X_pca"))
    start, end = points[:40].mean(axis=0), points[40:].mean(axis=0)
    arrived = mf.tl.predict(adata, 2).obsm["X_pca"].mean(axis=0)
    assert np.linalg.norm(arrived - end) < 0.15 * np.linalg.norm(start - end)
    assert np.isfinite(mf.get.gene_trends(adata, "Rise")[["mean", "lower", "upper"]]).all(axis=None)


@pytest.fixture(params=["gae_embed", "mioflow", "holdout"])
def run_fit(request):
    """Each call that learns from a representation."""
    if request.param == "gae_embed":
        return mf.pp.gae_embed
    return lambda adata, **options: getattr(mf.tl, request.param)(adata, "time", **options)


@pytest.mark.parametrize("store", [np.array, sparse.csc_matrix, dask.array.from_array])
def test_nonfinite_cells_are_counted(
    run_fit, store, make_two_lineages, assert_raises_without_mutation
):
    adata = make_two_lineages()
    points = adata.obsm["X_pca"]
    points[3], points[100, 1], points[200, 0] = np.nan, np.inf, -np.inf
    adata.obsm["X_pca"] = store(points)
    with assert_raises_without_mutation(
        adata, ValueError, r"3 cell\(s\) have NaN or infinity in adata.obsm\['X_pca'\]"
    ):
        run_fit(adata, use_rep="X_pca")


@pytest.mark.parametrize(
    ("points", "message"),
    [
        (np.ones((240, 3)), "same coordinates"),
        (np.ones((240, 3, 2)), "cells by dimensions"),
        (np.ones((240, 0)), "cells by dimensions"),
        (np.full((240, 2), "a"), "Expected numbers"),
        (sparse.csr_matrix((240, 10_001)), "10,001 columns.*sc.pp.pca"),
    ],
)
def test_invalid_representation_is_rejected(
    run_fit, points, message, make_two_lineages, assert_raises_without_mutation
):
    adata = make_two_lineages()
    adata.obsm["other"] = points
    with assert_raises_without_mutation(adata, ValueError, message):
        run_fit(adata, use_rep="other")


def test_unknown_key_error_lists_available_keys(
    run_fit, make_two_lineages, assert_raises_without_mutation
):
    adata = make_two_lineages()
    with assert_raises_without_mutation(adata, KeyError, "holds 'X_pca'. Did you mean 'X_pca'"):
        run_fit(adata, use_rep="X_PCA")


def test_missing_input_error_names_the_call(make_two_lineages, assert_raises_without_mutation):
    adata = make_two_lineages()
    with assert_raises_without_mutation(adata, KeyError, r"mf.pp.gae_embed\(adata\)"):
        mf.tl.mioflow(adata, "time")
    adata.obsm["X_umap"] = adata.obsm.pop("X_pca")
    for call in (mf.pp.gae_embed, lambda adata: mf.tl.holdout(adata, "time")):
        with assert_raises_without_mutation(adata, KeyError, r"holds 'X_umap'.*sc.pp.pca\(adata\)"):
            call(adata)


def test_cupy_array_is_copied_to_the_host():
    """The stub has CuPy's module name and its `get` method; CuPy itself needs a GPU."""
    values = np.eye(3)
    array = type("ndarray", (), {"__module__": "cupy", "get": lambda _: values})()
    adata = SimpleNamespace(X=array, obsm={"X_pca": array}, raw=None, n_vars=3, var_names=None)
    np.testing.assert_array_equal(read_matrix(adata, "X_pca"), values)
    assert read_expression(adata, None, None).matrix is values

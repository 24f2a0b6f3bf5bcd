"""Results are invariant to cell order, and to affine changes of time and of coordinates."""

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import mioflow_sc as mf

# Hypothesis always starts with the simplest value, here the identity, so it needs more examples.
seeded = settings(derandomize=True, max_examples=3, deadline=None, database=None)


@pytest.fixture(scope="module")
def cells(make_two_lineages):
    return make_two_lineages(times=(0, 2, 5), n_cells=30)


@pytest.fixture(scope="module", params=["X_gae", "X_pca"])
def run_analysis(request, run_gae_embed, run_mioflow):
    """The five calls, with an autoencoder and without. Only the latter fits growth."""

    def run(adata):
        if request.param == "X_gae":
            run_gae_embed(adata)
        mf.tl.decode_genes(
            run_mioflow(adata, use_rep=request.param, growth=request.param == "X_pca")
        )
        paths, trends = mf.get.trajectories(adata), mf.get.gene_trends(adata, "Rise")
        rates = adata.obs.filter(["mioflow_growth"]).sort_index()
        return {
            "paths": paths.obsm["X_pca"],
            "weights": paths.obs["weight"],
            "times": paths.obs["time"],
            "rates": rates.to_numpy(float),
            "trend": trends[["mean", "lower", "upper"]],
        }

    return run


@pytest.fixture(scope="module")
def expected(cells, run_analysis):
    return run_analysis(cells.copy())


@seeded
@given(seed=st.integers(0, 1000))
def test_order_of_cells(seed, cells, run_analysis, expected, assert_same):
    shuffled = cells[np.random.default_rng(seed).permutation(cells.n_obs)].copy()
    assert_same(run_analysis(shuffled), expected, atol=1e-4)


@seeded
@given(unit=st.floats(1e-3, 1e3), origin=st.floats(-1e3, 1e3))
@example(unit=86_400, origin=-7)
def test_unit_and_origin_of_time(unit, origin, cells, run_analysis, expected, assert_same):
    adata = cells.copy()
    adata.obs["time"] = (adata.obs["time"] + origin) * unit
    actual = run_analysis(adata)
    actual |= {"times": actual["times"] / unit - origin, "rates": actual["rates"] * unit}
    assert_same(actual, expected, atol=1e-3)


@seeded
@given(scale=st.floats(1e-4, 1e4), shift=st.floats(-1e3, 1e3))
@example(scale=1e4, shift=0)
@example(scale=1e-4, shift=1e3)
def test_scale_and_shift_of_coordinates(scale, shift, cells, run_analysis, expected, assert_same):
    adata = cells.copy()
    adata.obsm["X_pca"] = (adata.obsm["X_pca"] + shift) * scale
    actual = run_analysis(adata)
    actual["paths"] = actual["paths"].astype(float) / scale - shift
    assert_same(actual, expected, atol=1e-2)

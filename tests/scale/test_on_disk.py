"""Data on disk gives the results that it gives in memory, and stays on disk."""

import anndata
import pytest
from anndata.experimental import read_lazy

import mioflow_sc as mf
from mioflow_sc.core.arrays.chunks import is_dask

ROUNDING = 1e-5


@pytest.mark.slow
def test_backed_h5ad(atlas, save, run_analysis, report, expected, assert_same):
    adata = anndata.read_h5ad(save(atlas, "h5ad"), backed="r")
    assert_same(report(run_analysis(adata)), expected, atol=ROUNDING)
    assert adata.isbacked
    adata.file.close()


@pytest.mark.parametrize("kind", ["zarr", pytest.param("h5ad", marks=pytest.mark.slow)])
def test_read_lazy(kind, atlas, save, run_analysis, report, expected, assert_same):
    adata = read_lazy(save(atlas, kind))
    assert_same(report(run_analysis(adata)), expected, atol=ROUNDING)
    assert all(map(is_dask, [adata.X, adata.obsm["X_pca"], adata.obsm["X_gae"]]))


@pytest.mark.slow
def test_small_blocks(atlas, in_blocks, run_analysis, report, expected, assert_same):
    assert_same(report(run_analysis(in_blocks(atlas, 37))), expected, atol=ROUNDING)


@pytest.mark.slow
def test_saved_fit_opens_lazily(in_memory, save, report, expected, assert_same):
    assert_same(report(read_lazy(save(in_memory, "zarr"))), expected, atol=ROUNDING)


@pytest.mark.slow
def test_lazy_fit_can_be_saved(atlas, save, run_analysis, report, expected, assert_same):
    adata = run_analysis(read_lazy(save(atlas, "zarr")))
    adata.obs, adata.var = adata.obs.to_memory(), adata.var.to_memory()
    assert_same(report(anndata.read_zarr(save(adata, "zarr"))), expected, atol=ROUNDING)


def test_lazy_copy_and_refit_preserve_other_slots(atlas, save, fast_settings):
    earlier = atlas.copy()
    earlier.obs["mioflow_growth"] = 1.0
    adata = read_lazy(save(earlier, "zarr"))
    copy = mf.tl.mioflow(
        adata, "time", use_rep="X_pca", growth=False, settings=fast_settings, copy=True
    )
    assert is_dask(copy.X)
    assert "mioflow_growth" not in copy.obs.columns
    assert "mioflow_growth" in adata.obs.columns


@pytest.mark.slow
def test_geometry_and_holdout_of_a_lazy_store(atlas, save, fast_settings, assert_same):
    def results(adata):
        for tool in (mf.tl.diffusion_map, mf.tl.phate, mf.tl.condensation):
            tool(adata)
        mf.pl.condensation(adata, show=False)
        mf.tl.holdout(adata, "time", use_rep="X_pca", growth=False, settings=fast_settings)
        actual = {key: adata.obsm[key] for key in ("X_dm", "X_phate", "condensation")}
        return actual | {"scores": adata.uns["mioflow_holdout"]["table"]}

    assert_same(results(read_lazy(save(atlas, "zarr"))), results(atlas.copy()), atol=ROUNDING)


def test_subset_of_a_lazy_store(atlas, save, run_mioflow, assert_same):
    kept = (atlas.obs["arm"] != "b").to_numpy()
    subsets = [each[kept] for each in (read_lazy(save(atlas, "zarr")), atlas.copy())]
    for subset in subsets:
        mf.tl.decode_genes(run_mioflow(subset))
    assert_same(*(mf.get.gene_trends(each, "Rise") for each in subsets), atol=ROUNDING)
    assert is_dask(subsets[0].X)

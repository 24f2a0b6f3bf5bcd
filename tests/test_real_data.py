"""The five calls, with their defaults, on published time courses."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from sklearn.decomposition import KernelPCA

import mioflow_sc as mf

pytestmark = pytest.mark.slow


def run_analysis(adata, time_key="time", use_rep=None, **options):
    mf.pp.gae_embed(adata, use_rep=use_rep)
    mf.tl.mioflow(adata, time_key, **options)
    mf.tl.decode_genes(adata)
    return adata


def trends(adata, genes, times):
    table = mf.get.gene_trends(adata, genes)
    return table.pivot(index="time", columns="gene", values="mean").loc[times, list(genes)]


def means(adata, genes):
    return sc.get.obs_df(adata, [*genes, "time"]).groupby("time").mean()


def test_embryoid_bodies(shared_data):
    adata = run_analysis(sc.read_h5ad(shared_data / "eb.h5ad"), "sample_label")
    observed = means(adata, adata.var_names)
    assert np.abs(trends(adata, adata.var_names, observed.index) - observed).max(axis=None) < 0.3
    assert mf.pl.trajectories(adata, show=False).get_xlabel() == "PHATE 1"
    assert mf.pl.gene_trends(adata, "POU5F1", show=False)[0].get_xlabel() == "Time (days)"


def log_only(adata):
    sc.pp.pca(adata)
    return run_analysis(adata)


def scaled_with_raw(adata):
    adata.raw = adata.copy()
    sc.pp.highly_variable_genes(adata, n_top_genes=adata.n_vars // 5, subset=True)
    adata.X = adata.to_df().to_numpy()
    sc.pp.scale(adata, max_value=10)
    return log_only(adata)


def non_linear(adata):
    sc.pp.pca(adata)
    pcs = adata.obsm.pop("X_pca")
    del adata.varm["PCs"]
    kernel = KernelPCA(30, kernel="rbf", gamma=0.25 / pcs.var(axis=0).sum(), random_state=0)
    adata.obsm["X_kernel"] = kernel.fit_transform(pcs)
    return run_analysis(adata, use_rep="X_kernel")


@pytest.mark.parametrize(
    ("name", "markers"), [("klein_mesc", ["Pou5f1", "Krt8"]), ("packer_worm", [])]
)
def test_three_pipelines_agree_with_the_data_and_each_other(name, markers, shared_data):
    adata = sc.read_h5ad(shared_data / f"{name}.h5ad")
    sc.pp.normalize_total(adata)
    sc.pp.log1p(adata)
    observed = adata.to_df().groupby(adata.obs["time"]).mean()
    genes = pd.Index(markers).union((observed.max() - observed.min()).nlargest(50).index)

    actual = [
        trends(pipeline(adata.copy()), genes, observed.index)
        for pipeline in (log_only, scaled_with_raw, non_linear)
    ]
    for a, b in combinations([observed[genes], *actual], 2):
        assert np.abs(a - b).mean(axis=None) < 0.1
        assert np.abs(a - b).max(axis=None) < 0.5
    for each in actual:
        gaps = np.abs(each - observed[genes])
        print(f"{name}: mean gap {gaps.mean(axis=None):.2f}, largest {gaps.max(axis=None):.2f}")
        assert (gaps[markers] < 0.3).all(axis=None)


def test_stat1_rises_under_interferon_only(shared_data):
    adata = sc.read_h5ad(shared_data / "mcf10a_ligands.h5ad")
    adata = adata[adata.obs["condition"].isin(["ctrl", "IFNG", "PBS"])].copy()
    sc.pp.pca(adata)
    run_analysis(adata, condition_key="condition", baseline="ctrl")
    table = mf.get.gene_trends(adata, "STAT1 (alpha-isoform)")
    trend = table.pivot(index="time", columns="arm", values="mean")
    assert trend.loc[48, "IFNG"] - trend.loc[0, "IFNG"] > 1.5
    assert trend["PBS"].max() - trend.loc[0, "PBS"] < 0.3

import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from anndata import AnnData
from scipy import sparse

import mioflow_sc as mf


def test_every_planted_gene_follows_its_observed_means(differentiation):
    genes = differentiation.var_names[differentiation.var["role"] != "background"]
    means = sc.get.obs_df(differentiation, [*genes, "day"]).groupby("day").mean()
    trends = mf.get.gene_trends(differentiation, genes)
    actual = trends.pivot(index="time", columns="gene", values="mean").loc[means.index, genes]
    assert np.abs(actual - means).max(axis=None) < 0.3
    assert trends["lower"].min() >= 0


def test_local_sparse_marker_is_recovered(fitted_two_lineages):
    corner = (
        (fitted_two_lineages.obs["lane"] == "upper") & (fitted_two_lineages.obs["time"] == 4)
    ).to_numpy()
    counts = np.random.default_rng(0).poisson(corner[:, None], fitted_two_lineages.shape)
    fitted_two_lineages.layers["marker"] = sparse.csr_matrix(counts)
    mf.tl.decode_genes(fitted_two_lineages, layer="marker")
    trends = mf.get.gene_trends(fitted_two_lineages, "Rise", groupby="lane").set_index(
        ["group", "time"]
    )["mean"]
    assert trends["upper", 4] == pytest.approx(counts[corner, 0].mean(), abs=0.2)
    assert trends["lower"].max() < 0.1
    assert trends["upper"].loc[:2].max() < 0.1


@pytest.mark.filterwarnings("ignore:The paths do not reach")
def test_regression_does_not_use_time(fitted_two_lineages, run_mioflow):
    """A gene that marks the day, in cells whose state does not, has nothing to be read from."""
    fitted_two_lineages.obs["time"] = np.random.default_rng(0).permutation(
        fitted_two_lineages.obs["time"]
    )
    fitted_two_lineages.X[:, 3] = fitted_two_lineages.obs["time"]
    mf.tl.decode_genes(run_mioflow(fitted_two_lineages))
    assert mf.get.observed_means(fitted_two_lineages, "Noise")["mean"].tolist() == [0, 1, 2, 4]
    assert mf.get.gene_trends(fitted_two_lineages, "Noise")["r2"].max() < 0.1


def test_constant_genes_are_flat_with_no_goodness_of_fit(fitted_two_lineages):
    fitted_two_lineages.X[:, :2] = [0, 7]
    mf.tl.decode_genes(fitted_two_lineages)
    trends = mf.get.gene_trends(fitted_two_lineages, ["Rise", "Fall"])
    np.testing.assert_allclose(trends["mean"], 7 * (trends["gene"] == "Fall"), atol=1e-4)
    assert trends["r2"].isna().all()


@pytest.mark.slow
def test_twenty_thousand_genes_add_under_30_megabytes(time_course, run_mioflow, tmp_path):
    # Enough cells and dimensions for the gene regression to have its full size.
    rng, times = np.random.default_rng(0), np.repeat([0, 1], 500)
    cells = time_course(rng.normal(times[:, None], 1, (1000, 120)), times)
    values = sparse.random_array((1000, 20_000), density=0.002, format="csr", rng=0)
    var = pd.DataFrame(index=[f"ENSG{i:011}" for i in range(20_000)])
    adata = run_mioflow(AnnData(values, cells.obs, var, obsm=dict(cells.obsm)))
    adata.write_h5ad(before := tmp_path / "before.h5ad")
    mf.tl.decode_genes(adata)
    adata.write_h5ad(after := tmp_path / "after.h5ad")
    assert len(adata.uns["mioflow"]["genes"]["names"]) == 20_000
    assert after.stat().st_size - before.stat().st_size < 30e6

"""Columns of `obs` and `obsm` serve wherever a gene does."""

import numpy as np
import pandas as pd
import pytest

import mioflow_sc as mf


@pytest.fixture
def adata(fitted_two_lineages):
    values = fitted_two_lineages.to_df()
    fitted_two_lineages.obs["score"] = values["Fall"]
    fitted_two_lineages.obsm["protein"] = pd.DataFrame(
        {"CD4": values["Upper"], "Rise": values["Noise"]}
    )
    return fitted_two_lineages


@pytest.mark.parametrize("groupby", [None, "lane"])
@pytest.mark.parametrize("reader", [mf.get.gene_trends, mf.get.observed_means, mf.get.trajectories])
def test_copy_of_a_gene_gives_the_result_of_the_gene(reader, groupby, adata, assert_same):
    actual = reader(adata, ["score", "Rise", "CD4", "protein/Rise"], groupby=groupby)
    expected = reader(adata, ["Fall", "Rise", "Upper", "Noise"], groupby=groupby)
    if reader is mf.get.trajectories:
        np.testing.assert_allclose(actual.X, expected.X, atol=1e-4)
    else:
        assert list(actual["gene"].unique()) == ["score", "Rise", "CD4", "protein/Rise"]
        assert_same(actual.drop(columns="gene"), expected.drop(columns="gene"), atol=1e-4)


def test_prediction_accepts_scores(adata):
    actual = mf.tl.predict(adata, 1.5, genes=["score", "CD4"])
    np.testing.assert_allclose(
        actual.X, mf.tl.predict(adata, 1.5, genes=["Fall", "Upper"]).X, atol=1e-4
    )


def test_score_needs_no_decoded_genes(adata, assert_same):
    expected = mf.get.gene_trends(adata, "score")
    adata.uns["mioflow"] = {k: v for k, v in adata.uns["mioflow"].items() if k != "genes"}
    assert_same(mf.get.gene_trends(adata, "score"), expected, atol=1e-5)
    ax = mf.pl.gene_heatmap(adata, "score", show=False)
    np.testing.assert_allclose(ax.collections[0].get_array()[0, [0, -1]], [1, 0])


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("lane", "numeric column.*`groupby`"),
        ("partial", r"1 cell\(s\) have NaN"),
        ("Fall", "both a gene and a column"),
        ("CD4", "'protein/CD4', 'other/CD4'"),
    ],
)
def test_invalid_or_ambiguous_score_raises(name, message, adata, assert_raises_without_mutation):
    adata.obs["partial"] = np.r_[np.nan, np.ones(adata.n_obs - 1)]
    adata.obs["Fall"] = 1.0
    adata.obsm["other"] = adata.obsm["protein"]
    with assert_raises_without_mutation(adata, ValueError, message):
        mf.get.gene_trends(adata, name)

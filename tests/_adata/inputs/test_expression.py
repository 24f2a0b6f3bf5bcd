"""Which expression is read, and how genes are named."""

import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from anndata import AnnData

import mioflow_sc as mf


def with_genes(adata, values, names):
    var = pd.DataFrame(index=names)
    return AnnData(values, adata.obs, var, obsm=dict(adata.obsm), uns=adata.uns)


@pytest.mark.parametrize(
    ("options", "unit"),
    [
        ({}, "Expression (.raw)"),
        ({"use_raw": True}, "Expression (.raw)"),
        ({"use_raw": False}, "Scaled expression (.X)"),
        ({"layer": "counts"}, "Expression (layer counts)"),
    ],
)
@pytest.mark.filterwarnings("ignore:The argument (use_raw|layer) is deprecated")  # of sc.get.obs_df
def test_units_are_those_of_scanpy(options, unit, fitted_two_lineages):
    fitted_two_lineages.layers["counts"] = 10 * fitted_two_lineages.X
    fitted_two_lineages.raw = fitted_two_lineages.copy()
    sc.pp.scale(fitted_two_lineages, max_value=1.5)
    mf.tl.decode_genes(fitted_two_lineages, **options)
    chosen = options or {"use_raw": True}
    shown = (
        sc.get.obs_df(fitted_two_lineages, ["Rise", "time"], **chosen)
        .groupby("time")["Rise"]
        .mean()
    )

    np.testing.assert_allclose(
        mf.get.observed_means(fitted_two_lineages, "Rise")["mean"], shown, atol=1e-4
    )
    trend = mf.get.gene_trends(fitted_two_lineages, "Rise").set_index("time")["mean"]
    np.testing.assert_allclose(trend[shown.index], shown, atol=0.05 * np.ptp(shown))
    assert fitted_two_lineages.uns["mioflow"]["genes"]["unit"] == unit


@pytest.mark.parametrize("loadings", [None, 0.0, np.nan])
def test_gene_outside_the_pca_has_its_true_trend(loadings, fitted_two_lineages):
    fitted_two_lineages.raw = fitted_two_lineages.copy()
    adata = fitted_two_lineages[:, ["Upper", "Noise"]].copy()
    if loadings is not None:
        adata.varm["PCs"] = np.full((2, 3), loadings)
    mf.tl.decode_genes(adata)
    trend = mf.get.gene_trends(adata, "Fall")
    np.testing.assert_allclose(trend["mean"], 5 - trend["time"], atol=0.25)


def test_poor_fit_shows_in_the_table(fitted_two_lineages):
    r2 = mf.get.gene_trends(fitted_two_lineages, ["Rise", "Noise"]).groupby("gene")["r2"].first()
    assert r2["Rise"] > 0.99
    assert r2["Noise"] < 0.1


READERS = {
    "decode_genes": lambda adata, genes, **options: mf.tl.decode_genes(adata, genes, **options),
    "predict": lambda adata, genes, **options: mf.tl.predict(adata, 1, genes=genes, **options),
    "gene_trends": mf.get.gene_trends,
    "observed_means": mf.get.observed_means,
    "trajectories": mf.get.trajectories,
}


@pytest.mark.parametrize("reader", READERS)
def test_gene_argument_forms(
    reader, fitted_two_lineages, assert_same, assert_raises_without_mutation
):
    def read(genes):
        adata = fitted_two_lineages.copy()
        result = READERS[reader](adata, genes)
        return adata if result is None else result

    for same in ("Rise", ("Rise", "Rise"), pd.Index(["Rise"]), np.array(["Rise"])):
        assert_same(read(same), read(["Rise"]))
    with assert_raises_without_mutation(fitted_two_lineages, KeyError, "Did you mean 'Rise'"):
        READERS[reader](fitted_two_lineages, "RISE")
    with assert_raises_without_mutation(fitted_two_lineages, ValueError, "at least one gene"):
        READERS[reader](fitted_two_lineages, [])
    with assert_raises_without_mutation(
        fitted_two_lineages, KeyError, "'symbol' is not in adata.var"
    ):
        READERS[reader](fitted_two_lineages, "Rise", gene_symbols="symbol")


def test_ensembl_ids_with_symbols(fitted_two_lineages, assert_same):
    adata = with_genes(
        fitted_two_lineages.copy(), fitted_two_lineages.X, [f"ENSG{i}" for i in range(4)]
    )
    adata.var["symbol"] = pd.Categorical(["Rise", "Fall", None, "Noise"])
    adata.raw = adata.copy()
    adata = adata[:, 2:].copy()
    mf.tl.decode_genes(adata, ["Fall", "ENSG2"], gene_symbols="symbol")
    actual = mf.get.gene_trends(adata, "Fall", gene_symbols="symbol")
    assert_same(actual, mf.get.gene_trends(fitted_two_lineages, "Fall"), atol=1e-5)
    assert_same(mf.get.gene_trends(adata, "ENSG1")["mean"], actual["mean"])


def test_gene_that_was_not_decoded_names_the_call(
    fitted_two_lineages, assert_raises_without_mutation
):
    mf.tl.decode_genes(fitted_two_lineages, "Rise")
    with assert_raises_without_mutation(
        fitted_two_lineages, KeyError, "'Fall' is not in the decoded genes.*mf.tl.decode_genes"
    ):
        mf.get.gene_trends(fitted_two_lineages, "Fall")


@pytest.mark.filterwarnings("ignore:Variable names are not unique")
def test_duplicate_gene_raises_only_if_requested(
    fitted_two_lineages, assert_same, assert_raises_without_mutation
):
    adata = with_genes(
        fitted_two_lineages.copy(), fitted_two_lineages.X, ["Rise", "Twin", "Twin", "Noise"]
    )
    adata.var["id"] = fitted_two_lineages.var_names
    mf.tl.decode_genes(adata)
    assert_same(mf.get.gene_trends(adata, "Rise"), mf.get.gene_trends(fitted_two_lineages, "Rise"))
    by_id = mf.get.gene_trends(adata, ["Fall", "Upper"], gene_symbols="id")
    assert_same(by_id, mf.get.gene_trends(fitted_two_lineages, ["Fall", "Upper"]))
    with assert_raises_without_mutation(
        adata, ValueError, "'Twin' is in the decoded genes more than once"
    ):
        mf.get.gene_trends(adata, "Twin")
    # With the twins swapped, nothing says which stored gene has which id.
    with pytest.raises(KeyError, match="'Fall' is not in"):
        mf.get.gene_trends(adata[:, [2, 1, 0]], "Fall", gene_symbols="id")


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"layer": "counts"}, KeyError, "'counts' is not in adata.layers, which holds nothing"),
        ({"use_raw": True}, KeyError, "adata.raw is empty"),
        ({"use_raw": True, "layer": "counts"}, ValueError, "found both"),
    ],
)
def test_missing_matrix_is_rejected(
    options, error, message, fitted_two_lineages, assert_raises_without_mutation
):
    with assert_raises_without_mutation(fitted_two_lineages, error, message):
        mf.tl.decode_genes(fitted_two_lineages, **options)


def test_genes_that_are_not_finite_are_named(fitted_two_lineages, assert_raises_without_mutation):
    fitted_two_lineages.X[5, 1] = np.nan
    with assert_raises_without_mutation(
        fitted_two_lineages, ValueError, r"1 gene\(s\) have NaN.*'Fall'"
    ):
        mf.tl.decode_genes(fitted_two_lineages)
    mf.tl.decode_genes(fitted_two_lineages, "Rise")


@pytest.mark.parametrize("reader", ["predict", "trajectories", "gene_trends"])
def test_result_that_is_too_large_is_rejected(
    reader, fitted_two_lineages, assert_raises_without_mutation, monkeypatch
):
    monkeypatch.setattr("mioflow_sc.core.arrays.chunks.MAX_DENSE_BYTES", 900)
    with assert_raises_without_mutation(
        fitted_two_lineages, ValueError, "The result would be.*fewer"
    ):
        READERS[reader](fitted_two_lineages, fitted_two_lineages.var_names)


def test_numbered_raw_genes_from_seurat(
    fitted_two_lineages, assert_same, assert_raises_without_mutation
):
    expected = mf.get.gene_trends(fitted_two_lineages, "Rise")
    raw = fitted_two_lineages.copy()
    raw.var_names = ["0", "1", "2", "3"]
    fitted_two_lineages.raw = raw
    with assert_raises_without_mutation(
        fitted_two_lineages, ValueError, r"adata\.raw.*`use_raw=False`"
    ):
        mf.tl.decode_genes(fitted_two_lineages)
    raw.var["_index"] = fitted_two_lineages.var_names
    fitted_two_lineages.raw = raw
    mf.tl.decode_genes(fitted_two_lineages)
    assert_same(mf.get.gene_trends(fitted_two_lineages, "Rise"), expected)

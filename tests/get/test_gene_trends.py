import numpy as np
import pandas as pd
import pytest
import scanpy as sc

import mioflow_sc as mf


def test_trends_keep_real_time(fitted_two_lineages):
    trends = mf.get.gene_trends(fitted_two_lineages, ["Rise", "Fall"])
    assert list(trends.columns[:6]) == ["gene", "time", "mean", "lower", "upper", "group"]
    truth = np.where(trends["gene"] == "Rise", 1 + trends["time"], 5 - trends["time"])
    np.testing.assert_allclose(trends["mean"], truth, atol=0.25)


@pytest.mark.parametrize("at", ["start", "end"])
def test_groupby_separates_modes_within_band(at, fitted_two_lineages):
    whole = mf.get.gene_trends(fitted_two_lineages, "Upper")
    np.testing.assert_allclose(whole[["lower", "mean", "upper"]] - [0, 1.5, 3], 0, atol=0.25)
    split = mf.get.gene_trends(fitted_two_lineages, "Upper", groupby="lane", at=at)
    np.testing.assert_allclose(split["mean"], 3 * (split["group"] == "upper"), atol=0.1)
    assert (split["n_paths"] == 30).all()


def test_path_takes_the_group_of_its_start_or_its_end(differentiation):
    def groups(at):
        return set(
            mf.get.gene_trends(differentiation, "Stem1", groupby="cell_type", at=at)["group"]
        )

    assert groups("start") == {"progenitor"}
    assert groups("end") == set(differentiation.obs["true_fate"])


def pivot_trends(trends, column="mean"):
    return trends.pivot(index="time", columns="gene", values=column)


def test_trends_pass_through_measured_means(differentiation):
    genes = list(differentiation.var_names[::7])
    expected = sc.get.obs_df(differentiation, [*genes, "day"]).groupby("day").mean()
    trends = mf.get.gene_trends(differentiation, genes)
    np.testing.assert_allclose(pivot_trends(trends).loc[expected.index, genes], expected, atol=1e-5)
    assert trends[["mean", "lower", "model_lower"]].min(axis=None) >= 0
    assert not trends["poor_fit"].any()


@pytest.mark.parametrize(("at", "slot"), [("end", "mioflow_fates"), ("start", "mioflow_origins")])
def test_lineage_means_are_weighted_by_chain_probabilities(at, slot, differentiation):
    adata = differentiation[:, ["NeuronEarly1", "NeuronLate15", "Wave5"]].copy()
    mf.tl.fates(adata, "true_fate", backward=at == "start", blur=2, rng=3)
    weights = adata.obsm[slot]["neuron"].astype(float)
    totals = (
        adata.to_df().mul(weights, axis=0).assign(n_cells=weights).groupby(adata.obs["day"]).sum()
    )
    expected = totals[adata.var_names].div(totals["n_cells"], axis=0)
    arguments = {"genes": adata.var_names, "groupby": "true_fate", "at": at}
    trends = mf.get.gene_trends(adata, **arguments).query("group == 'neuron'")
    points = mf.get.observed_means(adata, **arguments).query("group == 'neuron'")
    np.testing.assert_allclose(pivot_trends(trends).loc[expected.index], expected, atol=1e-4)
    np.testing.assert_allclose(pivot_trends(points), expected, atol=1e-4)
    np.testing.assert_allclose(
        pivot_trends(points, "n_cells")["Wave5"], totals["n_cells"], rtol=1e-4
    )


def test_three_extreme_outliers_hardly_change_trends(make_two_lineages, run_mioflow):
    clean = make_two_lineages(n_cells=100)
    corrupted = clean.copy()
    corrupted.obsm["X_pca"][[5, 150, 151]] += [[500, 0, 0], [0, 800, 0], [0, 0, -300]]
    corrupted.X[[5, 150, 151]] = 1000
    expected, actual = (
        mf.get.gene_trends(
            mf.tl.decode_genes(run_mioflow(adata), copy=True), ["Rise", "Upper"], groupby="lane"
        )
        for adata in (clean, corrupted)
    )
    np.testing.assert_allclose(actual["mean"], expected["mean"], atol=0.15)


def test_lineage_of_a_dropped_gene_raises(fitted_two_lineages):
    with pytest.raises(KeyError, match="does not hold 'Rise'"):
        mf.get.gene_trends(fitted_two_lineages[:, ["Fall"]], "Rise", groupby="lane")


def test_trends_equal_weighted_path_statistics(treatment):
    paths = sc.get.obs_df(
        mf.get.trajectories(treatment, "Resist1"), ["Resist1", "arm", "time", "weight"]
    )
    trends = mf.get.gene_trends(treatment, "Resist1").set_index(["arm", "time"])
    for row, own in paths.groupby(["arm", "time"], observed=True):
        values, weights = own["Resist1"].to_numpy(), own["weight"].to_numpy(float)
        band = np.quantile(values, [0.1, 0.9], weights=weights, method="inverted_cdf")
        assert trends.loc[row, "mean"] == pytest.approx(weights @ values / weights.sum(), abs=1e-4)
        np.testing.assert_allclose(
            trends.loc[row, ["lower", "upper"]].astype(float), band, atol=0.01
        )


@pytest.mark.parametrize(
    ("upper", "lower", "names"),
    [(1, 0, ["0", "1"]), ("NK/T", "_é$", ["NK/T", "_é$"]), ("T", None, ["T", "NA"])],
)
def test_groups_of_any_type(upper, lower, names, fitted_two_lineages):
    fitted_two_lineages.obs["kind"] = pd.Series([upper, lower] * 120, fitted_two_lineages.obs_names)
    trends = mf.get.gene_trends(fitted_two_lineages, "Upper", groupby="kind").groupby(
        "group", sort=False
    )["mean"]
    assert list(trends.mean().index) == names
    assert trends.mean().idxmax() == str(upper)


def test_invalid_arguments_are_rejected(fitted_two_lineages, assert_raises_without_mutation):
    with assert_raises_without_mutation(fitted_two_lineages, ValueError, "'start' or 'end'"):
        mf.get.gene_trends(fitted_two_lineages, "Rise", groupby="lane", at="middle")
    with assert_raises_without_mutation(fitted_two_lineages, KeyError, "Did you mean 'lane'"):
        mf.get.gene_trends(fitted_two_lineages, "Rise", groupby="lanes")

import anndata as ad
import numpy as np
import pytest
import scanpy as sc

import mioflow_sc as mf


def test_change_has_the_true_size_sign_and_peak(fitted_two_lineages):
    mf.tl.rank_genes(fitted_two_lineages)
    table = mf.get.ranked_genes(fitted_two_lineages).set_index("gene")
    assert set(table.index[:2]) == {"Rise", "Fall"}
    np.testing.assert_allclose(table.loc[["Rise", "Fall", "Upper"], "effect"], [4, -4, 0], atol=0.4)
    assert list(table.loc[["Rise", "Fall"], "peak_time"]) == [4, 0]
    assert list(table)[:6] == ["rank", "effect", "peak_time", "r2", "group", "arm"]


def test_transient_genes_rank_first_with_true_peak_times(differentiation):
    mf.tl.rank_genes(differentiation)
    top = mf.get.ranked_genes(differentiation, "transient", n_genes=25).set_index("gene")
    truth = differentiation.var.loc[top.index]
    assert (truth["role"] == "transient").all()
    assert (top["peak_time"] - truth["peak_day"]).abs().median() < 0.4


def test_early_genes_predict_fate_and_late_genes_change_with_it(differentiation):
    mf.tl.rank_genes(differentiation, "cell_type")
    for fate in ("neuron", "muscle", "endoderm"):
        early = mf.get.ranked_genes(differentiation, "fate", group=fate, n_genes=6)
        assert early["gene"].str.startswith(f"{fate.title()}Early").all()
        assert (early["early_time"] == 0).all()
        risen = mf.get.ranked_genes(differentiation, group=fate).query("effect > 0")
        assert risen["gene"].iloc[0].startswith(f"{fate.title()}Late")


def test_effects_equal_measured_differences_and_trends(differentiation):
    mf.tl.fates(differentiation, "cell_type")
    mf.tl.rank_genes(differentiation, "cell_type")
    early = differentiation[differentiation.obs["day"] == 0]
    weights = early.obsm["mioflow_fates"]["neuron"].to_numpy(float)
    drivers = mf.get.ranked_genes(differentiation, "fate", group="neuron")
    values = early.to_df()[drivers["gene"]]
    expected = np.average(values, 0, weights) - np.average(values, 0, 1 - weights)
    np.testing.assert_allclose(drivers["effect"], expected, atol=1e-4)

    changes = mf.get.ranked_genes(differentiation, group="neuron").iloc[::30].set_index("gene")
    trends = mf.get.gene_trends(differentiation, changes.index, groupby="cell_type")
    ranges = trends.query("group == 'neuron'").groupby("gene")["mean"].agg(np.ptp)
    np.testing.assert_allclose(changes["effect"].abs(), ranges[changes.index], atol=1e-5)

    is_significant = drivers.set_index("gene")["significant"]
    assert is_significant.filter(like="NeuronEarly").all()
    assert is_significant.filter(like="Background").mean() < 0.03


@pytest.mark.parametrize("fixture", ["fitted_two_lineages", "differentiation"])
def test_no_survival_driver_without_selection(fixture, request):
    adata = request.getfixturevalue(fixture)
    mf.tl.rank_genes(adata)
    assert not mf.get.ranked_genes(adata, "survival")["significant"].any()


def test_permuted_terminal_labels_give_no_significant_driver(differentiation):
    """The weights remain a function of state, so a test with fixed weights would find drivers."""
    labels = differentiation.obs["true_fate"].to_numpy()
    differentiation.obs["null"] = np.random.default_rng(0).permutation(labels)
    mf.tl.rank_genes(differentiation, "null")
    assert not mf.get.ranked_genes(differentiation, "fate")["significant"].any()


def test_driver_of_one_replicate_is_not_significant(make_two_lineages, run_mioflow):
    adata = make_two_lineages(times=(0, 1), n_cells=180)
    adata.obs["mouse"] = np.arange(adata.n_obs) % 3
    adata.X[:, 3] += 2 * adata.X[:, 2] * (adata.obs["mouse"] == 0)
    significant = {}
    for sample_key in (None, "mouse"):
        mf.tl.decode_genes(run_mioflow(adata, sample_key=sample_key))
        mf.tl.rank_genes(adata, "lane")
        table = mf.get.ranked_genes(adata, "fate", group="upper")
        significant[sample_key] = set(table.loc[table["significant"], "gene"])
    assert significant == {None: {"Upper", "Noise"}, "mouse": {"Upper"}}


def test_only_changing_genes_are_significant_and_dropped_genes_are_omitted(fitted_two_lineages):
    adata = fitted_two_lineages[:, ["Noise", "Upper", "Rise"]].copy()
    mf.tl.rank_genes(adata)
    table = mf.get.ranked_genes(adata).set_index("gene")
    assert table["significant"].to_dict() == {"Rise": True, "Upper": False, "Noise": False}
    assert table.loc["Rise", "ci_lower"] < 4 < table.loc["Rise", "ci_upper"]
    assert not mf.get.ranked_genes(adata, "transient")["significant"].any()


def test_early_cells_can_be_chosen(fitted_two_lineages):
    mf.tl.rank_genes(fitted_two_lineages, "lane", early=2)
    best = mf.get.ranked_genes(fitted_two_lineages, "fate", group="upper").iloc[0]
    assert (best["gene"], best["early_time"]) == ("Upper", 2)
    assert best["effect"] == pytest.approx(3, abs=0.1)


def test_resistance_genes_predict_survival_only_under_drug(treatment):
    mf.tl.rank_genes(treatment)
    drug, control = (
        mf.get.ranked_genes(treatment, "survival", arm=arm, n_genes=20)
        for arm in ("drug", "control")
    )
    assert set(treatment.var.query("role == 'resistance'").index) <= set(drug["gene"])
    assert control["effect"].max() < 0.2 * drug["effect"].max()


def test_ranking_uses_gene_symbols(fitted_two_lineages):
    fitted_two_lineages.var["symbol"] = fitted_two_lineages.var_names.str.upper()
    mf.tl.rank_genes(fitted_two_lineages)
    assert set(
        mf.get.ranked_genes(fitted_two_lineages, n_genes=2, gene_symbols="symbol")["gene"]
    ) == {
        "RISE",
        "FALL",
    }


def test_last_time_point_is_rejected_as_early(fitted_two_lineages, assert_raises_without_mutation):
    with assert_raises_without_mutation(fitted_two_lineages, ValueError, "before the last"):
        mf.tl.rank_genes(fitted_two_lineages, "lane", early=4)


@pytest.mark.parametrize(
    ("options", "error", "match"),
    [
        ({"by": "fate"}, KeyError, "with a `groupby`"),
        ({"by": "p"}, ValueError, "`by`"),
        ({"group": "upper"}, KeyError, "groups ranked"),
        ({"n_genes": 0}, ValueError, "`n_genes`"),
    ],
)
def test_missing_ranking_error_names_the_call(fitted_two_lineages, options, error, match):
    mf.tl.rank_genes(fitted_two_lineages)
    with pytest.raises(error, match=match):
        mf.get.ranked_genes(fitted_two_lineages, **options)


@pytest.mark.slow
def test_stat1_rises_under_interferon_and_not_under_pbs(shared_data):
    adata = ad.read_h5ad(shared_data / "mcf10a_ligands.h5ad")
    adata = adata[adata.obs["condition"].isin(["ctrl", "IFNG", "PBS"])].copy()
    sc.pp.pca(adata)
    mf.pp.gae_embed(adata)
    mf.tl.mioflow(adata, "time", condition_key="condition", baseline="ctrl")
    mf.tl.decode_genes(adata)
    curves = mf.get.gene_trends(adata, "STAT1 (alpha-isoform)").groupby("arm")["mean"]
    rise = curves.last() - curves.first()
    assert rise["IFNG"] > 1
    assert rise["PBS"] < 0.2

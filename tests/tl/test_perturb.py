import numpy as np
import pytest

import mioflow_sc as mf


def compute_mean_shifts(adata, genes, groupby="cell_type", **options):
    mf.tl.perturb(adata, genes, groupby=groupby, **options)
    return mf.get.perturbation(adata).groupby("fate", observed=True)["shift"].mean()


@pytest.mark.slow
def test_fate_gene_moves_cells_five_times_as_much_as_a_random_one(differentiation):
    raised = differentiation[differentiation.obs["day"] == 0].to_df().mean() + 2
    others = differentiation.var.query("role != 'early_fate'").sample(6, random_state=0).index
    background = np.mean(
        [compute_mean_shifts(differentiation, {gene: raised[gene]}).abs() for gene in others]
    )
    for fate in ("neuron", "muscle", "endoderm"):
        gene = f"{fate.title()}Early1"
        assert compute_mean_shifts(differentiation, {gene: raised[gene]})[fate] > 5 * background
    assert not differentiation.uns["mioflow"]["perturbation"]["map_fitted"]


def test_knockout_lowers_fate_probability(differentiation):
    actual = compute_mean_shifts(differentiation, {f"MuscleEarly{i}": 0 for i in range(1, 7)})
    assert actual["muscle"] < -0.15
    assert actual.sum() == pytest.approx(0, abs=1e-5)


def test_setting_a_gene_to_its_value_changes_nothing(differentiation):
    cell = differentiation.obs.query("day == 1").index[0]
    value = differentiation[cell, "NeuronEarly1"].to_df().iloc[0, 0]
    assert (
        compute_mean_shifts(differentiation, {"NeuronEarly1": value}, cells=cell).abs().max() < 1e-5
    )
    mf.tl.fates(differentiation, "cell_type")
    expected = differentiation.obsm["mioflow_fates"].loc[cell]
    np.testing.assert_allclose(
        mf.get.perturbation(differentiation)["unperturbed"], expected, atol=1e-4
    )


def test_regression_replaces_missing_loadings(differentiation):
    expected = compute_mean_shifts(differentiation, {"NeuronEarly1": 4})
    del differentiation.varm["PCs"]
    np.testing.assert_allclose(
        compute_mean_shifts(differentiation, {"NeuronEarly1": 4}), expected, atol=0.01
    )
    assert differentiation.uns["mioflow"]["perturbation"]["map_fitted"]


def test_loadings_of_another_matrix_are_not_used(differentiation):
    expected = compute_mean_shifts(differentiation, {"NeuronEarly1": 4})
    differentiation.layers["tenfold"] = 10 * differentiation.X
    actual = compute_mean_shifts(differentiation, {"NeuronEarly1": 40}, layer="tenfold")
    np.testing.assert_allclose(actual, expected, atol=0.01)


def test_poor_map_is_rejected(fitted_two_lineages, assert_raises_without_mutation):
    fitted_two_lineages.X = np.random.default_rng(0).random(fitted_two_lineages.shape, np.float32)
    with assert_raises_without_mutation(fitted_two_lineages, ValueError, "explain at least 50%"):
        mf.tl.perturb(fitted_two_lineages, {"Upper": 3}, groupby="lane")


def test_gene_outside_the_pca_is_rejected(differentiation, assert_raises_without_mutation):
    differentiation.varm["PCs"][differentiation.var_names == "Background1"] = np.nan
    with assert_raises_without_mutation(differentiation, ValueError, "made without 'Background1'"):
        mf.tl.perturb(differentiation, {"Background1": 3}, groupby="cell_type")


def test_resistance_genes_increase_growth_only_under_drug(treatment):
    cells = treatment.obs.eval("day == 0 and state == 'sensitive'")
    resistant = (
        treatment[treatment.obs["state"] == "resistant"].to_df().filter(like="Resist").mean()
    )
    ratios = {}
    for arm in ("control", "drug"):
        assert (
            compute_mean_shifts(treatment, dict(resistant), "state", cells=cells, arm=arm)[
                "resistant"
            ]
            > 0.5
        )
        table = mf.get.perturbation(treatment)
        assert set(table["arm"]) == {arm}
        ratios[arm] = table["growth_ratio"].median()
    assert ratios["drug"] > 10
    assert 0.4 < ratios["control"] < 2.5


def test_sustained_knockout_acts_on_a_gene_that_is_expressed_later(make_two_lineages, run_mioflow):
    adata = make_two_lineages(times=(0, 1, 2))
    is_upper_later = adata.obs.eval("lane == 'upper' and time > 0").to_numpy(np.float32)
    adata.X[:, 2] = 3 * is_upper_later
    adata.obsm["X_pca"] = adata.X[:, [0, 2]].copy()
    run_mioflow(adata)
    once = compute_mean_shifts(adata, {"Upper": 0}, "lane")
    sustained = compute_mean_shifts(adata, {"Upper": 0}, "lane", sustained=True)
    assert once["upper"] == 0
    assert sustained["upper"] == pytest.approx(-0.5, abs=0.03)


@pytest.mark.parametrize("sustained", [False, True])
def test_screen_equals_separate_calls(fitted_two_lineages, sustained):
    adata = fitted_two_lineages
    genes = {"Upper": 3.0, "Rise": 0.0, "Noise": 0.0}
    options = {"groupby": "lane", "sustained": sustained, "cells": adata.obs["time"] < 2}
    mf.tl.perturb(adata, genes, screen=True, **options)
    screen = mf.get.perturbation(adata).set_index(["gene", "fate"])
    for gene, value in genes.items():
        expected = compute_mean_shifts(adata, {gene: value}, **options)
        np.testing.assert_allclose(screen.loc[gene, "shift"], expected, atol=1e-5)


def test_screen_ranks_planted_fate_genes_first(differentiation):
    is_planted = differentiation.var_names.str.startswith("MuscleEarly")
    is_background = differentiation.var_names.str.startswith("Background")
    # More genes than one batch holds, with the planted ones in the last batch.
    planted = differentiation.var_names[is_planted]
    genes = dict.fromkeys([*differentiation.var_names[is_background][:45], *planted], 0)
    cells = differentiation.obs["day"] == np.unique(differentiation.obs["day"])[-3]
    options = {"cells": cells, "sustained": True, "screen": True}
    mf.tl.perturb(differentiation, genes, groupby="cell_type", **options)
    muscle = mf.get.perturbation(differentiation).query("fate == 'muscle'")
    assert set(muscle.nsmallest(len(planted), "shift")["gene"]) == set(planted)


def test_screen_has_rows_for_each_arm(treatment):
    cells = treatment.obs["day"] == 5
    mf.tl.perturb(treatment, {"Resist1": 0}, groupby="state", cells=cells, screen=True)
    table = mf.get.perturbation(treatment).query("fate == 'resistant'").set_index("arm")
    assert table.loc["control", "unperturbed"] < 0.1 < 0.4 < table.loc["drug", "unperturbed"]


def test_oversized_screen_is_rejected(fitted_two_lineages, assert_raises_without_mutation):
    genes = dict.fromkeys(map(str, range(2001)), 0)
    with assert_raises_without_mutation(fitted_two_lineages, ValueError, "at most 2,000 `genes`"):
        mf.tl.perturb(fitted_two_lineages, genes, groupby="lane", screen=True)


@pytest.mark.parametrize(
    ("genes", "cells", "error", "match"),
    [
        (["Upper"], None, TypeError, "`genes` to be Mapping"),
        ({"Upper": np.nan}, None, ValueError, "name: finite value"),
        ({}, None, ValueError, "at least one gene"),
        ({"upper": 0}, None, KeyError, "Did you mean 'Upper'"),
        ({"Upper": 0}, "c239", ValueError, "last time point"),
    ],
)
def test_bad_input_is_rejected(
    fitted_two_lineages, assert_raises_without_mutation, genes, cells, error, match
):
    with assert_raises_without_mutation(fitted_two_lineages, error, match):
        mf.tl.perturb(fitted_two_lineages, genes, groupby="lane", cells=cells)

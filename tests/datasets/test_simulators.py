import anndata as ad
import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import cross_val_score

from mioflow_sc import datasets
from mioflow_sc.datasets import _lineage

SIMULATORS = [datasets.petal, datasets.simulate_differentiation, datasets.simulate_treatment]


@pytest.fixture(scope="module")
def differentiation():
    return datasets.simulate_differentiation()


@pytest.fixture(scope="module")
def treatment():
    return datasets.simulate_treatment()


def get_counts(adata):
    """Return a dense DataFrame; `to_df` is sparse in some versions of anndata."""
    return pd.DataFrame(adata.X.toarray(), adata.obs_names, adata.var_names)


def compute_log_expression(adata):
    counts = get_counts(adata)
    return np.log1p(1000 * counts.div(counts.sum(axis=1), axis=0))


def get_genes(adata, role):
    return adata.var_names[adata.var["role"] == role]


@pytest.mark.parametrize("simulate", SIMULATORS)
def test_output_is_seeded_labeled_and_serializable(simulate, tmp_path):
    adata = simulate(n_cells=101)
    assert adata.n_obs == 101
    assert adata.uns["source"].startswith("Simulated")
    adata.write_h5ad(tmp_path / "simulated.h5ad")
    saved = ad.read_h5ad(tmp_path / "simulated.h5ad").to_df().to_numpy()
    assert np.array_equal(saved, simulate(n_cells=101, rng=np.random.default_rng(0)).to_df())
    assert not np.array_equal(saved, simulate(n_cells=101, rng=1).to_df())
    with pytest.raises(ValueError, match="at least one cell"):
        simulate(n_cells=3)


@pytest.mark.parametrize("simulate", SIMULATORS[1:])
def test_counts_are_sparse_and_the_smallest_size_has_every_role(simulate):
    adata = simulate(n_cells=50, n_genes=40)
    assert adata.shape == (50, 40)
    assert sparse.issparse(adata.X)
    assert np.array_equal(adata.X.data, np.abs(adata.X.data.round()))
    assert adata.var["role"].nunique() >= 5
    with pytest.raises(ValueError, match=">= 40"):
        simulate(n_genes=39)


@pytest.mark.parametrize(
    ("simulate", "arguments"),
    [
        (datasets.petal, {"n_cells": 10**9}),
        (datasets.petal, {"noise": np.nan}),
        (datasets.branching_tree, {"n_cells": 10**7, "n_dims": 10**4}),
        (datasets.simulate_differentiation, {"n_cells": 10**7, "n_genes": 10**4}),
        (datasets.simulate_treatment, {"n_replicates": 0}),
    ],
)
def test_out_of_range_argument_raises(simulate, arguments):
    with pytest.raises(ValueError, match=list(arguments)[-1]):
        simulate(**arguments)


def test_petal_paths_split_and_merge():
    adata = datasets.petal(noise=0)
    assert (pd.crosstab(adata.obs["time"], adata.obs["petal"]) == 40).all(axis=None)
    east = adata[adata.obs["petal"] == "east"]
    points = east.to_df().assign(width=lambda xy: xy["y"].abs()).groupby(east.obs["time"]).mean()
    np.testing.assert_allclose(points["x"], [0.1, 0.3, 0.5, 0.7, 0.9], atol=0.03)
    np.testing.assert_allclose(points["y"], 0, atol=0.02)
    assert points.loc[3, "width"] > 2 * points.loc[[1, 5], "width"].max()


def test_progenitors_differentiate_into_three_fates(differentiation):
    obs = differentiation.obs
    assert set(obs.loc[obs["day"] == 0, "cell_type"]) == {"progenitor"}
    last = obs[obs["day"] == 9]
    assert list(last["cell_type"]) == list(last["true_fate"])
    np.testing.assert_allclose(last["true_fate"].value_counts(normalize=True), 1 / 3, atol=0.06)


@pytest.mark.parametrize(("position", "step"), [((0, 0), 0), ((0.1, 0.3), 10), ((-0.2, 0.15), 40)])
def test_fate_probabilities_match_monte_carlo(position, step):
    rng = np.random.default_rng(0)
    paths = np.tile(np.array(position, dtype=float), (20_000, 1))
    exact = _lineage.compute_fate_probabilities(paths[:1], np.array([step]), np.array([0]))[0]
    for current_step in range(step, _lineage.COMMITMENT_STEP):
        paths = _lineage.step_euler_maruyama(paths, current_step, rng)
    fractions = np.bincount(_lineage.compute_fate_bias(paths).argmax(axis=1), minlength=3) / len(
        paths
    )
    np.testing.assert_allclose(exact, fractions, atol=0.012)


def test_true_fates_are_graded_and_calibrated(differentiation):
    early = differentiation[differentiation.obs["day"] <= 1]
    predicted = early.obsm["true_fates"].to_numpy()
    realized = pd.get_dummies(early.obs["true_fate"]).to_numpy()
    np.testing.assert_allclose(predicted.sum(axis=1), 1)
    for low in (0, 0.25, 0.5, 0.75):
        within = (predicted >= low) & (predicted < low + 0.25)
        assert within.sum() > 200
        assert realized[within].mean() == pytest.approx(predicted[within].mean(), abs=0.06)


def test_early_fate_genes_and_no_others_predict_fate_on_day_0(differentiation):
    first = differentiation[differentiation.obs["day"] == 0]
    expression = compute_log_expression(first)
    fate = first.obs["true_fate"].cat.codes

    def compute_accuracy(role):
        genes = expression[get_genes(first, role)]
        return cross_val_score(LinearDiscriminantAnalysis(), genes, fate).mean()

    bayes_accuracy = first.obsm["true_fates"].max(axis=1).mean()
    assert 0.6 < bayes_accuracy < 0.8
    assert compute_accuracy("early_fate") > bayes_accuracy - 0.07
    assert max(compute_accuracy("late_marker"), compute_accuracy("transient")) < 0.42
    for gene in get_genes(first, "early_fate"):
        correlation = first.obsm["true_fates"].corrwith(expression[gene])
        assert correlation.idxmax() == first.var.loc[gene, "fate"]


def test_gene_peaks_match_var_annotation(differentiation):
    counts = get_counts(differentiation)
    var = differentiation.var
    obs = differentiation.obs
    peak = counts.groupby(obs["day"]).mean().idxmax()
    timed = var["role"].isin(["stem", "transient"])
    assert ((peak - var["peak_day"])[timed].abs() <= 1.2).all()
    late = get_genes(differentiation, "late_marker")
    by_type = counts[late].groupby(obs["cell_type"], observed=True).mean()
    assert list(by_type.idxmax()) == list(var.loc[late, "fate"])
    assert (counts[late] > 0).mean().min() < 0.05


def test_treatment_has_three_replicates_per_condition_and_day(treatment):
    design = treatment.obs.groupby(["condition", "day"], observed=True)["sample"].nunique()
    arms = {(arm, day): 3 for arm in ("control", "drug") for day in (2, 5, 7)}
    assert design.to_dict() == {("baseline", 0): 3} | arms


def test_later_samples_are_the_baseline_reweighted_by_its_growth():
    adata = datasets.simulate_treatment(n_cells=70_000, n_genes=40)
    start = adata[adata.obs["day"] == 0]
    for arm, day, size, fraction in adata.uns["true_population"].to_numpy()[1:]:
        weight = np.exp(day * start.obsm["true_growth_by_arm"][arm])
        later = adata.obs[(adata.obs["condition"] == arm) & (adata.obs["day"] == day)]
        assert weight.mean() == pytest.approx(size, rel=0.12)
        assert (later["state"] == "resistant").mean() == pytest.approx(fraction, abs=0.015)
        expected = np.average(start.obs["true_resistance"], weights=weight)
        assert later["true_resistance"].mean() == pytest.approx(expected, abs=0.12)


def test_only_the_drug_selects(treatment):
    fraction = treatment.uns["true_population"].set_index(["condition", "day"])["resistant_share"]
    assert fraction["baseline", 0] == pytest.approx(0.05)
    assert fraction["control", 7] < 0.05
    assert fraction["drug", 7] == pytest.approx(0.77, abs=0.01)


def test_resistance_genes_correlate_with_growth_rate(treatment):
    cells = treatment[(treatment.obs["condition"] == "drug") & (treatment.obs["day"] == 2)]
    expression = compute_log_expression(cells)
    resistance_genes = get_genes(cells, "resistance")
    correlation = expression.loc[:, expression.std() > 0].corrwith(cells.obs["true_growth"])
    assert set(correlation.nlargest(len(resistance_genes)).index) == set(resistance_genes)
    sensitive = cells.obs["state"] == "sensitive"
    score = expression[resistance_genes].mean(axis=1)
    assert stats.spearmanr(score[sensitive], cells.obs["true_growth"][sensitive]).statistic > 0.8


def test_the_drug_shifts_both_states(treatment):
    last = treatment[treatment.obs["day"] == 7]
    induced = get_counts(last)[get_genes(last, "drug_induced")].mean(axis=1)
    means = induced.groupby([last.obs["condition"], last.obs["state"]], observed=True).mean()
    assert (means["drug"] > 2 * means["control"]).all()

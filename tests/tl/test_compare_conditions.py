import logging

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import mioflow_sc as mf

N_CELLS = 20
GENES = [f"g{index}" for index in range(40)]


def get_contrasts(adata, reference="control", **options):
    mf.tl.compare_conditions(adata, reference, **options)
    return mf.get.condition_contrasts(adata).set_index("gene")


@pytest.fixture(scope="module")
def fit_design(run_mioflow):
    """Simulate and fit `{condition: times}`, with mice that are sampled at every time.

    Each mouse has an effect on every gene. Outside the control, `g0` is higher by 3 from time 2.
    """
    settings = mf.tl.FlowSettings(warm_start_steps=2, local_steps=0, global_steps=0, n_paths=8)

    def fit(design, n_mice=3, **options):
        rng = np.random.default_rng(0)
        rows = [
            (name, time, f"{name}{mouse}")
            for name, times in design.items()
            for time in times
            for mouse in range(n_mice)
        ]
        obs = pd.DataFrame(rows * N_CELLS, columns=["condition", "time", "mouse"]).rename(index=str)
        mice = pd.factorize(obs["mouse"])[0]
        values = rng.normal(0, 0.4, (mice.max() + 1, len(GENES)))[mice]
        values += rng.normal(5, 0.5, values.shape)
        values[:, 0] += 3 * obs.eval("condition != 'control' and time >= 2").to_numpy()
        adata = anndata.AnnData(values.astype(np.float32), obs, pd.DataFrame(index=GENES))
        adata.obsm["X_pca"] = rng.normal(size=(len(obs), 2))
        defaults = {"condition_key": "condition", "sample_key": "mouse", "settings": settings}
        return run_mioflow(adata, **defaults | options)

    return fit


@pytest.fixture(scope="module")
def _mice(fit_design):
    return fit_design({"control": [0, 1, 2, 3], "drug": [1, 2, 3]}, baseline="control")


@pytest.fixture
def mice(_mice):
    return _mice.copy()


def test_selection_is_separated_from_change_within_lineages(treatment):
    table = get_contrasts(treatment).join(treatment.var)
    resistance = table.query("role == 'resistance'")
    response = table.query("role in ['drug_induced', 'drug_repressed']")
    assert (resistance["selection"] / resistance["effect"]).between(0.7, 1.1).all()
    assert (response["within_lineage"] / response["effect"]).between(0.7, 1.4).all()
    assert (pd.concat([resistance, response])["pvalue_adj"] < 0.05).all()
    assert (response["onset_time"] == 2).all()
    assert (table["initial"] == 0).all()


def test_selection_on_a_heritable_label_is_the_whole_effect(treatment):
    treatment.obs["is_resistant"] = (treatment.obs["state"] == "resistant").astype(float)
    row = get_contrasts(treatment, genes="is_resistant").iloc[0]
    truth = treatment.uns["true_population"].query("day == 7").set_index("condition")
    expected = truth["resistant_share"]["drug"] - truth["resistant_share"]["control"]
    assert row["ci_lower"] < expected < row["ci_upper"]
    assert row["selection"] == pytest.approx(expected, abs=0.06)


def test_replicates_absorb_the_mouse_effect_and_cells_do_not(mice, caplog):
    with caplog.at_level(logging.INFO, "scverse.mioflow_sc"):
        table = get_contrasts(mice)
    assert "unit of the tests is the replicate, from obs['mouse']" in caplog.text
    assert list(table.index[table["pvalue_adj"] < 0.05]) == ["g0"]
    assert table.loc["g0", ["onset_time", "unit", "n_arm"]].tolist() == [2, "replicate", 3]
    assert table[["selection", "within_lineage"]].isna().all(axis=None)  # growth=False

    table = get_contrasts(mice, unit="cell")
    assert "unit of the tests is the cell" in caplog.text
    assert (table["pvalue_adj"] < 0.05).sum() > 10
    assert table.loc["g0", ["unit", "n_arm"]].tolist() == ["cell", 3 * N_CELLS]


def test_effect_is_the_largest_difference_of_measured_means(mice):
    means = mice.to_df().groupby([mice.obs["condition"], mice.obs["time"]], observed=True).mean()
    differences = (means.loc["drug"] - means.loc["control"]).dropna()
    table = get_contrasts(mice).loc[GENES]
    np.testing.assert_array_equal(table["peak_time"], differences.abs().idxmax())
    expected = [differences.loc[time, gene] for gene, time in table["peak_time"].items()]
    np.testing.assert_allclose(table["effect"], expected, atol=1e-5)
    reverse = get_contrasts(mice, "drug").loc[GENES]
    np.testing.assert_allclose(reverse["ci_lower"], -table["ci_upper"])


def test_shared_baseline_does_not_enter_the_tests(mice, assert_same):
    expected = get_contrasts(mice)
    mice.X[mice.obs["time"] == 0] *= 100
    assert_same(get_contrasts(mice), expected)


def test_own_cells_at_the_baseline_time_give_the_initial_difference(fit_design):
    adata = fit_design({"control": [2, 3], "drug": [2, 3]}, baseline="control")
    row = get_contrasts(adata).loc["g0"]
    means = adata[adata.obs["time"] == 2].to_df()["g0"].groupby(adata.obs["condition"]).mean()
    assert row["initial"] == pytest.approx(means["drug"] - means["control"], abs=1e-5)
    assert row["onset_time"] == 2


def test_replicates_in_both_arms_are_paired(fit_design, run_mioflow):
    adata = fit_design({"control": [0, 2], "drug": [0, 2]})
    adata.obs["donor"] = adata.obs["mouse"].str[-1]
    adata.X += 10 * adata.obs["donor"].to_numpy(np.float32)[:, None]
    assert get_contrasts(adata).loc["g0", "pvalue"] > 0.5
    run_mioflow(adata, condition_key="condition", sample_key="donor")
    assert get_contrasts(adata).loc["g0", "pvalue_adj"] < 0.05


def test_only_common_time_points_are_tested(fit_design, caplog, assert_raises_without_mutation):
    adata = fit_design({"control": [0, 2, 3], "drug": [0, 2, 4], "late": [5, 6]})
    table = get_contrasts(adata, arm="drug")
    assert set(table["peak_time"]) == {0, 2}
    assert "Time points [3.0, 4.0] are not tested" in caplog.text
    with assert_raises_without_mutation(adata, ValueError, "common time point.*'late'"):
        get_contrasts(adata)


def test_single_replicate_requires_cells_as_the_unit(fit_design, assert_raises_without_mutation):
    adata = fit_design({"control": [0, 2], "drug": [0, 2]}, n_mice=1)
    with assert_raises_without_mutation(adata, ValueError, "at least 2 replicates.*unit='cell'"):
        get_contrasts(adata)
    assert get_contrasts(adata, unit="cell").index[0] == "g0"


def test_fit_without_sample_key_tests_cells(fit_design, assert_raises_without_mutation):
    adata = fit_design({"control": [0, 2], "drug": [0, 2]}, sample_key=None)
    with assert_raises_without_mutation(adata, ValueError, "found sample_key=None"):
        get_contrasts(adata, unit="replicate")
    assert set(get_contrasts(adata)["unit"]) == {"cell"}


@pytest.mark.parametrize("slot", ["obs", "obsm"])
def test_score_is_tested_beside_genes_and_tracked(mice, slot):
    mice.obsm["scores"] = pd.DataFrame(index=mice.obs_names)
    scores = mice.obs if slot == "obs" else mice.obsm["scores"]
    scores["score"] = 2 * mice.X[:, 0]
    table = get_contrasts(mice, genes=["score", "g0"])
    columns = ["effect", "ci_lower", "ci_upper"]
    np.testing.assert_allclose(*table.loc[["score", "g0"], columns].to_numpy() * [[1], [2]])
    scores["score"] += 1
    with pytest.raises(ValueError, match=r"stale.*score"):
        mf.get.condition_contrasts(mice)


@pytest.mark.parametrize("storage", ["csr", "csc", "dask", "backed"])
def test_matrix_storage_does_not_change_the_result(mice, storage, tmp_path, assert_same):
    expected = get_contrasts(mice.copy())
    if storage == "dask":
        mice.X = pytest.importorskip("dask.array").from_array(mice.X, chunks=(100, 15))
    else:
        mice.X = (sparse.csc_matrix if storage == "csc" else sparse.csr_matrix)(mice.X)
    if storage == "backed":
        mice.write_h5ad(tmp_path / "mice.h5ad")
        mice = anndata.read_h5ad(tmp_path / "mice.h5ad", backed="r")
    assert_same(get_contrasts(mice), expected, atol=1e-9)


@pytest.mark.filterwarnings("ignore:Writing zarr v2")
@pytest.mark.parametrize("file_format", ["h5ad", pytest.param("zarr", marks=pytest.mark.slow)])
def test_table_survives_serialization(mice, file_format, tmp_path):
    mf.tl.compare_conditions(mice, "control")
    expected = mf.get.condition_contrasts(mice)
    getattr(mice, f"write_{file_format}")(path := tmp_path / f"mice.{file_format}")
    reopened = getattr(anndata, f"read_{file_format}")(path)
    pd.testing.assert_frame_equal(mf.get.condition_contrasts(reopened), expected)


@pytest.mark.parametrize(
    ("options", "error", "match"),
    [
        ({"reference": "Control"}, KeyError, "Did you mean 'control'"),
        ({"arm": "control"}, ValueError, "other than reference"),
        ({"arm": []}, ValueError, "other than reference"),
        ({"genes": []}, ValueError, "at least one gene"),
        ({"genes": "mouse"}, ValueError, "mouse"),
        ({"genes": "g1"}, ValueError, "both a gene and a column"),
        ({"alpha": 0}, ValueError, "alpha"),
        ({"layer": "with_nan"}, ValueError, "NaN or infinity in 1 gene.*'g2'"),
    ],
)
def test_bad_input_is_rejected(mice, assert_raises_without_mutation, options, error, match):
    mice.obs["g1"] = 1.0
    mice.layers["with_nan"] = mice.X.copy()
    mice.layers["with_nan"][5, 2] = np.nan
    with assert_raises_without_mutation(mice, error, match):
        get_contrasts(mice, **options)


def test_single_arm_is_rejected(fitted_two_lineages, assert_raises_without_mutation):
    with assert_raises_without_mutation(fitted_two_lineages, ValueError, "`condition_key`"):
        get_contrasts(fitted_two_lineages, "all")

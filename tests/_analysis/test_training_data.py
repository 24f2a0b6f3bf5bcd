"""Time columns and designs, from the user's side of `tl.mioflow`."""

import numpy as np
import pandas as pd
import pytest

import mioflow_sc as mf
from mioflow_sc._adata.inputs.design import read_design
from mioflow_sc._analysis.training_data import load_training_data

STAGES = ["zygote", "2cell", "morula"]


@pytest.fixture
def make_labeled_cells(make_two_lineages):
    def make(labels):
        adata = make_two_lineages(times=range(len(labels)), n_cells=24)
        adata.obs["time"] = pd.Series(labels).array[adata.obs["time"].to_numpy()]
        return adata

    return make


@pytest.mark.parametrize(
    ("labels", "time_map", "points", "title"),
    [
        (["D2", " d10", "Day_7"], None, [2, 7, 10], "Time (days)"),
        (["0d", "8h", "1d"], None, [0, 8, 24], "Time (hours)"),
        (["Day 00-03", "Day 06-09"], None, [1.5, 7.5], "Time (days)"),
        ([-3600, 0, 7200], None, [-3600, 0, 7200], "Time"),
        (pd.to_datetime(["2024-02-28", "2024-03-01"]), None, [0, 2], "Time (days)"),
        (pd.Categorical(STAGES, STAGES, True), None, [0, 1, 2], "time (order only, evenly spaced)"),
        (["E18", "P0"], {"P0": 19.5}, [18, 19.5], "Time (days)"),
    ],
)
def test_time_labels_propagate_to_fit_and_plot(
    labels, time_map, points, title, make_labeled_cells, run_mioflow
):
    adata = make_labeled_cells(labels)
    before = adata.obs["time"].copy()
    mf.tl.decode_genes(run_mioflow(adata, time_map=time_map))
    pd.testing.assert_series_equal(adata.obs["time"], before)
    assert adata.uns["mioflow"]["time_points"].tolist() == points
    assert np.isin(points, adata.uns["mioflow"]["times"]).all()
    assert mf.tl.predict(adata, before.iloc[0]).obs["time"].unique().tolist() == [points[0]]
    (ax,) = mf.pl.gene_trends(adata, "Rise", show=False)
    assert (ax.get_xlabel(), ax.get_xticks().tolist()) == (title, points)


@pytest.fixture(params=["mioflow", "holdout"])
def run_fit(request):
    """Each call that reads a time column."""
    call = getattr(mf.tl, request.param)
    return lambda adata, **options: call(adata, "time", use_rep="X_pca", **options)


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        *((labels, "time_map={") for labels in (["E18", "P0"], ["8h", "8h_rm"], STAGES)),
        *((labels, "time_map={") for labels in (["iPSC", "D2", "D4"], ["E8.5a", "E8.5b"])),
        ([0, 1, np.nan], r"24 of 72 without one(.|\n)*notna\(\)"),
        (["D2", "day 2"], "at least two time points.*pd.cut"),
        (np.linspace(0, 1, 201), "more than 200(.|\n)*pd.cut"),
    ],
)
def test_times_are_rejected_before_training(
    run_fit, labels, message, make_labeled_cells, assert_raises_without_mutation
):
    adata = make_labeled_cells(labels)
    with assert_raises_without_mutation(adata, ValueError, message):
        run_fit(adata)


def test_highly_imbalanced_time_points(time_course, run_mioflow):
    times = np.repeat([0, 1], [5, 50_000])
    adata = time_course(np.random.default_rng(0).normal(8 * times[:, None], 1, (50_005, 2)), times)
    with pytest.warns(UserWarning, match=r"time point 0 \(5 cells\)"):
        record = run_mioflow(adata).uns["mioflow"]
    assert set(record["start_cells"]) == set(adata.obs_names[:5])
    np.testing.assert_allclose(record["trajectories"][-1].mean(axis=0), 8, atol=1)


def test_sample_of_a_large_time_point_is_not_its_first_rows(time_course):
    times = np.repeat([0, 1], [30, 50_000])
    adata = time_course(np.arange(50_030.0)[:, None], times)
    design = read_design(adata, "time", None, None)
    (arm,) = load_training_data(adata, design, adata.obsm["X_pca"], growth=False)
    shares = np.histogram(arm.rows[1], 10, (30, 50_030))[0] / len(arm.rows[1])
    np.testing.assert_allclose(shares, 0.1, atol=0.02)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"condition_key": "Lane"}, KeyError, "Did you mean 'lane'"),
        ({"sample_key": "mouse"}, KeyError, "'mouse' is not in adata.obs"),
        ({"baseline": "upper"}, ValueError, "needs `condition_key`"),
        ({"condition_key": "lane", "baseline": "Upper"}, KeyError, "Did you mean 'upper'"),
        ({"condition_key": "partly"}, ValueError, r"60 cell\(s\) have no value"),
        ({"condition_key": "era"}, ValueError, "pass `baseline='start'`"),
        ({"condition_key": "era", "baseline": "later"}, ValueError, "before its baseline"),
        ({"n_refits": 1}, ValueError, "at least 2"),
        ({"n_refits": 2.5}, TypeError, "n_refits"),
        ({"growth_prior": "partly"}, ValueError, "finite numbers"),
        ({"population_sizes": {0: 10, 1: 20}}, ValueError, r"none for \[2.0, 4.0\]"),
        ({"device": "gpu"}, ValueError, "Expected `device`"),
    ],
)
def test_designs_are_rejected_before_training(
    options, error, message, make_two_lineages, assert_raises_without_mutation
):
    adata = make_two_lineages()
    first = adata.obs["time"] == 0
    adata.obs["era"] = np.where(first, "start", "later")
    adata.obs["partly"] = np.where(first, np.nan, 1)
    with assert_raises_without_mutation(adata, error, message):
        mf.tl.mioflow(adata, "time", use_rep="X_pca", **options)

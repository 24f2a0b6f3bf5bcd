from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest

import mioflow_sc as mf


@pytest.mark.parametrize("to", [0, 1, 3, 4])
def test_prediction_matches_true_lane_and_position(to, fitted_two_lineages):
    moved = mf.tl.predict(
        fitted_two_lineages, to, cells=fitted_two_lineages.obs_names, genes=["Rise", "Upper"]
    )
    assert moved.obs_names.equals(fitted_two_lineages.obs_names)
    assert moved.obs["start_time"].tolist() == fitted_two_lineages.obs["time"].tolist()
    assert (moved.obs["time"] == to).all()
    upper, (x, y, _) = (
        (fitted_two_lineages.obs["lane"] == "upper").to_numpy(),
        moved.obsm["X_pca"].T,
    )
    np.testing.assert_allclose(pd.Series(x).groupby(upper).mean(), to, atol=0.25)
    assert np.array_equal(y > 0, upper)
    np.testing.assert_allclose(moved.X[:, 0], 1 + x, atol=0.1)
    assert np.array_equal(moved.X[:, 1] > 1.5, upper)


def test_zero_duration_is_identity(fitted_two_lineages):
    cells = fitted_two_lineages[fitted_two_lineages.obs["time"] == 2]
    moved = mf.tl.predict(fitted_two_lineages, 2, cells=cells.obs_names)
    for key in ("X_pca", "X_gae"):
        np.testing.assert_allclose(moved.obsm[key], cells.obsm[key], atol=1e-5)
    assert (moved.obs["weight"] == 1).all()


@pytest.mark.parametrize("to", [0, 4])
def test_only_the_sde_depends_on_the_seed(to, fitted_two_lineages):
    def predict_positions(**options):
        cells = fitted_two_lineages.obs["time"] == 2
        return mf.tl.predict(fitted_two_lineages, to, cells=cells, **options).obsm["X_pca"]

    assert np.abs(predict_positions(rng=0) - predict_positions(rng=1)).mean() > 1e-3
    np.testing.assert_array_equal(*(predict_positions(rng=i, stochastic=False) for i in (0, 1)))


def test_cells_argument_forms(fitted_two_lineages, assert_same):
    first = fitted_two_lineages.obs["time"] == 0
    expected = mf.tl.predict(fitted_two_lineages, 1)
    for cells in (
        first,
        first[::-1],
        first.to_numpy(),
        list(first),
        fitted_two_lineages.obs_names[first],
    ):
        assert_same(mf.tl.predict(fitted_two_lineages, 1, cells=cells), expected)
    backwards = mf.tl.predict(
        fitted_two_lineages, 1, cells=fitted_two_lineages.obs_names[first][::-1]
    )
    assert_same(backwards[::-1].obs, expected.obs)
    assert_same(backwards[::-1].obsm, expected.obsm)


def test_new_cells_start_from_their_own_times(fitted_two_lineages, make_two_lineages):
    query = make_two_lineages(times=(0.5, 3), seed=1)
    moved = mf.tl.predict(fitted_two_lineages, 2, query=query)
    assert moved.obs["start_time"].tolist() == query.obs["time"].tolist()
    arrived = pd.Series(moved.obsm["X_pca"][:, 0]).groupby(query.obs["time"].to_numpy()).mean()
    np.testing.assert_allclose(arrived, 2, atol=0.3)
    assert np.array_equal(moved.obsm["X_pca"][:, 1] > 0, query.obs["lane"] == "upper")


def test_extrapolation_requires_flag(fitted_two_lineages, assert_raises_without_mutation):
    for to in (-0.5, 4.5):
        with assert_raises_without_mutation(
            fitted_two_lineages, ValueError, "0 to 4.*extrapolate=True"
        ):
            mf.tl.predict(fitted_two_lineages, to)
    assert (
        4.1
        < mf.tl.predict(fitted_two_lineages, 4.5, extrapolate=True).obsm["X_pca"][:, 0].mean()
        < 5
    )


@pytest.mark.parametrize("to", [-10.5, 24.5, 1e9])
def test_distant_extrapolation_is_rejected(to, fitted_two_lineages, assert_raises_without_mutation):
    with assert_raises_without_mutation(fitted_two_lineages, ValueError, "from -10 to 24"):
        mf.tl.predict(fitted_two_lineages, to, extrapolate=True)


@pytest.mark.parametrize(
    ("origin", "targets"),
    [
        (pd.Timestamp("2024-03-01"), [date(2024, 3, 3), np.datetime64("2024-03-03")]),
        (pd.Timedelta(0), [timedelta(days=2), np.timedelta64(48, "h")]),
    ],
)
def test_dates_and_timedeltas_are_times(origin, targets, make_two_lineages, run_mioflow):
    adata = make_two_lineages(times=(0, 2, 4), n_cells=24)
    adata.obs["time"] = origin + pd.to_timedelta(adata.obs["time"], unit="D")
    middle = run_mioflow(adata).uns["mioflow"]["time_points"][1]
    for to in (origin + pd.Timedelta(days=2), *targets):
        assert (mf.tl.predict(adata, to).obs["time"] == middle).all()
    mf.tl.fates(adata, "lane", time=targets[0])
    assert mf.get.fates(adata)["time"].max() == middle
    mf.pl.fates(adata, time=targets[1], show=False)


def test_weights_follow_selection(treatment):
    moved = mf.tl.predict(treatment, 7, arm="drug")
    resistant = moved.obs["state"] == "resistant"
    assert resistant.mean() < 0.1
    assert np.average(resistant, weights=moved.obs["weight"]) > 0.5


@pytest.mark.parametrize(
    ("cells", "error", "message"),
    [
        ([0, 1], TypeError, "`cells`"),
        (np.array([0, 1]), ValueError, "found numbers"),
        ([True, False], ValueError, "mask of 240 cells"),
        (np.zeros(240, bool), ValueError, "selects no cell"),
        ([], ValueError, "selects no cell"),
        ("c999", KeyError, "'c999' is not in adata.obs_names"),
    ],
)
def test_invalid_cells_are_rejected(
    cells, error, message, fitted_two_lineages, assert_raises_without_mutation
):
    with assert_raises_without_mutation(fitted_two_lineages, error, message):
        mf.tl.predict(fitted_two_lineages, 1, cells=cells)


@pytest.mark.parametrize(
    ("change", "message"),
    [(lambda x: x[:, :2], "mf.pp.project"), (lambda x: x * np.nan, r"240 cell\(s\) have NaN")],
)
def test_invalid_query_is_rejected(
    change, message, fitted_two_lineages, make_two_lineages, assert_raises_without_mutation
):
    query = make_two_lineages(seed=1)
    query.obsm["X_pca"] = change(query.obsm["X_pca"])
    with assert_raises_without_mutation(fitted_two_lineages, ValueError, message):
        mf.tl.predict(fitted_two_lineages, 1, query=query)


@pytest.mark.parametrize("to", [[3, 4], (3, 4), np.array([3, 4])])
def test_several_target_times_are_rejected(to, fitted_two_lineages, assert_raises_without_mutation):
    with assert_raises_without_mutation(fitted_two_lineages, TypeError, "`to`"):
        mf.tl.predict(fitted_two_lineages, to)

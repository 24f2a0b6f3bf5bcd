"""Arms share one embedding and, with a baseline, their start. They share no cell after that."""

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData

import mioflow_sc as mf

# Each arm's times and its velocity. The two pass through each other's states.
ARMS = {"ctrl": ([0], 0), "NK/T": ([1, 2], 2), "$low_": ([2, 6], -1)}


@pytest.fixture(scope="module")
def make_arms(time_course):
    def make(arms=ARMS):
        rows = [(name, t, v * t) for name, (times, v) in arms.items() for t in times] * 30
        names, times, positions = map(np.array, zip(*rows, strict=True))
        points = np.random.default_rng(0).normal(np.c_[positions, 0 * positions], 0.15)
        cells = time_course(points, times, arm=names)
        return AnnData(points[:, :1], cells.obs, pd.DataFrame(index=["Place"]), obsm=cells.obsm)

    return make


@pytest.fixture(scope="module")
def arms(make_arms, run_mioflow):
    adata = run_mioflow(make_arms(), condition_key="arm", baseline="ctrl")
    mf.tl.decode_genes(adata)
    return adata


@pytest.mark.parametrize("name", ["NK/T", "$low_"])
def test_each_arm_runs_from_the_baseline_through_its_own_times(name, arms):
    times, velocity = ARMS[name]
    trend = mf.get.gene_trends(arms, "Place").query("arm == @name").set_index("time")["mean"]
    assert (trend.index.min(), trend.index.max()) == (0, times[-1])
    means = mf.get.observed_means(arms, "Place").query("arm == @name")
    assert means["time"].tolist() == [0, *times]
    for actual in (means["mean"], trend[means["time"]]):
        np.testing.assert_allclose(actual, velocity * means["time"], atol=0.4)

    moved = mf.tl.predict(arms, 2, arm=name)
    assert set(moved.obs["arm"]) == {"ctrl"}
    assert moved.obsm["X_pca"][:, 0].mean() == pytest.approx(2 * velocity, abs=0.4)


def test_cells_follow_their_own_arm(arms):
    moved = mf.tl.predict(arms, 0, cells=arms.obs["time"] == 2)
    back = pd.Series(moved.obsm["X_pca"][:, 0]).groupby(moved.obs["arm"].to_numpy()).mean()
    np.testing.assert_allclose(back, [0, 0], atol=0.5)


def test_arm_argument_applies_to_baseline_cells_only(arms):
    predicted = mf.tl.predict(arms, 2, cells=arms.obs["time"] != 1, arm="NK/T")
    coordinates = pd.Series(predicted.obsm["X_pca"][:, 0], predicted.obs_names)
    means = coordinates.groupby(predicted.obs["arm"], observed=True).mean()
    np.testing.assert_allclose(means[["ctrl", "NK/T", "$low_"]], [4, 4, -2], atol=0.5)


def test_chained_prediction_stays_in_its_arm(arms):
    predicted = mf.tl.predict(arms, 6, query=mf.tl.predict(arms, 1, arm="$low_"))
    assert predicted.obsm["X_pca"][:, 0].mean() == pytest.approx(-6, abs=0.5)


def test_missing_arm_or_time_outside_arm_is_rejected(arms, assert_raises_without_mutation):
    with assert_raises_without_mutation(arms, ValueError, "Name the arm to follow"):
        mf.tl.predict(arms, 1)
    with assert_raises_without_mutation(arms, ValueError, "0 to 2; found 6"):
        mf.tl.predict(arms, 6, arm="NK/T")


def test_no_transport_between_crossing_arms(time_course, run_mioflow):
    """Pooled, the two snapshots are the same, and nothing would move."""
    times, side = np.repeat([0, 1], 60), np.tile([-1, 1], 60)
    points = np.random.default_rng(0).normal(np.c_[side * (1 - 2 * times), 0 * side], 0.1)
    moved = mf.tl.predict(
        run_mioflow(time_course(points, times, side=side), condition_key="side"), 1
    )
    np.testing.assert_allclose(moved.obsm["X_pca"][:, 0], -moved.obs["side"], atol=0.4)


def test_arm_does_not_depend_on_the_cells_of_another(arms, make_arms, run_mioflow):
    other = run_mioflow(
        make_arms(ARMS | {"NK/T": ([1, 2], -5)}), condition_key="arm", baseline="ctrl"
    )
    actual, expected = (mf.tl.predict(each, 6, arm="$low_") for each in (other, arms))
    np.testing.assert_array_equal(actual.obsm["X_pca"], expected.obsm["X_pca"])


def test_baseline_with_later_times_is_an_arm_too(make_arms, run_mioflow):
    design = {"ctrl": ([0, 1, 2], 1), "late": ([2], 3)}
    adata = run_mioflow(make_arms(design), condition_key="arm", baseline="ctrl", growth=True)
    mf.tl.decode_genes(adata)
    means = mf.get.observed_means(adata, "Place").pivot(index="arm", columns="time", values="mean")
    np.testing.assert_allclose(means, [[0, 1, 2], [0, 1, 6]], atol=0.1)
    assert adata.obs["mioflow_growth"].notna().all()


def test_one_figure_compares_the_arms(arms):
    (trends,) = mf.pl.gene_trends(arms, "Place", show=False)
    assert [line.get_xdata().max() for line in trends.lines] == [6, 2]
    paths = mf.pl.trajectories(arms, groupby="arm", show=False)
    for ax in (trends, paths):
        ax.figure.canvas.draw()
        assert {"NK/T", "$low_"} <= {text.get_text() for text in ax.get_legend().get_texts()}

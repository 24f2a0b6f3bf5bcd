import numpy as np
import pandas as pd
import pytest

import mioflow_sc as mf


@pytest.fixture
def scored(differentiation):
    """The day, fates, true probabilities and outcomes of the cells before the last day."""
    mf.tl.fates(differentiation, "cell_type")
    early = differentiation[differentiation.obs["day"] < 9]
    actual = early.obsm["mioflow_fates"]
    truth, outcomes = early.obsm["true_fates"], pd.get_dummies(early.obs["true_fate"])
    return early.obs["day"].to_numpy(), *(
        t[actual.columns].to_numpy() for t in (actual, truth, outcomes)
    )


def test_accuracy_is_within_five_points_of_the_true_model(scored):
    _, actual, truth, outcomes = scored
    ours, best = (np.mean(p.argmax(axis=1) == outcomes.argmax(axis=1)) for p in (actual, truth))
    assert ours > best - 0.05


def test_fates_are_graded_and_calibrated(scored):
    day, actual, truth, outcomes = scored
    np.testing.assert_allclose(actual.sum(axis=1), 1, atol=1e-5)
    for each in (0, 1, 6):
        ours, true = (p[day == each].max(axis=1).mean() for p in (actual, truth))
        assert ours == pytest.approx(true, abs=0.12)
    bins = np.minimum(5 * actual, 4).astype(int)
    for each in range(5):
        assert outcomes[bins == each].mean() == pytest.approx(actual[bins == each].mean(), abs=0.1)


@pytest.mark.parametrize(("backward", "slot"), [(False, "fates"), (True, "origins")])
def test_cells_stay_in_their_lane(fitted_two_lineages, backward, slot):
    mf.tl.fates(fitted_two_lineages, "lane", backward=backward)
    expected = pd.get_dummies(fitted_two_lineages.obs["lane"]).to_numpy(float)
    np.testing.assert_allclose(fitted_two_lineages.obsm[f"mioflow_{slot}"], expected, atol=0.01)


def test_larger_blur_lowers_fate_confidence(differentiation):
    first, confidences = differentiation.obs["day"] == 0, []
    for blur in (0.5, 4):
        mf.tl.fates(differentiation, "cell_type", blur=blur)
        confidences.append(differentiation.obsm["mioflow_fates"][first].max(axis=1).mean())
    assert confidences[0] > confidences[1] + 0.1


def test_unlisted_states_are_merged_as_other(differentiation):
    whole = mf.tl.fates(differentiation, "cell_type", copy=True).obsm["mioflow_fates"]
    assert list(whole) == ["neuron", "muscle", "endoderm"]
    assert "mioflow_fates" not in differentiation.obsm
    mf.tl.fates(differentiation, "cell_type", states="muscle", key_added="muscle")
    actual = differentiation.obsm["muscle"]
    assert list(actual) == ["muscle", "other"]
    np.testing.assert_allclose(actual["muscle"], whole["muscle"], atol=1e-5)


def test_arm_changes_the_fates_of_the_baseline_alone(treatment):
    for arm in ("control", "drug"):
        mf.tl.fates(treatment, "state", arm=arm, key_added=arm)
    moved = (treatment.obsm["drug"] - treatment.obsm["control"]).abs().max(axis=1) > 1e-5
    assert set(treatment.obs.loc[moved, "condition"]) == {"baseline"}
    start = treatment.obs["day"] == 0
    means = treatment.obsm["control"][start].groupby(treatment.obs["state"], observed=True).mean()
    assert np.diag(means).min() > 0.7


def test_survivors_of_the_drug_come_from_the_rare_state(treatment):
    mf.tl.fates(treatment, "state", backward=True)
    table = mf.get.fates(treatment, backward=True).query("time == 7 and state == 'resistant'")
    origins = table.set_index(["arm", "group"])["probability"]
    assert origins["drug", "resistant"] > 0.6
    assert origins["drug", "sensitive"] < 0.1
    assert origins["control", "sensitive"] < 0.05


def test_table_averages_the_cells(differentiation):
    mf.tl.fates(differentiation, "cell_type")
    row = mf.get.fates(differentiation, "true_fate").query(
        "time == 1 and group == 'muscle' and state == 'neuron'"
    )
    cells = differentiation.obs.eval("day == 1 and true_fate == 'muscle'")
    assert row["n_cells"].item() == cells.sum()
    expected = differentiation.obsm["mioflow_fates"].loc[cells, "neuron"].mean()
    assert row["probability"].item() == pytest.approx(expected, rel=1e-4)


def test_transitions_show_selection_as_growth(treatment):
    mf.tl.fates(treatment, "state", arm="drug")
    table = mf.get.transitions(treatment)
    np.testing.assert_allclose(table.groupby(["arm", "time"], observed=True)["share"].sum(), 1)
    stays = table.query("source == 'resistant' and target == 'resistant' and arm == 'drug'")
    assert (stays["probability"] > 0.95).all()
    assert (stays["share"] > 1.3 * stays["source_share"]).all()
    drug = treatment.obs.query("condition == 'drug'")
    observed = (drug["state"] == "resistant").groupby(drug["day"]).mean()
    np.testing.assert_allclose(stays["target_share"], observed, atol=1e-6)


def test_selection_between_separated_states_is_not_ambiguous(treatment):
    mf.tl.fates(treatment, "state", arm="drug")
    assert not mf.get.transitions(treatment)["ambiguous"].any()


@pytest.mark.parametrize(
    ("mean", "growth", "expected"),
    [(1.2, True, [("low", "high")]), (0, True, []), (1.2, False, [])],
)
def test_shift_of_overlapping_states_is_ambiguous(time_course, run_mioflow, mean, growth, expected):
    # Weighting N(0, 1) by exp(mean * x) gives N(mean, 1), so selection and drift fit equally well.
    times = np.repeat([0, 1], 300)
    points = np.random.default_rng(0).normal(size=(600, 2)) + np.c_[mean * times, 0 * times]
    adata = time_course(points, times, state=np.where(points[:, 0] > 0, "high", "low"))
    mf.tl.fates(run_mioflow(adata, growth=growth), "state")
    table = mf.get.transitions(adata)
    assert list(map(tuple, table.query("ambiguous")[["source", "target"]].to_numpy())) == expected
    for name in ("probability", "share"):
        assert table[name].between(table[f"{name}_min"], table[f"{name}_max"]).all()
    ax = mf.pl.transitions(adata, show=False)
    assert sum(each.get_gid() == "ambiguous" for each in ax.collections) == len(expected)


@pytest.mark.parametrize(("backward", "slot"), [(False, "fates"), (True, "origins")])
def test_states_at_an_inner_time(fitted_two_lineages, backward, slot):
    adata = fitted_two_lineages
    time = adata.obs["time"].to_numpy()
    terminal_time = 1 if backward else 2
    adata.obs["state"] = adata.obs["lane"].astype(str) + time.astype(str)
    mf.tl.fates(adata, "state", time=terminal_time, backward=backward)
    actual = adata.obsm[f"mioflow_{slot}"]
    assert list(actual) == [f"lower{terminal_time}", f"upper{terminal_time}"]
    is_beyond = time < terminal_time if backward else time > terminal_time
    expected = pd.get_dummies(adata.obs["lane"]).to_numpy(float)
    np.testing.assert_allclose(actual, np.where(is_beyond[:, None], np.nan, expected), atol=0.01)
    assert set(mf.get.fates(adata, backward=backward)["time"]) == set(time[~is_beyond])
    assert len(mf.pl.fates(adata, backward=backward, show=False)) == 2
    with pytest.raises(ValueError, match="cells with probabilities"):
        mf.pl.fates(adata, backward=backward, time=time[is_beyond][0])


def test_baseline_with_later_times_follows_its_own_flow(make_two_lineages, run_mioflow):
    adata = make_two_lineages()
    treated = (adata.obs["time"] > 0) & (np.arange(adata.n_obs) % 4 < 2)
    adata.obs["arm"] = np.where(treated, "drug", "vehicle")
    run_mioflow(adata, condition_key="arm", baseline="vehicle")
    for backward in (False, True):
        mf.tl.fates(adata, "lane", backward=backward)
        table = mf.get.fates(adata, backward=backward)
        assert set(table.loc[table["time"] == 0, "arm"]) == {"vehicle"}


def test_baseline_needs_an_arm(treatment, assert_raises_without_mutation):
    with assert_raises_without_mutation(treatment, ValueError, "Name the arm"):
        mf.tl.fates(treatment, "state")


@pytest.mark.parametrize(
    ("options", "error", "match"),
    [
        ({"groupby": "lanes"}, KeyError, "Did you mean 'lane'"),
        ({"states": "Upper"}, KeyError, "Did you mean 'upper'"),
        ({"blur": 0}, ValueError, "`blur`"),
        ({"time": 3}, ValueError, r"`time`.*\[1.0, 2.0, 4.0\]"),
        ({"time": 0}, ValueError, "after the first"),
        ({"time": 4, "backward": True}, ValueError, "before the last"),
        ({"time": [1, 2]}, TypeError, "`time`"),
        ({"n_resamples": 10**6}, ValueError, "`n_resamples`"),
        ({"device": "gpu"}, ValueError, "`device`"),
        ({"arm": "drug"}, KeyError, "fitted arms"),
        ({"key_added": "X_pca"}, ValueError, "space of the flow"),
    ],
)
def test_bad_input_is_rejected(
    fitted_two_lineages, assert_raises_without_mutation, options, error, match
):
    with assert_raises_without_mutation(fitted_two_lineages, error, match):
        mf.tl.fates(fitted_two_lineages, **{"groupby": "lane"} | options)


def test_refit_invalidates_fates(fitted_two_lineages, run_mioflow):
    mf.tl.fates(fitted_two_lineages, "lane")
    with pytest.raises(KeyError, match=r"Run `mf\.tl\.fates`"):
        mf.get.fates(run_mioflow(fitted_two_lineages))

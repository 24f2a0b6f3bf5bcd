import numpy as np
import pytest

import mioflow_sc as mf
from mioflow_sc.core.evaluation import holdout as core


@pytest.fixture
def run_holdout(fast_settings):
    def call(adata, **options):
        mf.tl.holdout(adata, "time", **{"growth": False, "settings": fast_settings} | options)
        stored = adata.uns["mioflow_holdout"]
        return stored["table"].set_index(["method", "arm", "time"]).sort_index(), stored["verdict"]

    return call


def test_scores_of_a_steady_drift(make_two_lineages, run_holdout):
    table, verdict = run_holdout(make_two_lineages(times=(0, 3, 9), n_cells=200), use_rep="X_pca")
    w1, mean = (table[metric].droplevel([1, 2]) for metric in ("w1", "mmd_mean"))
    assert w1[core.PREVIOUS] == pytest.approx(3, rel=0.05)
    assert w1[core.NEIGHBORS] == pytest.approx(4.5, rel=0.05)
    assert mean[core.PREVIOUS] == pytest.approx(9, rel=0.05)
    assert w1[[core.MODEL, core.STATIC, core.FLOOR]].max() < 0.8
    assert core.PREVIOUS not in verdict


@pytest.mark.parametrize("embedded", [False, True])
def test_held_out_cells_never_inform_their_fold(
    embedded, make_two_lineages, run_gae_embed, run_holdout, monkeypatch
):
    predictions, original = [], core._score_fold
    monkeypatch.setattr(
        core,
        "_score_fold",
        lambda predicted, *rest: predictions.append(predicted) or original(predicted, *rest),
    )
    for change in (1, -7):
        adata = make_two_lineages(times=(0, 1, 2), n_cells=30)
        adata.obs["prior"] = 0.1 * adata.obsm["X_pca"][:, 2]
        held = (adata.obs["time"] == 1).to_numpy()
        adata.obsm["X_pca"][held] *= change
        adata.obs.loc[held, "prior"] *= change
        if embedded:
            run_gae_embed(adata)
        run_holdout(adata, **{} if embedded else {"growth": True, "growth_prior": "prior"})
    first, second = predictions
    np.testing.assert_array_equal(first.points, second.points)
    np.testing.assert_array_equal(first.weights, second.weights)


def test_summary_names_better_baseline(make_two_lineages, run_holdout, caplog):
    adata = make_two_lineages(times=(0, 0.1, 4))
    adata.obs["time"] = adata.obs["time"].replace(0.1, 3)  # nothing happens until after day 3
    table, verdict = run_holdout(adata, use_rep="X_pca")
    assert table.loc[core.MODEL, "w1"].item() > table.loc[core.PREVIOUS, "w1"].item()
    assert verdict.startswith("MIOFlow loses to previous snapshot on W1 (")
    assert verdict in caplog.text


def test_each_arm_is_scored_at_its_own_inner_times(make_two_lineages, run_holdout):
    adata = make_two_lineages(times=(0, 1, 2, 4))
    adata = adata[(adata.obs["lane"] == "upper") | (adata.obs["time"] != 1)].copy()
    table, _ = run_holdout(adata, use_rep="X_pca", condition_key="lane")
    assert table.loc[core.MODEL].index.tolist() == [("lower", 2), ("upper", 1), ("upper", 2)]


def test_invalid_arguments_are_rejected(make_two_lineages, assert_raises_without_mutation):
    adata = make_two_lineages(times=(0, 1))
    with assert_raises_without_mutation(adata, ValueError, "at least three time points"):
        mf.tl.holdout(adata, "time")
    with assert_raises_without_mutation(adata, ValueError, "'previous' or 'first'"):
        mf.tl.holdout(adata, "time", start="last")

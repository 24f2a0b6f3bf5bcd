import numpy as np
import pandas as pd
import pytest

import mioflow_sc as mf


@pytest.mark.parametrize("block", [1000, 25])
def test_couplings_stay_in_lane_in_obs_order(fitted_two_lineages, monkeypatch, block):
    monkeypatch.setattr("mioflow_sc.core.transitions.sparse_coupling.BLOCK_SIZE", block)
    fitted_two_lineages = fitted_two_lineages[
        np.random.default_rng(0).permutation(fitted_two_lineages.n_obs)
    ].copy()
    plans = mf.get.couplings(fitted_two_lineages, n_draws=10)
    assert list(plans) == [(0, 1), (1, 2), (2, 4)]
    for times, plan in plans.items():
        before, after = (
            fitted_two_lineages.obs.loc[fitted_two_lineages.obs["time"] == t, "lane"].to_numpy()
            for t in times
        )
        assert plan.sum() == pytest.approx(1)
        assert 1 <= plan.getnnz(axis=1).min() <= plan.getnnz(axis=1).max() <= 30
        assert plan.toarray()[before[:, None] == after].sum() > 0.99


def test_couplings_reproduce_fates(differentiation):
    mf.tl.fates(differentiation, "cell_type")
    fates, day = differentiation.obsm["mioflow_fates"], differentiation.obs["day"]
    sums = mf.get.couplings(differentiation)[1, 3] @ fates[day == 3].to_numpy()
    assert np.abs(sums / sums.sum(axis=1, keepdims=True) - fates[day == 1].to_numpy()).mean() < 0.05


def test_baseline_row_sums_follow_arm_growth(treatment):
    states = treatment.obs.query("day == 0")["state"].to_numpy()
    ratios = {}
    for arm in ("control", "drug"):
        mass = pd.Series(mf.get.couplings(treatment, arm=arm)[0, 2].toarray().sum(axis=1))
        ratios[arm] = mass[states == "resistant"].mean() / mass[states == "sensitive"].mean()
    # The expected ratio is the change in the odds of the resistant state in the sampled cells.
    counts = (
        treatment.obs.query("day <= 2")
        .groupby(["condition", "state"], observed=True)
        .size()
        .unstack()
    )
    odds = counts["resistant"] / counts["sensitive"]
    assert ratios == pytest.approx({arm: odds[arm] / odds["baseline"] for arm in ratios}, rel=0.2)


def test_bad_input_is_rejected(treatment):
    with pytest.raises(ValueError, match="Name the arm"):
        mf.get.couplings(treatment)
    with pytest.raises(ValueError, match="`n_draws`"):
        mf.get.couplings(treatment, arm="drug", n_draws=0)

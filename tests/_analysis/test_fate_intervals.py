"""Coverage of the bootstrap intervals. Each arm is an independent repeat of one experiment."""

import anndata as ad
import numpy as np
import pytest
from scipy import stats
from scipy.special import expit, logit

import mioflow_sc as mf
from mioflow_sc.core.transitions import markov_chain

N_CELLS = 180
N_RESAMPLES = 10
SHIFT = 0.8
SHARES = np.array([0.25, 0.6])
SETTINGS = mf.tl.FlowSettings(warm_start_steps=1, local_steps=0, global_steps=0, n_paths=10)
pytestmark = pytest.mark.filterwarnings("ignore:Predicted and validation cells differ")


@pytest.fixture
def run_repeats(time_course, monkeypatch):
    """A function that simulates and resamples `n_repeats` arms with two time points."""
    assert N_CELLS <= markov_chain.BLOCK_SIZE  # so all blocks are equal, and one is enough
    monkeypatch.setattr(markov_chain, "N_BLOCKS", 1)

    def run(scenario, n_repeats):
        rng = np.random.default_rng(0)
        arm, step, replicate, _ = np.indices((n_repeats, 2, 3, N_CELLS // 3)).reshape(4, -1)
        points = rng.normal(size=(len(arm), 1))
        if scenario == "drift":
            points[:, 0] += SHIFT * step
        else:
            effects = rng.normal(0, 0.5 * (scenario == "replicates"), (n_repeats, 2, 3))
            is_high = rng.random(len(arm)) < expit(
                logit(SHARES[step]) + effects[arm, step, replicate]
            )
            points[:, 0] += np.where(is_high, 5, -5)
        state = np.where(points[:, 0] > 0, "high", "low")
        adata = time_course(points, 2 * step, arm=arm, state=state, sample=replicate)
        mf.tl.mioflow(
            adata,
            "time",
            use_rep="X_pca",
            condition_key="arm",
            sample_key="sample" if scenario == "replicates" else None,
            settings=SETTINGS,
        )
        mf.tl.fates(adata, "state", n_resamples=N_RESAMPLES)
        return adata

    return run


def select_estimates(adata, scenario):
    """Return pairs of a table with one row for each repeat, and the true value."""
    if scenario == "drift":  # monotone transport moves the cells from -SHIFT to 0 across 0
        truth = 1 - 2 * stats.norm.cdf(-SHIFT)
        fates = mf.get.fates(adata).query("time == 0 and group == 'low' and state == 'high'")
        transitions = mf.get.transitions(adata).query("source == 'low' and target == 'high'")
        return [(each.assign(estimate=each["probability"]), truth) for each in (fates, transitions)]
    effects = stats.norm.ppf(np.arange(0.5, 200) / 200) * 0.5 * (scenario == "replicates")
    shares = expit(logit(SHARES)[:, None] + effects).mean(axis=1)
    rates = mf.get.growth_rates(adata).query("group == 'high'")
    return [(rates.assign(estimate=rates["rate"]), np.log(shares[1] / shares[0]) / 2)]


@pytest.mark.parametrize(
    ("n_repeats", "coverage_limits", "width_limits"),
    [(5, (0.8, 1), (0.5, 2.2)), pytest.param(50, (0.9, 0.99), (0.75, 1.5), marks=pytest.mark.slow)],
)
def test_intervals_cover_the_truth(run_repeats, n_repeats, coverage_limits, width_limits):
    coverages = {}
    for scenario, dof in ("drift", 9), ("selection", 9), ("replicates", 4):
        for table, truth in select_estimates(run_repeats(scenario, n_repeats), scenario):
            assert len(table) == n_repeats
            n_covered = ((table["ci_lower"] <= truth) & (truth <= table["ci_upper"])).sum()
            assert stats.binom.cdf(n_covered, n_repeats, 0.95) > 0.025, scenario
            coverages[scenario] = n_covered / n_repeats
            error = np.sqrt(np.square(table["estimate"] - truth).mean())
            width = (table["ci_upper"] - table["ci_lower"]).mean()
            relative_width = width / (2 * stats.t.ppf(0.975, dof) * error)
            assert width_limits[0] < relative_width < width_limits[1], scenario
    print(coverages)
    assert coverage_limits[0] <= np.mean(list(coverages.values())) <= coverage_limits[1]


def test_intervals_change_no_estimate_and_survive_storage(
    fitted_two_lineages, assert_same, tmp_path
):
    readers = mf.get.fates, mf.get.transitions, mf.get.growth_rates
    plain = mf.tl.fates(fitted_two_lineages, "lane", time=2, copy=True)
    mf.tl.fates(fitted_two_lineages, "lane", time=2, n_resamples=10)
    fitted_two_lineages.write_h5ad(tmp_path / "fit.h5ad")
    loaded = ad.read_h5ad(tmp_path / "fit.h5ad")
    bounds = ["ci_lower", "ci_upper"]
    for read in readers:
        assert_same(read(loaded), read(fitted_two_lineages))
        assert_same(read(loaded).drop(columns=bounds), read(plain).drop(columns=bounds))
        assert read(loaded)[bounds].notna().all(axis=None)
        assert read(plain)[bounds].isna().all(axis=None)
    assert mf.get.fates(loaded, "time")[bounds].isna().all(axis=None)


def test_origins_have_intervals(fitted_two_lineages):
    mf.tl.fates(fitted_two_lineages, "lane", time=1, backward=True, n_resamples=10)
    table = mf.get.fates(fitted_two_lineages, backward=True)
    assert (table.query("group == state")["ci_lower"] > 0.95).all()

"""Default fits of simulations with a known truth: selection, drift and a curved manifold."""

import numpy as np
import pytest
import scanpy as sc
from scipy.spatial.distance import cdist, pdist
from scipy.stats import spearmanr

import mioflow_sc as mf

pytestmark = pytest.mark.slow


def run_default_fit(adata, **options):
    mf.pp.gae_embed(adata)
    mf.tl.mioflow(adata, "time", **options)
    return adata


@pytest.fixture
def simulate_clones(time_course):
    """A function that simulates two distant clones with equal drift and changing proportions."""

    def make(shares, n_dims=6, unit=1.0, n_cells=400):
        times = np.repeat([0.0, 1, 4], n_cells)
        second = np.concatenate([np.linspace(0, 1, n_cells) < share for share in shares])
        points = np.random.default_rng(0).normal(size=(len(times), n_dims))
        points[:, :2] += np.c_[14 * second, times]
        return time_course(unit * points, times, second=second)

    return make


@pytest.mark.parametrize(
    ("shares", "n_dims", "unit"),
    [
        ((0.1, 0.3, 0.8), 6, 1),
        ((0.6, 0.3, 0.1), 2, 1e3),
        ((0.05, 0.4, 0.9), 50, 1e-3),
    ],
)
def test_selection_is_growth_and_no_change_of_identity(simulate_clones, shares, n_dims, unit):
    adata = run_default_fit(simulate_clones(shares, n_dims, unit))
    moved = mf.tl.predict(adata, 4)
    ends_second = moved.obsm["X_pca"][:, 0] > 7 * unit
    assert np.mean(ends_second != adata.obs["second"][moved.obs_names]) < 0.03
    assert np.average(ends_second, weights=moved.obs["weight"]) == pytest.approx(
        shares[-1], abs=0.05
    )


def test_without_growth_selection_becomes_a_change_of_identity(simulate_clones):
    moved = mf.tl.predict(run_default_fit(simulate_clones((0.1, 0.3, 0.8)), growth=False), 4)
    assert np.mean(moved.obsm["X_pca"][:, 0] > 7) == pytest.approx(0.8, abs=0.07)
    assert (moved.obs["weight"] == 1).all()


def test_pure_drift_gives_no_growth(simulate_clones):
    moved = mf.tl.predict(run_default_fit(simulate_clones((0.5, 0.5, 0.5))), 4)
    assert np.quantile(np.abs(np.log(moved.obs["weight"])), 0.9) < 0.2


@pytest.mark.parametrize("seed", range(4))
def test_paths_stay_on_curved_manifold(time_course, seed):
    rng, times = np.random.default_rng(seed), np.repeat([0.0, 1, 2], 500)
    angle = 2.2 * (times + rng.random(len(times)))
    spiral = np.exp(angle / 7)[:, None] * np.c_[np.cos(angle), np.sin(angle)]
    points = np.c_[spiral, 0.5 * rng.random(len(times))] + rng.normal(0, 0.02, (len(times), 3))
    adata = run_default_fit(time_course(points, times))

    along = pdist(np.exp(angle[::5, None] / 7))
    assert spearmanr(pdist(adata.obsm["X_gae"][::5]), along).statistic > 0.95
    halfway = [mf.tl.predict(adata, t + 0.5, cells=times == t).obsm["X_pca"] for t in (0, 1)]
    assert np.mean(cdist(np.vstack(halfway), points).min(axis=1) > 0.25) < 0.1


def test_growth_advantage_of_resistant_cells_equals_the_true_one():
    """Snapshots identify growth between populations, and not the graded rates within one."""
    adata = mf.datasets.simulate_treatment()
    sc.pp.normalize_total(adata)
    sc.pp.log1p(adata)
    sc.pp.pca(adata)
    mf.pp.gae_embed(adata)
    mf.tl.mioflow(adata, "day", condition_key="condition", baseline="baseline")
    treated = adata.obs.query("condition == 'drug'")
    means = treated.groupby("state", observed=True)[["mioflow_growth", "true_growth"]].mean()
    estimated, expected = means.loc["resistant"] - means.loc["sensitive"]
    assert estimated == pytest.approx(expected, rel=0.2)

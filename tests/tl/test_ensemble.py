"""The ensemble measures the uncertainty of the mean, not the variation between cells."""

import joblib
import numpy as np
import pandas as pd
import pytest
from anndata import AnnData

import mioflow_sc as mf

N_CELLS = 300
OUTLIER_OFFSET = 6.0
# Enough steps to learn the split, which would otherwise be most of what differs between refits.
SETTINGS = mf.tl.FlowSettings(warm_start_steps=300, local_steps=1, global_steps=0, width=32)


@pytest.fixture(scope="module")
def mice(time_course):
    """Three mice on each of three days, with unit variance. One of the last day is an outlier."""
    days, mouse = np.repeat([0, 1, 2], N_CELLS), np.tile([0, 1, 2], N_CELLS)
    position = 3 * days + OUTLIER_OFFSET * ((days == 2) & (mouse == 0))
    points = np.random.default_rng(0).normal(np.c_[position, 0 * position])
    cells = time_course(points, days, mouse=3 * days + mouse)
    return AnnData(points[:, :1], cells.obs, pd.DataFrame(index=["Position"]), obsm=cells.obsm)


@pytest.fixture(scope="module")
def ensembles(mice, run_mioflow):
    options = {"n_refits": 6, "settings": SETTINGS}
    fits = {key: run_mioflow(mice.copy(), sample_key=key, **options) for key in (None, "mouse")}
    return {key: mf.tl.decode_genes(adata, copy=True) for key, adata in fits.items()}


def compute_widths(adata):
    trend = mf.get.gene_trends(adata, "Position").set_index("time")
    return trend["model_upper"] - trend["model_lower"], trend["upper"] - trend["lower"]


def test_band_is_narrower_than_path_spread_at_observed_times(ensembles):
    model, spread = compute_widths(ensembles[None])
    assert spread[0] == pytest.approx(2 * 1.28, rel=0.3)
    assert (model > 0).all()
    assert (model < spread / 2)[[0, 1, 2]].all()


def test_outlier_replicate_widens_band_at_its_time_point(ensembles):
    by_cell, by_mouse = (compute_widths(ensembles[key])[0] for key in (None, "mouse"))
    assert by_mouse[2] > 3 * by_cell[2]
    assert by_mouse[2] > 3 * by_mouse[1]


def test_observed_means_are_per_replicate(ensembles, mice):
    means = mf.get.observed_means(ensembles["mouse"], "Position")
    assert means["sample"].tolist() == list("012345678")
    assert (means["n_cells"] == N_CELLS / 3).all()
    truth = mice.to_df()["Position"].groupby(mice.obs["mouse"]).mean()
    np.testing.assert_allclose(means["mean"], truth, atol=1e-5)
    assert len(mf.get.observed_means(ensembles[None], "Position")) == 3


def test_refits_do_not_change_main_fit(ensembles, mice, run_mioflow, assert_same):
    adata = run_mioflow(mice.copy(), settings=SETTINGS)
    alone = mf.get.gene_trends(mf.tl.decode_genes(adata, copy=True), "Position")
    with_refits = mf.get.gene_trends(ensembles[None], "Position")
    band = ["model_lower", "model_upper"]
    assert_same(with_refits.drop(columns=band), alone.drop(columns=band))
    widening = (with_refits["model_upper"] - alone["model_upper"]).set_axis(alone["time"])
    np.testing.assert_allclose(widening[[0, 1, 2]], 0, atol=1e-9)
    assert (widening.drop([0, 1, 2]) > 0).all()


@pytest.mark.slow
def test_worker_processes_give_the_same_ensemble(ensembles, mice, run_mioflow, assert_same):
    with joblib.parallel_config(backend="loky", n_jobs=2):
        adata = run_mioflow(mice.copy(), n_refits=6, settings=SETTINGS)
    assert_same(mf.tl.decode_genes(adata, copy=True), ensembles[None])

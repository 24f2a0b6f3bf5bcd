"""Barcodes distinguish selection from adaptation where the snapshots are identical."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest

import mioflow_sc as mf

SETTINGS = mf.tl.FlowSettings(warm_start_steps=300, local_steps=0, global_steps=0, n_paths=200)


def fit_clones(adata, **options):
    mf.tl.mioflow(adata, "day", use_rep="X_pca", settings=SETTINGS, progress=False, **options)
    return adata


def compute_resistance_gain(adata, mask):
    return (mf.tl.predict(adata, 7, cells=mask).obsm["X_pca"] - adata.X[mask])[:, 0].mean()


@pytest.mark.parametrize(("mechanism", "gain"), [("selection", 0), ("adaptation", 1)])
def test_barcodes_identify_mechanism_in_unbarcoded_cells(mechanism, gain):
    adata = mf.datasets.simulate_clones(mechanism=mechanism)
    is_hidden = (adata.obs["clone"].cat.codes % 4 == 0).to_numpy()
    adata.obs["clone"] = adata.obs["clone"].mask(is_hidden)
    mask = is_hidden & (adata.obs["day"] == 0).to_numpy()
    fit_clones(adata, clone_key="clone")
    assert compute_resistance_gain(adata, mask) == pytest.approx(gain, abs=0.3)
    slope = np.polyfit(adata.X[mask, 0], 7 * adata.obs["mioflow_growth"][mask], 1)[0]
    assert slope == pytest.approx(1 - gain, abs=0.3)


def test_selection_is_read_as_adaptation_without_barcodes():
    adata = fit_clones(mf.datasets.simulate_clones())
    assert compute_resistance_gain(adata, (adata.obs["day"] == 0).to_numpy()) > 0.7


def test_fates_use_stored_clone_evidence(tmp_path):
    adata = mf.datasets.simulate_clones()
    adata.obs["state"] = pd.Categorical(np.where(adata.X[:, 0] > 0.5, "high", "low"))
    fit_clones(adata, clone_key="clone").write_h5ad(tmp_path / "fit.h5ad")
    adata = ad.read_h5ad(tmp_path / "fit.h5ad")
    mf.tl.fates(adata, "state")
    is_low = ((adata.obs["day"] == 0) & (adata.obs["state"] == "low")).to_numpy()
    assert adata.obsm["mioflow_fates"]["high"][is_low].mean() < 0.25  # 0.55 without selection
    adata.obs["clone"] = np.roll(adata.obs["clone"].to_numpy(), 1)
    with pytest.raises(ValueError, match="clone"):
        mf.tl.fates(adata, "state")


def test_text_for_missing_barcodes_equals_nan():
    results = []
    for missing in (None, "", "nan", "NA"):
        adata = mf.datasets.simulate_clones(n_cells=400)
        labels = adata.obs["clone"].astype(object)
        adata.obs["clone"] = labels.where(np.arange(400) % 3 > 0, missing)
        results.append(fit_clones(adata, clone_key="clone").obs["mioflow_growth"])
    for result in results[1:]:
        pd.testing.assert_series_equal(result, results[0])


@pytest.mark.parametrize(
    ("relabel", "message"),
    [
        (lambda obs: obs["clone"].astype(str) + "_" + obs["day"].astype(str), "found at most 0"),
        (lambda obs: np.where(np.arange(400) % 4, "unassigned", obs["clone"]), "'unassigned'"),
        (lambda obs: np.nan, "found at most 0"),
    ],
)
def test_unusable_barcodes_are_rejected(relabel, message, assert_raises_without_mutation):
    adata = mf.datasets.simulate_clones(n_cells=400)
    adata.obs["clone"] = relabel(adata.obs)
    with assert_raises_without_mutation(adata, ValueError, message):
        fit_clones(adata, clone_key="clone")

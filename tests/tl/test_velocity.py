import numpy as np

import mioflow_sc as mf
from mioflow_sc._analysis.fitted_model import load_model


def test_lanes_move_at_their_true_speed_over_uneven_intervals(fitted_two_lineages):
    mf.tl.velocity(fitted_two_lineages)
    assert (
        fitted_two_lineages.obsm["mioflow_velocity_gae"].shape
        == fitted_two_lineages.obsm["X_gae"].shape
    )
    for time in (0, 1, 2, 4):
        actual = fitted_two_lineages.obsm["mioflow_velocity_pca"][
            fitted_two_lineages.obs["time"] == time
        ]
        np.testing.assert_allclose(actual.mean(axis=0), [1, 0, 0], atol=0.3)


def test_velocity_matches_finite_difference_of_prediction(fitted_two_lineages):
    cells = fitted_two_lineages.obs["time"] == 0
    moved = (
        mf.tl.predict(fitted_two_lineages, 0.01, cells=cells, stochastic=False).obsm["X_pca"]
        - fitted_two_lineages.obsm["X_pca"][cells]
    )
    mf.tl.velocity(fitted_two_lineages)
    np.testing.assert_allclose(
        fitted_two_lineages.obsm["mioflow_velocity_pca"][cells], moved / 0.01, atol=0.03
    )


def test_two_sides_of_a_time_point_are_averaged(make_two_lineages, run_mioflow):
    adata = make_two_lineages(times=(0, 1, 2))
    adata.obsm["X_pca"][adata.obs["time"] == 2, 2] += 2
    mf.tl.velocity(run_mioflow(adata))
    flow, middle = load_model(adata, "mioflow").record.models[0].flow, adata[adata.obs["time"] == 1]
    before, after = (flow.compute_velocity(middle.obsm["X_pca"], time) for time in (0.9999, 1))
    np.testing.assert_allclose(middle.obsm["mioflow_velocity_pca"], (before + after) / 2, atol=2e-3)
    assert np.abs(after - before).max() > 0.05


def test_velocity_is_mapped_to_nonlinear_embedding(fitted_two_lineages):
    x, y, _ = fitted_two_lineages.obsm["X_pca"].T
    fitted_two_lineages.obsm["X_umap"] = np.column_stack([y * x, -3 * x])
    fitted_two_lineages.obsm["X_umap"][0] = np.nan
    mf.tl.velocity(fitted_two_lineages, basis="umap", key_added="v")
    actual, truth = fitted_two_lineages.obsm["v_umap"], np.column_stack([y, np.full_like(y, -3)])
    cosines = (actual * truth).sum(axis=1) / np.hypot(*actual.T) / np.hypot(*truth.T)
    assert np.median(cosines) > 0.95


def test_flow_on_x_writes_a_layer(make_two_lineages, run_mioflow):
    adata = run_mioflow(make_two_lineages()[:, ["Rise", "Fall"]].copy(), use_rep="X")
    mf.tl.velocity(adata)
    np.testing.assert_allclose(adata.layers["mioflow_velocity"].mean(axis=0), [1, -1], atol=0.3)


def test_baseline_responds_to_the_drug_and_not_to_the_control(treatment):
    start, induced = treatment.obs["day"] == 0, treatment.var["role"] == "drug_induced"
    rates = {}
    for arm in ("control", "drug"):
        mf.tl.velocity(treatment, arm=arm)
        rates[arm] = (
            treatment.obsm["mioflow_velocity_pca"][start] @ treatment.varm["PCs"][induced].T
        ).mean()
    assert rates["drug"] > 0.1 > 0.04 > abs(rates["control"])


def test_bad_input_is_rejected(fitted_two_lineages, assert_raises_without_mutation):
    with assert_raises_without_mutation(fitted_two_lineages, KeyError, r"sc\.tl\.umap"):
        mf.tl.velocity(fitted_two_lineages, basis="umap")
    fitted_two_lineages.obsm["X_umap"] = np.full((fitted_two_lineages.n_obs, 2), np.nan)
    with assert_raises_without_mutation(fitted_two_lineages, ValueError, "finite coordinates"):
        mf.tl.velocity(fitted_two_lineages, basis="umap")

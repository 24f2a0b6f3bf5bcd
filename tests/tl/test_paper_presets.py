"""The presets of the published algorithm, through the public calls."""

import anndata as ad
import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform

import mioflow_sc as mf
from mioflow_sc.core.geometry.geodesic import GeodesicParameters, compute_diffusion_geodesic_matrix

FAST_PRESET = {"local_steps": 2, "global_steps": 1, "batch_size": 16, "width": 8, "n_paths": 20}


@pytest.fixture(scope="module")
def translated(make_two_lineages):
    adata = make_two_lineages(times=(0, 2))
    settings = mf.tl.FlowSettings.paper(local_steps=80, global_steps=0, batch_size=32, width=32)
    mf.tl.mioflow(adata, "time", use_rep="X_pca", settings=settings)
    return adata


def test_flow_preset_recovers_a_translation_and_conserves_mass(translated):
    cells = mf.tl.predict(translated, 2, stochastic=False)
    start = translated.obsm["X_pca"][translated.obs["time"] == 0]
    np.testing.assert_allclose((cells.obsm["X_pca"] - start).mean(axis=0), [2, 0, 0], atol=0.2)
    assert (cells.obs["weight"] == 1).all()
    assert "mioflow_growth" not in translated.obs


def test_flow_preset_stores_samples_of_the_sde(translated):
    ends = translated.uns["mioflow"]["trajectories"][-1]
    assert len(np.unique(ends, axis=0)) == len(ends) > translated.n_obs
    assert ends[:, 0].mean() == pytest.approx(2, abs=0.2)


def test_flow_preset_rejects_growth(make_two_lineages, assert_raises_without_mutation):
    adata = make_two_lineages()
    for function in (mf.tl.mioflow, mf.tl.holdout):
        with assert_raises_without_mutation(adata, ValueError, "conserve_mass"):
            function(
                adata, "time", use_rep="X_pca", growth=True, settings=mf.tl.FlowSettings.paper()
            )


def test_holdout_with_the_preset_ignores_the_stored_growth(
    make_two_lineages, run_mioflow, assert_same
):
    adata = make_two_lineages(times=(0, 1, 2))
    adata = adata[(adata.obs["lane"] == "upper") | (np.arange(180) < 140)].copy()
    run_mioflow(adata, growth=True)
    settings = mf.tl.FlowSettings.paper(**FAST_PRESET)
    mf.tl.holdout(adata, "time", settings=settings, key_added="actual")
    mf.tl.holdout(adata, "time", settings=settings, growth=False, key_added="expected")
    assert_same(adata.uns["actual"]["table"], adata.uns["expected"]["table"])


@pytest.mark.filterwarnings("ignore:Predicted and validation cells differ")
def test_settings_survive_h5ad_and_reach_holdout(make_two_lineages, assert_same, tmp_path):
    adata = make_two_lineages(times=(0, 1, 2))
    options = {"n_steps": 5, "batch_size": 30, "bandwidth": 1.0, "max_scale": None}
    mf.pp.gae_embed(adata, settings=mf.pp.AutoencoderSettings.paper(**options))
    settings = mf.tl.FlowSettings.paper(**FAST_PRESET, solver="bosh3", density_margin=None)
    mf.tl.mioflow(adata, "time", settings=settings)
    adata.write_h5ad(tmp_path / "fit.h5ad")
    restored = ad.read_h5ad(tmp_path / "fit.h5ad")

    expected = mf.tl.predict(adata, 2).obsm["X_pca"]
    assert_same(mf.tl.predict(restored, 2).obsm["X_pca"], expected)
    mf.tl.holdout(restored, "time")
    mf.tl.holdout(adata, "time", key=None, settings=settings)
    assert_same(restored.uns["mioflow_holdout"]["table"], adata.uns["mioflow_holdout"]["table"])
    del restored.uns["mioflow"]["models"]["0"]["flow"]["solver"]
    assert not np.array_equal(mf.tl.predict(restored, 2).obsm["X_pca"], expected)


@pytest.mark.parametrize(("alpha", "max_scale"), [(0.49, 3), (0.1, 5)])
def test_encoder_preset_matches_the_diffusion_geodesic_distance(time_course, alpha, max_scale):
    angle = np.linspace(0, 4, 60)
    points = np.c_[np.cos(angle), np.sin(angle)]
    adata = time_course(points, angle)
    settings = mf.pp.AutoencoderSettings.paper(n_steps=150, alpha=alpha, max_scale=max_scale)
    mf.pp.gae_embed(adata, settings=settings)
    parameters = GeodesicParameters(alpha, max_scale)
    expected = squareform(compute_diffusion_geodesic_matrix(points, "alpha_decay", parameters))
    assert np.median(np.abs(pdist(adata.obsm["X_gae"]) / expected - 1)) < 0.12


@pytest.mark.parametrize(
    "option", [{"n_neighbors": 12}, {"bandwidth": 0.7}, {"noise_scale": 0.5}, {"batch_size": 20}]
)
@pytest.mark.parametrize("target", ["path_length", "diffusion_geodesic"])
def test_autoencoder_option_changes_the_embedding(make_two_lineages, target, option):
    adata = make_two_lineages(n_cells=15)
    for key, overrides in {"reference": {}, "changed": option}.items():
        settings = mf.pp.AutoencoderSettings(target=target, n_steps=5, **overrides)
        mf.pp.gae_embed(adata, settings=settings, key_added=key)
    assert not np.array_equal(adata.obsm["reference"], adata.obsm["changed"])


@pytest.mark.parametrize(
    ("overrides", "distance", "match"),
    [({"bandwidth": 1e-4}, "geodesic", "unconnected"), ({}, "potential", "distance='geodesic'")],
)
def test_unusable_autoencoder_settings_raise(make_two_lineages, overrides, distance, match):
    adata = make_two_lineages()
    with pytest.raises(ValueError, match=match):
        mf.pp.gae_embed(
            adata, distance=distance, settings=mf.pp.AutoencoderSettings.paper(**overrides)
        )
    assert "X_gae" not in adata.obsm


@pytest.mark.parametrize(
    ("settings_class", "name", "value"),
    [
        (mf.pp.AutoencoderSettings, "alpha", 0.6),
        (mf.pp.AutoencoderSettings, "max_scale", -1),
        (mf.pp.AutoencoderSettings, "n_neighbors", 100),
        (mf.pp.AutoencoderSettings, "bandwidth", 0),
        (mf.pp.AutoencoderSettings, "noise_scale", -1),
        (mf.tl.FlowSettings, "batch_size", 33),
        (mf.tl.FlowSettings, "density_neighbors", 128),
        (mf.tl.FlowSettings, "density_margin", -1),
        (mf.tl.FlowSettings, "solver", "euler"),
    ],
)
def test_invalid_override_raises(settings_class, name, value):
    with pytest.raises(ValueError, match=name):
        settings_class.paper(**{name: value})

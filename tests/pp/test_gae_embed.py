import numpy as np
import pytest
from scipy.spatial.distance import pdist
from scipy.stats import spearmanr

import mioflow_sc as mf


@pytest.mark.parametrize(
    "kernel", ["alpha_decay", pytest.param("gaussian", marks=pytest.mark.slow)]
)
def test_curled_band_is_unrolled(kernel, time_course):
    rng = np.random.default_rng(0)
    angle, height = rng.uniform(0, 1.7 * np.pi, 600), rng.uniform(0, 0.5, 600)
    points = np.c_[np.cos(angle), np.sin(angle), height]
    adata = time_course(points, np.zeros(600))
    mf.pp.gae_embed(adata, kernel=kernel)

    along = pdist(np.c_[angle, height])
    assert spearmanr(pdist(points), along).statistic < 0.93
    assert spearmanr(pdist(adata.obsm["X_gae"]), along).statistic > 0.98
    report = adata.uns["X_gae"]["report"]
    assert report["distance_correlation"] > 0.95
    assert report["reconstruction_r2"] > 0.97


def test_report_shows_reconstruction_loss_of_small_latent_space(time_course, run_gae_embed):
    adata = time_course(np.random.default_rng(0).normal(size=(400, 10)), np.zeros(400))
    run_gae_embed(adata, n_comps=2)
    assert adata.obsm["X_gae"].shape == (400, 2)
    assert adata.uns["X_gae"]["report"]["reconstruction_r2"] < 0.4


def test_pca_is_found_under_either_key_and_never_computed(
    make_two_lineages, run_gae_embed, assert_raises_without_mutation
):
    adata = make_two_lineages()
    expected = run_gae_embed(adata, copy=True).obsm["X_gae"]
    adata.obsm["pca"] = adata.obsm.pop("X_pca")
    np.testing.assert_array_equal(run_gae_embed(adata, copy=True).obsm["X_gae"], expected)
    del adata.obsm["pca"]
    with assert_raises_without_mutation(adata, KeyError, "sc.pp.pca"):
        mf.pp.gae_embed(adata)


def test_two_embeddings_support_independent_flows(make_two_lineages, run_gae_embed, run_mioflow):
    adata = make_two_lineages()
    run_gae_embed(adata, key_added="X_narrow", n_comps=2)
    run_gae_embed(adata, use_rep="X")
    run_mioflow(adata, use_rep="X_narrow", key_added="narrow")
    run_mioflow(adata, use_rep="X_gae")
    assert set(mf.tl.predict(adata, 1, key="narrow").obsm) == {"X_narrow", "X_pca"}
    assert set(mf.tl.predict(adata, 1).obsm) == {"X_gae", "X_input"}


@pytest.mark.parametrize(
    ("n_cells", "options", "message"),
    [
        (9, {}, "at least 10 cells"),
        (240, {"n_comps": 0}, "`n_comps` to be int >= 1"),
        (240, {"kernel": "rbf"}, "alpha_decay"),
        (240, {"distance": "euclidean"}, "geodesic"),
    ],
)
def test_invalid_arguments_are_rejected(
    n_cells, options, message, make_two_lineages, assert_raises_without_mutation
):
    adata = make_two_lineages()[:n_cells].copy()
    with assert_raises_without_mutation(adata, ValueError, message):
        mf.pp.gae_embed(adata, **options)

import numpy as np
import pytest
from anndata import AnnData

import mioflow_sc as mf


@pytest.fixture
def circle():
    """A unit circle whose sampling density varies by a factor of nine."""
    uniform = np.random.default_rng(0).uniform(0, 2 * np.pi, 1500)
    angles = uniform + 0.8 * np.sin(uniform)
    return AnnData(obsm={"X_pca": np.c_[np.cos(angles), np.sin(angles)]})


def compute_radius_variation(adata):
    radii = np.linalg.norm(adata.obsm["X_dm"][:, :2], axis=1)
    return radii.std() / radii.mean()


def test_exponent_one_recovers_the_circle_and_its_spectrum(circle):
    mf.tl.diffusion_map(circle, n_comps=6)
    assert compute_radius_variation(circle) < 0.05
    truth, found = circle.obsm["X_pca"], circle.obsm["X_dm"][:, :2]
    aligned = found @ np.linalg.lstsq(found, truth)[0]
    assert np.linalg.norm(aligned - truth, axis=1).mean() < 0.05
    rates = -np.log(circle.uns["X_dm"]["spectrum"])
    np.testing.assert_allclose(rates / rates[:2].mean(), [1, 1, 4, 4, 9, 9], rtol=0.08)


def test_exponent_zero_keeps_the_density(circle):
    mf.tl.diffusion_map(circle, density_exponent=0)
    assert compute_radius_variation(circle) > 0.5


def test_time_scales_each_coordinate_by_its_eigenvalue(circle):
    mf.tl.diffusion_map(circle, diffusion_time=0)
    mf.tl.diffusion_map(circle, diffusion_time=20.5, key_added="later")
    expected = circle.obsm["X_dm"] * circle.uns["X_dm"]["spectrum"] ** 20.5
    np.testing.assert_allclose(circle.obsm["later"], expected, atol=1e-5)


def test_outliers_do_not_dominate_the_leading_coordinates(caplog):
    tree = mf.datasets.branching_tree(700)
    tree.X[:5] += np.random.default_rng(0).normal(size=(5, 50))
    mf.tl.diffusion_map(tree, use_rep="X", n_comps=3)
    assert "connected components" not in caplog.text
    assert np.abs(tree.obsm["X_dm"]).max() < 4

import numpy as np
import pytest

import mioflow_sc as mf


def test_arrows_point_along_true_direction_in_embedding(fitted_two_lineages):
    fitted_two_lineages.obsm["X_umap"] = -fitted_two_lineages.obsm["X_pca"][:, [1, 0]]
    mf.tl.velocity(fitted_two_lineages, basis="umap")
    ax = mf.pl.velocity(fitted_two_lineages, color="lane", show=False)
    arrows = ax.collections[-1]
    assert ax.get_xlabel() == "UMAP 1"
    assert np.mean(-np.abs(arrows.U) > arrows.V) > 0.95


def test_basis_without_velocity_raises(fitted_two_lineages):
    fitted_two_lineages.obsm["X_umap"] = fitted_two_lineages.obsm["X_pca"][:, :2]
    mf.tl.velocity(fitted_two_lineages)
    with pytest.raises(KeyError, match=r"mf\.tl\.velocity\(adata, basis="):
        mf.pl.velocity(fitted_two_lineages, basis="umap")


def test_conditions_share_arrow_scale(treatment):
    mf.tl.velocity(treatment, arm="drug")
    control, drug = (ax.collections[-1] for ax in mf.pl.velocity(treatment, show=False))
    assert np.hypot(drug.U, drug.V).mean() > 2 * np.hypot(control.U, control.V).mean()


def test_color_list_creates_panel_per_key(fitted_two_lineages, get_legend_texts):
    mf.tl.velocity(fitted_two_lineages)
    axes = mf.pl.velocity(fitted_two_lineages, color=["lane", "time"], show=False)
    assert list(map(get_legend_texts, axes)) == [["lower", "upper"], ["0", "1", "2", "4"]]

import numpy as np
import pytest
from anndata import AnnData, concat
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

import mioflow_sc as mf


@pytest.fixture
def clusters():
    """Clusters of 20, 40 and 60 cells, of which the first two are near artist other."""
    centers = np.repeat([0, 12, 50], [20, 40, 60])[:, None]
    adata = AnnData(obsm={"X_pca": centers + np.random.default_rng(0).normal(size=(120, 5))})
    mf.tl.condensation(adata)
    return adata


def plot_condensation(adata, **options):
    return mf.pl.condensation(adata, ax=Figure().subplots(), **options)


def test_persistent_levels_have_bold_ticks(clusters):
    ticks = plot_condensation(clusters).get_xticklabels()
    assert {"3", "2"} <= {tick.get_text() for tick in ticks if tick.get_fontweight() == "bold"}
    assert (ticks[-1].get_text(), ticks[-1].get_fontweight()) == ("1", "normal")


def test_node_heights_and_colors_match_cells(clusters):
    clusters.obs["kind"] = np.repeat(["a", "b"], 60)
    clusters.uns["kind_colors"] = ["#ff0000", "#0000ff"]
    ax = plot_condensation(clusters, levels=["condensation_1", "condensation_3"], color="kind")
    total_height = ax.patches[-1].get_height()
    nodes = {
        round(120 * n.get_height() / total_height): to_hex(n.get_facecolor()) for n in ax.patches
    }
    assert nodes == {20: "#ff0000", 40: "#ff0000", 60: "#0000ff", 120: "#cccccc"}


def test_level_is_accepted_as_color_and_groupby(fitted_two_lineages, get_artists):
    mf.tl.condensation(fitted_two_lineages)
    fitted_two_lineages.obs["same"] = fitted_two_lineages.obsm["condensation"]["condensation_8"]

    def get_colors(key):
        ax = mf.pl.trajectories(fitted_two_lineages, color=key, groupby=key, show=False)
        return np.r_[
            get_artists(ax, "cells")[0].get_facecolor(), get_artists(ax, "paths")[0].get_colors()
        ]

    np.testing.assert_array_equal(get_colors("condensation_8"), get_colors("same"))


def test_subset_omits_empty_clusters(clusters):
    assert len(plot_condensation(clusters[20:], levels="condensation_3").patches) == 2


def test_unknown_level_and_missing_result_raise(clusters):
    with pytest.raises(KeyError, match="which holds 'condensation_1'"):
        plot_condensation(clusters, levels="condensation_999")
    other = AnnData(obsm={"X_pca": np.zeros((2, 5))})
    with pytest.raises(KeyError, match=r"mf.tl.condensation"):
        plot_condensation(other)
    mixed = concat([clusters, other], join="outer", uns_merge="first", index_unique="-")
    with pytest.raises(ValueError, match=r"mf.tl.condensation"):
        plot_condensation(mixed)


def test_color_list_creates_panel_per_key(clusters):
    axes = mf.pl.condensation(clusters, color=["condensation_2", "condensation_3"], show=False)
    titles = [ax.get_legend().get_title().get_text() for ax in axes]
    assert titles == ["condensation_2", "condensation_3"]

import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from matplotlib.colors import to_hex

import mioflow_sc as mf
from mioflow_sc.pl._draw.colors import get_category_colors


def test_unused_categories_keep_their_colors(time_course):
    kind = pd.Categorical([3, 1], categories=[1, 2, 3])
    adata = time_course(np.zeros((2, 2)), [0, 1], kind=kind)
    assert (
        get_category_colors(adata, "kind", ["3"])["3"]
        == get_category_colors(adata, "kind", "123")["3"]
    )
    adata.uns["kind_colors"] = np.array(["red", "lime", "blue"])
    assert get_category_colors(adata, "kind", ["1", "3"]) == {"1": "#ff0000", "3": "#0000ff"}


@pytest.mark.filterwarnings("ignore:The set_bad function")  # raised inside scanpy
def test_numbered_string_clusters_get_scanpy_colors(fitted_two_lineages, get_artists):
    fitted_two_lineages.obs["cluster"] = (np.arange(fitted_two_lineages.n_obs) % 12).astype(str)
    fitted_two_lineages.uns["cluster_colors"] = sc.pl.palettes.default_20[:12]
    actual = get_artists(
        mf.pl.trajectories(fitted_two_lineages, color="cluster", show=False), "cells"
    )[0]
    expected = sc.pl.embedding(
        fitted_two_lineages.copy(), "X_pca", color="cluster", show=False
    ).collections[0]

    def sort_colors(cells):
        return list(map(to_hex, cells.get_facecolors()[np.argsort(cells.get_offsets()[:, 0])]))

    assert sort_colors(actual) == sort_colors(expected)

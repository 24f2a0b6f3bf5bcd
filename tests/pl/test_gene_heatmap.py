import numpy as np
import pandas as pd
import pytest

import mioflow_sc as mf


def test_genes_are_ordered_by_peak_time(differentiation, get_y_labels):
    genes = ["Wave25", "MuscleLate1", "Stem1", "Wave5", "Wave15"]
    ax = mf.pl.gene_heatmap(differentiation, genes, show=False)
    assert get_y_labels(ax) == ["Stem1", "Wave5", "Wave15", "Wave25", "MuscleLate1"]
    assert (np.diff(ax.collections[0].get_array().argmax(axis=1)) > 0).all()
    assert ax.get_xlim() == (0, 9)


def test_conditions_share_gene_scales(treatment):
    axes = mf.pl.gene_heatmap(treatment, "Induced1", show=False)
    peaks = {ax.get_title(): ax.collections[0].get_array().max() for ax in axes}
    assert peaks["drug"] == 1
    assert peaks["control"] < 0.25


def test_default_genes_require_ranking(fitted_two_lineages):
    with pytest.raises(KeyError, match=r"mf\.tl\.rank_genes"):
        mf.pl.gene_heatmap(fitted_two_lineages)


def test_n_genes_is_exact_and_prefers_large_effects(fitted_two_lineages, get_y_labels):
    mf.tl.rank_genes(fitted_two_lineages)
    labels = {
        n: get_y_labels(mf.pl.gene_heatmap(fitted_two_lineages, n_genes=n, show=False))
        for n in (2, 3, 9)
    }
    assert labels[2] == ["Fall", "Rise"]
    assert [len(labels[3]), len(labels[9])] == [3, fitted_two_lineages.n_vars]


def test_group_of_two_paths_does_not_set_scale(fitted_two_lineages, monkeypatch):
    table = pd.DataFrame(
        {
            "gene": "Rise",
            "arm": "all",
            "time": [0.0, 2, 4] * 2,
            "group": np.repeat(["common", "rare"], 3),
            "n_paths": np.repeat([58, 2], 3),
            "mean": [1.0, 2, 3, 0, 2, 100],
        }
    )
    monkeypatch.setattr(mf.get, "gene_trends", lambda *_, **__: table)
    common, rare = mf.pl.gene_heatmap(fitted_two_lineages, "Rise", groupby="lane", show=False)
    for ax in (common, rare):
        np.testing.assert_allclose(ax.collections[0].get_array(), [[0, 0.5, 1]])
    assert (common.get_title(), rare.get_title()) == ("to common", "to rare (2 paths)")


def test_long_titles_do_not_overlap(fitted_two_lineages):
    adata = fitted_two_lineages
    adata.obs["type"] = (
        "Post-implantation epiblast of the " + adata.obs["lane"].astype(str) + " lineage"
    )
    first, second = mf.pl.gene_heatmap(adata, "Rise", groupby="type", show=False)
    first.figure.canvas.draw()
    assert first.title.get_window_extent().x1 < second.title.get_window_extent().x0

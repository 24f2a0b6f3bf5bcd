from itertools import pairwise

import numpy as np
import pytest
from anndata import AnnData
from sklearn.metrics import adjusted_rand_score

import mioflow_sc as mf


def simulate_nested_clusters(n_cells, n_dims):
    """Three groups, 32 standard deviations apart, of three clusters that are 8 apart."""
    rng = np.random.default_rng(0)

    def make_triangle(side):
        angles = 2 * np.pi * np.arange(3) / 3
        plane = np.linalg.qr(rng.normal(size=(n_dims, 2)))[0].T
        return side / np.sqrt(3) * np.c_[np.cos(angles), np.sin(angles)] @ plane

    centers = np.concatenate([group + make_triangle(8) for group in make_triangle(32)])
    truth = rng.choice(9, n_cells, p=np.arange(4, 13) / 72)
    return AnnData(obsm={"X_pca": centers[truth] + rng.normal(size=(n_cells, n_dims))}), truth


@pytest.mark.parametrize(("n_cells", "n_dims"), [(400, 2), (400, 50), (2000, 20)])
def test_defaults_recover_both_levels(n_cells, n_dims):
    adata, truth = simulate_nested_clusters(n_cells, n_dims)
    mf.tl.condensation(adata)
    table, persistent = adata.obsm["condensation"], adata.uns["condensation"]["persistent"]
    assert set(persistent[:2]) == {"condensation_9", "condensation_3"}
    assert adjusted_rand_score(truth, table["condensation_9"]) > 0.99
    assert adjusted_rand_score(truth // 3, table["condensation_3"]) == 1
    assert adata.obs["condensation"].equals(table[persistent[0]])


def test_levels_are_nested_and_numbered_in_tree_order():
    tree = mf.datasets.branching_tree(300)
    mf.tl.condensation(tree, use_rep="X")
    table = tree.obsm["condensation"].astype(int)
    assert len(table.columns) > 5
    assert table.columns[-1] == "condensation_1"
    assert (np.diff(tree.uns["condensation"]["bandwidths"]) > 0).all()
    for fine, coarse in pairwise(table):
        parents = table.groupby(fine)[coarse]
        assert (parents.nunique() == 1).all()
        assert parents.first().is_monotonic_increasing


def test_rare_cluster_is_preserved_by_landmarks():
    points = np.random.default_rng(0).normal(size=(3000, 20))
    points[:12, 0] += 20
    adata = AnnData(points)
    mf.tl.condensation(adata, use_rep="X", n_landmarks=100)
    assert adjusted_rand_score(np.arange(3000) < 12, adata.obs["condensation"]) == 1


def test_level_name_is_a_valid_groupby(fitted_two_lineages):
    mf.tl.condensation(fitted_two_lineages)
    level, table = (
        "condensation_8",
        fitted_two_lineages.obsm["condensation"],
    )  # two lanes at four times
    last = fitted_two_lineages.obs["time"] == 4
    cluster_of_lane = (
        table[level][last].groupby(fitted_two_lineages.obs["lane"], observed=True).first()
    )

    mf.tl.fates(fitted_two_lineages, level)
    fates = fitted_two_lineages.obsm["mioflow_fates"].idxmax(axis=1)
    assert (fates.to_numpy() == cluster_of_lane[fitted_two_lineages.obs["lane"]].to_numpy()).all()
    means = (
        mf.get.gene_trends(fitted_two_lineages, "Upper", groupby=level)
        .groupby("group")["mean"]
        .mean()
    )
    np.testing.assert_allclose(means[cluster_of_lane[["lower", "upper"]]], [0, 3], atol=0.3)
    with pytest.raises(KeyError, match="which holds 'condensation_1'"):
        mf.get.gene_trends(fitted_two_lineages, "Upper", groupby="condensation_9999")


def test_level_is_exempt_from_the_group_count_limit(fitted_two_lineages, monkeypatch):
    monkeypatch.setattr("mioflow_sc._adata.inputs.obs.MAX_GROUPS", 4)
    mf.tl.condensation(fitted_two_lineages)
    finest = fitted_two_lineages.obsm["condensation"].iloc[:, 0]
    mf.tl.fates(fitted_two_lineages, finest.name)
    assert finest.nunique() > 4
    assert set(fitted_two_lineages.obsm["mioflow_fates"]) == set(
        finest[fitted_two_lineages.obs["time"] == 4]
    )

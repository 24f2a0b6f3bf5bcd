import numpy as np
import pytest
from anndata import AnnData, read_h5ad
from matplotlib.figure import Figure
from scipy import sparse
from scipy.spatial.distance import pdist, squareform
from scipy.stats import spearmanr
from sklearn.model_selection import cross_val_predict
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

import mioflow_sc as mf
from mioflow_sc.core.geometry.potential import compute_potential_distances


@pytest.fixture(scope="module")
def trees():
    """A reference with its PHATE embedding, and query cells from the same simulated tree."""
    tree = mf.datasets.branching_tree(2100)
    fitted = mf.tl.phate(tree[:1400], use_rep="X", copy=True)
    return fitted, tree[1400:].copy()


def score_branch_accuracy(tree, key):
    """Return the k-NN accuracy for the branch from two coordinates, at plot resolution."""
    coordinates = tree.obsm[key][:, :2]
    coordinates = (coordinates - coordinates.min(axis=0)) / np.ptp(coordinates, axis=0)
    jittered = coordinates + np.random.default_rng(0).normal(scale=0.01, size=coordinates.shape)
    predicted = cross_val_predict(KNeighborsClassifier(15), jittered, tree.obs["branch"])
    return np.mean(predicted == tree.obs["branch"])


def test_phate_separates_branches_where_two_diffusion_coordinates_do_not(trees):
    tree = mf.tl.diffusion_map(trees[0], use_rep="X", copy=True)
    assert score_branch_accuracy(tree, "X_phate") > 0.88
    assert score_branch_accuracy(tree, "X_dm") < 0.75


def test_phate_keeps_geodesics_with_landmarks_and_without(trees):
    exact = mf.tl.phate(trees[0][:700], use_rep="X", copy=True)
    for tree in (trees[0][:700], exact):
        geodesics = pdist(tree.obsm["X_tree"], "cityblock")
        assert spearmanr(pdist(tree.obsm["X_phate"]), geodesics).statistic > 0.8


def test_ingest_reproduces_training_coordinates(trees):
    tree = trees[0]
    ingested = mf.tl.phate_ingest(AnnData(tree.X), tree, copy=True).obsm["X_phate"]
    errors = np.linalg.norm(ingested - tree.obsm["X_phate"], axis=1)
    assert errors.max() < 0.01 * np.ptp(tree.obsm["X_phate"])


def test_ingest_with_saved_reference_subset_recovers_branches(trees, tmp_path):
    tree, query = trees
    tree[100:0:-1].copy().write_h5ad(tmp_path / "few.h5ad")
    ingested = mf.tl.phate_ingest(query, read_h5ad(tmp_path / "few.h5ad"), copy=True)
    on_phate, on_input = (
        KNeighborsClassifier().fit(train, tree.obs["branch"]).score(test, query.obs["branch"])
        for train, test in [(tree.obsm["X_phate"], ingested.obsm["X_phate"]), (tree.X, query.X)]
    )
    # Near a bifurcation, noise makes the branch unidentifiable even in 50 dimensions.
    assert on_phate > on_input - 0.03


def test_ingest_rejects_a_different_input_space(trees):
    tree, query = trees
    with pytest.raises(ValueError, match="the 50 dimensions"):
        mf.tl.phate_ingest(AnnData(query.X[:, :10]), tree)
    changed = tree.copy()
    changed.X = -changed.X
    with pytest.raises(ValueError, match=r"has changed.*mf.tl.phate"):
        mf.tl.phate_ingest(query, changed)
    with pytest.raises(KeyError, match=r"mf.tl.phate"):
        mf.tl.phate_ingest(query, query)


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_matrix])
def test_ingest_matches_genes_by_name(trees, convert):
    reference, query = trees[0].copy(), trees[1][:20].copy()
    reference.var_names = query.var_names = [f"gene{i}" for i in range(query.n_vars)]
    expected = mf.tl.phate_ingest(query, reference, copy=True).obsm["X_phate"]
    shuffled = AnnData(convert(np.c_[query.X[:, ::-1], np.ones(20)]))
    shuffled.var_names = [*query.var_names[::-1], "extra"]
    mf.tl.phate_ingest(shuffled, reference)
    np.testing.assert_allclose(shuffled.obsm["X_phate"], expected, rtol=1e-5)
    with pytest.raises(KeyError, match="'gene49' is not in"):
        mf.tl.phate_ingest(shuffled[:, 1:], reference)
    with pytest.raises(ValueError, match="has changed"):
        mf.tl.phate_ingest(query, reference[:, ::-1])


def test_diffusion_time_and_n_comps_are_used(trees):
    tree = mf.tl.phate(trees[0][:100], use_rep="X", n_comps=3, diffusion_time=3, copy=True)
    assert tree.obsm["X_phate"].shape == (100, 3)
    assert tree.uns["X_phate"]["model"]["diffusion_time"] == 3


def test_paths_and_predictions_follow_their_lineage_on_phate(differentiation):
    adata = differentiation
    mf.tl.phate(adata)
    embedding, obs = adata.obsm["X_phate"], adata.obs
    predict_day = KNeighborsRegressor(15).fit(embedding, obs["day"]).predict

    ax = mf.pl.trajectories(adata, ax=Figure().subplots())
    assert ax.get_xlabel() == "PHATE 1"
    heads = np.array([head._posA_posB[0] for head in ax.patches])
    assert np.median(predict_day(heads)) > 8
    predict_type = KNeighborsClassifier().fit(embedding, obs["cell_type"]).predict
    assert set(predict_type(heads)) >= set(obs["true_fate"])

    prediction = mf.tl.predict(adata, 9, cells=obs["day"] == 6)
    mf.tl.phate_ingest(prediction, adata)
    assert np.median(predict_day(prediction.obsm["X_phate"])) > 8
    assert np.mean(predict_type(prediction.obsm["X_phate"]) == prediction.obs["true_fate"]) > 0.9


@pytest.mark.slow
def test_autoencoder_learns_the_potential_distance():
    tree = mf.datasets.branching_tree(400, n_dims=20)
    mf.pp.gae_embed(tree, use_rep="X", distance="potential")
    mf.pp.gae_embed(tree, use_rep="X", key_added="X_geodesic")
    expected = squareform(compute_potential_distances(tree.X, "alpha_decay"), checks=False)
    potential_score, geodesic_score = (
        np.corrcoef(pdist(tree.obsm[k]), expected)[0, 1] for k in ("X_gae", "X_geodesic")
    )
    assert potential_score > 0.97
    assert geodesic_score < potential_score - 0.05


def test_unknown_autoencoder_distance_is_rejected(make_two_lineages):
    with pytest.raises(ValueError, match="`distance` to be 'geodesic' or 'potential'"):
        mf.pp.gae_embed(make_two_lineages(), distance="phate")

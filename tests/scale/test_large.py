"""A million simulated cells."""

import tracemalloc

import numpy as np
import pytest
from anndata import AnnData
from scipy import sparse

import mioflow_sc as mf

pytestmark = pytest.mark.slow
N_CELLS, RARE_SHARE = 10**6, 0.005
LOSES_RARE_POPULATION = pytest.mark.xfail(
    raises=AssertionError,
    reason="A rare population that moves on its own is attributed to the common one.",
)


@pytest.fixture(scope="module")
def million():
    """Most cells move along the first axis; the rare ones start beside them and turn away."""
    rng = np.random.default_rng(0)
    time, rare = rng.integers(3, size=N_CELLS), rng.random(N_CELLS) < RARE_SHARE
    points = 0.3 * rng.standard_normal((N_CELLS, 10), np.float32)
    points[:, 0] += 2 * time * ~rare
    points[:, 1] += (3 + 2 * time) * rare
    marker = sparse.csr_matrix(rare[:, None].astype(np.float32))
    others = sparse.random(N_CELLS, 1999, 1e-3, "csr", np.float32, rng)
    obs = {"time": time, "rare": rare}
    adata = AnnData(sparse.hstack([marker, others], "csr"), obs, obsm={"X_pca": points})
    mf.pp.gae_embed(adata)
    mf.tl.mioflow(adata, "time")
    return adata


@LOSES_RARE_POPULATION
def test_rare_population_gets_its_paths(million):
    paths = mf.get.trajectories(million, groupby="rare", at="start")
    ends = paths[(paths.obs["time"] == 2) & (paths.obs["group"] == "True")]
    assert ends.n_obs >= 10
    assert (np.linalg.norm(ends.obsm["X_pca"][:, :2] - [0, 7], axis=1) < 1.5).mean() > 0.9
    total = paths.obs.loc[paths.obs["time"] == 2, "weight"].sum()
    assert RARE_SHARE / 2 < ends.obs["weight"].sum() / total < 2 * RARE_SHARE


def test_decoding_makes_nothing_dense(million):
    tracemalloc.start()
    mf.tl.decode_genes(million)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.02 * 4 * np.prod(million.shape)


@LOSES_RARE_POPULATION
def test_rare_lineage_keeps_its_marker(million):
    mf.tl.decode_genes(million, "0")
    means = mf.get.gene_trends(million, "0", groupby="rare").groupby("group", observed=True)["mean"]
    assert means.min()["True"] > 0.7
    assert means.max()["False"] < 0.05

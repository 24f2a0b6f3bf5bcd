import warnings

import anndata
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import mioflow_sc as mf

GENES = ["Rise", "Upper"]
DESIGN = {"condition_key": "arm", "baseline": "start"}


@pytest.fixture(scope="session")
def atlas(make_two_lineages):
    """Simulated lanes with one of each kind of column, and two arms that share a baseline."""
    adata = make_two_lineages(times=(0, 1, 2), n_cells=80)
    arms = np.where(adata.obs["time"] == 0, "start", np.resize(["a", "a", "b", "b"], adata.n_obs))
    adata.obs["arm"] = pd.Categorical(arms)
    adata.obs["time"] = pd.Categorical("D" + adata.obs["time"].astype(str))
    adata.obs["batch"] = pd.array(np.arange(adata.n_obs) % 3, "Int64")
    adata.obs["depth"] = np.linspace(0, 1, adata.n_obs)
    adata.var["symbol"] = adata.var_names.str.upper()
    adata.var["highly_variable"] = True
    adata.uns["lane_colors"] = np.array(["#112233", "#aa5500"], object)
    adata.obsm["X_umap"] = np.tanh(adata.obsm["X_pca"][:, :2] / 3)
    adata.X = sparse.csr_matrix(adata.X)
    return adata


@pytest.fixture(scope="session")
def save(tmp_path_factory):
    """A function that writes an AnnData as `"h5ad"` or `"zarr"`, and returns its path."""

    def write(adata, kind):
        path = tmp_path_factory.mktemp("store") / f"cells.{kind}"
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Writing zarr v2")
            getattr(adata.copy(), f"write_{kind}")(path)
        return path

    return write


@pytest.fixture(scope="session")
def in_blocks(save):
    """A function that opens `X` and `obsm` lazily from zarr, in blocks of so many rows."""

    def reopen(adata, n_rows):
        import zarr

        store, lazy = zarr.open_group(save(adata, "zarr"), mode="r"), adata.copy()
        lazy.X = anndata.experimental.read_elem_lazy(store["X"], chunks=(n_rows, -1))
        for key in adata.obsm:
            lazy.obsm[key] = anndata.experimental.read_elem_lazy(store["obsm"][key], (n_rows, 2))
        return lazy

    return reopen


@pytest.fixture(scope="session")
def run_analysis(run_gae_embed, run_mioflow):
    """A function that makes every call that writes, and returns the AnnData."""

    def run(adata):
        run_gae_embed(adata)
        run_mioflow(adata, use_rep="X_gae", growth=True, growth_prior="depth", **DESIGN)
        mf.tl.decode_genes(adata)
        mf.tl.fates(adata, "lane", arm="a")
        mf.tl.rank_genes(adata, groupby="lane")
        mf.tl.perturb(adata, {"Upper": 0}, groupby="lane", arm="a")
        mf.tl.velocity(adata, basis="umap", arm="a")
        mf.tl.jacobian(adata, GENES)
        return adata

    return run


@pytest.fixture(scope="session")
def report():
    """A function that returns what the readers and plots make of an analysed AnnData."""

    def drawn(axes):
        axes = np.ravel(axes)
        marks = [each for ax in axes for each in ax.collections]
        lines = [line.get_xydata() for ax in axes for line in ax.lines]
        parts = [*(m.get_offsets() for m in marks), *(m.get_facecolor() for m in marks), *lines]
        plt.close("all")
        return np.concatenate([np.ravel(each) for each in parts])

    def read(adata):
        moved = mf.tl.predict(adata, "D2", arm="b", genes=GENES)
        return {
            "latent": adata.obsm["X_gae"],
            "growth": np.asarray(adata.obs["mioflow_growth"]),
            "fates": np.asarray(adata.obsm["mioflow_fates"]["upper"]),
            "velocity": adata.obsm["mioflow_velocity_umap"],
            "moved": moved,
            "jacobian": mf.get.jacobian(adata),
            "mean fates": mf.get.fates(adata, groupby="lane"),
            "paths": mf.get.trajectories(adata, groupby="lane"),
            "trends": mf.get.gene_trends(adata, "RISE", gene_symbols="symbol", groupby="batch"),
            "means": mf.get.observed_means(adata, GENES),
            "ranked": mf.get.ranked_genes(adata),
            "perturbed": mf.get.perturbation(adata),
            "transitions": mf.get.transitions(adata),
            "couplings": mf.get.couplings(adata, arm="a"),
            "by gene": drawn(mf.pl.trajectories(adata, color="Rise", arm="a", show=False)),
            "by lane": drawn(mf.pl.trajectories(adata, basis="pca", groupby="lane", show=False)),
            "rates": drawn(mf.pl.growth(adata, arm="b", show=False)),
            "arrows": drawn(mf.pl.velocity(adata, arm="a", show=False)),
            "chances": drawn(mf.pl.fates(adata, states="upper", show=False)),
            "curves": drawn(mf.pl.gene_trends(adata, GENES, show=False)),
        }

    return read


@pytest.fixture(scope="session")
def in_memory(atlas, run_analysis):
    return run_analysis(atlas.copy())


@pytest.fixture(scope="session")
def expected(in_memory, report):
    return report(in_memory)

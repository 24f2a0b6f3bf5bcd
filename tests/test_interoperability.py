"""The calls in the manual's page on handing off, with the real CellRank and scVelo."""

import numpy as np
import pytest
import scanpy as sc

import mioflow_sc as mf

pytestmark = pytest.mark.slow


@pytest.mark.filterwarnings("ignore:The argument copy is deprecated:FutureWarning")  # in CellRank
def test_real_time_kernel_recovers_fates(differentiation):
    cr, adata = pytest.importorskip("cellrank"), differentiation
    couplings = mf.get.couplings(adata)
    adata.obs["time"] = adata.obs["day"].astype("category")
    kernel = cr.kernels.RealTimeKernel(adata, "time", couplings=couplings)
    kernel.compute_transition_matrix(threshold=None)

    estimator = cr.estimators.GPCCA(kernel)
    ends = adata.obs["cell_type"].where(adata.obs["day"] == 9).cat.remove_unused_categories()
    estimator.set_terminal_states(ends)
    estimator.compute_fate_probabilities(use_petsc=False, n_jobs=1, show_progress_bar=False)
    fates = estimator.fate_probabilities
    right = np.array(fates.names)[fates.X.argmax(axis=1)] == adata.obs["true_fate"]
    assert right[adata.obs["day"] < 9].mean() > 0.8


def test_real_time_kernel_takes_an_arm_with_its_baseline(treatment):
    cr = pytest.importorskip("cellrank")
    couplings = mf.get.couplings(treatment, arm="drug")
    drug = treatment[treatment.obs["condition"].isin(["baseline", "drug"])].copy()
    drug.obs["time"] = drug.obs["day"].astype("category")
    kernel = cr.kernels.RealTimeKernel(drug, "time", couplings=couplings)
    kernel.compute_transition_matrix(threshold=None, self_transitions="diagonal")
    resistant = (drug.obs["state"] == "resistant").to_numpy()
    following = kernel.transition_matrix @ resistant.astype(float)
    assert following[resistant].mean() > 0.95 > 0.15 > following[~resistant].mean()


def test_velocity_kernel_points_to_later_cells(differentiation):
    cr, adata = pytest.importorskip("cellrank"), differentiation
    sc.pp.neighbors(adata)
    mf.tl.velocity(adata)
    kernel = cr.kernels.VelocityKernel(
        adata, attr="obsm", xkey="X_gae", vkey="mioflow_velocity_gae"
    )
    kernel.compute_transition_matrix(similarity="cosine", n_jobs=1, show_progress_bar=False)
    age = adata.obsm["true_state"]["age"].to_numpy()
    ahead = kernel.transition_matrix @ age > age
    assert ahead[adata.obs["day"] < 6].mean() > 0.75


@pytest.mark.filterwarnings("ignore:The method .*_keys is deprecated:FutureWarning")  # in scVelo
def test_stream_plot_runs_along_the_lanes(fitted_two_lineages):
    scv = pytest.importorskip("scvelo")
    fitted_two_lineages.obsm["X_umap"] = -fitted_two_lineages.obsm["X_pca"][:, [1, 0]]
    mf.tl.velocity(fitted_two_lineages, basis="umap")
    ax = scv.pl.velocity_embedding_stream(
        fitted_two_lineages, basis="umap", vkey="mioflow_velocity", color="lane", show=False
    )
    (streams,) = (each for each in ax.collections if hasattr(each, "get_segments"))
    dx, dy = np.vstack([np.diff(each, axis=0) for each in streams.get_segments()]).T
    assert np.mean(dy < -np.abs(dx)) > 0.9

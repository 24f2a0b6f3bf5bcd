"""Fates, rankings, perturbations and velocities, however the cells are held."""

import anndata as ad
import dask.array
import numpy as np
import pytest
from scipy import sparse

import mioflow_sc as mf


def run_downstream_tools(adata):
    mf.tl.fates(adata, "lane")
    mf.tl.fates(adata, "lane", backward=True)
    mf.tl.rank_genes(adata, "lane")
    mf.tl.perturb(adata, {"Upper": 1.5}, groupby="lane")
    mf.tl.jacobian(adata, ["Rise", "Upper"])
    mf.tl.velocity(adata)
    return adata


def collect_results(adata):
    cells = np.argsort(adata.obs_names)
    return {
        "fates": mf.get.fates(adata),
        "origins": mf.get.fates(adata, backward=True),
        "transitions": mf.get.transitions(adata),
        "rankings": mf.get.ranked_genes(adata, "fate"),
        "perturbation": mf.get.perturbation(adata).sort_values(["cell", "fate"], ignore_index=True),
        "jacobian": mf.get.jacobian(adata),
        "velocity": np.asarray(adata.obsm["mioflow_velocity_pca"])[cells],
    }


@pytest.mark.filterwarnings("ignore:Writing zarr v2 data")
@pytest.mark.parametrize("form", ["h5ad", pytest.param("zarr", marks=pytest.mark.slow)])
def test_results_with_special_characters_survive_serialization(
    fitted_two_lineages, tmp_path, assert_same, form
):
    fitted_two_lineages.obs["lane"] = fitted_two_lineages.obs["lane"].cat.rename_categories(
        ["NK/T", "_$é$"]
    )
    getattr(run_downstream_tools(fitted_two_lineages), f"write_{form}")(tmp_path / f"cells.{form}")
    actual = collect_results(getattr(ad, f"read_{form}")(tmp_path / f"cells.{form}"))
    assert_same(actual, collect_results(fitted_two_lineages))
    assert set(actual["fates"]["state"]) == {"NK/T", "_$é$"}


def test_results_are_invariant_to_cell_order(fitted_two_lineages, assert_same):
    shuffled = fitted_two_lineages[
        np.random.default_rng(0).permutation(fitted_two_lineages.n_obs)
    ].copy()
    assert_same(
        collect_results(run_downstream_tools(shuffled)),
        collect_results(run_downstream_tools(fitted_two_lineages)),
        atol=1e-3,
    )


def test_chunked_dask_input_gives_same_results(fitted_two_lineages, assert_same, monkeypatch):
    expected, plans = (
        collect_results(run_downstream_tools(fitted_two_lineages.copy())),
        mf.get.couplings(fitted_two_lineages),
    )
    monkeypatch.setattr("mioflow_sc.core.arrays.chunks.CHUNK_ROWS", 70)
    fitted_two_lineages.X = dask.array.from_array(fitted_two_lineages.X, (70, -1)).map_blocks(
        sparse.csr_matrix
    )
    fitted_two_lineages.obsm["X_pca"] = dask.array.from_array(
        fitted_two_lineages.obsm["X_pca"], (70, -1)
    )
    assert_same(collect_results(run_downstream_tools(fitted_two_lineages)), expected, atol=1e-3)
    assert isinstance(fitted_two_lineages.obsm["mioflow_velocity_pca"], dask.array.Array)
    assert abs(mf.get.couplings(fitted_two_lineages)[0, 1] - plans[0, 1]).sum() < 0.01


def test_subset_reads_stored_fates_and_rejects_new_ones(fitted_two_lineages):
    subset = run_downstream_tools(fitted_two_lineages)[
        fitted_two_lineages.obs["lane"] == "upper"
    ].copy()
    assert set(mf.get.fates(subset).query("probability > 0.5")["state"]) == {"upper"}
    with pytest.raises(ValueError, match="before subsetting"):
        mf.tl.fates(subset, "lane")

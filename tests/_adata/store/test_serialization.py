"""After any change to the AnnData, a reader returns the correct result or raises."""

from dataclasses import replace

import anndata
import numpy as np
import pytest

import mioflow_sc as mf

READERS = {
    "predict": lambda adata: mf.tl.predict(adata, 2, cells=adata.obs_names[-5:]),
    "decode_genes": mf.tl.decode_genes,
    "gene_trends": lambda adata: mf.get.gene_trends(adata, "Rise"),
    "observed_means": lambda adata: mf.get.observed_means(adata, "Rise"),
    "trajectories": mf.get.trajectories,
}


@pytest.fixture
def assert_readers_raise(assert_raises_without_mutation):
    def check(adata, error, message):
        for read in READERS.values():
            with assert_raises_without_mutation(adata, error, message):
                read(adata)

    return check


@pytest.fixture(scope="module")
def _plain(make_two_lineages, run_mioflow):
    return run_mioflow(make_two_lineages())


@pytest.fixture(params=["autoencoder", "none"])
def fitted(request, fitted_two_lineages, _plain):
    return (
        fitted_two_lineages
        if request.param == "autoencoder"
        else mf.tl.decode_genes(_plain, copy=True)
    )


def test_reordered_cells_and_genes(fitted, assert_same):
    shuffled = fitted[np.random.default_rng(0).permutation(fitted.n_obs), ::-1].copy()
    for read in (
        lambda adata: mf.get.gene_trends(adata, ["Rise", "Upper"], groupby="lane"),
        lambda adata: mf.get.trajectories(adata, "Fall", groupby="lane", at="start"),
        lambda adata: mf.tl.predict(adata, 3, cells=["c0", "c70", "c200"], genes="Rise"),
    ):
        assert_same(read(shuffled), read(fitted))


def test_subset_gives_same_result_or_raises(fitted, assert_same, assert_raises_without_mutation):
    late = fitted[fitted.obs["time"] > 1, ["Noise"]].copy()
    for name in ("predict", "gene_trends", "observed_means", "trajectories"):
        assert_same(READERS[name](late), READERS[name](fitted))
    with assert_raises_without_mutation(late, ValueError, "needs the cells of the fit"):
        mf.get.gene_trends(late, "Rise", groupby="lane")
    with assert_raises_without_mutation(late, ValueError, "needs the cells of the fit"):
        mf.tl.decode_genes(late)
    with assert_raises_without_mutation(late, ValueError, "no cell of the first time point"):
        mf.tl.predict(late, 3)


def test_renaming_and_float32_cast_are_accepted(fitted, assert_same):
    expected = READERS["gene_trends"](fitted)
    fitted.obsm["X_pca"] = fitted.obsm["X_pca"].astype(np.float32)
    assert_same(READERS["gene_trends"](fitted), expected)
    fitted.obs_names = "sample1_" + fitted.obs_names
    assert_same(READERS["gene_trends"](fitted), expected)


@pytest.mark.parametrize(
    "change", [lambda x: x * [1, -1, 1], lambda x: x[:, :2], lambda x: x - x.mean(axis=0)]
)
@pytest.mark.parametrize("earliest", [0, 2])
def test_recomputed_input_is_stale(change, earliest, fitted, assert_readers_raise):
    adata = fitted[fitted.obs["time"] >= earliest].copy()
    adata.obsm["X_pca"] = change(adata.obsm["X_pca"])
    assert_readers_raise(adata, ValueError, "stale.*Run .*again")


def test_change_to_last_time_point_is_stale(fitted, assert_readers_raise):
    fitted.obsm["X_pca"][fitted.obs["time"] == 4] += 1
    assert_readers_raise(fitted, ValueError, "stale")


def test_renamed_and_reordered_cells_are_rejected(fitted, assert_readers_raise):
    adata = fitted[::-1].copy()
    adata.obs_names = "sample1_" + adata.obs_names
    assert_readers_raise(adata, ValueError, "fingerprinted cell names is in")


@pytest.mark.filterwarnings("ignore:Observation names are not unique")
def test_duplicate_cell_name_raises_only_if_requested(
    make_two_lineages, run_mioflow, assert_same, assert_raises_without_mutation
):
    adata = make_two_lineages(times=(0, 1), n_cells=700)
    adata.obs_names = ["only", *(f"c{i % 700}" for i in range(1, 1400))]
    mf.tl.decode_genes(run_mioflow(adata))
    assert_same(READERS["gene_trends"](adata[700:]), READERS["gene_trends"](adata))
    assert mf.tl.predict(adata, 1, cells="only").n_obs == 1
    with assert_raises_without_mutation(
        adata, ValueError, "'c5' is in adata.obs_names more than once. Pass a mask"
    ):
        mf.tl.predict(adata, 1, cells="c5")


def test_new_input_needs_a_new_embedding(fitted_two_lineages, assert_raises_without_mutation):
    fitted_two_lineages.obsm["X_pca"] *= -1
    with assert_raises_without_mutation(
        fitted_two_lineages, ValueError, "Run `mf.pp.gae_embed` again"
    ):
        mf.tl.mioflow(fitted_two_lineages, "time")


def test_new_embedding_makes_the_flow_stale(
    fitted_two_lineages,
    run_gae_embed,
    run_mioflow,
    assert_readers_raise,
    assert_raises_without_mutation,
):
    run_gae_embed(fitted_two_lineages)
    READERS["gene_trends"](fitted_two_lineages)  # the same seed gave the same space
    run_gae_embed(fitted_two_lineages, rng=1)
    assert_readers_raise(fitted_two_lineages, ValueError, "stale.*Run `mf.tl.mioflow` again")

    run_mioflow(fitted_two_lineages, use_rep="X_gae")
    assert "mioflow_growth" not in fitted_two_lineages.obs
    with assert_raises_without_mutation(
        fitted_two_lineages, KeyError, "Run `mf.tl.decode_genes` first"
    ):
        READERS["gene_trends"](fitted_two_lineages)


@pytest.mark.parametrize(
    ("merge", "error", "message"),
    [
        (None, KeyError, "Run `mf.tl.mioflow` first"),
        ("same", ValueError, "not a whole result.*Run `mf.tl.mioflow` again"),
        ("first", ValueError, "stale"),
    ],
)
def test_concatenated_fits_are_rejected(
    merge,
    error,
    message,
    fitted_two_lineages,
    make_two_lineages,
    run_gae_embed,
    run_mioflow,
    assert_readers_raise,
):
    other = make_two_lineages(seed=1)
    other.obsm["X_pca"] *= -1
    run_gae_embed(other)
    run_mioflow(other, use_rep="X_gae")
    joined = anndata.concat([fitted_two_lineages, other], index_unique="-", uns_merge=merge)
    assert_readers_raise(joined, error, message)


@pytest.mark.parametrize("key", ["mioflow", "X_gae"])
def test_newer_format_is_rejected(key, fitted_two_lineages, assert_readers_raise):
    fitted_two_lineages.uns[key]["format_version"] = 99
    assert_readers_raise(fitted_two_lineages, ValueError, "format version 99.*Upgrade")


@pytest.mark.parametrize("foreign", ["text", np.arange(3), {"trajectories": np.ones(3)}])
def test_foreign_value_under_key_is_rejected(foreign, fitted_two_lineages, assert_readers_raise):
    fitted_two_lineages.uns["mioflow"] = foreign
    assert_readers_raise(fitted_two_lineages, ValueError, "not a whole result")


def test_divergence_preserves_previous_fit(fitted_two_lineages, fast_settings, assert_same):
    before = fitted_two_lineages.copy()
    with pytest.raises(FloatingPointError, match="diverged"):
        mf.tl.mioflow(
            fitted_two_lineages,
            "time",
            growth=False,
            settings=replace(fast_settings, learning_rate=1e12),
        )
    assert_same(fitted_two_lineages, before)


@pytest.mark.parametrize("key", ["a/b", "a\\b", "", "..", "X", None])
def test_unserializable_key_is_rejected(key, fitted_two_lineages, assert_raises_without_mutation):
    error, message = (TypeError, "`key_added`") if key is None else (ValueError, "as key")
    with assert_raises_without_mutation(fitted_two_lineages, error, message):
        mf.tl.mioflow(fitted_two_lineages, "time", key_added=key)


def test_result_does_not_overwrite_its_input(fitted_two_lineages, assert_raises_without_mutation):
    for call in (
        lambda: mf.tl.mioflow(fitted_two_lineages, "time", key_added="X_gae"),
        lambda: mf.tl.holdout(fitted_two_lineages, "time", key_added="X_gae"),
        lambda: mf.tl.holdout(fitted_two_lineages, "time", key_added="mioflow"),
        lambda: mf.pp.gae_embed(fitted_two_lineages, key_added="X_pca"),
    ):
        with assert_raises_without_mutation(fitted_two_lineages, ValueError, "Choose another"):
            call()


def test_missing_key_is_named(fitted_two_lineages, assert_readers_raise):
    del fitted_two_lineages.uns["mioflow"]["design"]["axis"]["unit"]
    assert_readers_raise(
        fitted_two_lineages, ValueError, r"\['mioflow'\]\['design'\]\['axis'\]\['unit'\] is missing"
    )


def test_record_of_another_kind_is_rejected(fitted_two_lineages):
    with pytest.raises(ValueError, match="has kind 'autoencoder', expected 'flow'"):
        mf.get.trajectories(fitted_two_lineages, key="X_gae")


def test_growth_prior_is_not_overwritten(fitted_two_lineages, assert_raises_without_mutation):
    with assert_raises_without_mutation(
        fitted_two_lineages, ValueError, "the column that this call overwrites"
    ):
        mf.tl.mioflow(fitted_two_lineages, "time", growth_prior="mioflow_growth")


def test_backed_view_is_detached_from_its_parent(fitted_two_lineages, tmp_path):
    fitted_two_lineages.write_h5ad(tmp_path / "cells.h5ad")
    parent = anndata.read_h5ad(tmp_path / "cells.h5ad", backed="r")
    mf.tl.velocity(view := parent[:100])
    assert len(view.obsm["mioflow_velocity_pca"]) == 100
    assert parent.isbacked
    assert "velocity" not in parent.uns["mioflow"]
    parent.file.close()

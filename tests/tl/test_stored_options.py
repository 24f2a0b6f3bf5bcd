"""Later calls reuse the options that earlier calls stored."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd

import mioflow_sc as mf


def run_chain_consumers(adata, **options):
    mf.tl.rank_genes(adata, "lane", **options)
    mf.tl.perturb(adata, {"Upper": 1.5}, groupby="lane", **options)
    return {
        "rankings": adata.uns["mioflow"]["rank_genes"]["effects"],
        "perturbation": adata.uns["mioflow"]["perturbation"]["fates"],
        "couplings": mf.get.couplings(adata, **options)[0, 1],
    }


def test_chain_options_default_to_those_of_fates(fitted_two_lineages, assert_same, monkeypatch):
    # With blocks smaller than a time point, the chain depends on the seed.
    monkeypatch.setattr("mioflow_sc.core.transitions.markov_chain.BLOCK_SIZE", 30)
    defaults = run_chain_consumers(fitted_two_lineages)
    expected = run_chain_consumers(fitted_two_lineages, blur=50, rng=1)
    other_seed = run_chain_consumers(fitted_two_lineages, blur=50)
    mf.tl.fates(fitted_two_lineages, "lane", blur=50, rng=1)
    assert_same(run_chain_consumers(fitted_two_lineages), expected)
    assert_same(run_chain_consumers(fitted_two_lineages, blur=1, rng=0), defaults)
    for other in (defaults, other_seed):
        assert all(abs(expected[name] - other[name]).max() > 0 for name in expected)


def test_fates_and_origins_cannot_share_a_key(fitted_two_lineages, assert_raises_without_mutation):
    mf.tl.fates(fitted_two_lineages, "lane", key_added="p")
    with assert_raises_without_mutation(
        fitted_two_lineages, ValueError, "would overwrite the fates"
    ):
        mf.tl.fates(fitted_two_lineages, "lane", backward=True, key_added="p")


def test_holdout_defaults_to_the_options_of_the_fit(
    make_two_lineages, run_mioflow, fast_settings, assert_same
):
    adata = make_two_lineages(times=(0, 1, 2))
    options = {"condition_key": "lane", "time_map": pd.Series({0: 0, 1: 2, 2: 7})}
    run_mioflow(adata, **options)
    actual = mf.tl.holdout(adata, "time", copy=True).uns["mioflow_holdout"]["table"]
    mf.tl.holdout(
        adata, "time", key=None, use_rep="X_pca", growth=False, settings=fast_settings, **options
    )
    assert_same(actual, adata.uns["mioflow_holdout"]["table"])
    assert set(zip(actual["arm"], actual["time"], strict=True)) == {("lower", 2), ("upper", 2)}


def test_fit_stores_its_seed_and_version(make_two_lineages, run_mioflow):
    params = run_mioflow(make_two_lineages(times=(0, 1)), rng=7).uns["mioflow"]["params"]
    assert (params["seed"], params["package_version"]) == ("7", mf.__version__)
    assert json.loads(params["rng_state"]) == np.random.default_rng(7).bit_generator.state


def test_readers_default_to_the_gene_symbols_of_decode_genes(fitted_two_lineages, assert_same):
    fitted_two_lineages.var["symbol"] = fitted_two_lineages.var_names.str.upper()
    expected = mf.get.gene_trends(fitted_two_lineages, "RISE", gene_symbols="symbol")
    mf.tl.decode_genes(fitted_two_lineages, gene_symbols="symbol")
    assert_same(mf.get.gene_trends(fitted_two_lineages, "RISE"), expected)
    assert_same(mf.get.gene_trends(fitted_two_lineages, "Rise")["mean"], expected["mean"])
    mf.tl.rank_genes(fitted_two_lineages)
    mf.tl.jacobian(fitted_two_lineages, "RISE")
    mf.tl.perturb(fitted_two_lineages, {"UPPER": 0}, groupby="lane")
    assert set(mf.get.ranked_genes(fitted_two_lineages)["gene"]) == set(
        fitted_two_lineages.var["symbol"]
    )
    assert set(mf.get.observed_means(fitted_two_lineages, "RISE")["gene"]) == {"RISE"}
    assert list(mf.get.trajectories(fitted_two_lineages, "RISE").var_names) == ["RISE"]
    assert list(mf.tl.predict(fitted_two_lineages, 1, genes="RISE").var_names) == ["RISE"]


def test_chained_predictions_equal_one_prediction(make_two_lineages, run_mioflow, fast_settings):
    adata = make_two_lineages(times=(0, 1, 2))
    adata = adata[
        (adata.obs["lane"] == "upper") | (np.arange(180) % 60 < 60 - 20 * adata.obs["time"])
    ]
    settings = replace(fast_settings, diffusion=0)
    adata = run_mioflow(adata.copy(), time_map={0: 0, 1: 2, 2: 7}, growth=True, settings=settings)
    intermediate = mf.tl.predict(adata, 2)
    chained = mf.tl.predict(adata, 7, query=intermediate)
    expected = mf.tl.predict(adata, 7)
    assert np.ptp(intermediate.obs["weight"]) > 0.05
    np.testing.assert_allclose(chained.obsm["X_pca"], expected.obsm["X_pca"], atol=1e-4)
    pd.testing.assert_frame_equal(chained.obs, expected.obs, rtol=1e-4)


def test_chained_predictions_with_an_autoencoder(
    make_two_lineages, run_gae_embed, run_mioflow, fast_settings
):
    adata = make_two_lineages(times=(0, 1, 2))
    run_gae_embed(adata)
    run_mioflow(adata, use_rep="X_gae", settings=replace(fast_settings, diffusion=0))
    chained = mf.tl.predict(adata, 2, query=mf.tl.predict(adata, 1))
    expected = mf.tl.predict(adata, 2)
    np.testing.assert_allclose(chained.obsm["X_pca"], expected.obsm["X_pca"], atol=1e-4)

"""The 95% band of a trend, on simulated counts whose true mean is known at every time."""

import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from anndata import AnnData

import mioflow_sc as mf

TIME_POINTS = [0, 1, 2, 4]
PHASES = np.linspace(0, 2 * np.pi, 90)
AMPLITUDES = np.resize([0, 1, 2], 90)


def compute_true_means(times):
    return 3 + AMPLITUDES * np.sin(0.8 * np.asarray(times)[:, None] + PHASES)


@pytest.fixture(scope="module")
def trends(run_mioflow):
    """The trends of two arms that are samples of one population."""
    times = np.repeat(TIME_POINTS, 300)
    obs = pd.DataFrame({"time": times, "half": np.arange(len(times)) % 2}).rename(index=str)
    adata = AnnData(np.random.default_rng(0).poisson(compute_true_means(times)).astype(float), obs)
    sc.pp.pca(adata, n_comps=5)
    mf.tl.decode_genes(run_mioflow(adata, condition_key="half"))
    return mf.get.gene_trends(adata, adata.var_names)


@pytest.mark.parametrize("is_observed", [True, False])
def test_band_covers_the_true_mean(is_observed, trends):
    rows = trends[trends["time"].isin(TIME_POINTS) == is_observed]
    truth = compute_true_means(rows["time"])[np.arange(len(rows)), rows["gene"].astype(int)]
    assert 0.90 <= ((rows["model_lower"] <= truth) & (truth <= rows["model_upper"])).mean() <= 0.99


def test_bands_of_random_halves_rarely_separate(trends):
    bands = trends.groupby(["gene", "time"])
    is_disjoint = bands["model_lower"].max() > bands["model_upper"].min()
    assert is_disjoint.groupby("gene").any().mean() < 0.05

"""A GPU gives the results of the CPU, on simulated cells. `benchmarks/gpu.py` runs this file."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from anndata import AnnData

import mioflow_sc as mf
from mioflow_sc.core.nn.mlp import MLP
from mioflow_sc.core.nn.optimize import fit_least_squares
from mioflow_sc.core.runtime.context import TrainingContext

# "cpu" runs the tests themselves on a machine without a GPU.
DEVICE = os.environ.get("MIOFLOW_TEST_DEVICE", "cuda")
N_SEEDS = 4

pytestmark = pytest.mark.skipif(
    DEVICE == "cuda" and not torch.cuda.is_available(), reason="needs a CUDA device"
)


@pytest.fixture(scope="module")
def bifurcation():
    """Cells that move along the first axis and split along the second."""
    rng = np.random.default_rng(0)
    times = np.repeat(np.arange(4), 600)
    sides = rng.choice([-1, 1], len(times))
    points = rng.normal(0, 0.25, (len(times), 6))
    points[:, :2] += np.column_stack([2 * times, times * sides])
    obs = {"time": times, "side": np.where(sides > 0, "upper", "lower")}
    adata = AnnData(points.astype(np.float32), obs, obsm={"X_pca": points.copy()})
    adata.varm["PCs"] = np.eye(6)
    return adata


@pytest.fixture(scope="module")
def fitted(bifurcation):
    adata = bifurcation.copy()
    mf.pp.gae_embed(adata, device=DEVICE)
    mf.tl.mioflow(adata, "time", n_refits=2, device=DEVICE)
    return adata


def compute_holdout_w1(adata, device, *, cuda_graphs=False):
    scores = []
    for seed in range(N_SEEDS):
        settings = mf.tl.FlowSettings(cuda_graphs=cuda_graphs)
        result = mf.tl.holdout(adata, "time", settings=settings, rng=seed, device=device, copy=True)
        table = result.uns["mioflow_holdout"]["table"]
        scores.append(table.loc[table["method"] == "MIOFlow", "w1"].mean())
    return np.array(scores)


@pytest.fixture(scope="module")
def cpu_scores(bifurcation):
    return compute_holdout_w1(bifurcation, "cpu")


@pytest.mark.parametrize("cuda_graphs", [False, True])
def test_holdout_scores_match_cpu_within_seed_noise(cuda_graphs, bifurcation, cpu_scores):
    scores = compute_holdout_w1(bifurcation, DEVICE, cuda_graphs=cuda_graphs)
    standard_error = np.sqrt((scores.var(ddof=1) + cpu_scores.var(ddof=1)) / N_SEEDS)
    assert abs(scores.mean() - cpu_scores.mean()) < 4 * standard_error


def test_inference_matches_cpu(fitted):
    results = []
    for device in ("cpu", DEVICE):
        adata = fitted.copy()
        mf.tl.decode_genes(adata, device=device)
        mf.tl.fates(adata, "side", device=device)
        mf.tl.velocity(adata, device=device)
        mf.tl.perturb(adata, {"1": 1.0}, groupby="side", device=device)
        coupling = mf.get.couplings(adata, device=device)[0, 1]
        results.append(
            {
                "fates": adata.obsm["mioflow_fates"].to_numpy(),
                "velocity": adata.obsm["mioflow_velocity_pca"],
                "ode": mf.tl.predict(adata, 2.5, stochastic=False, device=device).obsm["X_pca"],
                "trends": mf.get.gene_trends(adata, ["0", "1"])["mean"].to_numpy(),
                "perturbed": mf.get.perturbation(adata)["perturbed"].to_numpy(),
                "coupling": 600 * np.asarray(coupling.sum(axis=1)),
            }
        )
    for name, expected in results[0].items():
        np.testing.assert_allclose(results[1][name], expected, atol=0.02, err_msg=name)


def test_stored_model_holds_no_tensor(fitted, tmp_path):
    fitted.copy().write_h5ad(tmp_path / "fit.h5ad")
    weights = fitted.uns["mioflow"]["models"]["0"]["flow"]["field"]["network"]["weights"]["0"]
    assert isinstance(weights, np.ndarray)


def train_network(cuda_graphs):
    context = TrainingContext(np.random.default_rng(0), torch.device(DEVICE), None, cuda_graphs)
    network = MLP.initialize(2, [3, 16, 1], context)
    batches = [(x, x[..., :1].sin()) for x in context.sample_normal(60, 2, 32, 3)]
    group = network.parameters, 1e-2
    return fit_least_squares(network, group, batches, 60, context, phase="test")


def test_graph_replay_equals_eager_steps_in_concurrent_threads():
    expected = train_network(cuda_graphs=False)
    assert expected[:, -5:].mean() < expected[:, :5].mean() / 3
    with ThreadPoolExecutor(3) as pool:
        for losses in pool.map(train_network, [True] * 3):
            np.testing.assert_allclose(losses, expected, rtol=1e-3, atol=1e-5)

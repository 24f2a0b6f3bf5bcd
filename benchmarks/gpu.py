"""Run the CUDA tests, then time the public calls on a GPU, on two CPU cores, and the peer's flow.

    python benchmarks/gpu.py [--data DIRECTORY] [--skip-tests]

It uses the embryoid-body cells in `DIRECTORY/eb.h5ad`, or else simulated cells. `mioflow` is timed
if it is installed. `--device cpu` tries the command on a machine without a GPU.
"""

import argparse
import os
import subprocess
import sys
import time
from importlib.util import find_spec
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
import scanpy as sc
import torch
from sklearn.cluster import KMeans
from threadpoolctl import threadpool_limits

import mioflow_sc as mf

TEST_FILE = Path(__file__).parents[1] / "tests" / "core" / "test_cuda.py"


def load_cells(data_directory):
    if data_directory:
        adata = ad.read_h5ad(Path(data_directory) / "eb.h5ad")
    else:
        adata = mf.datasets.simulate_differentiation(n_cells=16_000)
        adata.obs["time"] = adata.obs["day"]
        sc.pp.normalize_total(adata)
        sc.pp.log1p(adata)
        sc.pp.pca(adata)
    labels = KMeans(4, n_init=1, random_state=0).fit_predict(adata.obsm["X_pca"])
    adata.obs["state"] = pd.Categorical(labels.astype(str))
    return adata


def measure_seconds(function, *arguments, **options):
    start = time.perf_counter()
    function(*arguments, **options)  # every public call returns host arrays, so it has synchronized
    return time.perf_counter() - start


def time_public_calls(adata, device, cuda_graphs):
    adata = adata.copy()
    options = {"device": device, "progress": False}
    flow = {**options, "settings": mf.tl.FlowSettings(cuda_graphs=cuda_graphs)}
    embed = {**options, "settings": mf.pp.AutoencoderSettings(cuda_graphs=cuda_graphs)}
    return {
        "pp.gae_embed": measure_seconds(mf.pp.gae_embed, adata, **embed),
        "tl.mioflow, 32 refits": measure_seconds(mf.tl.mioflow, adata, "time", n_refits=32, **flow),
        "tl.mioflow": measure_seconds(mf.tl.mioflow, adata, "time", **flow),
        "tl.holdout": measure_seconds(mf.tl.holdout, adata, "time", **flow),
        "tl.fates": measure_seconds(mf.tl.fates, adata, "state", device=device),
        "get.couplings": measure_seconds(mf.get.couplings, adata, device=device),
    }


def time_peer(adata, device):
    import peers

    torch.set_num_threads(1)  # its fastest setting
    points = np.asarray(adata.obsm["X_pca"])
    return measure_seconds(peers.fit_mioflow, points, adata.obs["time"].to_numpy(), device=device)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", help="the directory of the published time courses")
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--skip-tests", action="store_true")
    arguments = parser.parse_args()
    if not arguments.skip_tests:
        command = [sys.executable, "-m", "pytest", "-q", "-rs", str(TEST_FILE)]
        subprocess.run(
            command, env=os.environ | {"MIOFLOW_TEST_DEVICE": arguments.device}, check=True
        )

    adata = load_cells(arguments.data)
    warm_up = mf.pp.gae_embed(adata[::20], device=arguments.device, progress=False, copy=True)
    mf.tl.mioflow(warm_up, "time", device=arguments.device, progress=False)
    columns = {
        "GPU": time_public_calls(adata, arguments.device, cuda_graphs=True),
        "GPU, no graphs": time_public_calls(adata, arguments.device, cuda_graphs=False),
    }
    os.environ["OMP_NUM_THREADS"] = "2"
    torch.set_num_threads(2)
    with threadpool_limits(2):
        columns["2 CPU cores"] = time_public_calls(adata, "cpu", cuda_graphs=False)
    if torch.cuda.is_available():
        print(torch.cuda.get_device_name(), "with torch", torch.__version__)
    print(pd.DataFrame(columns).round(2), flush=True)
    if find_spec("mioflow"):
        print(f"mioflow, the flow alone, on the GPU: {time_peer(adata, arguments.device):.0f} s")


if __name__ == "__main__":
    main()

"""Diffusion geometry against `phate` and scanpy, and at 200,000 cells.

    python benchmarks/geometry.py speed [--data DIRECTORY]   # needs `phate`
    python benchmarks/geometry.py tree                    # needs `phate`
    python benchmarks/geometry.py scale

Every timed call is the first in a new process.
Without a data directory, `speed` uses a simulated tree.
"""

import argparse
import os
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import anndata as ad
import numpy as np
from scipy import sparse
from scipy.spatial.distance import pdist
from scipy.stats import spearmanr

N_SCORED = 2000  # cells whose pairwise distances are compared
TOOLS = ("diffusion_map", "phate", "condensation", "time_coupled_diffmap")
SEARCHES = {"scanpy, first use": None, "scanpy, compiled": None, "scanpy, exact search": "sklearn"}


def load_method(method):
    """Import a method, and return it as a function from AnnData to coordinates."""
    if method == "phate package":
        import phate

        model = phate.PHATE(n_jobs=-1, random_state=0, verbose=0)
        return lambda adata: model.fit_transform(adata.obsm["X_pca"])
    if method in SEARCHES:
        import scanpy as sc

        sc.settings.n_jobs = -1
        # scanpy 1.11.5 calls this on the array from pynndescent 0.8.2, which lacks it.
        sparse.csr_array.getnnz = lambda graph, axis: sparse.csr_matrix(graph).getnnz(axis)

        def run_scanpy(adata):
            sc.pp.neighbors(adata, use_rep="X_pca", transformer=SEARCHES[method])
            sc.tl.diffmap(adata)
            return adata.obsm["X_diffmap"]

        return run_scanpy
    from mioflow_sc import tl

    def run_tool(adata):
        inputs = list(adata.obsm)
        getattr(tl, method)(adata, *([inputs] if method == "time_coupled_diffmap" else []))
        (key,) = set(adata.obsm) - set(inputs)
        return adata.obsm[key]

    return run_tool


def measure_call(method, obsm):
    start = time.perf_counter()
    function = load_method(method)
    adata = ad.AnnData(obsm=dict(obsm))
    loaded = time.perf_counter()
    cpu_start = time.process_time()
    result = function(adata)
    call = time.perf_counter() - loaded
    cpu = time.process_time() - cpu_start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    gigabytes = peak / 1e9 * (1 if sys.platform == "darwin" else 1024)
    return {"result": result, "import": loaded - start, "call": call, "cpu": cpu, "GB": gigabytes}


def measure_in_subprocess(method, **obsm):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(measure_call, method, obsm).result()


def compute_distances(run):
    return pdist(run["result"][:N_SCORED])


def simulate_tree(*args, **options):
    from mioflow_sc.datasets import branching_tree

    return branching_tree(*args, **options)


def benchmark_speed(arguments):
    if arguments.data:
        points = ad.read_h5ad(arguments.data / "cite_pca100.h5ad").obsm["X_pca"]
    else:
        print("Simulated data")
        points = simulate_tree(30_000, n_dims=100, noise=0.1).X
    points = points[np.random.default_rng(0).permutation(len(points))]
    for n_cells in (15_000, len(points)):
        for name, peers in {"phate": ["phate package"], "diffusion_map": SEARCHES}.items():
            # Numba keeps compiled code on disk, so only the first call after installing compiles.
            with TemporaryDirectory() as cache, patch.dict(os.environ, NUMBA_CACHE_DIR=cache):
                runs = {
                    method: measure_in_subprocess(method, X_pca=points[:n_cells])
                    for method in (name, *peers)
                }
            for method, run in runs.items():
                ratio = run["call"] / runs[name]["call"]
                times = f"{run['call']:.1f} s ({ratio:.1f} x), import {run['import']:.1f} s"
                print(f"{n_cells} cells, {method}: {times}", flush=True)
            if name == "phate":
                agreement = spearmanr(*map(compute_distances, runs.values())).statistic
                print(f"  Spearman of pairwise distances: {agreement:.3f}")


def benchmark_tree(_):
    print("Spearman of distances in two dimensions with those along a simulated tree")
    for n_cells, n_branches, noise in [(2000, 7, 0.05), (6000, 15, 0.1), (5000, 7, 0.15)]:
        scores = {"phate": [], "phate package": []}
        for seed in (10, 11, 12):
            cells = simulate_tree(n_cells, n_branches=n_branches, noise=noise, rng=seed)
            truth = pdist(cells.obsm["X_tree"][:N_SCORED], "cityblock")
            for name, correlations in scores.items():
                run = measure_call(name, {"X_pca": cells.X})
                correlations.append(spearmanr(compute_distances(run), truth).statistic)
        for name, correlations in scores.items():
            summary = f"{np.mean(correlations):.3f}, by seed {np.round(correlations, 3)}"
            print(f"{n_cells=}, {n_branches=}, {noise=}, {name}: {summary}")


def benchmark_scale(arguments):
    points = simulate_tree(arguments.cells, n_branches=15, noise=0.1).X
    # Three times of the same cells: the tree is stretched along half of its dimensions.
    stretched = {f"t{t}": points * np.resize(np.float32([1, 1 + t / 2]), 50) for t in range(3)}
    for name in arguments.tools:
        run = measure_in_subprocess(
            name, **(stretched if name == "time_coupled_diffmap" else {"X_pca": points})
        )
        cost = f"{run['call']:.0f} s, {run['cpu']:.0f} CPU s, {run['GB']:.2f} GB"
        print(f"{len(points)} simulated cells, {name}: {cost}", flush=True)


if __name__ == "__main__":
    parts = {"speed": benchmark_speed, "tree": benchmark_tree, "scale": benchmark_scale}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=parts)
    parser.add_argument("--data", type=Path, help="the directory with cite_pca100.h5ad")
    parser.add_argument("--cells", type=int, default=200_000, help="the cell count for `scale`")
    parser.add_argument("--tools", nargs="+", choices=TOOLS, default=TOOLS, help="for `scale`")
    options = parser.parse_args()
    parts[options.part](options)

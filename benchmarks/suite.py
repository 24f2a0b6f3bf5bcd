"""The time courses of the benchmarks, each as (points, times), and their shared options."""

import argparse
from pathlib import Path

import anndata as ad
import joblib
import numpy as np
import scanpy as sc
from scipy.linalg import svd

#: Results that do not depend on the fitted model: preprocessing, baselines and peers.
cache = joblib.Memory(Path(__file__).parent / ".cache", verbose=0).cache

N_COMPONENTS = 30
#: name: (file name, an obsm key or the preprocessing steps before a PCA)
DATASETS = {
    "petal": ("petal", "X_xy"),
    "dyngen": ("dyngen", "X_phate"),
    "eb5": ("eb", "X_pca_whitened"),
    "eb100": ("eb_pca100", "X_pca"),
    "cite100": ("cite_pca100", "X_pca"),
    "klein": ("klein_mesc", ("normalize", "log")),
    "semrau": ("semrau_mesc", ("log",)),
    "chu": ("chu_hesc", ()),
    "kouno": ("kouno_thp1", ()),
    "hayashi": ("hayashi_mesc", ()),
    "pc9": ("pc9_erlotinib", ("normalize", "log", "select_genes")),
    "liu": ("liu_reprogramming", "X_pca"),
    "schiebinger": ("schiebinger_dox", "X_pca"),
}


def create_parser(docstring):
    parser = argparse.ArgumentParser(
        description=docstring, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data", type=Path, metavar="DIRECTORY", help="the real time courses")
    return parser


def preprocess_counts(adata, steps=("normalize", "log")):
    if "normalize" in steps:
        sc.pp.normalize_total(adata)
    if "log" in steps:
        sc.pp.log1p(adata)
    if "select_genes" in steps:
        sc.pp.highly_variable_genes(adata, n_top_genes=2000, subset=True)
    return adata


def read_course(data_directory, name):
    file_name, source = DATASETS[name]
    adata = ad.read_h5ad(data_directory / f"{file_name}.h5ad")
    times = adata.obs["time"].to_numpy(float)
    if isinstance(source, str):
        return np.asarray(adata.obsm[source], np.float32), times
    return _compute_pca(preprocess_counts(adata, source).to_df().to_numpy(float)), times


@cache
def _compute_pca(values):
    left, singular_values, _ = svd(values - values.mean(axis=0), full_matrices=False)
    return (left * singular_values)[:, :N_COMPONENTS].astype(np.float32)


def load_courses(data_directory, names=DATASETS):
    """Return the courses `names`, or two simulated ones if `data_directory` is None."""
    if data_directory:
        return {name: read_course(data_directory, name) for name in names}
    from mioflow_sc import datasets

    petal = datasets.petal()
    cells = preprocess_counts(datasets.simulate_differentiation())
    sc.pp.pca(cells, n_comps=N_COMPONENTS)
    return {
        "simulated differentiation": (cells.obsm["X_pca"], cells.obs["day"].to_numpy(float)),
        "simulated petal": (petal.obsm["X_xy"], petal.obs["time"].to_numpy(float)),
    }


def simulate_ribbon():
    """Return cells that move along a spiral ribbon, so far that straight lines leave it."""
    rng = np.random.default_rng(0)
    times = np.repeat(np.arange(3.0), 700)
    angle = 2.2 * (times + rng.random(len(times)))
    spiral = np.exp(angle / 7)[:, None] * np.c_[np.cos(angle), np.sin(angle)]
    points = np.c_[spiral, 0.5 * rng.random(len(times))] + rng.normal(0, 0.02, (len(times), 3))
    return points.astype(np.float32), times


def select_inner_times(times, max_count):
    """Return at most `max_count` inner time points, evenly from the first to the last."""
    inner = np.unique(times)[1:-1]
    return inner[np.linspace(0, len(inner) - 1, min(max_count, len(inner))).round().astype(int)]


def split_fold(points, times, held_out):
    """Return the training points, their times, the start time and the held-out time."""
    is_train = times != held_out
    return points[is_train], times[is_train], times[times < held_out].max(), held_out

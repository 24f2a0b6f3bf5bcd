"""The tables of Huguet et al. (2022), with the paper's presets beside the default settings.

    python benchmarks/paper.py --data DIRECTORY [--tables NAME ...] [--seeds 3] [--write]

The directory holds petal.h5ad, dyngen.h5ad and eb_counts.h5ad, each with a numeric obs["time"].
"""

import warnings

import anndata as ad
import methods
import numpy as np
import page
import pandas as pd
import scanpy as sc
import suite
from sklearn.decomposition import PCA

import mioflow_sc as mf
from mioflow_sc.core.ot.measure import EmpiricalMeasure

METRICS = {"w1": "W1", "mmd_gaussian": "Gaussian MMD", "mmd_mean": "Mean MMD"}
PRESET = mf.tl.FlowSettings.paper()
EB_AUTOENCODER = mf.pp.AutoencoderSettings.paper(n_neighbors=30)

# Method -> (arguments of `pp.gae_embed`, or None for no autoencoder; flow settings).
SYNTHETIC_METHODS = {
    "Preset, no autoencoder": (None, PRESET),
    "Default": ({}, None),
}
KERNEL_METHODS = {
    "Preset, Gaussian": ({"kernel": "gaussian", "settings": EB_AUTOENCODER}, PRESET),
    "Preset, alpha-decay": ({"kernel": "alpha_decay", "settings": EB_AUTOENCODER}, PRESET),
    **SYNTHETIC_METHODS,
}


def predict_fold(points, times, start, end, autoencoder_options, settings, seed):
    """Fit the training cells, and push those at `start` forward to `end`."""
    adata = methods.create_adata(points, times)
    use_rep = "X_pca"
    if autoencoder_options is not None:
        mf.pp.gae_embed(adata, rng=seed, progress=False, **autoencoder_options)
        use_rep = "X_gae"
    mf.tl.mioflow(adata, "time", use_rep=use_rep, settings=settings, rng=seed, progress=False)
    return methods.push_forward(adata, start, end)


def score_methods(points, times, held_out, options_by_method, seed_count):
    """Yield a table row for each method, and one for the paper's baseline."""

    def score_predictions(predictions):
        observed = points[times == held_out]
        return pd.DataFrame([methods.score_prediction(each, observed) for each in predictions])

    def format_means(scores):
        return {label: f"{scores[metric].mean():.3f}" for metric, label in METRICS.items()}

    fold = suite.split_fold(points, times, held_out)
    for name, options in options_by_method.items():
        scores = score_predictions(predict_fold(*fold, *options, i) for i in range(seed_count))
        row = {"Method": name, **format_means(scores)}
        if seed_count > 1:
            row["W1"] += f" ({scores['w1'].min():.3f} to {scores['w1'].max():.3f})"
        yield row
    neighbors = times[times < held_out].max(), times[times > held_out].min()
    snapshots = [EmpiricalMeasure.from_points(points[times == time]) for time in neighbors]
    yield {"Method": "Baseline", **format_means(score_predictions(snapshots))}


def iter_synthetic_rows(data_directory, seed_count):
    """Hold out `time == 2` of Petal and of Dyngen."""
    for name in ("Petal", "Dyngen"):
        points, times = suite.read_course(data_directory, name.lower())
        for row in score_methods(points, times, 2, SYNTHETIC_METHODS, seed_count):
            yield {"Data": name, **row}


@suite.cache
def compute_embryoid_body_pcs(path):
    """Return 200 PCs of the normalized, square-rooted counts, and each cell's time index."""
    adata = ad.read_h5ad(path)
    adata.X = adata.X.astype(np.float32)
    sc.pp.normalize_total(adata)
    sc.pp.sqrt(adata)
    pca = PCA(200, svd_solver="randomized", iterated_power=3, random_state=0, copy=False)
    points = pca.fit_transform(adata.to_df().to_numpy(copy=True))
    return points, np.unique(adata.obs["time"], return_inverse=True)[1].astype(float)


def iter_kernel_rows(data_directory, seed_count):
    """Hold out the third and the fourth time point of the embryoid bodies."""
    points, times = compute_embryoid_body_pcs(data_directory / "eb_counts.h5ad")
    for held_out in (2, 3):
        for row in score_methods(points, times, held_out, KERNEL_METHODS, seed_count):
            yield {"t": held_out, **row}


def main():
    tables = {"synthetic": iter_synthetic_rows, "kernels": iter_kernel_rows}
    parser = suite.create_parser(__doc__)
    parser.add_argument("--tables", nargs="+", choices=list(tables), default=list(tables))
    parser.add_argument("--seeds", type=int, default=3, help="the number of fits for each row")
    parser.add_argument("--write", action="store_true", help="update docs/paper.md")
    arguments = parser.parse_args()
    if arguments.data is None:
        parser.error("--data is required")
    warnings.filterwarnings("ignore", "Predicted and validation cells differ")
    for name in arguments.tables:
        rows = []
        for row in tables[name](arguments.data, arguments.seeds):
            print(*row.values(), sep=" | ", flush=True)
            rows.append(row)
        page.publish_table(f"paper-{name}", rows, write=arguments.write)


if __name__ == "__main__":
    main()

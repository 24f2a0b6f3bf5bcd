"""Single-cell predictions against true paths from live imaging of NF-kB (Jetka et al. 2019).

    python benchmarks/tracks.py --data DIRECTORY [--seed N]

The fit receives each cell at one time only. The true paths are removed before it, and are used
only to score samples of `tl.predict`.
"""

import argparse
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd

import mioflow_sc as mf

N_DRAWS = 100
MAX_CELLS = 500
LEVELS = (0.5, 0.8, 0.95)
#: Pairs of a start time and a target time, in minutes.
SPANS = ((0, 12), (12, 24), (24, 36), (48, 60), (24, 30), (0, 60), (36, 24))


def load_tracks(directory):
    """Return the snapshots, and the true paths as a table of cells by times."""
    source = ad.read_h5ad(directory / "nfkb_tracks.h5ad")
    paths = pd.DataFrame(source.obsm["true_path"], source.obs_names, source.uns["true_path_times"])
    return ad.AnnData(source.X, obs=source.obs[["time", "dose"]], var=source.var), paths


def sample_predictions(adata, cells, time, rng):
    """Return SDE samples at `time`, shape (n_cells, N_DRAWS)."""
    rows = np.repeat(cells, N_DRAWS)
    obs = adata.obs[["time", "dose"]].iloc[rows].set_axis(np.arange(len(rows)).astype(str))
    query = ad.AnnData(adata.X[rows], obs=obs, var=adata.var)
    predicted = mf.tl.predict(adata, time, query=query, rng=rng, progress=False)
    return predicted.obsm["X_input"].reshape(-1, N_DRAWS)


def score_draws(draws, truth):
    """Return the coverage of central intervals, and the continuous ranked probability score."""
    scores = {}
    for level in LEVELS:
        tails = [(1 - level) / 2, (1 + level) / 2]
        lower, upper = np.quantile(draws, tails, axis=1, method="weibull")
        scores[f"coverage_{level:.0%}"] = np.mean((lower <= truth) & (truth <= upper))
    spread = np.abs(draws - np.roll(draws, 1, axis=1)).mean()
    return scores | {"crps": np.abs(draws - truth[:, None]).mean() - spread / 2}


def measure_coverage(adata, paths, rng):
    """Score the model, and a baseline that ignores the cell: true values of others at its dose."""
    doses = adata.obs["dose"].to_numpy()
    scores = {}
    for start, end in SPANS:
        cells = rng.permutation(np.flatnonzero(adata.obs["time"] == start))[:MAX_CELLS]
        values = paths[end].to_numpy()
        draws = {
            "tl.predict": sample_predictions(adata, cells, end, rng),
            "population": np.array([rng.choice(values[doses == d], N_DRAWS) for d in doses[cells]]),
        }
        for method, each in draws.items():
            scores[method, start, end] = score_draws(each, values[cells])
    return pd.DataFrame(scores).T.rename_axis(["method", "start", "end"]).sort_index(level=0)


def measure_response(adata, paths, rng):
    """Return the range over time of the mean of the initial cells, for each dose."""
    initial = adata.obs[adata.obs["time"] == 0]
    means = {}
    for time in paths:
        predicted = mf.tl.predict(adata, time, cells=initial.index, rng=rng, progress=False)
        weights = predicted.obs["weight"]
        totals = (weights * predicted.obsm["X_input"][:, 0]).groupby(initial["dose"]).sum()
        means[time] = totals / weights.groupby(initial["dose"]).sum()
    tables = {
        "predicted": pd.DataFrame(means),
        "true": paths.loc[initial.index].groupby(initial["dose"]).mean(),
        "observed": adata.to_df()
        .iloc[:, 0]
        .groupby([adata.obs["dose"], adata.obs["time"]])
        .mean()
        .unstack(),
    }
    return pd.DataFrame(
        {name: each.max(axis=1) - each.min(axis=1) for name, each in tables.items()}
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, metavar="DIRECTORY", required=True)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    adata, paths = load_tracks(arguments.data)
    rng = np.random.default_rng(arguments.seed)
    mf.tl.mioflow(adata, "time", use_rep="X", condition_key="dose", rng=rng, progress=False)
    coverage = measure_coverage(adata, paths, rng)
    print(coverage.round(3), coverage.groupby("method").mean().round(3), sep="\n\n")
    print("\nRange of the mean over time", measure_response(adata, paths, rng).round(3), sep="\n")


if __name__ == "__main__":
    main()

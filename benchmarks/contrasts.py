"""Calibration and power of the tests of `tl.compare_conditions`.

    python benchmarks/contrasts.py --data DIRECTORY

The tests use no fitted model, so this script calls them directly, 100 times for each design.
"""

import argparse
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd

from mioflow_sc.core.genes.contrasts import (
    SampleSums,
    compare_cells,
    compare_replicates,
    summarize_differences,
)

ALPHA = 0.05
N_RUNS = 100
N_CELLS = 60
N_GENES = 200
IS_RESPONSIVE = np.arange(N_GENES) < 10
EFFECTS = np.outer([0, 0, 1.5, 1.5], IS_RESPONSIVE)
DESIGNS = {
    "4 and 4 mice": {"sizes": (4, 4)},
    "2 and 2 mice": {"sizes": (2, 2)},
    "2 and 8 mice": {"sizes": (2, 8)},
    "4 and 4 mice, each sampled at all times": {"sizes": (4, 4), "repeated": True},
    "3 and 3 mice, gene-specific mouse variance": {"sizes": (3, 3), "spread": 0.7},
}


def simulate_mice(rng, sizes, *, repeated=False, spread=0.0):
    deviations = 0.3 * rng.lognormal(0, spread, N_GENES)
    shape = 1 if repeated else len(EFFECTS), sum(sizes), N_GENES
    is_treated = np.arange(sum(sizes)) < sizes[0]
    true_means = rng.normal(0, deviations, shape) + EFFECTS[:, None] * is_treated[:, None]
    differences = []
    for means in rng.normal(true_means, N_CELLS**-0.5):
        squares = N_CELLS * means**2 + rng.chisquare(N_CELLS - 1, means.shape)
        sides = [
            SampleSums(np.full(mask.sum(), N_CELLS), N_CELLS * means[mask], squares[mask])
            for mask in (is_treated, ~is_treated)
        ]
        differences.append(compare_replicates(*sides, paired=False, is_gene=np.ones(N_GENES, bool)))
    contrast = summarize_differences(differences, ALPHA)
    is_called = contrast.pvalue_adj < ALPHA
    expected = EFFECTS.max(axis=0)
    is_covered = (contrast.ci_lower <= expected) & (expected <= contrast.ci_upper)
    return {
        "null p < 0.05": (contrast.pvalue[~IS_RESPONSIVE] < ALPHA).mean(),
        "false discovery rate": is_called[~IS_RESPONSIVE].sum() / max(is_called.sum(), 1),
        "recall": is_called[IS_RESPONSIVE].mean(),
        "coverage": is_covered[IS_RESPONSIVE].mean(),
    }


def split_cells(rng, snapshots):
    differences = []
    for values in snapshots:
        sides = [
            SampleSums(np.array([len(half)]), half.sum(0)[None], (half**2).sum(0)[None])
            for half in np.array_split(rng.permutation(values), 2)
        ]
        differences.append(compare_cells(*sides))
    contrast = summarize_differences(differences, ALPHA)
    return {
        "null p < 0.05": (contrast.pvalue < ALPHA).mean(),
        "false discovery rate": (contrast.pvalue_adj < ALPHA).any(),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, metavar="DIRECTORY", required=True)
    adata = ad.read_h5ad(parser.parse_args().data / "renge_hipsc_ko.h5ad")
    rng = np.random.default_rng(0)
    runs = {
        f"Simulated, {name}": [simulate_mice(rng, **options) for _ in range(N_RUNS)]
        for name, options in DESIGNS.items()
    }
    expression = adata.to_df().astype(float)
    random_splits = runs["Knockouts, split at random"] = []
    for _, cells in expression.groupby(adata.obs["condition"], observed=True):
        snapshots = [each.to_numpy() for _, each in cells.groupby(adata.obs["time"])]
        random_splits += [split_cells(rng, snapshots) for _ in range(N_RUNS)]
    table = pd.DataFrame({name: pd.DataFrame(rows).mean() for name, rows in runs.items()})
    print(table.T.round(3).to_string())


if __name__ == "__main__":
    main()

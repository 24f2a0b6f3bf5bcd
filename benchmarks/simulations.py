"""Fates, growth, drivers and perturbations against the truth of the two simulators.

    python benchmarks/simulations.py [--seeds N] [--jobs N]

It writes its tables into docs/fates.md, growth.md, drivers.md and perturbation.md.
Each `score_*` yields (table name, row label, value).
"""

import argparse

import methods
import numpy as np
import page
import pandas as pd
import scanpy as sc
import suite
from joblib import Parallel, delayed
from scipy.stats import spearmanr

import mioflow_sc as mf

N_RANDOM_GENES = 20
TREATMENT = {"condition_key": "condition", "baseline": "baseline", "sample_key": "sample"}


def fit_simulation(adata, seed, **options):
    sc.pp.pca(suite.preprocess_counts(adata))
    adata.obs["time"] = adata.obs["day"]
    mf.tl.decode_genes(methods.fit_model(adata, seed, **options))
    return adata


def compute_calibration_error(probabilities, outcomes):
    """Return the mean difference between probability and frequency, over ten probability bins."""
    bins = np.minimum(10 * probabilities.ravel(), 9).astype(int)
    return np.abs(np.bincount(bins, (probabilities - outcomes).ravel())).sum() / len(bins)


def score_fates(adata, fates):
    mf.tl.fates(adata, "cell_type", progress=False)
    days = adata.obs["day"].to_numpy()
    outcomes = pd.get_dummies(adata.obs["true_fate"])[fates].to_numpy()
    is_early = days < days.max()
    for method, key in (("`tl.fates`", "mioflow_fates"), ("the true model", "true_fates")):
        probabilities = adata.obsm[key][fates].to_numpy()
        is_correct = probabilities.argmax(axis=1) == outcomes.argmax(axis=1)
        error = compute_calibration_error(probabilities[is_early], outcomes[is_early])
        yield "fates", f"Accuracy before the last day, {method}", is_correct[is_early].mean()
        yield "fates", f"Accuracy on day 0, {method}", is_correct[days == 0].mean()
        yield "fates", f"Expected calibration error, {method}", error


def score_drivers(adata, fates):
    mf.tl.rank_genes(adata, "cell_type")
    var = adata.var
    for fate in fates:
        planted = var.index[(var["role"] == "early_fate") & (var["fate"] == fate)]
        top = mf.get.ranked_genes(adata, "fate", group=fate, n_genes=len(planted))
        yield "drivers", '`"fate"`: recall', top["gene"].isin(planted).mean()
    transient = var[var["role"] == "transient"]
    ranked = mf.get.ranked_genes(adata, "transient", group="all").set_index("gene")
    ranked = ranked.loc[transient.index]
    yield "drivers", '`"transient"`: recall', (ranked["rank"] <= len(transient)).mean()
    errors = (ranked["peak_time"] - transient["peak_day"]).abs()
    yield "drivers", '`"transient"`: median error of the peak time, in days', errors.median()


def score_perturbations(adata, rng):
    """Raise one gene at a time by 2 above its mean in the cells of day 0."""
    planted = adata.var.loc[adata.var["role"] == "early_fate", "fate"].astype(str)
    others = rng.choice(adata.var_names.difference(planted.index), N_RANDOM_GENES, replace=False)
    values = adata[adata.obs["day"] == 0].to_df().mean()[[*planted.index, *others]] + 2
    mf.tl.perturb(adata, values.to_dict(), groupby="cell_type", screen=True)
    table = mf.get.perturbation(adata).astype({"gene": str, "fate": str})
    shifts = table.set_index(["gene", "fate"])["shift"]
    planted_shifts = shifts.loc[list(planted.items())]
    yield "perturbation", "Shift to its fate, mean planted gene", planted_shifts.mean()
    yield "perturbation", "Shift to its fate, weakest planted gene", planted_shifts.min()
    yield "perturbation", "Absolute shift, mean random gene", shifts.loc[others].abs().mean()


def score_treatment(seed):
    adata = fit_simulation(mf.datasets.simulate_treatment(rng=seed), seed, **TREATMENT)
    arms = adata.uns["true_population"].groupby("condition", observed=True)
    sizes = {arm: table.set_index("day")["size"].to_dict() for arm, table in arms}
    options = {"population_sizes": sizes, "key_added": "sized", "rng": seed, "progress": False}
    mf.tl.mioflow(adata, "time", **TREATMENT, **options)
    drug = adata[adata.obs["condition"] != "control"]
    cases = {
        "treated cells": ("mioflow", drug.obs["day"] > 0),
        "with day 0": ("mioflow", slice(None)),
        "with day 0 and `population_sizes`": ("sized", slice(None)),
    }
    for label, (key, cells) in cases.items():
        rates = (drug.obsm[name]["drug"][cells] for name in (f"{key}_growth", "true_growth_by_arm"))
        yield "growth", f"Spearman correlation, {label}", spearmanr(*rates).statistic

    mf.tl.rank_genes(adata)
    planted = adata.var_names[adata.var["role"] == "resistance"]
    top = mf.get.ranked_genes(adata, "survival", arm="drug", n_genes=len(planted))
    yield "drivers", '`"survival"`: recall', top["gene"].isin(planted).mean()


def collect_scores(seed):
    adata = fit_simulation(mf.datasets.simulate_differentiation(rng=seed), seed)
    fates = list(adata.obsm["true_fates"])
    rows = [
        *score_fates(adata, fates),
        *score_drivers(adata, fates),
        *score_perturbations(adata, np.random.default_rng(seed)),
        *score_treatment(seed),
    ]
    return pd.DataFrame(rows, columns=["table", "label", "value"])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--jobs", type=int, default=2)
    arguments = parser.parse_args()
    jobs = map(delayed(collect_scores), range(arguments.seeds))
    for name, table in pd.concat(Parallel(arguments.jobs)(jobs)).groupby("table"):
        means = table.groupby("label", sort=False)["value"].mean()
        rows = [{"Score": label, "Mean": f"{value:.3f}"} for label, value in means.items()]
        page.publish_table(f"simulated-{name}", rows, write=True)


if __name__ == "__main__":
    main()

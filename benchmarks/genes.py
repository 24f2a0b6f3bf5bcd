"""Calibration of trend bands and driver tests, on simulations with known truth.

Run `python benchmarks/genes.py`, optionally with the names of scenarios.
"""

import sys

import numpy as np
import pandas as pd
import scanpy as sc
from anndata import AnnData
from scipy.special import expit

import mioflow_sc as mf

N_GENES = 150
CELLS_PER_TIME = 300


def fit_default(adata, **options):
    sc.pp.pca(adata, n_comps=20)
    mf.pp.gae_embed(adata, progress=False)
    mf.tl.mioflow(adata, "day", progress=False, **options)
    mf.tl.decode_genes(adata)
    return adata


def simulate_course(days, seed, *, n_replicates=1, batch_sd=0.0):
    """Return log counts of switching, peaking and constant genes, and a sampler of the truth."""
    rng = np.random.default_rng(seed)
    center = rng.uniform(0, 10, N_GENES)
    width = rng.uniform(0.7, 2.5, N_GENES) * rng.choice([-1, 1], N_GENES)
    level = np.exp(rng.uniform(np.log(0.1), np.log(10), N_GENES))

    def sample_cells(times):
        z = (rng.normal(times, 0.5)[:, None] - center) / width
        shapes = np.choose(np.arange(N_GENES) % 3, [expit(z), np.exp(-(z**2) / 2), 1 + 0 * z])
        return np.log1p(rng.poisson(level * (0.02 + shapes))).astype(np.float32)

    times = np.repeat(days, CELLS_PER_TIME).astype(float)
    replicates = np.searchsorted(days, times) * n_replicates + np.arange(len(times)) % n_replicates
    batches = rng.normal(0, batch_sd, (replicates.max() + 1, N_GENES)).astype(np.float32)
    obs = pd.DataFrame({"day": times, "replicate": replicates}).rename(index=str)
    adata = AnnData(sample_cells(times) + batches[replicates], obs)
    return adata, lambda time: sample_cells(np.full(20_000, time)).mean(axis=0, dtype=float)


def prepare_course(days, seed, **options):
    """Return a fit, and the true means at the observed times and at every third grid time."""
    adata, compute_truth = simulate_course(days, seed, **options)
    fit_default(adata, sample_key="replicate" if options else None)
    times = np.union1d(adata.uns["mioflow"]["times"][::3], days)
    return adata, pd.DataFrame(map(compute_truth, times), times, adata.var_names)


def prepare_differentiation(days, seed, groupby=None):
    """Return a fit on `days`, and the means of a large sample on all six days.

    With `groupby`, the means are those of the cells whose true fate is "neuron".
    """
    population = mf.datasets.simulate_differentiation(n_cells=90_000, n_genes=N_GENES, rng=seed)
    sc.pp.log1p(population)
    members = population[population.obs[groupby] == "neuron"] if groupby else population
    truth = members.to_df().groupby(members.obs["day"]).mean()
    cells = (
        population.obs.query("day in @days").groupby("day").sample(CELLS_PER_TIME, random_state=0)
    )
    return fit_default(population[cells.index].copy()), truth


def score_coverage(adata, truth, groupby=None):
    """Return the fraction of true means within the band, at and between the observed times."""
    trends = mf.get.gene_trends(adata, list(adata.var_names), groupby=groupby)
    trends = trends[trends["group"].isin(["all", "neuron"])]
    lower, upper = (
        trends.pivot(index="time", columns="gene", values=name)[truth.columns].apply(
            lambda curve: np.interp(truth.index, curve.index, curve)
        )
        for name in ("model_lower", "model_upper")
    )
    is_covered = (lower.to_numpy() <= truth) & (truth <= upper.to_numpy())
    is_observed = truth.index.isin(adata.obs["day"])
    return {
        "observed": is_covered[is_observed].mean(axis=None),
        "between": is_covered[~is_observed].mean(axis=None),
    }


COURSES = {
    "even": lambda seed: prepare_course([0, 2, 4, 6, 8, 10], seed),
    "uneven": lambda seed: prepare_course([0, 1, 2, 5, 10], seed),
    "dense": lambda seed: prepare_course(list(range(11)), seed),
    "two_times": lambda seed: prepare_course([3, 6], seed),
    "replicates": lambda seed: prepare_course([0, 2, 4, 6, 8], seed, n_replicates=3, batch_sd=0.1),
    "branching": lambda seed: prepare_differentiation([0, 3, 6, 9], seed),
}


def score_lineage(seed):
    """Return the coverage of the neuron lineage's band."""
    return score_coverage(*prepare_differentiation([0, 3, 6, 9], seed, "true_fate"), "true_fate")


def score_random_split(seed):
    """Return how often the bands of two random halves of one arm are disjoint."""
    adata, _ = simulate_course([0, 2, 4, 6, 8], seed)
    adata.obs["half"] = np.random.default_rng(seed).permutation(adata.n_obs) % 2
    trends = mf.get.gene_trends(fit_default(adata, condition_key="half"), list(adata.var_names))
    bands = trends.groupby(["gene", "time"])
    is_disjoint = bands["model_lower"].max() > bands["model_upper"].min()
    return {"points": is_disjoint.mean(), "genes": is_disjoint.groupby("gene").any().mean()}


def score_drivers(seed):
    """Count significant fate drivers, with the true labels and with permuted labels."""
    adata = mf.datasets.simulate_differentiation(rng=seed)
    sc.pp.normalize_total(adata)
    sc.pp.log1p(adata)
    mf.tl.rank_genes(fit_default(adata), "cell_type")
    table = mf.get.ranked_genes(adata, "fate").join(adata.var[["role", "fate"]], on="gene")
    is_planted = (table["role"] == "early_fate") & (table["fate"].astype(str) == table["group"])
    scores = {
        "planted_found": table["significant"][is_planted].mean(),
        "background_found": table["significant"][table["role"] == "background"].mean(),
        "survival_found": mf.get.ranked_genes(adata, "survival")["significant"].mean(),
    }
    is_last = adata.obs["day"] == adata.obs["day"].max()
    labels = adata.obs.loc[is_last, "cell_type"]
    adata.obs.loc[is_last, "cell_type"] = np.random.default_rng(seed).permutation(labels)
    mf.tl.rank_genes(adata, "cell_type")
    return scores | {"permuted_found": mf.get.ranked_genes(adata, "fate")["significant"].mean()}


def run_scenario(name, seed):
    if name in COURSES:
        return score_coverage(*COURSES[name](seed))
    return {"lineage": score_lineage, "split": score_random_split, "drivers": score_drivers}[name](
        seed
    )


if __name__ == "__main__":
    for name in sys.argv[1:] or [*COURSES, "lineage", "split", "drivers"]:
        scores = run_scenario(name, seed=1)
        print(name, *(f"{key} {value:.3f}" for key, value in scores.items()), flush=True)

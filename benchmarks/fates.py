"""Fate probabilities against lineage ground truth, beside moscot and entropic optimal transport.

    python benchmarks/fates.py --data DIRECTORY [--seeds N] [--jobs N]

It needs `moscot`, and writes its table into docs/benchmarks.md. The peers' results are cached.
"""

from functools import partial

import anndata as ad
import methods
import numpy as np
import page
import pandas as pd
import peers
import scanpy as sc
import suite
from joblib import Parallel, delayed

import mioflow_sc as mf

PSEUDOCOUNT = 0.05
MAX_PEER_CELLS = 3000  # of each time point but the first, because the peers' plans are dense
PEER_SOLVERS = {
    "moscot": peers.solve_moscot,
    "Entropic OT, 0.05": partial(peers.solve_entropic_ot, epsilon=0.05),
    "Entropic OT, 0.02": partial(peers.solve_entropic_ot, epsilon=0.02),
}


def predict_fates(points, times, states, prior=None, *, method, seed):
    """Return the probability of each of `states`, shape (n_cells, n_states), as a table."""
    if method in PEER_SOLVERS:
        return predict_peer_fates(method, points, times, np.asarray(states, str), prior)
    adata = methods.create_adata(points, times)
    adata.obs["state"] = pd.Categorical(np.asarray(states, str))
    if prior is not None:
        adata.obs["prior"] = prior
    methods.fit_model(adata, seed, growth_prior=None if prior is None else "prior")
    mf.tl.fates(adata, "state", rng=seed, progress=False)
    return adata.obsm["mioflow_fates"].reset_index(drop=True)


@suite.cache
def predict_peer_fates(method, points, times, states, prior):
    """Return fates as `predict_fates` does, with NaN for cells outside the subsample."""
    ranks = pd.Series(times).sample(frac=1, random_state=0).to_frame().groupby(0).cumcount()
    mask = (ranks.sort_index().to_numpy() < MAX_PEER_CELLS) | (times == times.min())
    indicators = pd.get_dummies(states)[mask]
    masses = None if prior is None else np.exp(prior[mask])
    plans = PEER_SOLVERS[method](points[mask], times[mask], masses)
    fates = peers.pull_back_fates(plans, times[mask], indicators.to_numpy())
    return pd.DataFrame(fates, indicators.index, indicators.columns).reindex(range(len(times)))


def score_larry(data_directory, predict):
    """Correlate the neutrophil bias of day-2 cells with that of their clones."""
    adata = ad.read_h5ad(data_directory / "larry_clones.h5ad")
    obs = adata.obs.reset_index(drop=True)
    states = obs["cell_type"].astype(str).replace({"Undifferentiated": "other", "nan": "other"})
    observed = obs["neu_bias"].where(obs["time"] == 2)
    priors = {"": None, ", with a prior": obs["growth_score"].fillna(0).to_numpy()}
    scores = {}
    for suffix, prior in priors.items():
        fates = predict(adata.obsm["X_pca"], obs["time"].to_numpy(), states, prior) + PSEUDOCOUNT
        bias = fates["Neutrophil"] / (fates["Neutrophil"] + fates["Monocyte"])
        scores[f"LARRY, all cells{suffix}: r"] = bias.corr(observed)
        scores[f"LARRY, test cells{suffix}: r"] = bias[obs["weinreb_test"]].corr(observed)
    return scores


def score_worm(data_directory, predict):
    """Return the probability that a cell at 400 min has its annotated lineage at 500 min."""
    adata = ad.read_h5ad(data_directory / "packer_worm.h5ad")
    suite.preprocess_counts(adata, ("normalize", "log", "select_genes"))
    points = sc.pp.pca(sc.pp.scale(adata.to_df().to_numpy(), max_value=10))
    times = adata.obs["time"].to_numpy()
    cell_types = adata.obs["cell_type"].astype(str).to_numpy()
    lineages = np.array(
        [t[:3] if t[:3] in ("ADL", "AWB", "AWC") else "ASG_AWA" for t in cell_types]
    )
    retention = (predict(points, times, lineages) * pd.get_dummies(lineages)).sum(axis=1)
    return {"Worm: lineage retention": retention[times == 400].mean()}


def score_simulation(_, predict):
    """Return the total variation distance to the true fate probabilities on day 0."""
    adata = suite.preprocess_counts(mf.datasets.simulate_differentiation())
    sc.pp.pca(adata)
    times = adata.obs["day"].to_numpy(float)
    expected = adata.obsm["true_fates"].reset_index(drop=True)
    fates = predict(adata.obsm["X_pca"], times, adata.obs["cell_type"])[expected.columns]
    distances = (fates - expected).abs().sum(axis=1) / 2
    return {"Simulation: total variation (lower is better)": distances[times == 0].mean()}


def main():
    parser = suite.create_parser(__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--jobs", type=int, default=2)
    arguments = parser.parse_args()
    data_directory = arguments.data or parser.error("--data is required")
    runs = [("mioflow_sc", seed) for seed in range(arguments.seeds)]
    runs += [(method, None) for method in PEER_SOLVERS]
    jobs = [(score, *run) for score in (score_larry, score_worm, score_simulation) for run in runs]
    results = Parallel(arguments.jobs, verbose=5)(
        delayed(score)(data_directory, partial(predict_fates, method=method, seed=seed))
        for score, method, seed in jobs
    )
    scores = pd.DataFrame(results, index=[method for _, method, _ in jobs])
    means = scores.groupby(level=0, sort=False).mean().map("{:.3f}".format)
    page.publish_table("lineage", [{"Test": name, **means[name]} for name in means], write=True)


if __name__ == "__main__":
    main()

"""Score `tl.perturb` against the eight real knockouts of Ishikawa et al. 2023.

    python benchmarks/perturbation.py --data DIRECTORY [--seed N]

Each knockout is held out in turn. The data has no control, so the other seven, pooled, are the
reference: the PCA, the model and the terminal states are fitted on them alone. A prediction is a
shift in the proportions of the terminal states, converted to expression by the state means. Its
score is the Pearson correlation, over all genes but the target, with the observed difference
between the held-out cells and the reference at the last time point. Its rank is the position of
that score among those of the predicted knockouts of all genes.
"""

import argparse
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
import scanpy as sc
from sklearn.cluster import KMeans

import mioflow_sc as mf

N_COMPONENTS = 30
N_STATES = 12


def fit_reference(reference, seed):
    sc.pp.pca(reference, n_comps=N_COMPONENTS)
    mf.pp.gae_embed(reference, rng=seed, progress=False)
    mf.tl.mioflow(reference, "time", rng=seed, progress=False)
    return reference


def predict_knockouts(reference, seed):
    """Return, by method, the expression change: a row per knocked-out gene, a column per gene."""
    genes = reference.var_names
    terminal = reference[reference.obs["time"] == reference.obs["time"].max()]
    points = np.asarray(terminal.obsm["X_pca"], float)
    expression = terminal.to_df()
    kmeans = KMeans(N_STATES, n_init=10, random_state=seed).fit(points)
    states = kmeans.predict(reference.obsm["X_pca"].astype(float))
    reference.obs["state"] = pd.Categorical(states.astype(str))
    state_means = expression.groupby(kmeans.labels_.astype(str)).mean()

    predictions = {}
    for method, sustained in (("once", False), ("sustained", True)):
        knockouts = dict.fromkeys(genes, 0.0)
        mf.tl.perturb(reference, knockouts, groupby="state", sustained=sustained, screen=True)
        table = mf.get.perturbation(reference).astype({"gene": str, "fate": str})
        shifts = table.pivot(index="gene", columns="fate", values="shift")
        predictions[method] = shifts @ state_means

    # The baseline has no dynamics: it sets the gene to 0 in the terminal cells, and reassigns them.
    shifted = [
        kmeans.predict(points - np.outer(expression[gene], loadings)).astype(str)
        for gene, loadings in zip(genes, reference.varm["PCs"], strict=True)
    ]
    means = pd.DataFrame([state_means.loc[labels].mean() for labels in shifted], index=genes)
    predictions["shift only"] = means - expression.mean()
    return predictions


def score_knockout(adata, gene, seed):
    is_held_out = adata.obs["condition"] == gene
    reference = fit_reference(adata[~is_held_out].copy(), seed)
    predictions = predict_knockouts(reference, seed)

    is_terminal = adata.obs["time"] == adata.obs["time"].max()
    means = adata.to_df()[is_terminal].groupby(is_held_out).mean()
    observed = (means.loc[True] - means.loc[False]).drop(gene)
    scores = {}
    for method, predicted in predictions.items():
        correlations = predicted[observed.index].corrwith(observed, axis=1).fillna(0)
        scores[method, "r"] = correlations[gene]
        scores[method, "rank"] = correlations.rank(ascending=False)[gene]
        size_ratio = np.linalg.norm(predicted.loc[gene, observed.index]) / np.linalg.norm(observed)
        scores[method, "size ratio"] = size_ratio
    return pd.Series(scores)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, metavar="DIRECTORY", required=True)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    adata = ad.read_h5ad(args.data / "renge_hipsc_ko.h5ad")
    genes = sorted(adata.obs["condition"].unique())
    table = pd.DataFrame({gene: score_knockout(adata, gene, args.seed) for gene in genes}).T
    print(pd.concat([table, table.agg(["mean", "median"])]).round(2).to_string())


if __name__ == "__main__":
    main()

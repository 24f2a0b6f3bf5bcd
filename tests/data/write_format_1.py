"""Write `format_1.h5ad`, a simulated file with every kind of stored result, and its numbers.

Run `python tests/data/write_format_1.py`. Once a format is released its files are never written
again: they stand for the files that users have. A later format gets a script and files of its own.
"""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData

import mioflow_sc as mf

GENES = ["Rise", "Upper"]


def simulate():
    """Two lanes that drift along the first axis, in two arms that share day 0."""
    rng, day = np.random.default_rng(0), np.repeat([0, 1, 3], 40)
    upper, treated = np.arange(120) % 2 == 0, np.arange(120) % 4 < 2
    points = rng.normal(np.c_[day * (1 + 0.2 * treated), 4 * upper, 0 * day], 0.2)
    obs = {
        "day": [f"D{each}" for each in day],
        "lane": np.where(upper, "NK/T", "B"),
        "condition": np.where(day == 0, "start", np.where(treated, "drug", "control")),
        "mouse": np.arange(120) % 3,
    }
    return AnnData(
        (points + 1).clip(0).astype(np.float32),
        obs=pd.DataFrame(obs, index=[f"cell{i}" for i in range(120)]),
        var=pd.DataFrame(index=[*GENES, "Noise"]),
        obsm={"X_pca": points.astype(np.float32)},
    )


def analyse(adata):
    settings = mf.tl.FlowSettings(warm_start_steps=300, width=12, n_paths=20)
    mf.pp.gae_embed(adata, n_comps=3)
    mf.tl.mioflow(adata, "day", settings=settings)
    mf.tl.decode_genes(adata)
    mf.tl.holdout(adata, "day", settings=settings)
    mf.tl.fates(adata, "lane")
    mf.tl.fates(adata, "lane", backward=True)
    mf.tl.rank_genes(adata, "lane")
    mf.tl.perturb(adata, {"Upper": 5.0}, groupby="lane")
    mf.tl.jacobian(adata, GENES)
    mf.tl.velocity(adata)
    mf.tl.diffusion_map(adata, n_comps=2)
    mf.tl.phate(adata)
    mf.tl.time_coupled_diffmap(adata, n_comps=2)
    mf.tl.condensation(adata)
    mf.tl.mioflow(
        adata,
        "day",
        use_rep="X_pca",
        condition_key="condition",
        baseline="start",
        sample_key="mouse",
        n_refits=2,
        settings=replace(settings, diffusion=0),
        key_added="arms",
    )
    mf.tl.decode_genes(adata, GENES, key="arms")


def read_numbers(adata):
    """Return 12 numbers from each reader. None of them involves a random draw."""
    back = mf.tl.predict(adata, 0.5, cells=adata.obs["day"] == "D3", genes=GENES)
    arms = mf.get.gene_trends(adata, GENES, key="arms")
    trends = mf.get.gene_trends(adata, GENES, groupby="lane")
    query = AnnData(obsm={"X_pca": adata.obsm["X_pca"] + 0.05})
    results = {
        "positions": back.obsm["X_pca"],
        "genes": back.X,
        "weights": back.obs["weight"],
        "treated": mf.tl.predict(adata, "D3", arm="drug", key="arms").obsm["X_pca"],
        "paths": mf.get.trajectories(adata).obsm["X_pca"],
        "trends": trends["mean"],
        "spread": trends["upper"],
        "arms": arms["mean"],
        "refits": arms["model_upper"],
        "means": mf.get.observed_means(adata, GENES, key="arms")["mean"],
        "fates": mf.get.fates(adata),
        "origins": mf.get.fates(adata, backward=True),
        "transitions": mf.get.transitions(adata),
        "rankings": mf.get.ranked_genes(adata),
        "perturbation": mf.get.perturbation(adata),
        "jacobian": mf.get.jacobian(adata),
        "velocity": mf.tl.velocity(adata, copy=True).obsm["mioflow_velocity_pca"],
        "holdout": adata.uns["mioflow_holdout"]["table"],
        "phate": mf.tl.phate_ingest(query, adata, copy=True).obsm["X_phate"],
    }
    numbers = {}
    for name, result in results.items():
        if isinstance(result, pd.DataFrame):
            result = result.select_dtypes("floating").drop(columns="time", errors="ignore")
        values = np.asarray(result, float).ravel()
        values = values[np.isfinite(values)]
        numbers[name] = values[np.linspace(0, len(values) - 1, 12).astype(int)].round(5).tolist()
    return numbers


if __name__ == "__main__":
    folder, adata = Path(__file__).parent, simulate()
    analyse(adata)
    adata.write_h5ad(folder / "format_1.h5ad")
    lines = [f' "{name}": {json.dumps(values)}' for name, values in read_numbers(adata).items()]
    (folder / "format_1.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")

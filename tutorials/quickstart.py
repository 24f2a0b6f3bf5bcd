"""From raw counts to trajectories and gene trends, on simulated data that needs no network.

Run `python tutorials/quickstart.py`. The figures are saved in ./figures.
"""

from pathlib import Path

import matplotlib.pyplot as plt
import scanpy as sc

import mioflow_sc as mf

output_directory = Path("figures")
output_directory.mkdir(exist_ok=True)


def save_figure(filename, dpi=200):
    plt.suptitle("Simulated data", x=0.005, ha="left", size="small", color="gray")
    plt.savefig(output_directory / filename, dpi=dpi)
    plt.close()
    print(f"Saved {output_directory / filename}")


# Progenitors that become neurons, muscle or endoderm, sampled on six days.
adata = mf.datasets.simulate_differentiation()
sc.pp.normalize_total(adata)
sc.pp.log1p(adata)
sc.pp.pca(adata)

mf.pp.gae_embed(adata)  # a latent space that preserves geodesic distances
mf.tl.mioflow(adata, "day")  # dynamics and trajectories in that space
mf.tl.decode_genes(adata)  # gene expression along the trajectories

mf.pl.trajectories(adata, basis="pca", show=False)
save_figure("trajectories.png")

mf.pl.gene_trends(adata, ["Stem1", "Wave5", "NeuronLate1"], groupby="cell_type", show=False)
save_figure("gene_trends.png")

# Every plot accepts existing axes.
_, axes = plt.subplots(1, 3, figsize=(11.5, 3.3), width_ratios=[1.3, 1, 1], layout="constrained")
for ax in axes:
    ax.spines[["top", "right"]].set_visible(False)
mf.pl.trajectories(adata, basis="pca", size=7, ax=axes[0])
mf.pl.gene_trends(adata, ["Wave5", "NeuronLate1"], groupby="cell_type", ax=axes[1:])
save_figure("overview.png", dpi=140)

"""Redraw the images in docs/_static.

python docs/make_figures.py gallery          # every plot, on simulated data
python docs/make_figures.py embryoid_body    # copied from the outputs of the tutorial
python docs/make_figures.py pc9 COUNTS.h5ad  # Aissa et al. 2021, with the day in obs["time"]
"""

import argparse
import base64
import contextlib
import io
import runpy
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
import nbformat
import scanpy as sc
from matplotlib.animation import PillowWriter
from PIL import Image

import mioflow_sc as mf

TUTORIAL_DIRECTORY = Path(__file__).resolve().parents[1] / "tutorials"
OUTPUT_DIRECTORY = Path(__file__).resolve().parent / "_static"
DPI = 80


def write_png(source, name):
    """Write the image in the file `source` with a 256-color palette, which reduces its size."""
    image = Image.open(source).convert("RGB").quantize(method=Image.Quantize.MAXCOVERAGE)
    image.save(OUTPUT_DIRECTORY / f"{name}.png", optimize=True)


def add_label(label="Simulated data"):
    plt.suptitle(label, x=0.005, ha="left", size="small", color="gray")


def save_figure(name):
    buffer = io.BytesIO()
    plt.savefig(buffer, dpi=DPI, bbox_inches="tight")
    plt.close()
    write_png(buffer, name)


def draw_plot(plot, adata, *args, **options):
    """Call `plot` on simulated data, and save the figure under the function's name."""
    plot(adata, *args, show=False, **options)
    add_label()
    save_figure(plot.__name__)


def run_quickstart():
    """Save the overview figure of the quickstart, and return its fitted AnnData."""
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        variables = runpy.run_path(str(TUTORIAL_DIRECTORY / "quickstart.py"))
        write_png("figures/overview.png", "overview")
    return variables["adata"]


def draw_trajectory_plots(adata):
    draw_plot(mf.pl.trajectories, adata, color="day", groupby="cell_type")
    draw_plot(mf.pl.losses, adata)
    mf.tl.velocity(adata)
    draw_plot(mf.pl.velocity, adata, color="cell_type")
    mf.tl.condensation(adata)
    draw_plot(mf.pl.condensation, adata, color="cell_type")

    early = adata[adata.obs["day"] <= 4].copy()
    mf.tl.holdout(early, "day")
    draw_plot(mf.pl.holdout, early, ["w1", "energy"])


def draw_animation(adata):
    _, ax = plt.subplots(figsize=(5.4, 3.8), layout="constrained")
    ax.spines[["top", "right"]].set_visible(False)
    add_label()
    animation = mf.pl.animation(adata, groupby="cell_type", n_frames=24, ax=ax)
    animation.save(OUTPUT_DIRECTORY / "animation.gif", writer=PillowWriter(fps=6), dpi=DPI)
    plt.close()


def draw_fate_plots(adata):
    mf.tl.fates(adata, "cell_type")
    draw_plot(mf.pl.fates, adata, ["neuron", "muscle"])
    draw_plot(mf.pl.fate_entropy, adata)
    draw_plot(mf.pl.transitions, adata)
    mf.tl.perturb(adata, {"NeuronEarly1": 4, "MuscleEarly1": 0}, groupby="cell_type")
    draw_plot(mf.pl.perturbation, adata)


def draw_gene_plots(adata):
    draw_plot(mf.pl.gene_trends, adata, ["Wave5", "NeuronLate1"], groupby="cell_type")
    mf.tl.rank_genes(adata, "cell_type")
    draw_plot(mf.pl.ranked_genes, adata, "fate", n_genes=10)
    draw_plot(mf.pl.gene_heatmap, adata, n_genes=20, groupby="cell_type")
    mf.tl.compare_lineages(adata, "cell_type", group="neuron", reference="muscle")
    draw_plot(mf.pl.lineage_contrasts, adata, n_genes=12)
    mf.tl.gene_modules(adata, "cell_type", n_modules=6)
    draw_plot(mf.pl.gene_modules, adata, ncols=3)
    mf.tl.jacobian(adata, ["Stem1", "NeuronEarly1", "NeuronLate1", "MuscleEarly1", "MuscleLate1"])
    draw_plot(mf.pl.jacobian, adata, time=3)


def draw_treatment_plots():
    adata = mf.datasets.simulate_treatment()
    sc.pp.normalize_total(adata)
    sc.pp.log1p(adata)
    sc.pp.pca(adata)
    mf.pp.gae_embed(adata)
    mf.tl.mioflow(adata, "day", condition_key="condition", baseline="baseline", sample_key="sample")

    draw_plot(mf.pl.growth, adata, groupby="state", arm="drug")
    mf.tl.fates(adata, "state", arm="drug", n_resamples=10)
    draw_plot(mf.pl.growth_rates, adata, arm="drug")
    mf.tl.compare_conditions(adata, "control")
    genes = [f"{name}{index}" for name in ["Resist", "Induced", "Repressed"] for index in [1, 2, 3]]
    draw_plot(mf.pl.condition_contrasts, adata, genes)


def draw_gallery():
    adata = run_quickstart()
    draw_trajectory_plots(adata)
    draw_animation(adata)
    draw_fate_plots(adata)
    draw_gene_plots(adata)
    draw_treatment_plots()


def copy_embryoid_body_figure():
    """Save the figure of the tutorial's cell that has the tag `readme`."""
    notebook = nbformat.read(TUTORIAL_DIRECTORY / "embryoid_body.ipynb", as_version=4)
    (cell,) = (cell for cell in notebook.cells if "readme" in cell.metadata.get("tags", []))
    write_png(io.BytesIO(base64.b64decode(cell.outputs[0].data["image/png"])), "embryoid_body")


def draw_pc9_figure(counts_path):
    adata = sc.read_h5ad(counts_path)
    adata.obs["day"] = adata.obs["time"]
    sc.pp.normalize_total(adata)
    sc.pp.log1p(adata)
    sc.pp.highly_variable_genes(adata, n_top_genes=2000, subset=True)
    sc.pp.pca(adata)
    mf.pp.gae_embed(adata)
    mf.tl.mioflow(adata, "day")

    markers = ["MKI67", "TOP2A", "CCNB1", "UBE2C", "BIRC5", "CENPF", "RRM2"]
    sc.tl.score_genes(adata, markers, score_name="cycle")
    mf.pl.gene_trends(adata, "cycle", show=False)
    add_label("PC9 cells under erlotinib (Aissa et al. 2021)")
    save_figure("pc9_cell_cycle")


def main():
    parser = argparse.ArgumentParser(description="Redraw the images in docs/_static.")
    commands = parser.add_subparsers(required=True)
    commands.add_parser("gallery").set_defaults(function=draw_gallery)
    commands.add_parser("embryoid_body").set_defaults(function=copy_embryoid_body_figure)
    pc9_parser = commands.add_parser("pc9")
    pc9_parser.add_argument("counts_path", type=Path)
    pc9_parser.set_defaults(function=draw_pc9_figure)
    arguments = vars(parser.parse_args())
    arguments.pop("function")(**arguments)


if __name__ == "__main__":
    main()

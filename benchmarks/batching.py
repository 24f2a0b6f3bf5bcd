"""The time of refits, hold-out folds and arms, relative to a single fit.

    python benchmarks/batching.py --data DIRECTORY

It needs an idle machine, and writes its table into docs/scale.md.
"""

import time

import anndata as ad
import page
import scanpy as sc
import suite

import mioflow_sc as mf


def measure_seconds(function, *arguments, **options):
    start = time.perf_counter()
    function(*arguments, progress=False, **options)
    return time.perf_counter() - start


def measure_arms(data_directory):
    """Yield (call, seconds, reference, reference seconds)."""
    adata = ad.read_h5ad(data_directory / "mcf10a_ligands.h5ad")
    sc.pp.pca(adata)
    mf.pp.gae_embed(adata, progress=False)
    one_arm = adata[adata.obs["condition"].isin(["ctrl", "EGF"])].copy()
    mf.tl.mioflow(one_arm, "time", progress=False)  # excludes the cost of a first call
    reference = measure_seconds(mf.tl.mioflow, one_arm, "time")
    options = {"condition_key": "condition", "baseline": "ctrl"}
    seconds = measure_seconds(mf.tl.mioflow, adata, "time", **options)
    yield "`tl.mioflow`, seven arms", seconds, "`tl.mioflow`, one arm", reference


def measure_refits_and_folds(data_directory):
    """Yield rows as `measure_arms` does."""
    adata = ad.read_h5ad(data_directory / "liu_reprogramming.h5ad")
    embed = measure_seconds(mf.pp.gae_embed, adata)
    flow = measure_seconds(mf.tl.mioflow, adata, "time")
    seconds = measure_seconds(mf.tl.holdout, adata, "time")
    yield "`tl.holdout`, five folds", seconds, "Both fitting calls", embed + flow
    seconds = measure_seconds(mf.tl.mioflow, adata, "time", n_refits=8)
    yield "`tl.mioflow`, `n_refits=8`", seconds, "`tl.mioflow`", flow


def main():
    parser = suite.create_parser(__doc__)
    data_directory = parser.parse_args().data or parser.error("--data is required")
    measurements = [*measure_arms(data_directory), *measure_refits_and_folds(data_directory)]
    rows = [
        {
            "Call": call,
            "Seconds": f"{seconds:.1f}",
            "Reference": reference,
            "Reference seconds": f"{reference_seconds:.1f}",
            "Ratio": f"{seconds / reference_seconds:.1f}",
        }
        for call, seconds, reference, reference_seconds in measurements
    ]
    page.publish_table("batching", rows, write=True)


if __name__ == "__main__":
    main()

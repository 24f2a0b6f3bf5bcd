"""The time and peak memory of public calls, on simulated cells. It needs Linux.

    python benchmarks/scale.py [--cells N ...] [--times N] [--calls NAME ...]
    python benchmarks/scale.py --store PATH [--cells N]

Each cell count is measured in a new process. Without options, the table is written into
docs/scale.md. `--store` runs the five calls on a zarr store or a backed h5ad file; a zarr store
that does not exist is first written, with 10,000,000 cells (about 7 GB) by default.
"""

import argparse
import inspect
import io
import logging
import re
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import page
import scale_data

GENES = ["gene_0", "gene_20", "gene_40"]
#: The arguments of each call besides `adata`, in an order that satisfies their dependencies.
CALLS = {
    "pp.gae_embed": {},
    "tl.mioflow": {"time_key": "day"},
    "tl.decode_genes": {},
    "pl.trajectories": {"basis": "pca"},
    "pl.gene_trends": {"genes": GENES},
    "tl.fates": {"groupby": "state"},
    "tl.rank_genes": {"groupby": "state"},
    "tl.compare_lineages": {"groupby": "state", "group": "left"},
    "tl.gene_modules": {},
    "tl.predict": {"to": 2},
    "tl.velocity": {},
    "tl.perturb": {"genes": {GENES[1]: 0}, "groupby": "state"},
    "tl.jacobian": {"genes": GENES},
    "get.couplings": {},
    "tl.holdout": {"time_key": "day"},
}
BASIC_CALLS = list(CALLS)[:5]


def prepare_call(name):
    """Import a call and return it as a function of `adata`. A plot is also rendered to PNG."""
    import matplotlib.pyplot as plt

    import mioflow_sc as mf

    module, attribute = name.split(".")
    function = getattr(getattr(mf, module), attribute)
    flags = {"progress", "show"} & set(inspect.signature(function).parameters)

    def run_call(adata):
        function(adata, **CALLS[name], **dict.fromkeys(flags, False))
        if module == "pl":
            plt.gcf().savefig(io.BytesIO(), format="png")
            plt.close("all")

    return run_call


def read_memory_gigabytes(field):
    return 1024e-9 * int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1])


def measure_calls(adata, names):
    """Return, by call, the seconds and the peak resident memory above that before the call."""
    calls = {name: prepare_call(name) for name in names}
    logging.getLogger("scverse.mioflow_sc").setLevel(logging.ERROR)
    results = {}
    for name, call in calls.items():
        Path("/proc/self/clear_refs").write_text("5")  # resets the peak
        before = read_memory_gigabytes("VmRSS")
        start = time.perf_counter()
        call(adata)
        results[name] = time.perf_counter() - start, read_memory_gigabytes("VmHWM") - before
    return results


def measure_in_memory(n_cells, n_times, names):
    return measure_calls(scale_data.simulate_atlas(n_cells, n_times), names)


def measure_on_disk(path, names):
    import anndata

    if path.suffix == ".h5ad":
        return measure_calls(anndata.read_h5ad(path, backed="r"), names)
    return measure_calls(anndata.experimental.read_lazy(path), names)


def run_in_subprocess(function, *arguments):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def build_table(columns):
    rows = []
    for name in next(iter(columns.values())):
        row = {"Call": f"`{name}`"}
        for label, results in columns.items():
            seconds, gigabytes = results[name]
            row |= {f"{label}: seconds": f"{seconds:.1f}", f"{label}: GB": f"{gigabytes:.2f}"}
        rows.append(row)
    return rows


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--cells", type=int, nargs="+", help="default: 20,000 and 1,000,000")
    parser.add_argument("--times", type=int, default=4, help="the number of time points")
    parser.add_argument("--calls", nargs="+", choices=CALLS, metavar="NAME")
    parser.add_argument("--store", type=Path, metavar="PATH")
    arguments = parser.parse_args()
    if path := arguments.store:
        if path.suffix != ".h5ad" and not path.exists():
            scale_data.write_store(path, (arguments.cells or [10_000_000])[0], arguments.times)
        names = arguments.calls or BASIC_CALLS
        columns = {path.name: run_in_subprocess(measure_on_disk, path, names)}
    else:
        names = arguments.calls or list(CALLS)
        columns = {
            f"{n_cells:,} cells": run_in_subprocess(
                measure_in_memory, n_cells, arguments.times, names
            )
            for n_cells in arguments.cells or [20_000, 1_000_000]
        }
    page.publish_table("scale", build_table(columns), write=arguments == parser.parse_args([]))


if __name__ == "__main__":
    main()

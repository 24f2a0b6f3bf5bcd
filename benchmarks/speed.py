"""The time of the default calls beside the peers, each as a first call in a new process.

    python benchmarks/speed.py [--data DIRECTORY] [--peers NAME ...] [--timeout SECONDS]

It needs the peers' packages and an idle machine. With `--data` it times the embryoid-body cells
and writes the table into docs/benchmarks.md; without it, it prints the table for simulated cells.
"""

import multiprocessing
import os
import time
from importlib import import_module
from unittest.mock import patch

import numpy as np
import page
import pandas as pd
import peers
import suite

# Each `run_*` yields after its imports and preparation, which are not timed, and after each step.


def label_quadrants(points):
    """Return the quadrant in the first two components, as a substitute for cell types."""
    return (points[:, :2] > np.median(points[:, :2], axis=0)) @ [1, 2]


def run_mioflow_sc(points, times):
    import methods

    from mioflow_sc import pp, tl

    adata = methods.create_adata(points, times)
    adata.obs["quadrant"] = pd.Categorical(label_quadrants(points).astype(str))
    yield
    pp.gae_embed(adata, progress=False)
    yield
    tl.mioflow(adata, "time", progress=False)
    yield
    tl.fates(adata, "quadrant", progress=False)
    yield


def run_mioflow(points, times):
    import_module("mioflow")
    yield
    peers.fit_mioflow(points, times)
    yield


def run_mioflow_recipe(points, times):
    import_module("mioflow")
    import_module("phate")
    yield
    peers.fit_mioflow(points, times, autoencoder=peers.fit_gaga(points))
    yield


def run_ot_cfm(points, times):
    import_module("torchcfm")
    yield
    peers.fit_ot_cfm(points, times)
    yield


def run_moscot(points, times):
    import_module("moscot.problems.time")
    import_module("moscot.backends.ott")
    indicators = np.eye(4)[label_quadrants(points)]
    yield
    peers.pull_back_fates(peers.solve_moscot(points, times), times, indicators)
    yield


#: name: (row label, function, whether it is fastest on one thread)
PEERS = {
    "mioflow": ("`mioflow`, the flow alone, on one thread", run_mioflow, True),
    "moscot": ("moscot, couplings and fates", run_moscot, False),
    "ot-cfm": ("OT-CFM, on one thread", run_ot_cfm, True),
    "mioflow-recipe": ("`mioflow`, with PHATE and its autoencoder", run_mioflow_recipe, False),
}


def send_timestamps(function, course, pipe):
    for _ in function(*course):
        pipe.send(time.perf_counter())
    pipe.send(None)


def measure_steps(function, course, timeout):
    """Return the seconds of each step; one that exceeds `timeout` is the last, and equals it."""
    context = multiprocessing.get_context("spawn")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=send_timestamps, args=(function, course, sender))
    process.start()
    sender.close()  # so that `recv` raises EOFError if the process crashes
    previous = receiver.recv()
    durations = []
    while receiver.poll(timeout):
        if (timestamp := receiver.recv()) is None:
            break
        durations.append(timestamp - previous)
        previous = timestamp
    else:
        durations.append(timeout)
    process.terminate()
    process.join()
    return durations


def main():
    parser = suite.create_parser(__doc__)
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=["mioflow", "moscot"])
    parser.add_argument("--timeout", type=float, default=300, help="for each timed step")
    parser.add_argument("--repeats", type=int, default=3, help="of mioflow_sc, for a median")
    arguments = parser.parse_args()
    course = next(iter(suite.load_courses(arguments.data, ["eb5"]).values()))

    runs = [
        measure_steps(run_mioflow_sc, course, arguments.timeout) for _ in range(arguments.repeats)
    ]
    embed, flow, fates = np.median(runs, axis=0)
    seconds = {
        "`pp.gae_embed`": embed,
        "`tl.mioflow`": flow,
        "Both fitting calls": embed + flow,
        "`tl.fates`": fates,
        "Both fitting calls and `tl.fates`": embed + flow + fates,
    }
    for name in arguments.peers:
        label, function, is_single_threaded = PEERS[name]
        with patch.dict(os.environ, {"OMP_NUM_THREADS": "1"} if is_single_threaded else {}):
            (seconds[label],) = measure_steps(function, course, arguments.timeout)

    rows = []
    for label, value in seconds.items():
        prefix = "over " if value == arguments.timeout else ""
        ratio = {"Relative to both fitting calls": f"{prefix}{value / (embed + flow):.1f}"}
        rows.append({"Call": label, "Seconds": f"{prefix}{value:.1f}"} | ratio)
    page.publish_table("speed", rows, write=bool(arguments.data))


if __name__ == "__main__":
    main()

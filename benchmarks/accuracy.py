"""Accuracy at held-out time points, relative to static optimal transport.

    python benchmarks/accuracy.py [--data DIRECTORY] [--seeds N] [--jobs N] [--peers]

With `--data` the tables are written into docs/benchmarks.md; without it they are printed, for
simulated cells. `--peers` also recomputes the columns of `mioflow` and `torchcfm`, which takes
about an hour. The scores of static OT and the predictions of the peers are cached.
"""

import methods
import page
import pandas as pd
import peers
import suite
from joblib import Parallel, delayed
from scipy.stats import gmean

from mioflow_sc.core.ot.measure import EmpiricalMeasure

METRICS = ["w1", "energy"]
MAX_FOLDS = 7
# The peers are slow, so their table has nine data sets, two folds of each and fewer scored cells.
PEER_DATASETS = list(suite.DATASETS)[:9]
PEER_FOLDS = 2
PEER_CELLS = 1500


def score_fold(name, points, times, held_out, seed, include_peers):
    """Return a row of metrics for each table and method that uses this fold."""
    fold = suite.split_fold(points, times, held_out)
    observed = points[times == held_out]
    predicted = methods.predict_mioflow_sc(*fold, seed=seed)
    scores = {
        ("suite", "mioflow_sc"): methods.score_prediction(predicted, observed),
        ("suite", "static OT"): methods.score_static_ot(points, times, held_out),
    }
    is_peer_fold = name in PEER_DATASETS and held_out in suite.select_inner_times(times, PEER_FOLDS)
    if is_peer_fold and seed == 0:
        predictions = {"mioflow_sc": predicted}
        for peer in peers.FLOW_FITTERS if include_peers else ():
            predictions[peer] = EmpiricalMeasure.from_points(predict_peer(peer, *fold))
        for method, measure in predictions.items():
            scores["peers", method] = methods.score_prediction(measure, observed, PEER_CELLS)
        scores["peers", "static OT"] = methods.score_static_ot(points, times, held_out, PEER_CELLS)
    return [
        {"table": table, "method": method, "data": name, **metrics}
        for (table, method), metrics in scores.items()
    ]


@suite.cache
def predict_peer(peer, points, times, start, end):
    return peers.FLOW_FITTERS[peer](points, times)(points[times == start], start, end)


def format_ratios(means, method):
    """Return "W1 ratio / energy ratio" for each data set, and for their geometric mean."""
    ratios = means.loc[method] / means.loc["static OT"]
    ratios.loc["Geometric mean"] = gmean(ratios)
    return {name: f"{row.w1:.3f} / {row.energy:.3f}" for name, row in ratios.iterrows()}


def build_suite_table(means, names):
    ratios = format_ratios(means, "mioflow_sc")
    scores = means.loc["mioflow_sc"].map("{:.3f}".format).reindex(list(ratios), fill_value="")
    return [
        {
            "Data": name,
            "W1": scores.loc[name, "w1"],
            "Energy distance": scores.loc[name, "energy"],
            "W1 / energy, relative to static OT": ratios[name],
        }
        for name in [*names, "Geometric mean"]
    ]


def build_peer_table(means):
    """Return the table of the manual, with the columns of the methods in `means` replaced."""
    columns = {m: format_ratios(means, m) for m in means.index.unique("method").drop("static OT")}
    return [
        row | {method: ratios[row["Data"]] for method, ratios in columns.items()}
        for row in page.read_table("peers")
    ]


def main():
    parser = suite.create_parser(__doc__)
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--peers", action="store_true")
    arguments = parser.parse_args()
    courses = suite.load_courses(arguments.data)
    folds = Parallel(arguments.jobs, verbose=5)(
        delayed(score_fold)(name, points, times, held_out, seed, arguments.peers)
        for seed in range(arguments.seeds)
        for name, (points, times) in courses.items()
        for held_out in suite.select_inner_times(times, MAX_FOLDS)
    )
    scores = pd.DataFrame([row for rows in folds for row in rows])
    means = scores.groupby(["table", "method", "data"])[METRICS].mean()
    rows = build_suite_table(means.loc["suite"], courses)
    page.publish_table("suite", rows, write=bool(arguments.data))
    if arguments.data:
        page.publish_table("peers", build_peer_table(means.loc["peers"]), write=True)


if __name__ == "__main__":
    main()

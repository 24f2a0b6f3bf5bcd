"""Ablation: switch off one component of the default fit at a time.

    python benchmarks/ablation.py [--data DIRECTORY] [--seeds N] [--jobs N]

With `--data` the table is written into docs/benchmarks.md; without it, it is printed for simulated
cells. Components without a public option are switched off by patching a constant or a function.
"""

from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from unittest.mock import patch

import methods
import numpy as np
import page
import pandas as pd
import suite
from joblib import Parallel, delayed
from scipy.spatial.distance import cdist
from scipy.stats import gmean

import mioflow_sc as mf
from mioflow_sc.core.ot.measure import EmpiricalMeasure
from mioflow_sc.core.ot.metrics import compute_mean_distance
from mioflow_sc.core.training.gaussian_process import fit_interpolation

DATASETS = ("semrau", "eb100", "chu", "hayashi", "dyngen")
MAX_MANIFOLD_DISTANCE = 0.25


@dataclass(frozen=True)
class Variant:
    target: str | None = None  #: the name in `mioflow_sc.core` that `replacement` replaces
    replacement: object = None
    settings: dict = field(default_factory=dict)
    use_rep: str = "X_gae"
    refit_autoencoder: bool = False
    seed_offset: int = 0


def compute_zero_offsets(start, *_):
    return start.new_zeros(start.shape)


def fit_straight_interpolation(*arguments):
    interpolation = fit_interpolation(*arguments)
    return replace(interpolation, curvature_weights=0 * interpolation.curvature_weights)


VARIANTS = {
    "Defaults": Variant(),
    "Defaults, another seed": Variant(refit_autoencoder=True, seed_offset=1000),
    "No autoencoder": Variant(use_rep="X_pca"),
    # A ratio of 1 leaves only the edges that keep the graph connected.
    "No gap rule": Variant("geometry.geodesic._MAX_GAP_RATIO", 1.0, refit_autoencoder=True),
    "No denoising": Variant("transitions.denoising._SHRINKAGE", 0.0),
    "No excess temperature": Variant("transitions.growth._EXCESS_WEIGHT", 0.0),
    "No curvature": Variant("training.fit.fit_interpolation", fit_straight_interpolation),
    "No time warp": Variant("training.gaussian_process._WARP_RATES", (1e-6,)),
    "No manifold offsets": Variant(
        "training.interpolants._compute_manifold_offsets", compute_zero_offsets
    ),
    "No variance offsets": Variant(
        "training.interpolants._compute_variance_offsets", compute_zero_offsets
    ),
    "No local phase": Variant(settings={"local_steps": 0}),
    "No global phase": Variant(settings={"global_steps": 0}),
    "Neither phase": Variant(settings={"local_steps": 0, "global_steps": 0}),
}


def iter_fits(points, times, seed):
    """Yield each variant's name and fit. Variants share the autoencoder unless they change it."""
    embedded = methods.create_adata(points, times)
    mf.pp.gae_embed(embedded, rng=seed, progress=False)
    for name, variant in VARIANTS.items():
        adata = embedded.copy()
        options = {"rng": seed + variant.seed_offset, "progress": False}
        settings = mf.tl.FlowSettings(**variant.settings)
        target = f"mioflow_sc.core.{variant.target}"
        with patch(target, variant.replacement) if variant.target else nullcontext():
            if variant.refit_autoencoder:
                mf.pp.gae_embed(adata, **options)
            mf.tl.mioflow(adata, "time", use_rep=variant.use_rep, settings=settings, **options)
        yield name, adata


def compute_energy(predicted, observed_points):
    """Return the biased energy distance, which is positive and so has a geometric mean."""
    observed = EmpiricalMeasure.from_points(observed_points)
    within = sum(compute_mean_distance(measure, measure) for measure in (predicted, observed))
    return 2 * compute_mean_distance(predicted, observed) - within


def score_course(points, times, seed):
    """Hold out the middle time point, and return two errors for each variant."""
    time_points = np.unique(times)
    held_out = time_points[len(time_points) // 2]
    train_points, train_times, start, _ = suite.split_fold(points, times, held_out)
    first, *later = np.unique(train_times)

    def compute_error(adata, source, target):
        return compute_energy(methods.push_forward(adata, source, target), points[times == target])

    scores = {
        name: {
            "holdout": compute_error(adata, start, held_out),
            "rollout": np.mean([compute_error(adata, first, time) for time in later]),
        }
        for name, adata in iter_fits(train_points, train_times, seed)
    }
    return pd.DataFrame(scores).T


def score_ribbon(seed):
    """Return the fraction of cells off the ribbon, halfway between time points, by variant."""
    points, times = suite.simulate_ribbon()
    fractions = {}
    for name, adata in iter_fits(points, times, seed):
        midpoints = np.vstack([methods.push_forward(adata, t, t + 0.5).points for t in (0, 1)])
        fractions[name] = np.mean(cdist(midpoints, points).min(axis=1) > MAX_MANIFOLD_DISTANCE)
    return pd.Series(fractions)


def main():
    parser = suite.create_parser(__doc__)
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--jobs", type=int, default=2)
    arguments = parser.parse_args()
    courses = suite.load_courses(arguments.data, DATASETS)
    seeds = range(arguments.seeds)
    jobs = [delayed(score_course)(*course, seed) for course in courses.values() for seed in seeds]
    results = Parallel(arguments.jobs, verbose=5)(jobs + [delayed(score_ribbon)(s) for s in seeds])
    errors = pd.concat(scores / scores.loc["Defaults"] for scores in results[: len(jobs)])
    ratios = errors.groupby(level=0).agg(gmean)
    off_manifold = pd.concat(results[len(jobs) :]).groupby(level=0).mean()
    rows = [
        {
            "Variant": name,
            "Held-out time point": f"{ratios.loc[name, 'holdout']:.3f}",
            "From the first time point": f"{ratios.loc[name, 'rollout']:.3f}",
            "Off the ribbon": f"{off_manifold[name]:.1%}",
        }
        for name in VARIANTS
    ]
    page.publish_table("ablation", rows, write=bool(arguments.data))


if __name__ == "__main__":
    main()

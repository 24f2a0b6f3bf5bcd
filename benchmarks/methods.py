"""Predictions of a held-out time point, and their scores.

Each `predict_*` takes the training points, their times, a start time and an end time. It returns
the cells of the start time, pushed forward to the end time, as an `EmpiricalMeasure`.
"""

import anndata as ad
import numpy as np
import pandas as pd
import suite

import mioflow_sc as mf
from mioflow_sc.core.ot.exact import compute_exact_coupling, sample_from_coupling
from mioflow_sc.core.ot.measure import EmpiricalMeasure
from mioflow_sc.core.ot.metrics import compute_metrics

MAX_CELLS = 4200  # above the largest embryoid-body time point, so that it is scored whole


def create_adata(points, times):
    obs = pd.DataFrame({"time": times}, index=[f"c{i}" for i in range(len(times))])
    return ad.AnnData(obs=obs, obsm={"X_pca": points})


def fit_model(adata, seed=0, **options):
    """Run the two fitting calls in place; `options` are those of `tl.mioflow`."""
    mf.pp.gae_embed(adata, rng=seed, progress=False)
    mf.tl.mioflow(adata, "time", rng=seed, progress=False, **options)
    return adata


def push_forward(adata, start, end):
    cells = mf.tl.predict(adata, end, cells=adata.obs["time"] == start, progress=False)
    return EmpiricalMeasure.from_points(cells.obsm["X_pca"], cells.obs["weight"])


def predict_mioflow_sc(points, times, start, end, seed=0):
    return push_forward(fit_model(create_adata(points, times), seed), start, end)


@suite.cache
def predict_static_ot(points, times, start, end):
    """Interpolate linearly between pairs of cells from the exact coupling."""
    following = times[times > end].min()
    source, target = (
        subsample_measure(EmpiricalMeasure.from_points(points[times == time].astype(float)))
        for time in (start, following)
    )
    indices = sample_from_coupling(compute_exact_coupling(source, target), np.random.default_rng(0))
    steps = (target.points[indices] - source.points) * (end - start) / (following - start)
    return EmpiricalMeasure.from_points(source.points + steps)


def subsample_measure(measure, n_cells=MAX_CELLS):
    return measure[np.sort(np.random.default_rng(0).permutation(len(measure))[:n_cells])]


def score_prediction(predicted, observed_points, n_cells=MAX_CELLS):
    """Return each metric, on at most `n_cells` cells of each side."""
    measures = predicted, EmpiricalMeasure.from_points(observed_points)
    return compute_metrics(*(subsample_measure(measure, n_cells) for measure in measures))


@suite.cache
def score_static_ot(points, times, held_out, n_cells=MAX_CELLS):
    predicted = predict_static_ot(*suite.split_fold(points, times, held_out))
    return score_prediction(predicted, points[times == held_out], n_cells)

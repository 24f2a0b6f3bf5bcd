"""Expression along the stored trajectories, corrected to the measured means."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mioflow_sc._adata.store.rankings import ALL_PATHS
from mioflow_sc._analysis.features import Features
from mioflow_sc._analysis.fitted_model import Trajectories
from mioflow_sc._analysis.measured_means import Measurements
from mioflow_sc.core.arrays.chunks import check_dense_size
from mioflow_sc.core.arrays.quantiles import compute_weighted_quantiles
from mioflow_sc.core.genes.means import MeasuredMeans, pool_samples
from mioflow_sc.core.genes.regression import GeneRegression
from mioflow_sc.core.genes.trends import (
    add_residuals,
    compute_band_margins,
    compute_misfit,
    match_means,
)
from mioflow_sc.core.runtime.parallel import map_in_threads

_GENE_CHUNK_SIZE = 128
_SPREAD_QUANTILES = [0.1, 0.9]
_N_TABLE_COLUMNS = 12
_MAX_RELATIVE_MISFIT = 0.1  # of the range of a gene's measured means
_ROUNDING_TOLERANCE = 1e-4  # of their magnitude


@dataclass(frozen=True)
class PathGroup:
    """The paths of one lineage."""

    mask: np.ndarray  #: over the paths of the condition
    weights: np.ndarray  #: shape (n_times, n_paths); each row sums to 1
    basis_values: np.ndarray  #: shape (n_times, n_paths, n_basis_functions)

    def decode_mean(self, regression: GeneRegression) -> np.ndarray:
        """Return the mean of the unclipped regression, shape (n_times, n_features)."""
        # Averaging the basis first avoids an array of shape (n_times, n_paths, n_features).
        return np.einsum("tp,tpb->tb", self.weights, self.basis_values) @ regression.coefficients


@dataclass(frozen=True)
class Trend:
    """The mean curves of one lineage in one condition. Curves have shape (n_times, n_features)."""

    arm: str
    group: str
    times: np.ndarray
    paths: PathGroup
    measured: MeasuredMeans
    decoded: np.ndarray  #: the regression alone
    mean: np.ndarray  #: passes through `measured.means`
    margins: np.ndarray  #: the half-width of the 95% band

    def iter_path_values(self, regression: GeneRegression) -> Iterator[np.ndarray]:
        """Yield values that average to `mean`, in chunks of shape (n_times, n_paths, n_genes)."""
        for start in range(0, len(regression.r2), _GENE_CHUNK_SIZE):
            chunk = slice(start, start + _GENE_CHUNK_SIZE)
            values = regression.expand(self.paths.basis_values, chunk)
            floors = regression.floors[chunk]
            yield match_means(values, self.paths.weights, self.mean[:, chunk], floors)


def compute_trends(features: Features, measurements: Measurements) -> Iterator[Trend]:
    """Yield the trend of each lineage that has paths."""
    fit = features.fit
    arm = measurements.arm
    regression = features.regression
    paths = fit.get_trajectories(arm)
    ensemble = [
        {
            name: group.decode_mean(regression)
            for name, group in _group_paths(features, member, measurements)
        }
        for member in fit.simulate_ensemble(arm)
    ]
    for name, group in _group_paths(features, paths, measurements):
        measured = pool_samples(measurements.lineages[name], regression.floors == 0)
        decoded = group.decode_mean(regression)
        mean = np.maximum(add_residuals(decoded, paths.times, measured), regression.floors)
        members = [member[name] for member in ensemble if name in member]
        margins = compute_band_margins(mean, paths.times, measured, members)
        yield Trend(arm.name, name, paths.times, group, measured, decoded, mean, margins)


def tabulate_trends(features: Features, conditions: list[Measurements]) -> pd.DataFrame:
    """Return the table of `get.gene_trends`."""
    n_lines = sum(len(measurements.lineages) for measurements in conditions)
    n_rows = len(features.names) * len(features.fit.record.times) * n_lines
    check_dense_size((n_rows, _N_TABLE_COLUMNS), "Choose fewer `genes`.", item_bytes=8)
    regression = features.regression
    trends = [trend for each in conditions for trend in compute_trends(features, each)]
    means = np.vstack([trend.measured.means for trend in trends])
    max_misfit = np.maximum(
        _MAX_RELATIVE_MISFIT * np.ptp(means, axis=0), _ROUNDING_TOLERANCE * abs(means).max(axis=0)
    )
    tables = []
    for trend in trends:
        lower, upper, misfit = _summarize_paths(trend, regression)
        n_times = len(trend.times)
        table = {
            "gene": np.repeat(features.names, n_times),
            "time": np.tile(trend.times, len(features.names)),
            "mean": trend.mean.T.ravel(),
            "lower": lower.ravel(),
            "upper": upper.ravel(),
            "group": trend.group,
            "arm": trend.arm,
            "n_paths": trend.paths.mask.sum(),
            "r2": np.repeat(regression.r2, n_times),
            "poor_fit": np.repeat(misfit > max_misfit, n_times),
            "model_lower": np.maximum(trend.mean - trend.margins, regression.floors).T.ravel(),
            "model_upper": (trend.mean + trend.margins).T.ravel(),
        }
        tables.append(pd.DataFrame(table))
    return pd.concat(tables, ignore_index=True)


def evaluate_paths(features: Features, measurements: Measurements) -> np.ndarray:
    """Return the features on each path, shape (n_times * n_paths, n_features)."""
    shape = features.fit.get_trajectories(measurements.arm).weights.shape
    values = np.full((*shape, len(features.names)), np.nan, np.float32)
    for trend in compute_trends(features, measurements):
        chunks = trend.iter_path_values(features.regression)
        values[:, trend.paths.mask] = np.dstack([chunk.astype(np.float32) for chunk in chunks])
    return values.reshape(-1, len(features.names))


def _group_paths(
    features: Features, paths: Trajectories, measurements: Measurements
) -> Iterator[tuple[str, PathGroup]]:
    fit = features.fit
    masks = {ALL_PATHS: np.ones(len(paths.start_cells), bool)}
    if measurements.groupby is not None:
        groups = fit.assign_trajectory_groups(paths, measurements.groupby, measurements.at)
        masks = {name: groups.mask(name) for name in groups.names}
    inputs = fit.decode_trajectories(paths)
    basis_values = np.array(map_in_threads(features.regression.basis, inputs), np.float32)
    for name, mask in masks.items():
        weights = paths.weights[:, mask].astype(float)
        if weights[0].any():
            weights = np.maximum(weights, np.finfo(np.float32).tiny)  # for an extinct lineage
            fractions = weights / weights.sum(axis=1, keepdims=True)
            yield name, PathGroup(mask, fractions, basis_values[:, mask])


def _summarize_paths(
    trend: Trend, regression: GeneRegression
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the two quantiles of the paths, each (n_features, n_times), and the misfit."""
    weights = trend.paths.weights
    knots = np.searchsorted(trend.times, trend.measured.time_points)
    quantiles = [
        compute_weighted_quantiles(values.transpose(2, 0, 1).copy(), weights, _SPREAD_QUANTILES)
        for values in trend.iter_path_values(regression)
    ]
    lower, upper = np.concatenate(quantiles, axis=1)
    # The paths are a sample, so their mean has an error of its own.
    errors = [
        np.linalg.norm(weights[knot, :, None] * (values - trend.decoded[knot]), axis=0)
        for knot in knots
        for values in [trend.paths.basis_values[knot] @ regression.coefficients]
    ]
    return lower, upper, compute_misfit(trend.decoded[knots], np.array(errors), trend.measured)

"""Measured means of each sample, over all cells or weighted by lineage."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from mioflow_sc._adata.inputs.design import Condition
from mioflow_sc._adata.inputs.obs import Groups
from mioflow_sc._adata.store.rankings import ALL_PATHS
from mioflow_sc._analysis.features import Features
from mioflow_sc._analysis.fitted_model import End, FittedModel
from mioflow_sc._analysis.transitions import (
    ConditionChain,
    build_chain,
    get_terminal_states,
    resolve_chain_options,
)
from mioflow_sc.core.arrays.chunks import check_dense_size
from mioflow_sc.core.genes.means import SampleMoments

MIN_LINEAGE_CELLS = 0.5  #: the total probability below which a lineage counts as absent
_MAX_WEIGHTED_CELLS = 20_000  # of a time point
_MIN_WEIGHT = 1e-30  # keeps the mean of an absent lineage finite


@dataclass(frozen=True)
class Measurements:
    """The samples of one condition, for each of its lineages."""

    arm: Condition
    replicates: np.ndarray  #: the name of each sample's replicate
    lineages: dict[str, SampleMoments]
    groupby: str | None = None  #: None if all cells form the one lineage `ALL_PATHS`
    at: End = "end"


def measure_conditions(
    features: Features, key: str, groupby: str | None, at: End
) -> list[Measurements]:
    """Return the measurements of each condition. Lineages use the Markov chain of `tl.fates`."""
    fit = features.fit
    if groupby is None:
        return measure_populations(features)
    options = resolve_chain_options(fit.adata, key, None, None)
    states = get_terminal_states(fit, groupby, 0 if at == "start" else -1)
    return [
        measure_lineages(features, build_chain(fit, arm, options), states, groupby, at)
        for arm in fit.design.arms
    ]


def measure_populations(features: Features) -> list[Measurements]:
    """Return the unweighted moments of each condition. For genes, this reads no cell."""
    design = features.fit.design
    samples, means, variances = features.get_sample_moments()
    codes, names = pd.factorize(samples["condition"].astype(str))
    times = samples["time"].to_numpy()
    results = []
    for arm in design.arms:
        rows = np.flatnonzero(design.get_cell_mask(arm, Groups(codes, list(names)), times))
        rows = rows[np.argsort(times[rows], kind="stable")]
        counts = samples["n_cells"].to_numpy()[rows]
        moments = SampleMoments(times[rows], counts, counts, means[rows], variances[rows])
        replicates = samples["sample"].to_numpy(object)[rows]
        results.append(Measurements(arm, replicates, {ALL_PATHS: moments}))
    return results


def measure_lineages(
    features: Features, condition: ConditionChain, states: Groups, groupby: str, at: End
) -> Measurements:
    """Weight the cells by their fate probabilities, or for `at="start"` by their origins."""
    fit = features.fit
    arm = condition.arm
    if at == "start":
        predict = condition.push_forward(states).compute_probabilities
    else:
        predict = condition.pull_back(states).compute_probabilities
    labeled_step = 0 if at == "start" else len(arm.time_points) - 1
    replicates = fit.design.read_replicates(fit.adata)
    labels = []
    sums: list[tuple[np.ndarray, ...]] = []
    for step, time in enumerate(arm.time_points):
        rows = select_weighted_cells(fit, arm, step)
        if step == labeled_step:
            weights = np.eye(len(states.names))[states.codes[rows]]
        else:
            weights = predict(fit.encode_cells(rows), step).astype(float)
        weights = np.maximum(weights, _MIN_WEIGHT)
        values = features.read_values(rows)
        for code in np.unique(replicates.codes[rows]):
            shape = len(sums) + 1, len(states.names), len(features.names)
            check_dense_size(shape, "Choose fewer `genes` or groups.", item_bytes=16)
            members = np.flatnonzero(replicates.codes[rows] == code)
            block = values[members]
            w = weights[members].T
            labels.append((time, replicates.names[code]))
            sums.append((w.sum(axis=1), np.square(w).sum(axis=1), w @ block, w @ (block * block)))

    times, names = map(np.array, zip(*labels, strict=True))
    masses, squared_masses, totals, squares = map(np.array, zip(*sums, strict=True))
    means = totals / masses[..., None]
    variances = np.maximum(squares / masses[..., None] - means**2, 0)
    lineages = {
        name: SampleMoments(times, masses[:, i], squared_masses[:, i], means[:, i], variances[:, i])
        for i, name in enumerate(states.names)
    }
    return Measurements(arm, names.astype(object), lineages, groupby, at)


def select_weighted_cells(fit: FittedModel, arm: Condition, step: int) -> np.ndarray:
    """Return a bounded sample of the cells of a time point, without extreme outliers."""
    rows = fit.snapshots[arm.name][step]
    return rows[fit.is_inlier[rows]][:_MAX_WEIGHTED_CELLS]


def tabulate_means(features: Features, conditions: list[Measurements]) -> pd.DataFrame:
    """Return the table of `get.observed_means`."""
    tables = []
    n_features = len(features.names)
    for measurements in conditions:
        for group, moments in measurements.lineages.items():
            rows = np.flatnonzero(moments.masses >= MIN_LINEAGE_CELLS)
            table = {
                "gene": np.repeat(features.names, len(rows)),
                "time": np.tile(moments.times[rows], n_features),
                "mean": moments.means[rows].T.ravel(),
                "arm": measurements.arm.name,
                "sample": np.tile(measurements.replicates[rows], n_features),
                "n_cells": np.tile(moments.masses[rows], n_features),
            }
            if measurements.groupby is not None:
                table["group"] = group
            tables.append(pd.DataFrame(table))
    means = pd.concat([table for table in tables if len(table)], ignore_index=True)
    return means.astype({"sample": pd.CategoricalDtype(means["sample"].unique())})

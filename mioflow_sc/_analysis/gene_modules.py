"""Modules of genes whose trends have a similar shape."""

from __future__ import annotations

import numpy as np
import pandas as pd

from mioflow_sc._analysis.features import Features
from mioflow_sc._analysis.gene_trends import compute_trends
from mioflow_sc._analysis.measured_means import Measurements
from mioflow_sc.core.arrays.chunks import check_dense_size
from mioflow_sc.core.genes.jackknife import FALSE_DISCOVERY_RATE, adjust_pvalues
from mioflow_sc.core.genes.modules import cluster_profiles, standardize_profiles
from mioflow_sc.core.genes.ranking import estimate_change


def compute_gene_modules(
    features: Features, conditions: list[Measurements], n_modules: int | None, seed: int
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the `table` and the `profiles` of a `ModulesRecord`."""
    n_points = len(features.fit.record.times) * sum(len(each.lineages) for each in conditions)
    check_dense_size((len(features.names), n_points), "Decode fewer genes.", item_bytes=32)
    points = []
    curves = []
    pvalues = []
    for measurements in conditions:
        for trend in compute_trends(features, measurements):
            point = {"arm": trend.arm, "group": trend.group, "time": trend.times}
            points.append(pd.DataFrame(point).assign(n_paths=trend.paths.mask.sum()))
            curves.append(trend.mean)
            pvalues.append(estimate_change(trend.mean, trend.margins, trend.measured).pvalues)
    # Standardizing would give the noise of a flat gene a shape.
    combined = np.minimum(len(pvalues) * np.min(pvalues, axis=0), 1)  # Bonferroni over the lines
    is_dynamic = adjust_pvalues(combined) < FALSE_DISCOVERY_RATE
    if is_dynamic.sum() < (n_modules or 1):
        raise ValueError(
            f"Expected at least {n_modules or 1} gene(s) that change over time at a false "
            f"discovery rate of {FALSE_DISCOVERY_RATE}, found {is_dynamic.sum()}. Decode more "
            "genes, or pass a smaller `n_modules`."
        )

    grid = pd.concat(points, ignore_index=True)
    weights = grid.pop("n_paths").to_numpy(float)  # the curve of a rare lineage is noisy
    profiles = standardize_profiles(np.vstack(curves).T[is_dynamic], weights)
    labels, correlations = cluster_profiles(profiles, weights, n_modules, seed)
    members = [labels == label for label in np.unique(labels)]
    members.sort(key=lambda mask: grid["time"][profiles[mask].mean(axis=0).argmax()])
    names = np.array(features.names, object)[is_dynamic]
    tables = []
    summaries = []
    for module, mask in enumerate(members):
        table = pd.DataFrame({"gene": names[mask], "module": module})
        tables.append(table.assign(correlation=correlations[mask]))
        lower, upper = np.quantile(profiles[mask], [0.1, 0.9], axis=0)
        mean = profiles[mask].mean(axis=0)
        summaries.append(grid.assign(module=module, mean=mean, lower=lower, upper=upper))
    table = pd.concat(tables).sort_values(["module", "correlation"], ascending=[True, False])
    summary = pd.concat(summaries, ignore_index=True)
    return (
        table.reset_index(drop=True),
        summary.astype({"arm": "category", "group": "category"}),
    )

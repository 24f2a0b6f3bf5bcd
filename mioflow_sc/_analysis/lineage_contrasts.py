"""Differences in measured expression between two lineages, at every time point."""

from __future__ import annotations

import numpy as np
import pandas as pd

from mioflow_sc._analysis.features import Features
from mioflow_sc._analysis.lineage_effects import LineageWeights
from mioflow_sc._analysis.transitions import ChainOptions, build_chain, get_terminal_states
from mioflow_sc.core.genes.divergence import summarize_divergence
from mioflow_sc.core.genes.jackknife import describe_uncertainty


def compute_lineage_contrasts(
    features: Features, groupby: str, group: str, reference: str | None, options: ChainOptions
) -> pd.DataFrame:
    """Return the table of `get.lineage_contrasts`, for the conditions that have both lineages."""
    if group == reference:
        raise ValueError(f"Expected `group` and `reference` to differ; both are {group!r}.")
    fit = features.fit
    # The group has the code 0. The reference, or else the union of the others, has the code 1.
    names = [group] if reference is None else [group, reference]
    states = get_terminal_states(fit, groupby, -1, names)
    tables = []
    for arm in fit.design.arms:
        if not np.isin([0, 1], states.codes[fit.snapshots[arm.name][-1]]).all():
            continue
        weights = LineageWeights(features, build_chain(fit, arm, options), states)
        steps = range(len(arm.time_points))
        differences = [weights.weight_cells(step).compare_fates(0, 1) for step in steps]
        effects, peak_times, onset_times = summarize_divergence(arm.time_points, differences)
        table = {
            "gene": np.array(features.names, object),
            "effect": effects.values,
            "onset_time": onset_times,
            "peak_time": peak_times,
            "arm": arm.name,
            **describe_uncertainty(effects),
        }
        ranked = pd.DataFrame(table).iloc[np.argsort(-np.abs(effects.values), kind="stable")]
        ranked.insert(1, "rank", np.arange(1, len(ranked) + 1))
        tables.append(ranked)
    if not tables:
        other = "another group" if reference is None else repr(reference)
        raise ValueError(
            f"Expected an arm whose last time point has both {group!r} and {other} in "
            f"obs[{groupby!r}], found none."
        )
    return pd.concat(tables, ignore_index=True).astype({"arm": "category"})

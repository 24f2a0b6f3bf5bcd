"""Gene rankings along trajectories and in early cells."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mioflow_sc._adata.inputs.obs import Groups
from mioflow_sc._adata.store.rankings import ALL_PATHS, Criterion
from mioflow_sc._analysis.features import Features
from mioflow_sc._analysis.gene_trends import compute_trends
from mioflow_sc._analysis.lineage_effects import LineageWeights
from mioflow_sc._analysis.measured_means import Measurements, measure_lineages, measure_populations
from mioflow_sc._analysis.transitions import (
    ChainOptions,
    ConditionChain,
    build_chain,
    get_terminal_states,
)
from mioflow_sc.core.genes.jackknife import Effects
from mioflow_sc.core.genes.ranking import estimate_change, estimate_transient

_MIN_FATE_PROBABILITY = 1e-6


class Ranking(NamedTuple):
    """The effects of all genes under one criterion, in one condition and group."""

    by: Criterion
    arm: str
    group: str
    effects: Effects
    times: np.ndarray  #: shape (n_genes,)


def compute_rankings(
    features: Features, groupby: str | None, early_steps: list[int], options: ChainOptions
) -> Iterator[Ranking]:
    """Yield every ranking. `early_steps` holds the step of the early cells of each condition."""
    fit = features.fit
    states = None if groupby is None else get_terminal_states(fit, groupby, -1)
    for population, step in zip(measure_populations(features), early_steps, strict=True):
        yield from _rank_trends(features, population)
        has_growth = fit.get_models(population.arm).flow.field.growth is not None
        if states is None and not has_growth:
            continue
        chain = build_chain(fit, population.arm, options)
        if groupby is not None and states is not None:
            lineages = measure_lineages(features, chain, states, groupby, "end")
            yield from _rank_trends(features, lineages)
        yield from _rank_early_cells(features, chain, states, step, has_growth=has_growth)


def _rank_trends(features: Features, measurements: Measurements) -> Iterator[Ranking]:
    """Yield the "change" and "transient" rankings of each lineage."""
    for trend in compute_trends(features, measurements):
        curves = trend.mean, trend.margins, trend.measured
        peak_times = trend.times[trend.mean.argmax(axis=0)]
        yield Ranking("change", trend.arm, trend.group, estimate_change(*curves), peak_times)
        yield Ranking("transient", trend.arm, trend.group, estimate_transient(*curves), peak_times)


def _rank_early_cells(
    features: Features, chain: ConditionChain, states: Groups | None, step: int, *, has_growth: bool
) -> Iterator[Ranking]:
    """Yield the "survival" ranking and a "fate" ranking per state, for the cells at `step`."""
    arm = chain.arm
    states = states or Groups(np.zeros(features.fit.adata.n_obs, int), [ALL_PATHS])
    cells = LineageWeights(features, chain, states).weight_cells(step)
    times = np.full(len(features.names), arm.time_points[step])
    if has_growth:
        yield Ranking("survival", arm.name, ALL_PATHS, cells.compare_survivors(), times)
    for state, fraction in enumerate(cells.compute_fates().mean(axis=0)):
        if _MIN_FATE_PROBABILITY < fraction < 1 - _MIN_FATE_PROBABILITY:
            yield Ranking("fate", arm.name, states.names[state], cells.compare_fates(state), times)

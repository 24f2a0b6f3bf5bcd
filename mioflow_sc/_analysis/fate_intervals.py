"""Bootstrap confidence intervals of fates, transitions and growth rates by group.

Each resample refits the Markov chain with new cell weights. The networks and the partition into
populations stay fixed, so the intervals measure sampling error, not model error.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy import stats

from mioflow_sc._adata.inputs.design import Design
from mioflow_sc._adata.inputs.obs import Groups
from mioflow_sc._analysis.fates import FateTarget
from mioflow_sc._analysis.fitted_model import FittedModel
from mioflow_sc._analysis.transitions import ChainOptions, ConditionChain
from mioflow_sc._logging import create_progress_bar
from mioflow_sc.core.arrays.chunks import check_dense_size
from mioflow_sc.core.training.ensemble import sample_bootstrap_weights
from mioflow_sc.core.transitions.fates import compute_transition_masses
from mioflow_sc.core.transitions.markov_chain import MarkovChain

MIN_RESAMPLES = 10
MAX_RESAMPLES = 1000
CI_COLUMNS = ["ci_lower", "ci_upper"]
_CONFIDENCE = 0.95


@dataclass(frozen=True)
class Margins:
    """Half-widths of intervals by condition, time point and group; NaN where undefined.

    The first three axes have the sizes (n_conditions, n_time_points, n_groups). Margins of
    probabilities are on the arcsine square root scale, which stabilizes their variance.
    """

    time_points: np.ndarray
    arm_names: pd.Index
    fates: np.ndarray  #: the last axis has size n_states
    transitions: np.ndarray  #: the last axis has size n_groups
    growth_rates: np.ndarray

    def add_to_fates(self, table: pd.DataFrame) -> pd.DataFrame:
        """Return a table of `get.fates` with `CI_COLUMNS`."""
        return _add_probability_bounds(table, self.fates[self._index(table, "group", "state")])

    def add_to_transitions(self, table: pd.DataFrame) -> pd.DataFrame:
        """Return a table of `get.transitions` with `CI_COLUMNS`."""
        margins = self.transitions[self._index(table, "source", "target")]
        return _add_probability_bounds(table, margins)

    def add_to_growth_rates(self, table: pd.DataFrame) -> pd.DataFrame:
        """Return a table of `get.growth_rates` with `CI_COLUMNS`."""
        margins = self.growth_rates[self._index(table, "group")]
        return table.assign(ci_lower=table["rate"] - margins, ci_upper=table["rate"] + margins)

    def _index(self, table: pd.DataFrame, *columns: str) -> tuple[np.ndarray, ...]:
        return (
            self.arm_names.get_indexer(pd.Index(table["arm"].astype(str))),
            np.searchsorted(self.time_points, table["time"]),
            *(table[column].cat.codes.to_numpy() for column in columns),
        )


def ensure_interval_columns(table: pd.DataFrame) -> pd.DataFrame:
    """Return a copy of `table` with `CI_COLUMNS`, which are NaN if they were not computed."""
    return table.assign(**{name: table.get(name, np.nan) for name in CI_COLUMNS})


def check_resample_size(
    design: Design, groups: Groups, target: FateTarget, n_resamples: int
) -> None:
    """Raise ValueError if the statistics of all resamples would not fit in memory."""
    n_rows = n_resamples * len(design.axis.points) * len(groups.names)
    n_columns = len(target.states.names) + len(groups.names) + 1
    check_dense_size((n_rows, n_columns), "Use fewer groups or `n_resamples`.", item_bytes=32)


def estimate_margins(
    fit: FittedModel,
    chains: list[ConditionChain],
    groups: Groups,
    target: FateTarget,
    options: ChainOptions,
    n_resamples: int,
    *,
    progress: bool,
) -> Margins:
    """Return Student's t margins from the standard deviation over `n_resamples` refitted chains."""
    time_points = fit.design.axis.points
    replicates = fit.design.read_replicates(fit.adata).codes
    n_states = len(target.states.names)
    n_groups = len(groups.names)
    margins = np.full((len(chains), len(time_points), n_groups, n_states + n_groups + 1), np.nan)
    rng = np.random.default_rng(options.seed).spawn(1)[0]
    with create_progress_bar(len(chains) * n_resamples, "Resampling", show=progress) as bar:
        for index, condition in enumerate(chains):
            labels = [replicates[rows] for rows in condition.rows]
            resample = partial(_resample_chain, condition, labels, options, rng)
            samples = []
            for _ in range(n_resamples):
                samples.append(_compute_statistics(resample(), index, groups, target))
                bar.update()
            deviations = np.ma.masked_invalid(samples).std(axis=0, ddof=1).filled(np.nan)
            quantile = stats.t.ppf((1 + _CONFIDENCE) / 2, _count_dof(labels, n_resamples))
            steps = np.searchsorted(time_points, condition.arm.time_points)
            margins[index, steps] = quantile * deviations
    names = pd.Index([condition.arm.name for condition in chains])
    return Margins(
        time_points, names, margins[..., :n_states], margins[..., n_states:-1], margins[..., -1]
    )


def _resample_chain(
    condition: ConditionChain,
    replicates: list[np.ndarray],
    options: ChainOptions,
    rng: np.random.Generator,
) -> ConditionChain:
    weights = [sample_bootstrap_weights(labels, rng) for labels in replicates]
    chain = MarkovChain.fit(
        condition.chain.data.reweight(weights),
        rng,
        blur=options.blur,
        partitions=condition.chain.partitions,
        device=options.device,
    )
    rows = [indices[each > 0] for indices, each in zip(condition.rows, weights, strict=True)]
    return replace(condition, chain=chain, rows=rows)


def _compute_statistics(
    condition: ConditionChain, arm_index: int, groups: Groups, target: FateTarget
) -> np.ndarray:
    """Return the mean fates, the transition probabilities and the growth rate of each group.

    The shape is (n_time_points, n_groups, n_states + n_groups + 1), with NaN for absent groups.
    """
    data = condition.chain.data
    predict = target.build_predictor(condition, arm_index)
    n_states = len(target.states.names)
    n_groups = len(groups.names)
    statistics = np.full((len(data.marginals), n_groups, n_states + n_groups + 1), np.nan)
    for step, marginal in enumerate(data.marginals):
        indicators = condition.encode_groups(groups, step)
        present = np.flatnonzero(indicators.any(axis=0))
        indicators = indicators[:, present]
        shares = marginal.weights @ indicators
        fates = (indicators.T * marginal.weights) @ predict(marginal.points, step)
        statistics[step, present, :n_states] = _stabilize_variance(fates / shares[:, None])
        if step < data.n_intervals:
            successors = condition.encode_groups(groups, step + 1)
            masses = compute_transition_masses(condition.chain, step, indicators, successors)
            totals = masses.sum(axis=1)
            statistics[step, present, n_states:-1] = _stabilize_variance(masses / totals[:, None])
            duration = np.diff(data.time_points)[step]
            statistics[step, present, -1] = np.log(totals / shares) / duration
    return statistics


def _count_dof(replicates: list[np.ndarray], n_resamples: int) -> int:
    """Return the degrees of freedom of the interval with the fewest replicates, if any has some."""
    counts = [len(np.unique(labels)) - 1 for labels in replicates]
    return min([n_resamples - 1, *(a + b for a, b in pairwise(counts) if a + b)])


def _stabilize_variance(probabilities: np.ndarray) -> np.ndarray:
    return np.arcsin(np.sqrt(probabilities.clip(0, 1)))


def _add_probability_bounds(table: pd.DataFrame, margins: np.ndarray) -> pd.DataFrame:
    probabilities = table["probability"].to_numpy(float)
    angles = _stabilize_variance(probabilities)
    lower, upper = np.sin(np.clip([angles - margins, angles + margins], 0, np.pi / 2)) ** 2
    # The bounds must contain the estimate despite rounding.
    return table.assign(
        ci_lower=np.minimum(lower, probabilities), ci_upper=np.maximum(upper, probabilities)
    )

"""Transitions and growth rates of groups of cells, from the Markov chains."""

from __future__ import annotations

from functools import partial

import numpy as np
import pandas as pd

from mioflow_sc._adata.inputs.obs import Groups
from mioflow_sc._analysis.fitted_model import FittedModel
from mioflow_sc._analysis.transitions import ConditionChain
from mioflow_sc.core.runtime.parallel import map_in_threads
from mioflow_sc.core.transitions.fates import compute_transition_masses
from mioflow_sc.core.transitions.selection_bound import compute_selection_masses

_MIN_PROBABILITY = 1e-6
# A transition is ambiguous if maximal selection reduces its mass by this ratio and this amount.
_AMBIGUOUS_RATIO = 0.5
_AMBIGUOUS_SPREAD = 0.03
_TINY = np.finfo(float).tiny


def tabulate_groups(
    fit: FittedModel, chains: list[ConditionChain], groups: Groups
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the tables of `get.transitions` and `get.growth_rates`, without intervals."""
    transitions = []
    growth_rates = []
    for condition in chains:
        tabulate = partial(_tabulate_step, fit, condition, groups)
        for tables in map_in_threads(tabulate, range(condition.chain.data.n_intervals)):
            transitions.append(tables[0])
            growth_rates.append(tables[1])
    return (
        pd.concat(transitions, ignore_index=True).astype({"arm": "category"}),
        pd.concat(growth_rates, ignore_index=True).astype({"arm": "category"}),
    )


def _tabulate_step(
    fit: FittedModel, condition: ConditionChain, groups: Groups, step: int
) -> tuple[pd.DataFrame, pd.DataFrame]:
    chain = condition.chain
    indicators = [condition.encode_groups(groups, each) for each in (step, step + 1)]
    estimate = compute_transition_masses(chain, step, *indicators)
    masses = np.array([estimate, estimate])  # the estimate, and the result under maximal selection
    if chain.data.growth:
        source_codes, target_codes = (
            groups.codes[rows] for rows in condition.rows[step : step + 2]
        )
        masses[1] = compute_selection_masses(
            chain, step, source_codes, target_codes, len(groups.names)
        )
    marginals = chain.data.marginals[step : step + 2]
    source_shares = marginals[0].weights @ indicators[0]
    target_shares = marginals[1].weights @ indicators[1]
    start, end = condition.arm.time_points[step : step + 2]
    interval = {"arm": condition.arm.name, "time": start, "next_time": end}
    categorize = partial(pd.Categorical.from_codes, categories=pd.Index(groups.names))

    probabilities = masses / np.maximum(masses.sum(axis=2, keepdims=True), _TINY)
    source, target = np.nonzero(probabilities.max(axis=0) > _MIN_PROBABILITY)
    transitions = pd.DataFrame(
        {
            **interval,
            "source": categorize(source),
            "target": categorize(target),
            **_describe_range("probability", probabilities[:, source, target]),
            **_describe_range("share", masses[:, source, target]),
            "source_share": source_shares[source],
            "target_share": target_shares[target],
            "ambiguous": _find_ambiguous(*masses)[source, target],
        }
    )

    present = np.flatnonzero(source_shares)
    log_growth = np.log(np.maximum(masses.sum(axis=2)[:, present] / source_shares[present], _TINY))
    log_growth += np.diff(fit.get_models(condition.arm).flow.log_sizes)[step]
    rates = _describe_range("rate", log_growth / (end - start))
    return transitions, pd.DataFrame({**interval, "group": categorize(present), **rates})


def _describe_range(name: str, values: np.ndarray) -> dict[str, np.ndarray]:
    """Return the first row of `values`, shape (2, n_rows), and the range of both rows."""
    return {name: values[0], f"{name}_min": values.min(axis=0), f"{name}_max": values.max(axis=0)}


def _find_ambiguous(estimate: np.ndarray, alternative: np.ndarray) -> np.ndarray:
    """Return the changes of group that selection can explain; a mask like `estimate`."""
    is_explained = (alternative < _AMBIGUOUS_RATIO * estimate) & (
        estimate - alternative > _AMBIGUOUS_SPREAD
    )
    return is_explained & ~np.eye(len(estimate), dtype=bool)

"""Fate and origin probabilities of cells, and their summaries by group."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import entr

from mioflow_sc._adata.inputs.obs import Groups
from mioflow_sc._analysis.cell_batches import map_cells
from mioflow_sc._analysis.fitted_model import FittedModel
from mioflow_sc._analysis.transitions import ConditionChain
from mioflow_sc.core.arrays.chunks import to_dense

GROUP_COLUMNS = ["arm", "time", "group"]
_MIN_ENTROPY = 1e-4  # in bits; below this, all cells have one fate and commitment is undefined


@dataclass(frozen=True)
class FateTarget:
    """The states in which fates end, or from which origins start."""

    states: Groups
    steps: list[int]  #: for each condition, the index of the time point that defines the states
    backward: bool

    def build_predictor(
        self, condition: ConditionChain, arm_index: int
    ) -> Callable[[np.ndarray, int], np.ndarray]:
        """Return a function of (latent points, step) that gives shape (n_points, n_states).

        Its result is 0 at the step of the states, where labels decide, and NaN beyond it.
        """
        terminal_step = self.steps[arm_index]
        n_states = len(self.states.names)
        backward = self.backward
        offset = terminal_step if backward else 0
        solve = condition.push_forward if backward else condition.pull_back
        solution = solve(self.states, terminal_step)

        def predict(points: np.ndarray, step: int) -> np.ndarray:
            if step > terminal_step if backward else step < terminal_step:
                return solution.compute_probabilities(points, step - offset)
            return np.full((len(points), n_states), 0 if step == terminal_step else np.nan)

        return predict


def compute_fate_probabilities(
    fit: FittedModel, chains: list[ConditionChain], arms: np.ndarray, target: FateTarget
) -> np.ndarray:
    """Return shape (n_cells, n_states). `arms` holds each cell's index into `chains`."""
    time_points = [chain.arm.time_points for chain in chains]
    predictors = [target.build_predictor(chain, index) for index, chain in enumerate(chains)]

    def evaluate(points: np.ndarray, arm: int, time: float) -> np.ndarray:
        return predictors[arm](points, int(np.searchsorted(time_points[arm], time)))

    probabilities = to_dense(map_cells(fit, arms, evaluate, len(target.states.names)))
    for index, (snapshots, step) in enumerate(
        zip(fit.snapshots.values(), target.steps, strict=True)
    ):
        terminal = snapshots[step][arms[snapshots[step]] == index]
        probabilities[terminal, target.states.codes[terminal]] = 1
    return probabilities


def label_cells(fit: FittedModel, arms: np.ndarray, groups: Groups) -> pd.DataFrame:
    """Return the `GROUP_COLUMNS` of each cell."""
    columns = {
        "arm": pd.Categorical.from_codes(arms, pd.Index([arm.name for arm in fit.design.arms])),
        "time": fit.design.axis.get_cell_times(fit.adata),
        "group": pd.Categorical.from_codes(groups.codes, pd.Index(groups.names)),
    }
    return pd.DataFrame(columns)


def average_by_group(
    labels: pd.DataFrame, states: list[str], values: dict[str, np.ndarray]
) -> pd.DataFrame:
    """Return the mean of each of `values`, shape (n_cells, n_states), by `labels` and state.

    Groups whose values are NaN, which are those beyond the terminal time, are omitted.
    """
    keys = [labels[name] for name in labels]
    sizes = labels.groupby(keys, observed=True).size().reset_index(name="n_cells")
    rows, state_codes = np.indices((len(sizes), len(states))).reshape(2, -1)
    table = sizes.iloc[rows].assign(state=pd.Categorical.from_codes(state_codes, pd.Index(states)))
    for name, array in values.items():
        table[name] = pd.DataFrame(array).groupby(keys, observed=True).mean().to_numpy().ravel()
    return table.dropna(ignore_index=True)


def tabulate_entropy(
    labels: pd.DataFrame, states: list[str], probabilities: np.ndarray
) -> pd.DataFrame:
    """Return the table of `get.fate_entropy` for `probabilities`, shape (n_cells, n_states)."""
    probabilities = probabilities.clip(0, 1)
    total = entr(probabilities).sum(axis=1, keepdims=True) / np.log(2)
    values = {
        "probability": probabilities,
        "entropy": _compute_binary_entropy(probabilities),
        "total_entropy": np.broadcast_to(total, probabilities.shape),
    }
    table = average_by_group(labels, states, values)
    max_entropy = _compute_binary_entropy(table["probability"].to_numpy())
    remaining = table["entropy"] / np.maximum(max_entropy, _MIN_ENTROPY)
    return table.assign(
        commitment=np.where(max_entropy > _MIN_ENTROPY, 1 - remaining.clip(0, 1), np.nan)
    )


def _compute_binary_entropy(probabilities: np.ndarray) -> np.ndarray:
    return (entr(probabilities) + entr(1 - probabilities)) / np.log(2)

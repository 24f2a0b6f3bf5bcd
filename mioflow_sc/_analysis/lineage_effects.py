"""Differences in measured expression between cells that are weighted by their descendants."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mioflow_sc._adata.inputs.obs import Groups
from mioflow_sc._analysis.features import Features
from mioflow_sc._analysis.fitted_model import FittedModel
from mioflow_sc._analysis.measured_means import select_weighted_cells
from mioflow_sc._analysis.transitions import ConditionChain
from mioflow_sc.core.arrays.chunks import Block, check_dense_size
from mioflow_sc.core.genes.jackknife import Effects, Jackknife, build_contrast, estimate_effects
from mioflow_sc.core.transitions.fates import FateProbabilities

_N_CELL_GROUPS = 25

#: Maps the cells' descendants (n_cells, n_states) and the mask of the retained cells to a contrast.
ContrastBuilder = Callable[[np.ndarray, np.ndarray], np.ndarray]


@dataclass(frozen=True)
class WeightedCells:
    """The cells of one time point, with their descendants among the terminal cells.

    Each list has an entry for random groups of cells, and then one for replicates if there are any.
    """

    values: Block  #: shape (n_cells, n_features)
    descendants: np.ndarray  #: shape (n_cells, n_states)
    populations: np.ndarray  #: the index of each cell's separated population
    units: list[np.ndarray]  #: each cell's unit of resampling
    #: The descendants in each unit of terminal cells, shape (n_cells, n_units, n_states).
    #: Empty at the last time point.
    terminal_descendants: list[np.ndarray]
    n_later_steps: int  #: the number of time points after this one

    def compute_fates(self) -> np.ndarray:
        """Return the fate probabilities, shape (n_cells, n_states)."""
        return _normalize_rows(self.descendants)

    def compare_fates(self, state: int, reference: int | None = None) -> Effects:
        """Return the mean weighted by one fate minus that by `reference`, by default the rest."""

        def build(descendants: np.ndarray, is_retained: np.ndarray) -> np.ndarray:
            fates = _normalize_rows(descendants)
            others = 1 - fates[:, state] if reference is None else fates[:, reference]
            return build_contrast(fates[:, state] * is_retained, others * is_retained)

        return self._estimate(build)

    def compare_survivors(self) -> Effects:
        """Return the mean weighted by the number of descendants minus the unweighted mean."""

        def build(descendants: np.ndarray, is_retained: np.ndarray) -> np.ndarray:
            # The later cells fix the mass of each population, whichever early cells are deleted.
            counts = descendants.sum(axis=1)
            masses = np.bincount(self.populations, counts)
            retained = np.bincount(self.populations, counts * is_retained)
            factors = (masses / np.where(retained > 0, retained, 1))[self.populations]
            return build_contrast(counts * factors * is_retained, 1.0 * is_retained)

        # The composition of every later time point enters the growth. Their errors cancel only if
        # the same populations are found throughout, so each is taken to equal the terminal one.
        return self._estimate(build, n_terminal_sources=self.n_later_steps)

    def _estimate(self, build: ContrastBuilder, n_terminal_sources: int = 1) -> Effects:
        """Jackknife these cells, and separately the terminal cells, from which the weights come."""
        all_cells = np.ones(len(self.descendants), bool)
        own = [
            [build(self.descendants, units != unit) for unit in np.unique(units)]
            for units in self.units
        ]
        terminal = [
            [build(total - parts[:, unit], all_cells) for unit in range(parts.shape[1])]
            for parts in self.terminal_descendants
            for total in [parts.sum(axis=1)]
        ]
        sources = [
            Jackknife(np.array(each[0]), np.array(each[1]) if each[1:] and each[1][1:] else None)
            for each in [own] + [terminal] * n_terminal_sources
            if each
        ]
        return estimate_effects(self.values, build(self.descendants, all_cells), sources)


class LineageWeights:
    """The terminal states of one condition, pulled back separately for each unit of resampling."""

    def __init__(self, features: Features, condition: ConditionChain, states: Groups) -> None:
        self.features = features
        self.condition = condition
        self.states = states
        self.last_step = len(condition.rows) - 1
        indicators = condition.encode_groups(states, self.last_step)
        self.predictors = []
        for units in _assign_units(features.fit, condition.rows[-1]):
            shape = len(units), units.max() + 1, len(states.names)
            check_dense_size(shape, "Use a `groupby` with fewer groups.", item_bytes=64)
            columns = np.eye(shape[1])[units, :, None] * indicators[:, None]
            self.predictors.append(
                FateProbabilities.pull_back(
                    condition.chain, columns.reshape(len(units), -1), self.last_step
                )
            )

    def weight_cells(self, step: int) -> WeightedCells:
        """Return the measured cells of a time point, with their descendants."""
        fit = self.features.fit
        rows = select_weighted_cells(fit, self.condition.arm, step)
        latent = fit.encode_cells(rows)
        n_states = len(self.states.names)
        terminal = []
        if step == self.last_step:
            descendants = np.eye(n_states)[self.states.codes[rows]]
        else:
            counts = self.predictors[0].count_descendants(latent, step).astype(float)
            for predictor in self.predictors:
                fractions = predictor.compute_probabilities(latent, step)
                terminal.append((counts[:, None] * fractions).reshape(len(rows), -1, n_states))
            descendants = terminal[0].sum(axis=1)
        partition = self.condition.chain.partitions[step]
        return WeightedCells(
            values=self.features.read_values(rows),
            descendants=descendants,
            populations=partition.populations[
                partition.assign_clusters(self.condition.chain.denoise(latent))
            ],
            units=_assign_units(fit, rows),
            terminal_descendants=terminal,
            n_later_steps=self.last_step - step,
        )


def _assign_units(fit: FittedModel, rows: np.ndarray) -> list[np.ndarray]:
    """Return a random group for each cell at `rows`, and with `sample_key` also its replicate."""
    units = [np.arange(len(rows)) % _N_CELL_GROUPS]  # the canonical order is pseudorandom
    if fit.design.sample_key is not None:
        codes = fit.design.read_replicates(fit.adata).codes[rows]
        units.append(np.unique(codes, return_inverse=True)[1])
    return units


def _normalize_rows(descendants: np.ndarray) -> np.ndarray:
    positive = np.maximum(descendants, 1e-300)
    return positive / positive.sum(axis=1, keepdims=True)

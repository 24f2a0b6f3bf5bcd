"""Fates of cells before and after in silico perturbations."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from mioflow_sc._adata.inputs.matrices import read_matrix
from mioflow_sc._adata.inputs.obs import Groups
from mioflow_sc._analysis.cell_batches import CellSelection
from mioflow_sc._analysis.fitted_model import FittedModel
from mioflow_sc._analysis.gene_map import read_values
from mioflow_sc._analysis.transitions import ChainOptions, ConditionChain, build_chain
from mioflow_sc.core.arrays.chunks import Matrix, take_rows
from mioflow_sc.core.arrays.neighbors import find_nearest_neighbors
from mioflow_sc.core.runtime.parallel import map_in_threads

_MAX_BATCH_COLUMNS = 128  # perturbations times terminal states in one pass through the chain


@dataclass(frozen=True)
class Intervention:
    """The genes to set, and how."""

    matrix: Matrix  #: the expression matrix
    columns: np.ndarray  #: the genes' indices in `matrix`, shape (n_genes,)
    values: np.ndarray  #: their new values, shape (n_genes,)
    loadings: np.ndarray  #: shape (n_genes, n_input_dims)
    sustained: bool  #: whether the genes are set again at every later time point
    screen: bool  #: whether each gene is a perturbation of its own

    def list_gene_sets(self) -> list[list[int]]:
        """Return the gene indices of each perturbation, starting with the empty control."""
        genes = list(range(len(self.columns)))
        return [[], *([gene] for gene in genes)] if self.screen else [[], genes]


@dataclass(frozen=True)
class _Transition:
    """One interval of a Markov chain, for source cells that can be perturbed."""

    fit: FittedModel
    condition: ConditionChain
    step: int
    inputs: np.ndarray  #: shape (n_cells, n_input_dims)
    changes: np.ndarray  #: new minus measured expression, shape (n_cells, n_genes)
    loadings: np.ndarray

    def pull_back(self, descendants: np.ndarray, gene_sets: list[list[int]]) -> np.ndarray:
        """Return the source cells' descendants, shape (n_cells, len(gene_sets), n_states).

        `descendants` belongs to the next time point, and has shape (n_targets, n_sets, n_states),
        where `n_sets` is `len(gene_sets)` or 1. Cells that a gene set does not change are
        evaluated once for all sets.
        """
        n_targets, _, n_states = descendants.shape
        unperturbed = self._apply_kernel(self.inputs, descendants.reshape(n_targets, -1))
        result = np.empty((len(self.inputs), len(gene_sets), n_states))
        result[:] = unperturbed.reshape(len(self.inputs), -1, n_states)
        descendants = np.broadcast_to(descendants, (n_targets, *result.shape[1:]))
        for index, genes in enumerate(gene_sets):
            changes = self.changes[:, genes]
            if (mask := changes.any(axis=1)).any():
                inputs = self.inputs[mask] + changes[mask] @ self.loadings[genes]
                result[mask, index] = self._apply_kernel(inputs, descendants[:, index].copy())
        return result

    def _apply_kernel(self, inputs: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Return growth times the expectation of `values`, shape (len(inputs), n_values)."""
        chain = self.condition.chain
        latent = self.fit.encode(inputs)
        _, nearest = find_nearest_neighbors(latent, chain.data.marginals[self.step].points, 1)
        kernel = chain.couplings[self.step].forward
        expected = kernel.compute_expectation(chain.denoise(latent), values)
        return chain.growth[self.step][nearest] * (expected + np.finfo(np.float32).tiny)


def compute_perturbed_fates(
    fit: FittedModel,
    selection: CellSelection,
    intervention: Intervention,
    states: Groups,
    options: ChainOptions,
) -> tuple[np.ndarray, np.ndarray]:
    """Return fates, shape (n_sets, n_cells, n_states), and descendant counts, (n_sets, n_cells).

    The first axis follows `intervention.list_gene_sets()`, so index 0 is unperturbed.
    """
    gene_sets = intervention.list_gene_sets()
    batch_size = max(_MAX_BATCH_COLUMNS // len(states.names), 1)
    result = np.empty((len(gene_sets), len(selection.rows), len(states.names)), np.float32)

    def fill_arm(arm_name: str) -> None:
        condition = build_chain(fit, fit.design.get_arm(arm_name), options)
        create_transition = partial(_create_transition, fit, condition, intervention)
        queries = []
        for batch in selection.batches:
            if batch.arm.name == arm_name:
                step = int(np.searchsorted(batch.arm.time_points, batch.start))
                rows = selection.rows[batch.indices]
                queries.append((batch.indices, create_transition(step, rows)))
        last = len(condition.rows) - 1
        steps = range(last - 1, min(query.step for _, query in queries), -1)
        transitions = [create_transition(step, condition.rows[step]) for step in steps]

        def fill_gene_sets(first: int) -> None:
            sets = slice(first, first + batch_size)
            later_sets = gene_sets[sets] if intervention.sustained else [[]]
            descendants = {last: condition.encode_groups(states, last)[:, None]}
            for each in transitions:
                descendants[each.step] = each.pull_back(descendants[each.step + 1], later_sets)
            for indices, query in queries:
                values = query.pull_back(descendants[query.step + 1], gene_sets[sets])
                result[sets, indices] = values.swapaxes(0, 1)

        map_in_threads(fill_gene_sets, range(0, len(gene_sets), batch_size))

    for name in dict.fromkeys(batch.arm.name for batch in selection.batches):
        fill_arm(name)
    counts = result.sum(axis=-1)
    result /= counts[..., None]
    return result, counts


def average_by_arm(values: np.ndarray, arms: np.ndarray) -> np.ndarray:
    """Average axis 1 of `values`, whose cells follow `arms`, for each of `pd.unique(arms)`."""
    names = pd.unique(arms)
    return np.stack([values[:, arms == name].mean(axis=1, dtype=float) for name in names], axis=1)


def _create_transition(
    fit: FittedModel,
    condition: ConditionChain,
    intervention: Intervention,
    step: int,
    rows: np.ndarray,
) -> _Transition:
    inputs = take_rows(read_matrix(fit.adata, fit.record.input_key), rows).astype(float)
    changes = intervention.values - read_values(intervention.matrix, rows, intervention.columns)
    return _Transition(fit, condition, step, inputs, changes, intervention.loadings)

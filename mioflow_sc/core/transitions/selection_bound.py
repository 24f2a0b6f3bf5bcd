"""The transitions between groups if selection explains as much of the change as it can.

The Markov chain permits growth only between separated populations. This is the opposite
assumption: semi-relaxed entropic OT, in which each later cell descends from the nearest earlier
cells, subject only to a bound on the growth of each group.
"""

from __future__ import annotations

import numpy as np
from scipy.special import log_softmax, logsumexp

from mioflow_sc.core.arrays.distances import compute_squared_distances
from mioflow_sc.core.transitions.markov_chain import MarkovChain

#: The factor by which a group's growth may differ from that in the chain. Without a bound, the
#: first few cells of a new state would be the ancestors of all its later cells.
MAX_FOLD_CHANGE = 4.0
_MAX_CELLS_PER_GROUP = 400
_MAX_ITERATIONS = 200
_TOLERANCE = 0.01  # on the log mass of each group


def compute_selection_masses(
    chain: MarkovChain,
    step: int,
    source_groups: np.ndarray,
    target_groups: np.ndarray,
    n_groups: int,
) -> np.ndarray:
    """Return the fraction of step `step + 1` by (ancestor group, own group); it sums to 1.

    `source_groups` and `target_groups` hold the group index of each cell of the two time points.
    """
    source, target = map(chain.data.get_denoised_marginal, (step, step + 1))
    sources, source_weights = _subsample_groups(source.weights * chain.growth[step], source_groups)
    targets, target_weights = _subsample_groups(target.weights, target_groups)
    present = np.unique(source_groups)
    target_points = target.points[targets]
    log_kernel = np.empty((len(targets), len(present)))
    for column, group in enumerate(present):
        mask = source_groups[sources] == group
        costs = compute_squared_distances(target_points, source.points[sources[mask]])
        logits = np.log(source_weights[mask]) - costs / chain.couplings[step].epsilon
        log_kernel[:, column] = logsumexp(logits, axis=1)

    chain_masses = np.bincount(source_groups[sources], source_weights)[present]
    plan = _solve_bounded_marginal(log_kernel, target_weights, chain_masses)
    masses = np.zeros((n_groups, n_groups))
    masses[present] = plan.T @ np.eye(n_groups)[target_groups[targets]]
    return masses


def _subsample_groups(weights: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices of the first cells of each group, and weights that keep its mass."""
    indices = np.concatenate(
        [np.flatnonzero(groups == group)[:_MAX_CELLS_PER_GROUP] for group in np.unique(groups)]
    )
    sampled = groups[indices]
    scales = np.bincount(groups, weights)[sampled] / np.bincount(sampled, weights[indices])[sampled]
    return indices, weights[indices] * scales


def _solve_bounded_marginal(
    log_kernel: np.ndarray, row_masses: np.ndarray, column_masses: np.ndarray
) -> np.ndarray:
    """Scale the kernel to exactly `row_masses`, and to within the bound of `column_masses`."""
    bounds = np.log(column_masses) + np.log(MAX_FOLD_CHANGE) * np.array([[-1], [1]])
    potentials = np.zeros(len(column_masses))
    for _ in range(_MAX_ITERATIONS):
        log_plan = log_softmax(log_kernel + potentials, axis=1) + np.log(row_masses)[:, None]
        unconstrained = logsumexp(log_plan, axis=0) - potentials
        update = np.clip(unconstrained, *bounds) - unconstrained - potentials
        if np.abs(update).max() < _TOLERANCE:
            break
        potentials += update
    return np.exp(log_plan)

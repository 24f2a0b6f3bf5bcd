"""Exact optimal transport through POT, with its silent failures turned into errors."""

from __future__ import annotations

import numpy as np
import ot

from mioflow_sc.core.arrays.distances import compute_squared_distances
from mioflow_sc.core.ot.measure import EmpiricalMeasure

MAX_ITERATIONS = 10**8
_RESULT_OPTIMAL = 1


def solve_emd(
    cost: np.ndarray, source_weights: np.ndarray, target_weights: np.ndarray
) -> np.ndarray:
    """Return the optimal plan, shape (n_source, n_target), for weights that sum to 1."""
    # POT returns a zero plan for a NaN cost, and a partial plan at its iteration limit.
    if not all(np.isfinite(each).all() for each in (cost, source_weights, target_weights)):
        raise FloatingPointError(
            "The transport problem has non-finite costs or weights, so the fit has diverged. "
            "Pass `settings` with a smaller `learning_rate`."
        )
    unit_cost = cost / (cost.max() or 1.0)  # the solver's tolerance is absolute
    plan, log = ot.emd(
        source_weights, target_weights, unit_cost, numItermax=MAX_ITERATIONS, log=True
    )
    if log["result_code"] != _RESULT_OPTIMAL:
        raise FloatingPointError(f"`ot.emd` did not converge: {log['warning']}")
    return plan


def compute_exact_coupling(source: EmpiricalMeasure, target: EmpiricalMeasure) -> np.ndarray:
    """Return the optimal plan for the squared Euclidean cost."""
    cost = compute_squared_distances(source.points, target.points)
    # Row and column offsets leave the plan unchanged, and the solver needs fewer pivots without.
    cost -= cost.mean(axis=1, keepdims=True)
    cost -= cost.mean(axis=0)
    return solve_emd(cost - cost.min(), source.weights, target.weights)


def sample_from_coupling(plan: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return one column index for each row of `plan`, drawn in proportion to that row."""
    cumulative = plan.cumsum(axis=1)
    return (cumulative < rng.random((len(plan), 1)) * cumulative[:, -1:]).sum(axis=1)

"""Bootstrap resampling for the ensemble, whose variation measures the model's uncertainty."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from mioflow_sc.core.dynamics.model import Flow


@dataclass(frozen=True)
class EnsembleMember:
    """A flow that was fitted to a bootstrap sample."""

    flow: Flow
    start_weights: np.ndarray  #: the bootstrap weight of each stored trajectory's initial cell


def sample_bootstrap_weights(replicates: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Resample replicates with replacement, and their cells by the Bayesian bootstrap.

    Weights replace repeated cells, which would be each other's nearest neighbors.
    """
    names, codes = np.unique(replicates, return_inverse=True)
    counts = np.bincount(rng.integers(len(names), size=len(names)), minlength=len(names))
    return counts[codes] * rng.exponential(size=len(replicates))

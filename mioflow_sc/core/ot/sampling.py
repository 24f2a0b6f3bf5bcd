"""Stratified subsampling of a measure, and inverse-CDF sampling on tensors."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor

MAX_CELLS = 5000  #: the number of cells of a time point that a fit uses

# A stratum below `_RARE_FRACTION` of the mass is oversampled, by up to `_MAX_OVERSAMPLING`.
_RARE_FRACTION = 0.02
_MAX_OVERSAMPLING = 4.0


def sample_stratified(
    weights: np.ndarray,
    strata: np.ndarray,
    size: int,
    rng: np.random.Generator,
    *,
    n_samples: int = 1,
) -> tuple[np.ndarray, np.ndarray]:
    """Return indices and importance weights of subsamples, both of shape (n_samples, size).

    Sampling is systematic, so the subsamples overlap as little as possible. The weights reproduce
    the mass of each sampled stratum exactly, which leaves transport no sampling error to move
    between separated populations. A subsample with fewer than `size` points is padded with
    zero weights.
    """
    masses = np.bincount(strata, weights)
    oversampling = np.clip(_RARE_FRACTION / np.maximum(masses, 1e-12), 1, _MAX_OVERSAMPLING)
    inclusion = _compute_inclusion_probabilities(weights * oversampling[strata], size)

    indices = np.zeros((n_samples, size), int)
    sample_weights = np.zeros((n_samples, size))
    order = np.argsort(strata + rng.random(len(strata)))
    cumulative = np.cumsum(inclusion[order])
    for sample, offset in enumerate((np.arange(n_samples) + rng.random()) / n_samples):
        sampled = order[np.diff(np.floor(cumulative + offset), prepend=0) > 0][:size]
        importance = weights[sampled] / inclusion[sampled]
        importance *= (
            masses[strata[sampled]] / np.bincount(strata[sampled], importance)[strata[sampled]]
        )
        indices[sample] = np.resize(sampled, size)
        sample_weights[sample, : len(sampled)] = importance / importance.sum()
    return indices, sample_weights


def _compute_inclusion_probabilities(priority: np.ndarray, size: int) -> np.ndarray:
    """Return `min(c * priority, 1)`, with `c` such that the sum is `size` if that is possible."""
    if size >= np.count_nonzero(priority):
        return (priority > 0).astype(float)
    descending = np.sort(priority)[::-1]
    remaining = np.cumsum(descending[::-1])[::-1][:size]
    # Candidate k holds if the k largest probabilities are 1; the true factor is the largest.
    return np.minimum(priority * np.max((size - np.arange(size)) / remaining), 1)


def sample_categorical(weights: Tensor, quantiles: Tensor) -> Tensor:
    """Return the indices at `quantiles` (..., n_draws) of unnormalized `weights` (..., n)."""
    cumulative = weights.cumsum(dim=-1)
    levels = quantiles * cumulative[..., -1:]
    return torch.searchsorted(cumulative, levels.contiguous(), right=True).clamp(
        max=weights.shape[-1] - 1
    )

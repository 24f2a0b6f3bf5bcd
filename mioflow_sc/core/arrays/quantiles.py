"""Weighted quantiles."""

from __future__ import annotations

import numpy as np


def compute_weighted_quantiles(
    values: np.ndarray, weights: np.ndarray, levels: list[float]
) -> np.ndarray:
    """Return inverted-CDF quantiles along the last axis, shape (n_levels, *values.shape[:-1]).

    `weights` must be broadcastable to `values`.
    """
    # np.quantile(weights=...) loops over the leading axes in Python. On the arrays of gene trends,
    # shapes (50, 100, 1000) and (200, 100, 200), it takes 1.9 and 3.6 times as long (NumPy 2.4).
    order = values.argsort(axis=-1)
    cumulative = np.take_along_axis(np.broadcast_to(weights, values.shape), order, -1).cumsum(-1)
    ranks = [(cumulative < level * cumulative[..., -1:]).sum(axis=-1) for level in levels]
    indices = np.take_along_axis(order, np.stack(ranks, axis=-1), -1)
    return np.moveaxis(np.take_along_axis(values, indices, -1), -1, 0)

"""Per-cell growth rates of a fitted model."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from mioflow_sc._adata.store.flow import FlowRecord
from mioflow_sc.core.arrays.chunks import Matrix, map_rows, to_dense
from mioflow_sc.core.dynamics.model import Flow

if TYPE_CHECKING:
    from anndata import AnnData


def compute_growth_rates(adata: AnnData, record: FlowRecord, latent: Matrix) -> np.ndarray:
    """Return shape (n_cells, n_conditions), with NaN where a cell is not in a condition."""
    design = record.design
    times = design.axis.get_cell_times(adata)
    conditions = design.read_condition_labels(adata)
    membership = np.column_stack(
        [design.get_cell_mask(arm, conditions, times) for arm in design.arms]
    )
    flows = [models.flow for models in record.models]
    return to_dense(
        map_rows(partial(_evaluate_rates, flows), latent, times, membership, width=len(flows))
    )


def _evaluate_rates(
    flows: list[Flow], points: np.ndarray, times: np.ndarray, membership: np.ndarray
) -> np.ndarray:
    rates = np.full(membership.shape, np.nan)
    for column, flow in enumerate(flows):
        for time in flow.time_points:
            if len(rows := np.flatnonzero(membership[:, column] & (times == time))):
                rates[rows, column] = flow.compute_growth_rate(points[rows], time)
    return rates

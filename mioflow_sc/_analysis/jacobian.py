"""The Jacobian of the drift with respect to gene expression."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from mioflow_sc._adata.inputs.cells import Cells
from mioflow_sc._adata.inputs.design import Condition
from mioflow_sc._adata.inputs.matrices import read_matrix
from mioflow_sc._analysis.cell_batches import select_cell_batches
from mioflow_sc._analysis.fitted_model import FittedModel
from mioflow_sc._analysis.gene_map import GeneMap
from mioflow_sc.core.arrays.chunks import take_rows
from mioflow_sc.core.dynamics.velocity import Drift

_MAX_CELLS = 200


class SnapshotSample(NamedTuple):
    """A sample of the cells of one condition and time point."""

    arm: Condition
    time: float
    inputs: np.ndarray  #: shape (n_cells, n_input_dims)


def sample_snapshots(fit: FittedModel, cells: Cells | None, arm: object) -> list[SnapshotSample]:
    """Sample `cells`, or all cells if None, for each condition and time point."""
    if cells is None:
        inputs = read_matrix(fit.adata, fit.record.input_key)
        return [
            SnapshotSample(condition, float(time), take_rows(inputs, rows[:_MAX_CELLS]))
            for condition in (fit.design.arms if arm is None else [fit.design.get_arm(arm)])
            for time, rows in zip(condition.time_points, fit.snapshots[condition.name], strict=True)
        ]
    selection = select_cell_batches(fit, cells, arm)
    samples: dict[tuple[str, float], SnapshotSample] = {}
    for batch in selection.batches:
        sample = SnapshotSample(
            batch.arm, batch.start, selection.inputs[batch.indices[:_MAX_CELLS]]
        )
        samples.setdefault((batch.arm.name, batch.start), sample)
    return list(samples.values())


def compute_gene_jacobian(
    fit: FittedModel, sample: SnapshotSample, gene_map: GeneMap
) -> np.ndarray:
    """Return the mean and the standard deviation over cells, shape (2, n_sources, n_targets)."""
    flow = fit.get_models(sample.arm).flow
    # Paths diverge after a time point and converge before the next, which would appear as
    # self-activation or self-repression. That term vanishes at the midpoint of the interval.
    midpoint = float(flow.time_points[flow.time_warp.find_interval(sample.time) :][:2].mean())
    latent, _ = flow.push_forward(fit.encode(sample.inputs), sample.time, midpoint)
    inputs = fit.decode_with_residual(sample.inputs, latent)
    drift = Drift(flow, fit.autoencoder)
    effects = [
        drift.compute_jvp(inputs, midpoint, direction) @ gene_map.inverse_coefficients
        for direction in gene_map.loadings
    ]
    return np.array([np.mean(effects, axis=1), np.std(effects, axis=1)], np.float32)

"""Integration of selected cells to a target time."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from mioflow_sc._adata.inputs.obs import read_column, read_numbers
from mioflow_sc._adata.lazy import get_column_names
from mioflow_sc._analysis.cell_batches import CellBatch, CellSelection
from mioflow_sc._analysis.fitted_model import FittedModel
from mioflow_sc._analysis.query import PREDICTED_ARM, PREDICTED_TIME, is_prediction
from mioflow_sc._logging import create_progress_bar
from mioflow_sc.core.runtime.parallel import open_thread_pool

if TYPE_CHECKING:
    from anndata import AnnData

MAX_EXTRAPOLATION = 10  #: in multiples of the first or the last interval


@dataclass(frozen=True)
class Prediction:
    """The state of the selected cells at `time`."""

    time: float
    latent: np.ndarray  #: shape (n_cells, n_latent_dims)
    inputs: np.ndarray  #: shape (n_cells, n_input_dims)
    growth_factors: np.ndarray  #: shape (n_cells,)


def check_time_range(batch: CellBatch, to: float, *, extrapolate: bool) -> None:
    """Raise ValueError if the start time of `batch` or `to` is outside the permitted range."""
    time_points = batch.arm.time_points
    first, last = time_points[[0, -1]]
    lower = first - MAX_EXTRAPOLATION * (time_points[1] - first)
    upper = last + MAX_EXTRAPOLATION * (last - time_points[-2])
    for time in (batch.start, to):
        if not extrapolate and not first <= time <= last:
            raise ValueError(
                f"Expected times within the observed range, {first:g} to {last:g}; found {time:g}. "
                "Pass `extrapolate=True` to go beyond the data."
            )
        if not lower <= time <= upper:
            raise ValueError(
                f"Expected `to` and the cells' times from {lower:g} to {upper:g}, found {time:g}. "
                f"`extrapolate=True` permits {MAX_EXTRAPOLATION} times the length of the first or "
                "last interval. Check the unit of time."
            )


def push_cells_forward(
    fit: FittedModel,
    selection: CellSelection,
    time: float,
    rng: np.random.Generator,
    *,
    stochastic: bool,
    progress: bool,
) -> Prediction:
    """Integrate each batch from its start time to `time`, with one seed per batch."""
    inputs = selection.inputs.copy()
    latent = np.empty((len(inputs), fit.record.trajectories.shape[2]), inputs.dtype)
    factors = np.empty(len(inputs))

    def push_batch(batch: CellBatch, seed: int) -> int:
        flow = fit.get_models(batch.arm).flow
        indices = batch.indices
        known = selection.latent
        start = fit.encode(inputs[indices]) if known is None else known[indices]
        end, factors[indices] = flow.push_forward(
            start, batch.start, time, np.random.default_rng(seed) if stochastic else None
        )
        latent[indices] = end
        if fit.autoencoder is None:
            inputs[indices] = end
        else:  # add the decoded displacement, which preserves each cell's reconstruction residual
            inputs[indices] += fit.autoencoder.decode(end) - fit.autoencoder.decode(start)
        return len(indices)

    seeds = rng.integers(2**63, size=len(selection.batches))
    with (
        create_progress_bar(len(inputs), "Moving cells", show=progress) as bar,
        open_thread_pool() as pool,
    ):
        for n_cells in pool.map(push_batch, selection.batches, seeds):
            bar.update(n_cells)
    return Prediction(time, latent, inputs, factors)


def build_prediction_obs(
    source: AnnData, selection: CellSelection, prediction: Prediction, time_key: str
) -> pd.DataFrame:
    """Copy the `obs` of the selected cells, and add the columns that `tl.predict` documents."""
    rows = selection.rows
    columns = {name: read_column(source, name).array[rows] for name in get_column_names(source.obs)}
    start_times = selection.times
    weights = prediction.growth_factors
    if is_prediction(source):
        start_times = read_numbers(source, "start_time")[rows]
        weights = weights * read_numbers(source, "weight")[rows]
    columns |= {
        time_key: prediction.time,
        "start_time": start_times,
        "weight": weights,
        PREDICTED_TIME: prediction.time,
        PREDICTED_ARM: pd.Categorical(selection.get_arm_names()),
    }
    return pd.DataFrame(columns, index=source.obs_names[rows])

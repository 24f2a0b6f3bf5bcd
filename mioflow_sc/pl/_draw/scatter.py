"""Scatter plots of a bounded subsample of the cells."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from anndata import AnnData
    from matplotlib.axes import Axes

    from mioflow_sc._adata.inputs.design import Design
    from mioflow_sc.pl._draw.colors import Coloring

MAX_CELLS = 100_000
MIN_CELLS_PER_TIME = 500
SCATTER_PANEL_SIZE = (3.6, 3.4)
_BACKGROUND_COLOR = "#ebebeb"


@dataclass(frozen=True)
class CellSubsample:
    """The cells of a scatter plot, in random order. Each array has shape (n_cells,)."""

    indices: np.ndarray
    times: np.ndarray
    condition_masks: dict[str, np.ndarray]


def subsample_cells(adata: AnnData, design: Design) -> CellSubsample:
    """Select `MAX_CELLS` cells with a fixed seed, and up to `MIN_CELLS_PER_TIME` of each time."""
    order = np.random.default_rng(0).permutation(adata.n_obs)
    times = design.axis.get_cell_times(adata)
    shuffled_times = times[order]
    is_selected = np.arange(adata.n_obs) < MAX_CELLS
    for time in design.axis.points:
        is_selected[np.flatnonzero(shuffled_times == time)[:MIN_CELLS_PER_TIME]] = True
    indices = order[is_selected]
    cell_conditions = design.read_condition_labels(adata)
    condition_masks = {
        condition.name: design.get_cell_mask(condition, cell_conditions, times)[indices]
        for condition in design.arms
    }
    return CellSubsample(indices, times[indices], condition_masks)


def get_marker_area(n_cells: int, size: float | None) -> float:
    """Return `size`, or if it is None an area in square points that decreases with `n_cells`."""
    return float(np.clip(40_000 / n_cells, 1, 14)) if size is None else size


def draw_background_cells(
    ax: Axes, coordinates: np.ndarray, mask: np.ndarray, *, size: float | None
) -> None:
    """Draw `coordinates[mask]` in light gray; `coordinates` has shape (n_cells, 2)."""
    x, y = coordinates[mask].T
    area = get_marker_area(len(coordinates), size)
    ax.scatter(x, y, area, _BACKGROUND_COLOR, lw=0, rasterized=True)


def draw_cells(
    ax: Axes,
    coordinates: np.ndarray,
    coloring: Coloring,
    mask: np.ndarray,
    *,
    size: float | None,
    alpha: float,
) -> None:
    """Draw `coordinates[mask]` rasterized, with data limits that include all `coordinates`."""
    ax.update_datalim(coordinates)
    indices = np.flatnonzero(mask)
    if coloring.z_order is not None:
        indices = indices[np.argsort(coloring.z_order[indices], kind="stable")]
    x, y = coordinates[indices].T
    area = get_marker_area(len(coordinates), size)
    colors = coloring.colors[indices]
    ax.scatter(x, y, area, colors, alpha=alpha, lw=0, rasterized=True, gid="cells")

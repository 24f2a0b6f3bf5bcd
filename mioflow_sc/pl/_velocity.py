from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from mioflow_sc._adata.store.flow import FLOW_KEY
from mioflow_sc._adata.store.velocity import read_velocity
from mioflow_sc._analysis.fitted_model import load_model
from mioflow_sc._analysis.transitions import assign_conditions
from mioflow_sc._api import public_function
from mioflow_sc.core.arrays.chunks import take_columns
from mioflow_sc.pl._draw.arguments import (
    Count,
    Labels,
    MarkerArea,
    list_color_keys,
    select_conditions,
)
from mioflow_sc.pl._draw.axes import create_color_grid, get_top_right_axes, set_labels
from mioflow_sc.pl._draw.colors import BLACK, color_by_column
from mioflow_sc.pl._draw.embedding import find_embedding
from mioflow_sc.pl._draw.legends import add_color_key
from mioflow_sc.pl._draw.output import Save, finalize_figure, squeeze_axes
from mioflow_sc.pl._draw.scatter import SCATTER_PANEL_SIZE, draw_cells, subsample_cells

if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence

    from anndata import AnnData
    from matplotlib.axes import Axes

_N_BINS = 18
_MIN_CELLS_PER_BIN = 3
_MAX_ARROW_LENGTH = 1.3  # in bins


@public_function
def velocity(
    adata: AnnData,
    *,
    basis: str | None = None,
    color: str | Sequence[str] | None = None,
    components: Sequence[int] = (1, 2),
    arm: Labels | None = None,
    size: MarkerArea | None = None,
    ncols: Count | None = None,
    key: str = FLOW_KEY,
    ax: Axes | Iterable[Axes] | None = None,
    show: bool | None = None,
    save: Save = None,
) -> Axes | list[Axes] | None:
    """Plot the mean velocity in each bin of a grid, with a panel for each color and arm.

    Arrows have the same scale in all panels, and are clipped at the 90th percentile of length.

    Parameters
    ----------
    adata
        Annotated data, after :func:`~mioflow_sc.tl.velocity`.
    basis
        An embedding with a stored velocity. None selects the `basis` of
        :func:`~mioflow_sc.tl.velocity`, or else the input of the fit.
    color
        Columns of `obs` that color the cells; None selects the time.
    components, size, ncols
        As in :func:`~mioflow_sc.pl.trajectories`.
    arm
        The arms (conditions) to draw; None selects all. Baseline cells have arrows only in the arm
        under which their velocity was computed.
    key
        The `key_added` of :func:`~mioflow_sc.tl.mioflow`.
    ax
        The axes to draw in, one for each panel, ordered by color and then by arm.
    show
        Whether to show the figure. None follows `scanpy.settings.autoshow`, unless `ax` is given.
    save
        True saves the figure as `velocity` in `scanpy.settings.figdir`. A string is appended to
        that name, and its extension selects the format. A :class:`~pathlib.Path` is used unchanged.
        None follows `scanpy.settings.autosave`.

    Returns
    -------
    None if the figure is shown; otherwise the axes, as a list if there are several.

    Examples
    --------
    >>> mf.tl.velocity(adata)
    >>> ax = mf.pl.velocity(adata, color="cell_type", show=False)
    """
    model = load_model(adata, key)
    design = model.design
    record = read_velocity(adata, key)
    embedding = find_embedding(adata, basis or record.spaces[-1], components, record.spaces[-1])
    conditions = select_conditions(design, arm)
    cells = subsample_cells(adata, design)
    colorings = [
        color_by_column(adata, name, design.axis, cells) for name in list_color_keys(color)
    ]
    coordinates = embedding.read_coordinates(adata, cells.indices)
    velocities = take_columns(
        record.read_values(adata, embedding.key), cells.indices, embedding.columns
    )
    names = np.array([condition.name for condition in design.arms])
    cell_conditions = names[assign_conditions(model, record.arm)[cells.indices]]
    arrows = _average_on_grid(coordinates, velocities, cell_conditions)

    grid = create_color_grid(len(colorings), len(conditions), ax, ncols, SCATTER_PANEL_SIZE)
    for panels, coloring in zip(grid, colorings, strict=True):
        for panel, condition in zip(panels, conditions, strict=True):
            mask = cells.condition_masks[condition.name]
            draw_cells(panel, coordinates, coloring, mask, size=size, alpha=0.4)
            columns = arrows[arrows.index.get_level_values(0) == condition.name].to_numpy().T
            panel.quiver(*columns, color=BLACK, angles="xy", scale_units="xy", scale=1, width=0.005)
            embedding.label_axes(panel)
            set_labels(panel, title=condition.name if design.condition_key else None)
        add_color_key(get_top_right_axes(panels), coloring)
    axes = [panel for panels in grid for panel in panels]
    return squeeze_axes(finalize_figure(axes, "velocity", ax=ax, show=show, save=save))


def _average_on_grid(
    coordinates: np.ndarray, velocities: np.ndarray, conditions: np.ndarray
) -> pd.DataFrame:
    """Return arrows (`x`, `y`, `dx`, `dy`) indexed by condition and bin, scaled to the bin size.

    `coordinates` and `velocities` have shape (n_cells, 2), and `conditions` (n_cells,).
    """
    extent = np.nanmax(coordinates, axis=0) - np.nanmin(coordinates, axis=0)
    bin_size = np.maximum(extent, 1e-30) / _N_BINS
    table = pd.DataFrame(np.hstack([coordinates, velocities]), columns=["x", "y", "dx", "dy"])
    bins = table.groupby([conditions, *np.floor(coordinates / bin_size).T])
    arrows = bins.mean()[bins.size() >= min(_MIN_CELLS_PER_BIN, bins.size().max())]
    lengths = np.linalg.norm(arrows[["dx", "dy"]] / bin_size, axis=1)
    divisors = np.maximum(lengths, np.quantile(lengths, 0.9) or 1)
    arrows[["dx", "dy"]] *= _MAX_ARROW_LENGTH / divisors[:, None]
    return arrows

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.colors import CenteredNorm

from mioflow_sc._adata.inputs.obs import Groups, read_groups
from mioflow_sc._adata.store.flow import FLOW_KEY
from mioflow_sc._adata.store.growth import read_growth
from mioflow_sc._analysis.fitted_model import load_model
from mioflow_sc._api import public_function
from mioflow_sc.pl._draw.arguments import Labels, MarkerArea, select_conditions
from mioflow_sc.pl._draw.axes import (
    create_axes,
    format_time_unit,
    get_top_right_axes,
    set_labels,
    set_time_axis,
)
from mioflow_sc.pl._draw.colors import (
    DIVERGING_CMAP,
    GRAY,
    LIGHT_GRAY,
    color_by_value,
    get_category_colors,
)
from mioflow_sc.pl._draw.embedding import find_embedding
from mioflow_sc.pl._draw.legends import add_color_key, add_legend, make_marker_entry
from mioflow_sc.pl._draw.output import Save, finalize_figure
from mioflow_sc.pl._draw.scatter import SCATTER_PANEL_SIZE, draw_cells, subsample_cells
from mioflow_sc.pl._draw.series import compute_offsets, make_line_entries

if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence

    from anndata import AnnData
    from matplotlib.axes import Axes

_SATURATION_QUANTILE = 0.99


@public_function
def growth(
    adata: AnnData,
    *,
    basis: str | None = None,
    components: Sequence[int] = (1, 2),
    groupby: str | None = None,
    arm: Labels | None = None,
    size: MarkerArea | None = None,
    key: str = FLOW_KEY,
    ax: Axes | Iterable[Axes] | None = None,
    show: bool | None = None,
    save: Save = None,
) -> list[Axes] | None:
    """Plot the growth rate of each cell on an embedding, and its distribution at each time point.

    The rate is the change in log mass per unit of time. Unless the fit had `population_sizes`, it
    is labeled relative enrichment, because a shrinking state can still grow as a fraction of the
    population. Above 100,000 cells, a fixed subsample is used.

    Parameters
    ----------
    adata
        Annotated data, after :func:`~mioflow_sc.tl.mioflow` with `growth=True`.
    basis, components, size
        As in :func:`~mioflow_sc.pl.trajectories`.
    groupby
        A column of `obs` that splits the cells of each time point.
    arm
        The arms (conditions) to draw; None selects all.
    key
        The `key_added` of :func:`~mioflow_sc.tl.mioflow`.
    ax
        The axes to draw in, two for each arm.
    show
        Whether to show the figure. None follows `scanpy.settings.autoshow`, unless `ax` is given.
    save
        True saves the figure as `growth` in `scanpy.settings.figdir`. A string is appended to that
        name, and its extension selects the format. A :class:`~pathlib.Path` is used unchanged. None
        follows `scanpy.settings.autosave`.

    Returns
    -------
    None if the figure is shown; otherwise a list with the embedding and time axes of each arm.

    Examples
    --------
    >>> embedding_ax, time_ax = mf.pl.growth(adata, groupby="cell_type", show=False)
    """
    record = load_model(adata, key).record
    design = record.design
    embedding = find_embedding(adata, basis, components, record.input_key)
    conditions = select_conditions(design, arm)
    cells = subsample_cells(adata, design)
    rates = {
        condition.name: read_growth(adata, key, design, condition)[cells.indices]
        for condition in conditions
    }
    groups = Groups(np.zeros(adata.n_obs, np.int8), [""])
    if groupby is not None:
        groups = read_groups(adata, groupby)
    cell_groups = pd.Categorical.from_codes(groups.codes[cells.indices], pd.Index(groups.names))
    colors = get_category_colors(adata, groupby, groups.names)
    coordinates = embedding.read_coordinates(adata, cells.indices)
    all_rates = np.concatenate([rates[name][cells.condition_masks[name]] for name in rates])
    if not np.isfinite(all_rates).any():
        raise ValueError(f"Expected cells of the arms {list(rates)} in adata, found none.")
    norm = CenteredNorm(halfrange=np.nanquantile(np.abs(all_rates), _SATURATION_QUANTILE) or 1.0)
    title = "Growth rate" if record.true_sizes else "Relative enrichment"
    title += f"\n(per {format_time_unit(design.axis)})"

    ncols = 2 if len(conditions) <= 3 else 4
    axes = create_axes(2 * len(conditions), ax, ncols=ncols, size=SCATTER_PANEL_SIZE)
    for condition, left, right in zip(conditions, axes[::2], axes[1::2], strict=True):
        mask = cells.condition_masks[condition.name]
        values = rates[condition.name]
        coloring = color_by_value(values, title, norm, colormaps[DIVERGING_CMAP])
        draw_cells(left, coordinates, coloring, mask, size=size, alpha=1)
        embedding.label_axes(left)
        add_color_key(left, coloring)
        table = pd.DataFrame({"time": cells.times, "group": cell_groups, "rate": values})
        _draw_quantiles(right, table[mask].dropna(), colors, condition.time_points)
        set_time_axis(right, design.axis, condition.time_points)
        set_labels(right, y=title)
        if design.condition_key:
            set_labels(left, title=condition.name)
            set_labels(right, title=condition.name)
        if right is not axes[1]:
            right.sharey(axes[1])
            right.autoscale_view()

    entries = make_line_entries(colors) if groupby else []
    label = "Median, with the 10th to\n90th percentile of cells"
    entries.append(make_marker_entry(label, GRAY if groupby else colors[""]))
    add_legend(get_top_right_axes(axes), entries, title=groupby)
    return finalize_figure(axes, "growth", ax=ax, show=show, save=save)


def _draw_quantiles(
    ax: Axes, table: pd.DataFrame, colors: dict[str, str], time_points: np.ndarray
) -> None:
    """Draw the rate quantiles of each group, side by side at each time point."""
    ax.axhline(0, color=LIGHT_GRAY, linewidth=0.8, zorder=0)
    offsets = compute_offsets(len(colors), time_points)
    for (name, color), offset in zip(colors.items(), offsets, strict=True):
        if len(group := table[table["group"] == name]):
            quantiles = group.groupby("time")["rate"].quantile(np.array([0.1, 0.5, 0.9])).unstack()
            times = quantiles.index + offset
            lower, median, upper = quantiles.to_numpy().T
            ax.vlines(times, lower, upper, color=color, linewidth=1.2)
            ax.plot(times, median, color=color, marker="o", markersize=4, linewidth=0.7)

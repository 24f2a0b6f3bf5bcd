"""Panel grids, axis labels and the time axis. User text is never parsed as mathtext."""

from __future__ import annotations

from math import ceil
from typing import TYPE_CHECKING, Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes

if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence

    from matplotlib.figure import Figure

    from mioflow_sc._adata.time.axis import TimeAxis

MAX_PANELS = 100
MAX_HORIZONTAL_LABEL_LENGTH = 6  #: longer tick labels are rotated, in characters
_CHARACTERS_PER_INCH = 11
_ROTATED_LABEL_WIDTH = 3  # in characters


def create_axes(
    n_panels: int,
    ax: Axes | Iterable[Axes] | None = None,
    *,
    ncols: int = 4,
    size: tuple[float, float] = (3.4, 2.7),
    figure: Figure | None = None,
) -> list[Axes]:
    """Return `ax` as a list of length `n_panels`, or create a grid if `ax` is None.

    `size` is the size of one panel in inches. The grid is added to `figure`, by default a new
    pyplot figure.
    """
    if ax is not None:
        axes = [ax] if isinstance(ax, Axes) else list(np.ravel(np.array(list(ax), object)))
        if len(axes) != n_panels:
            raise ValueError(
                f"Expected {n_panels} axes in `ax`, one for each panel, found {len(axes)}."
            )
        return axes
    ncols = min(ncols, n_panels)
    nrows = ceil(n_panels / ncols)
    figure = figure or plt.figure()
    figure.set_size_inches(size[0] * ncols, size[1] * nrows)
    figure.set_layout_engine("constrained")
    grid = figure.add_gridspec(nrows, ncols)
    axes = [figure.add_subplot(grid[divmod(index, ncols)]) for index in range(n_panels)]
    for panel in axes:
        panel.spines[["top", "right"]].set_visible(False)
        panel.grid(visible=False)
    return axes


def create_color_grid(
    n_colors: int,
    n_per_color: int,
    ax: Axes | Iterable[Axes] | None,
    ncols: int | None,
    size: tuple[float, float],
) -> list[list[Axes]]:
    """Return `n_per_color` axes for each value of `color`, as in `create_axes`."""
    if ncols is None:
        ncols = min(n_per_color, 4) if n_per_color > 1 else 3
    axes = create_axes(n_colors * n_per_color, ax, ncols=ncols, size=size)
    return [axes[start : start + n_per_color] for start in range(0, len(axes), n_per_color)]


def check_panel_count(n_panels: int, parameter: str) -> None:
    """Raise ValueError if the values of `parameter` give no panel or more than `MAX_PANELS`."""
    if not 1 <= n_panels <= MAX_PANELS:
        raise ValueError(
            f"Expected 1 to {MAX_PANELS} panels, found {n_panels:,}. "
            f"Pass {'fewer' if n_panels else 'one or more'} values in `{parameter}`."
        )


def get_top_right_axes(axes: Sequence[Axes]) -> Axes:
    """Return the last panel of the top row, which holds a legend shared by all panels."""
    return max(axes, key=lambda panel: (round(panel.bbox.y1), panel.bbox.x1))


def share_limits(axes: Sequence[Axes]) -> None:
    """Autoscale every panel to the union of the data limits of `axes`."""
    corners = np.vstack([panel.dataLim.get_points() for panel in axes])
    for panel in axes:
        panel.update_datalim(corners)
        panel.autoscale_view()


def set_labels(
    ax: Axes, *, title: str | None = None, x: str | None = None, y: str | None = None
) -> None:
    """Set the title and the axis labels that are not None."""
    if title is not None:
        ax.set_title(title, parse_math=False)
    if x is not None:
        ax.set_xlabel(x, parse_math=False)
    if y is not None:
        ax.set_ylabel(y, parse_math=False)


def set_time_axis(ax: Axes, axis: TimeAxis, time_points: np.ndarray | None = None) -> None:
    """Put an x tick at each observed time, or at those in `time_points`.

    A tick whose label would overlap another becomes an unlabeled minor tick.
    """
    mask = np.isin(axis.points, axis.points if time_points is None else time_points)
    times = axis.points[mask]
    labels = np.array(axis.names(), object)[mask]
    axis_width = ax.bbox.width / ax.figure.dpi * _CHARACTERS_PER_INCH
    centers = axis_width * (times - times[0]) / (np.ptp(times) or 1)
    lengths = np.array([len(label) for label in labels])
    labeled = select_nonoverlapping(centers, lengths + 0.5)
    style: dict[str, Any] = {}
    if len(labeled) < len(times) and lengths.max() >= MAX_HORIZONTAL_LABEL_LENGTH:
        labeled = select_nonoverlapping(centers, np.full(len(times), _ROTATED_LABEL_WIDTH))
        style = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"}
    ax.set_xticks(times[labeled], labels[labeled], parse_math=False, **style)
    ax.set_xticks(np.delete(times, labeled), minor=True)
    set_labels(ax, x=axis.title)


def format_time_unit(axis: TimeAxis) -> str:
    """Return the singular time unit, for a label such as "per day"."""
    return axis.unit.removesuffix("s") or "unit of time"


def select_nonoverlapping(centers: np.ndarray, widths: np.ndarray) -> list[int]:
    """Return the indices of labels that do not overlap, preferring the first and the last.

    `centers` (ascending) and `widths` have shape (n_labels,).
    """
    selected: list[int] = []
    for i in dict.fromkeys([0, len(centers) - 1, *range(len(centers))]):
        if all(abs(centers[i] - centers[j]) >= (widths[i] + widths[j]) / 2 for j in selected):
            selected.append(i)
    return sorted(selected)


def select_evenly(n_items: int, max_count: int) -> np.ndarray:
    """Return at most `max_count` evenly spaced indices below `n_items`."""
    return np.linspace(0, n_items - 1, min(n_items, max_count)).round().astype(int)

"""Legends and color bars, placed to the right of a panel."""

from __future__ import annotations

from collections import defaultdict
from math import ceil
from typing import TYPE_CHECKING, Any

from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.transforms import ScaledTranslation

if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence

    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.cm import ScalarMappable
    from matplotlib.colorbar import Colorbar

    from mioflow_sc.pl._draw.colors import Coloring

LegendEntry = tuple[str, "Artist"]

_MAX_LEGEND_ROWS = 16
_COLORBAR_WIDTH = 0.75  # in inches, with its labels
_VERTICAL_MARGIN = 0.6  # in inches, for the title and the x label


def add_legend(
    ax: Axes, entries: Iterable[LegendEntry], *, title: str | None = None, **options: Any
) -> None:
    """Add a legend of (label, handle) pairs; `options` are passed to `Axes.legend`."""
    entries = list(entries)
    if not entries:
        return
    legend = ax.legend(
        [handle for _, handle in entries],
        [" "] * len(entries),
        title=title,
        loc="upper left",
        bbox_to_anchor=(1.02, 1),
        borderaxespad=0,
        ncols=ceil(len(entries) / _MAX_LEGEND_ROWS),
        frameon=False,
        fontsize="small",
        title_fontsize="small",
        alignment="left",
        **options,
    )
    legend.get_title().set_parse_math(False)
    # Labels are set afterwards because `Axes.legend` drops those that start with "_".
    for text, (label, _) in zip(legend.get_texts(), entries, strict=True):
        text.set(text=label, parse_math=False)


def make_legend_header(label: str = "") -> LegendEntry:
    """Return a legend entry with an invisible handle, which separates two sets of entries."""
    return label, Patch(visible=False)


def make_marker_entry(label: str, color: str) -> LegendEntry:
    """Return the legend entry of a category of points."""
    return label, Line2D([], [], color=color, marker="o", markersize=5, linestyle="")


def add_colorbar(ax: Axes, mappable: ScalarMappable, title: str) -> Colorbar:
    """Add a color bar as an inset of `ax`."""
    colorbar = ax.figure.colorbar(mappable, cax=ax.inset_axes((1.03, 0.1, 0.035, 0.8)))
    colorbar.set_label(title, parse_math=False, fontsize="small")
    colorbar.ax.tick_params(labelsize="small")
    colorbar.ax.grid(visible=False)
    return colorbar


def add_color_key(ax: Axes, coloring: Coloring, extra_entries: Sequence[LegendEntry] = ()) -> None:
    """Add the legend or the color bar of `coloring`, followed by `extra_entries`."""
    if coloring.mappable is None:
        entries = [make_marker_entry(name, color) for name, color in coloring.categories.items()]
        add_legend(ax, [*entries, *extra_entries], title=coloring.title)
    else:
        add_colorbar(ax, coloring.mappable, coloring.title)
        offset = ScaledTranslation(_COLORBAR_WIDTH, 0, ax.figure.dpi_scale_trans)
        add_legend(ax, extra_entries, bbox_transform=ax.transAxes + offset)


def resize_for_legends(axes: Sequence[Axes]) -> None:
    """Enlarge the figure so that its legends and color bars do not shrink the panels."""
    figure = axes[0].figure.figure
    n_rows = len({round(panel.bbox.y1) for panel in axes})
    overhang_by_column: dict[int, float] = defaultdict(float)
    width, height = figure.get_size_inches()
    for panel in axes:
        legend = panel.get_legend()
        if (legend or panel.child_axes) and (bbox := panel.get_tightbbox()):
            column = round(panel.bbox.x1)
            overhang = (bbox.x1 - panel.bbox.x1) / figure.dpi
            overhang_by_column[column] = max(overhang_by_column[column], overhang)
        if legend:
            legend_height = legend.get_window_extent().height / figure.dpi
            height = max(height, n_rows * (legend_height + _VERTICAL_MARGIN))
    figure.set_size_inches(width + sum(overhang_by_column.values()), height)

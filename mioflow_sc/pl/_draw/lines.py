"""Trajectory lines: outlined mean paths with arrowheads, and translucent single paths."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.colors import rgb_to_hsv, to_rgb
from matplotlib.lines import Line2D
from matplotlib.patches import FancyArrowPatch

from mioflow_sc.pl._draw.colors import BLACK, GRAY

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from mioflow_sc.pl._draw.legends import LegendEntry
    from mioflow_sc.pl._draw.projection import ProjectedTrajectories

# Widths are in points.
_MEAN_WIDTH = 2.2
_WIDTH_RANGE = (0.8, 3.6)
_OUTLINE_WIDTH = 0.7
_DIRECTION_SPAN = 0.04  # the fraction of the panel over which the final direction is measured
_SINGLE_STYLE: dict[str, Any] = {"linewidth": 0.6, "alpha": 0.35}
_GAP_STYLE: dict[str, Any] = {"linestyle": (0, (1, 1.5)), "linewidth": 1.3}


@dataclass(frozen=True)
class TrajectoryLines:
    """The curves drawn for one condition."""

    means: ProjectedTrajectories
    mean_colors: list[str]
    masses: np.ndarray  #: shape (n_times, n_lineages); the mean over lineages starts at 1
    singles: ProjectedTrajectories
    single_colors: list[str]


def draw_trajectory_lines(ax: Axes, lines: TrajectoryLines) -> None:
    """Draw the single paths, which do not change the axis limits, and the mean paths over them."""
    polylines = []
    colors = []
    for curve, color in enumerate(lines.single_colors):
        breaks = np.flatnonzero(lines.singles.is_discontinuous[:, curve]) + 1
        segments = np.split(lines.singles.coordinates[:, curve], breaks)
        polylines += segments
        colors += [color] * len(segments)
    singles = LineCollection(polylines, colors=colors, zorder=1.5, gid="paths", **_SINGLE_STYLE)
    ax.add_collection(singles, autolim=False)

    widths = np.clip(_MEAN_WIDTH * np.sqrt(lines.masses), *_WIDTH_RANGE)
    for lineage in np.argsort(lines.masses[-1], kind="stable"):
        coordinates = lines.means.coordinates[:, lineage]
        is_gap = lines.means.is_discontinuous[:, lineage]
        _draw_mean_path(ax, coordinates, is_gap, widths[:, lineage], lines.mean_colors[lineage])


def make_line_entry(label: str, color: str) -> LegendEntry:
    """Return the legend entry of a mean path."""
    return label, Line2D([], [], color=color, linewidth=_MEAN_WIDTH)


def make_gap_entry() -> LegendEntry:
    """Return the legend entry of a step across a region without cells."""
    return "crosses a gap", Line2D([], [], color=GRAY, **_GAP_STYLE)


def _draw_mean_path(
    ax: Axes, coordinates: np.ndarray, is_gap: np.ndarray, widths: np.ndarray, color: str
) -> None:
    """Draw `coordinates`, shape (n_times, 2), from a start marker to an arrowhead."""
    outline_color = "white" if rgb_to_hsv(to_rgb(color))[2] < 0.35 else BLACK
    segments = np.stack([coordinates[:-1], coordinates[1:]], axis=1)
    layers = (("outlines", outline_color, 2 * _OUTLINE_WIDTH), ("mean_paths", color, 0))
    for gid, layer_color, extra_width in layers:
        layer = LineCollection(list(segments[~is_gap]), colors=layer_color, capstyle="round")
        layer.set(linewidth=widths[1:][~is_gap] + extra_width, zorder=2, gid=gid)
        ax.add_collection(layer)
    if is_gap.any():
        gaps = LineCollection(list(segments[is_gap]), colors=color, gid="gaps", **_GAP_STYLE)
        ax.add_collection(gaps)
    style: dict[str, Any] = {
        "facecolor": color,
        "edgecolor": outline_color,
        "linewidth": _OUTLINE_WIDTH,
        "zorder": 3,
    }
    ax.scatter(coordinates[0, 0], coordinates[0, 1], s=22, **style)

    # The last step alone is too noisy to give the direction.
    extent = np.array([length or 1 for length in ax.dataLim.size])
    end = coordinates[-1]
    distances = np.linalg.norm((coordinates - end) / extent, axis=1)
    if distances.max() > 0:
        index = np.flatnonzero(distances >= min(_DIRECTION_SPAN, distances.max()))[-1]
        direction = (end - coordinates[index]) / distances[index]
        arrowhead = FancyArrowPatch(
            tuple(end),
            tuple(end + 0.03 * direction),
            arrowstyle="-|>,head_length=0.5,head_width=0.27",
            mutation_scale=10 + 3 * widths[-1],
            shrinkA=0,
            shrinkB=0,
            **style,
        )
        ax.add_patch(arrowhead)

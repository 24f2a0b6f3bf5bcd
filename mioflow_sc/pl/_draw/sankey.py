"""Sankey diagrams: columns of nodes joined by ribbons."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.collections import PolyCollection
from matplotlib.patches import Patch
from matplotlib.patheffects import withStroke

from mioflow_sc.pl._draw.colors import BLACK

if TYPE_CHECKING:
    from collections.abc import Sequence

    from matplotlib.axes import Axes

    from mioflow_sc.pl._draw.legends import LegendEntry

_TOTAL_SPACING = 0.15  # the fraction of the axis height that lies between the nodes of a column
_NODE_WIDTH = 0.025  # as a fraction of the distance from the first column to the last
_FONT_SIZE = 8
_AMBIGUOUS_STYLE: dict[str, Any] = {
    "facecolor": "none",
    "edgecolor": (BLACK, 0.6),
    "hatch": "////",
    "linewidth": 0.4,
}


@dataclass(frozen=True)
class SankeyColumn:
    """The nodes at one x position, from top to bottom.

    `sizes` has the same scale in all columns. Nodes of size zero and empty labels are not drawn.
    """

    position: float
    sizes: np.ndarray  #: shape (n_nodes,)
    labels: Sequence[str]
    colors: Sequence[str]


def draw_sankey(
    ax: Axes,
    columns: Sequence[SankeyColumn],
    flows: Sequence[np.ndarray],
    is_ambiguous: Sequence[np.ndarray] | None = None,
) -> None:
    """Draw `columns`, which are in ascending position, with an x tick for each.

    `flows[i][a, b]` goes from node `a` of column `i` to node `b` of column `i + 1`, in the color of
    `a`, and is hatched if `is_ambiguous[i][a, b]`. The ribbons on each side of a node divide its
    height in proportion to their flows.
    """
    positions = [column.position for column in columns]
    span = (positions[-1] - positions[0]) or 1.0
    width = min(_NODE_WIDTH * span, 0.4 * np.diff(positions).min(initial=span))
    scale = (1 - _TOTAL_SPACING) / max(column.sizes.sum() for column in columns)
    heights = [scale * column.sizes for column in columns]
    tops = [_compute_node_tops(column_heights) for column_heights in heights]

    for i, flow in enumerate(flows):
        sources, targets = np.nonzero(flow)
        left = _compute_ribbon_edges(flow, tops[i], heights[i])[:, sources, targets]
        right = _compute_ribbon_edges(flow.T, tops[i + 1], heights[i + 1])[:, targets, sources]
        ribbons = _build_ribbons(
            positions[i] + width / 2, positions[i + 1] - width / 2, left, right
        )
        colors = [columns[i].colors[source] for source in sources.tolist()]
        ax.add_collection(
            PolyCollection(list(ribbons), facecolors=colors, alpha=0.45, linewidths=0)
        )
        if is_ambiguous is not None and (mask := is_ambiguous[i][sources, targets]).any():
            hatched = PolyCollection(list(ribbons[mask]), gid="ambiguous", **_AMBIGUOUS_STYLE)
            ax.add_collection(hatched)
    for column, top, height in zip(columns, tops, heights, strict=True):
        nodes = np.flatnonzero(height)
        colors = [column.colors[node] for node in nodes.tolist()]
        ax.bar(column.position, height[nodes], width, top[nodes], color=colors, linewidth=0)
        _label_nodes(ax, column, top + height / 2, column.position + width / 2)

    ax.set(xlim=(positions[0] - width, positions[-1] + width), ylim=(1.01, -0.01), yticks=[])
    ax.set_xticks(positions, [f"{position:g}" for position in positions])
    ax.grid(visible=False)
    ax.spines[:].set_visible(False)


def make_ambiguous_entry() -> LegendEntry:
    """Return the legend entry of a hatched ribbon."""
    return "May be selection", Patch(**_AMBIGUOUS_STYLE)


def _compute_node_tops(heights: np.ndarray) -> np.ndarray:
    """Return the top of each node, in a column centered between 0 and 1."""
    spacing = _TOTAL_SPACING / max(int(np.count_nonzero(heights)) - 1, 3)
    strides = heights + spacing * (heights > 0)
    return np.cumsum(strides) - strides + (1 - strides.sum() + spacing) / 2


def _compute_ribbon_edges(flow: np.ndarray, tops: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """Return each ribbon's upper and lower edge at the node of its row, shape (2, *flow.shape)."""
    totals = flow.sum(axis=1, keepdims=True)
    thickness = heights[:, None] * flow / np.where(totals > 0, totals, 1)
    lower = tops[:, None] + np.cumsum(thickness, axis=1)
    return np.stack([lower - thickness, lower])


def _build_ribbons(start: float, stop: float, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Join the edges `left` and `right`, shape (2, n_ribbons), with smoothstep curves.

    Returns polygons of shape (n_ribbons, n_vertices, 2).
    """
    t = np.linspace(0, 1, 32)
    upper, lower = left[..., None] + (right - left)[..., None] * t**2 * (3 - 2 * t)
    x = start + (stop - start) * np.r_[t, t[::-1]]
    y = np.hstack([upper, lower[:, ::-1]])
    return np.stack(np.broadcast_arrays(x, y), axis=-1)


def _label_nodes(ax: Axes, column: SankeyColumn, centers: np.ndarray, x: float) -> None:
    """Label nodes in order of decreasing size, skipping labels that would overlap."""
    line_height = 1.1 * _FONT_SIZE / 72 * ax.figure.dpi / ax.bbox.height
    occupied: list[float] = []
    for node in np.argsort(-column.sizes, kind="stable"):
        overlaps = any(abs(centers[node] - center) < line_height for center in occupied)
        if column.sizes[node] > 0 and column.labels[node] and not overlaps:
            occupied.append(centers[node])
            ax.annotate(
                column.labels[node],
                (x, centers[node]),
                xytext=(3, 0),
                textcoords="offset points",
                va="center",
                fontsize=_FONT_SIZE,
                parse_math=False,
                path_effects=[withStroke(linewidth=2, foreground="white")],
            )

"""One line for each category over time, with a panel for each condition."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.lines import Line2D

from mioflow_sc.pl._draw.axes import create_axes, set_labels, set_time_axis

if TYPE_CHECKING:
    from collections.abc import Iterable

    from matplotlib.axes import Axes

    from mioflow_sc._adata.inputs.design import Condition, Design
    from mioflow_sc.pl._draw.legends import LegendEntry


def create_condition_axes(
    design: Design, conditions: list[Condition], ax: Axes | Iterable[Axes] | None, y_label: str
) -> list[Axes]:
    """Return a labeled panel with a time axis for each of `conditions`."""
    axes = create_axes(len(conditions), ax, ncols=3, size=(4.0, 3.0))
    for panel, condition in zip(axes, conditions, strict=True):
        set_labels(panel, title=condition.name if design.condition_key else None, y=y_label)
        panel.update_datalim(np.c_[condition.time_points, 0 * condition.time_points])
        panel.autoscale_view()
        set_time_axis(panel, design.axis, condition.time_points)
    return axes


def compute_offsets(n_categories: int, time_points: np.ndarray) -> np.ndarray:
    """Return x offsets that separate the categories at one time, shape (n_categories,)."""
    return 0.4 * np.diff(time_points).min() * ((np.arange(n_categories) + 0.5) / n_categories - 0.5)


def make_line_entries(colors: dict[str, str]) -> list[LegendEntry]:
    """Return a legend entry for each category."""
    return [(name, Line2D([], [], color=color)) for name, color in colors.items()]

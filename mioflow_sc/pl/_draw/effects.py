"""Horizontal bars of effect sizes, with their intervals."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from mioflow_sc.core.genes.jackknife import FALSE_DISCOVERY_RATE
from mioflow_sc.pl._draw.colors import BLACK, GRAY
from mioflow_sc.pl._draw.legends import LegendEntry, add_legend

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


def draw_effects(ax: Axes, rows: pd.DataFrame, color: str, table: pd.DataFrame) -> None:
    """Draw a bar for each of `rows`, on an x scale that fits the whole `table`."""
    y = np.arange(len(rows))
    fills = [color] * len(rows)
    if "significant" in rows:
        fills = [color if is_significant else "none" for is_significant in rows["significant"]]
        ax.hlines(y, rows["ci_lower"], rows["ci_upper"], BLACK, lw=0.8, zorder=3, gid="interval")
    ax.barh(y, rows["effect"], color=fills, edgecolor=color, linewidth=0.8)
    ax.axvline(0, color=BLACK, linewidth=0.8)
    extent = table.filter(["effect", "ci_lower", "ci_upper"]).to_numpy()
    ax.update_datalim([(np.nanmin(extent), 0), (np.nanmax(extent), 0)])
    ax.autoscale_view()
    ax.set_ylim(len(rows) - 0.4, -0.6)
    ax.set_yticks(y, rows["gene"], fontsize="small", parse_math=False)


def add_effect_legend(ax: Axes, table: pd.DataFrame) -> None:
    """Explain the intervals and the hollow bars, if `table` has any."""
    if "significant" not in table:
        return
    entries: list[LegendEntry] = [("95% interval", Line2D([], [], color=BLACK, lw=0.8))]
    if not table["significant"].all():
        label = f"Not significant\n(FDR {FALSE_DISCOVERY_RATE:.0%})"
        entries.append((label, Patch(fc="none", ec=GRAY)))
    add_legend(ax, entries)

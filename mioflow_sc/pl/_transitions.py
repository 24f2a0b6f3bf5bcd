from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.patches import Patch

from mioflow_sc import get
from mioflow_sc._adata.store.fates import read_fates
from mioflow_sc._adata.store.flow import FLOW_KEY
from mioflow_sc._analysis.fitted_model import load_model
from mioflow_sc._api import public_function
from mioflow_sc.pl._draw.arguments import Labels, select_conditions
from mioflow_sc.pl._draw.axes import create_axes, get_top_right_axes, set_labels, set_time_axis
from mioflow_sc.pl._draw.colors import get_category_colors
from mioflow_sc.pl._draw.legends import LegendEntry, add_legend
from mioflow_sc.pl._draw.output import Save, finalize_figure, squeeze_axes
from mioflow_sc.pl._draw.sankey import SankeyColumn, draw_sankey, make_ambiguous_entry

if TYPE_CHECKING:
    from collections.abc import Iterable

    import pandas as pd
    from anndata import AnnData
    from matplotlib.axes import Axes


@public_function
def transitions(
    adata: AnnData,
    *,
    arm: Labels | None = None,
    min_probability: float = 0.02,
    key: str = FLOW_KEY,
    ax: Axes | Iterable[Axes] | None = None,
    show: bool | None = None,
    save: Save = None,
) -> Axes | list[Axes] | None:
    """Plot the transitions between groups over time as a Sankey diagram for each arm.

    A bar is the observed fraction of a group at a time point. A ribbon is its descendants, and
    widens or narrows with their fraction of the population. A ribbon is hatched if
    :func:`~mioflow_sc.get.transitions` flags it as `ambiguous`.

    Parameters
    ----------
    adata
        Annotated data, after :func:`~mioflow_sc.tl.fates`, which defines the groups.
    arm
        The arms (conditions) to draw; None selects all.
    min_probability
        Omit a ribbon that is less than this fraction of both its source and its target.
    key
        The `key_added` of :func:`~mioflow_sc.tl.mioflow`.
    ax
        The axes to draw in, one for each arm.
    show
        Whether to show the figure. None follows `scanpy.settings.autoshow`, unless `ax` is given.
    save
        True saves the figure as `transitions` in `scanpy.settings.figdir`. A string is appended to
        that name, and its extension selects the format. A :class:`~pathlib.Path` is used unchanged.
        None follows `scanpy.settings.autosave`.

    Returns
    -------
    None if the figure is shown; otherwise the axes, as a list if there are several.

    Examples
    --------
    >>> mf.tl.fates(adata, "cell_type")
    >>> ax = mf.pl.transitions(adata, show=False)
    """
    if not 0 <= min_probability < 1:
        raise ValueError(f"Expected `min_probability` in [0, 1), found {min_probability}.")
    design = load_model(adata, key).design
    groupby = read_fates(adata, key).groupby
    conditions = select_conditions(design, arm)
    table = get.transitions(adata, key=key)
    colors = get_category_colors(adata, groupby, list(table["source"].cat.categories))

    axes = create_axes(len(conditions), ax, ncols=2, size=(5.0, 3.2))
    has_ambiguous = False
    for panel, condition in zip(axes, conditions, strict=True):
        intervals = [rows for _, rows in table[table["arm"] == condition.name].groupby("time")]
        sizes = [_pivot_column(rows, "source_share").max(axis=1) for rows in intervals]
        sizes.append(_pivot_column(intervals[-1], "target_share").max(axis=0))
        columns = [
            SankeyColumn(time, fractions, [""] * len(colors), list(colors.values()))
            for time, fractions in zip(condition.time_points, sizes, strict=True)
        ]
        flows = [_compute_flows(rows, min_probability) for rows in intervals]
        is_ambiguous = [_pivot_column(rows, "ambiguous") > 0 for rows in intervals]
        has_ambiguous |= bool(np.any(flows, where=is_ambiguous))
        draw_sankey(panel, columns, flows, is_ambiguous)
        set_time_axis(panel, design.axis, condition.time_points)
        title = condition.name if design.condition_key else None
        set_labels(panel, title=title, y="Fraction of cells")
    entries: list[LegendEntry] = [(name, Patch(color=color)) for name, color in colors.items()]
    if has_ambiguous:
        entries.append(make_ambiguous_entry())
    add_legend(get_top_right_axes(axes), entries, title=groupby)
    return squeeze_axes(finalize_figure(axes, "transitions", ax=ax, show=show, save=save))


def _pivot_column(interval: pd.DataFrame, column: str) -> np.ndarray:
    """Return `interval[column]` with shape (n_sources, n_targets), and zero for absent pairs."""
    sources = interval["source"].cat
    targets = interval["target"].cat
    values = np.zeros((len(sources.categories), len(targets.categories)))
    values[sources.codes, targets.codes] = interval[column]
    return values


def _compute_flows(interval: pd.DataFrame, min_probability: float) -> np.ndarray:
    """Return the flow matrix of `interval`, with flows below `min_probability` set to zero."""
    flows = _pivot_column(interval, "share")
    thresholds = min_probability * np.minimum.outer(flows.sum(axis=1), flows.sum(axis=0))
    return np.where(flows >= thresholds, flows, 0)

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from matplotlib.lines import Line2D

from mioflow_sc import get
from mioflow_sc._adata.store.fates import read_fates
from mioflow_sc._adata.store.flow import FLOW_KEY
from mioflow_sc._analysis.fitted_model import load_model
from mioflow_sc._api import public_function
from mioflow_sc.pl._draw.arguments import Labels, select_conditions
from mioflow_sc.pl._draw.axes import format_time_unit, get_top_right_axes, share_limits
from mioflow_sc.pl._draw.colors import GRAY, LIGHT_GRAY, get_category_colors
from mioflow_sc.pl._draw.legends import add_legend
from mioflow_sc.pl._draw.output import Save, finalize_figure, squeeze_axes
from mioflow_sc.pl._draw.series import compute_offsets, create_condition_axes, make_line_entries

if TYPE_CHECKING:
    from collections.abc import Iterable

    from anndata import AnnData
    from matplotlib.axes import Axes

_RANGE_STYLE: dict[str, Any] = {"linewidth": 5, "alpha": 0.3}


@public_function
def growth_rates(
    adata: AnnData,
    *,
    arm: Labels | None = None,
    key: str = FLOW_KEY,
    ax: Axes | Iterable[Axes] | None = None,
    show: bool | None = None,
    save: Save = None,
) -> Axes | list[Axes] | None:
    """Plot the growth rate of each group in each interval, with a panel for each arm.

    A point is a `rate` of :func:`~mioflow_sc.get.growth_rates`, drawn at the middle of its
    interval. The thin line is its confidence interval, if `tl.fates` had `n_resamples`, and the
    wide bar is the range over the two growth models.

    Parameters
    ----------
    adata
        Annotated data, after :func:`~mioflow_sc.tl.fates`, which defines the groups.
    arm
        The arms (conditions) to draw; None selects all.
    key
        The `key_added` of :func:`~mioflow_sc.tl.mioflow`.
    ax
        The axes to draw in, one for each arm.
    show
        Whether to show the figure. None follows `scanpy.settings.autoshow`, unless `ax` is given.
    save
        True saves the figure as `growth_rates` in `scanpy.settings.figdir`. A string is appended to
        that name, and its extension selects the format. A :class:`~pathlib.Path` is used unchanged.
        None follows `scanpy.settings.autosave`.

    Returns
    -------
    None if the figure is shown; otherwise the axes, as a list if there are several.

    Examples
    --------
    >>> mf.tl.fates(adata, "cell_type")
    >>> ax = mf.pl.growth_rates(adata, show=False)
    """
    record = load_model(adata, key).record
    design = record.design
    groupby = read_fates(adata, key).groupby
    conditions = select_conditions(design, arm)
    table = get.growth_rates(adata, key=key)
    colors = get_category_colors(adata, groupby, list(table["group"].cat.categories))

    label = "Growth rate" if record.true_sizes else "Relative enrichment"
    axes = create_condition_axes(
        design, conditions, ax, f"{label}\n(per {format_time_unit(design.axis)})"
    )
    for panel, condition in zip(axes, conditions, strict=True):
        panel.axhline(0, color=LIGHT_GRAY, linewidth=0.8, zorder=0)
        offsets = compute_offsets(len(colors), condition.time_points)
        for (name, color), offset in zip(colors.items(), offsets, strict=True):
            rows = table[(table["arm"] == condition.name) & (table["group"] == name)]
            times = (rows["time"] + rows["next_time"]) / 2 + offset
            panel.vlines(times, rows["rate_min"], rows["rate_max"], color=color, **_RANGE_STYLE)
            intervals = rows.assign(x=times).dropna()
            panel.vlines(
                intervals["x"],
                intervals["ci_lower"],
                intervals["ci_upper"],
                color=color,
                linewidth=1.2,
            )
            panel.plot(times, rows["rate"], color=color, marker="o", markersize=4, linestyle="")
    share_limits(axes)

    entries = make_line_entries(colors)
    entries.append(("Range over growth models", Line2D([], [], color=GRAY, **_RANGE_STYLE)))
    if table["ci_lower"].notna().any():
        entries.append(("95% confidence interval", Line2D([], [], color=GRAY, linewidth=1.2)))
    add_legend(get_top_right_axes(axes), entries, title=groupby)
    return squeeze_axes(finalize_figure(axes, "growth_rates", ax=ax, show=show, save=save))

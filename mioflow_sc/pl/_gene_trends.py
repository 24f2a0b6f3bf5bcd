from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from mioflow_sc._adata.inputs.expression import Genes
from mioflow_sc._adata.store.flow import FLOW_KEY
from mioflow_sc._analysis.features import select_features
from mioflow_sc._analysis.fitted_model import End, load_model
from mioflow_sc._analysis.gene_trends import tabulate_trends
from mioflow_sc._analysis.measured_means import measure_conditions, tabulate_means
from mioflow_sc._api import public_function
from mioflow_sc.pl._draw.arguments import Count, Labels, select_conditions
from mioflow_sc.pl._draw.axes import (
    check_panel_count,
    create_axes,
    get_top_right_axes,
    set_labels,
    set_time_axis,
)
from mioflow_sc.pl._draw.colors import BLACK, GRAY, WARNING_COLOR, get_category_colors
from mioflow_sc.pl._draw.legends import (
    LegendEntry,
    add_legend,
    make_legend_header,
    make_marker_entry,
)
from mioflow_sc.pl._draw.lineages import MIN_RELIABLE_PATHS, format_lineage_label
from mioflow_sc.pl._draw.output import Save, finalize_figure

if TYPE_CHECKING:
    from collections.abc import Iterable

    import pandas as pd
    from anndata import AnnData
    from matplotlib.axes import Axes

_MAX_DEFAULT_BANDS = 4
_HATCH = "/////"
_MAX_TITLE_LENGTH = 28  # in characters


@public_function
def gene_trends(
    adata: AnnData,
    genes: Genes,
    *,
    groupby: str | None = None,
    at: End = "end",
    arm: Labels | None = None,
    spread: bool | None = None,
    gene_symbols: str | None = None,
    ncols: Count | None = None,
    key: str = FLOW_KEY,
    ax: Axes | Iterable[Axes] | None = None,
    show: bool | None = None,
    save: Save = None,
) -> list[Axes] | None:
    """Plot gene expression along the trajectories, with a panel for each gene.

    The line is the mean, which passes through the measured means, and the hatched band is its 95%
    confidence band. The shaded band is the 10th to 90th percentile of the paths. A group of fewer
    than 20 paths is dashed, has no shaded band, and its hatched band is clipped to the y range of
    the other groups. Points are measured means, one for each replicate after a fit with
    `sample_key`, and with `groupby` for each lineage.

    R² is the fraction of the variance between cells that their state explains. A panel is marked
    "poor fit" if the state does not support the shape of a solid line between observed times (see
    :func:`~mioflow_sc.get.gene_trends`).

    Parameters
    ----------
    adata
        Annotated data, after :func:`~mioflow_sc.tl.decode_genes`.
    genes
        One name or several: genes, numeric columns of `obs`, or columns of a table in `obsm`.
    groupby
        A column of `obs` that splits the paths into lineages. Each arm then gets its own panel.
    at
        Whether a path is assigned the group of the cells nearest its `"end"` or its `"start"`.
    arm
        The arms (conditions) to draw; None selects all.
    spread
        Whether to shade the percentile band. None draws both bands for up to four lines in a
        panel, and neither for more.
    gene_symbols
        The column of `var` that holds the names in `genes`, if not the index.
    ncols
        The number of panels in a row.
    key
        The `key_added` of :func:`~mioflow_sc.tl.mioflow`.
    ax
        The axes to draw in, one for each panel.
    show
        Whether to show the figure. None follows `scanpy.settings.autoshow`, unless `ax` is given.
    save
        True saves the figure as `gene_trends` in `scanpy.settings.figdir`. A string is appended to
        that name, and its extension selects the format. A :class:`~pathlib.Path` is used unchanged.
        None follows `scanpy.settings.autosave`.

    Returns
    -------
    None if the figure is shown; otherwise a list of axes, ordered by gene and then by arm.

    See Also
    --------
    mioflow_sc.get.gene_trends, mioflow_sc.get.observed_means : The plotted values.

    Examples
    --------
    >>> axes = mf.pl.gene_trends(adata, ["Stem1", "Wave5"], groupby="cell_type", show=False)
    >>> len(axes)
    2
    """
    fit = load_model(adata, key)
    design = fit.design
    conditions = [condition.name for condition in select_conditions(design, arm)]
    features = select_features(fit, key, genes, gene_symbols)
    names = features.names
    groupby = None if groupby == design.condition_key else groupby
    panel_conditions = [conditions] if groupby is None else [[name] for name in conditions]
    n_per_gene = len(panel_conditions)
    check_panel_count(len(names) * n_per_gene, "genes")

    measurements = measure_conditions(features, key, groupby, at)
    trends = tabulate_trends(features, measurements)
    trends = trends[trends["arm"].isin(conditions)]
    observed = tabulate_means(features, measurements)

    line_column = "arm" if groupby is None else "group"
    color_key = groupby or design.condition_key
    colors = get_category_colors(adata, color_key, list(trends[line_column].unique()))
    has_several_lines = groupby is not None or len(conditions) > 1
    has_bands = spread is not None or len(colors) <= _MAX_DEFAULT_BANDS
    spread = has_bands if spread is None else spread
    band_alpha = min(0.2, 0.45 / len(colors)) if spread else 0

    if ncols is None:
        ncols = n_per_gene if n_per_gene > 1 else 3 if len(names) in (5, 6, 9) else 4
    axes = create_axes(len(names) * n_per_gene, ax, ncols=ncols, size=(3.0, 2.6))
    for index, panel in enumerate(axes):
        gene = names[index // n_per_gene]
        arms = panel_conditions[index % n_per_gene]
        lines, points = (
            table[(table["gene"] == gene) & table["arm"].isin(arms)] for table in (trends, observed)
        )
        is_reliable = lines["n_paths"] >= min(MIN_RELIABLE_PATHS, lines["n_paths"].max())
        for name, line in lines.groupby(line_column, sort=False, observed=True):
            if has_bands:
                autoscale = is_reliable[line.index].all()
                _draw_bands(panel, line, colors[str(name)], band_alpha, autoscale=autoscale)
            _draw_mean(panel, line, colors[str(name)])
        for name, arm_points in points.groupby("arm", sort=False, observed=True):
            fills = np.full(len(arm_points), BLACK)
            if has_several_lines:
                fills[:] = [colors.get(label, GRAY) for label in arm_points[line_column]]
            if line_column == "arm":  # Baseline cells belong to every arm.
                fills[np.isin(arm_points["time"], design.get_arm(name).shared_times)] = BLACK
            x, y = arm_points["time"], arm_points["mean"]
            panel.scatter(x, y, 20, fills, ec="white", lw=0.5, zorder=3, gid="observed")
        set_time_axis(panel, design.axis, points["time"].to_numpy())
        if ax is not None or index % ncols == 0 or len(set(features.units)) > 1:
            set_labels(panel, y=features.units[index // n_per_gene])
        title = f"{gene}, {arms[0]}" if design.condition_key and len(arms) == 1 else gene
        _set_title(panel, title, lines["r2"].iloc[0], is_poor=lines["poor_fit"][is_reliable].any())
        if index % n_per_gene:
            panel.sharey(axes[index - 1])
            panel.autoscale_view()

    entries = _make_line_entries(trends, line_column, colors) if has_several_lines else []
    key_color = GRAY if entries else colors[conditions[0]]
    entries += _make_style_entries(trends, key_color, spread=spread)
    if has_bands:
        hatched = Patch(fc="none", ec=key_color, hatch=_HATCH, lw=0.4)
        entries.append(("95% band of the mean", hatched))
    points_label = "Observed, by replicate" if design.sample_key else "Observed mean"
    entries.append(make_marker_entry(points_label, BLACK))
    legend_title = f"{groupby} at the {at}" if groupby else color_key if has_several_lines else None
    add_legend(get_top_right_axes(axes), entries, title=legend_title)
    return finalize_figure(axes, "gene_trends", ax=ax, show=show, save=save)


def _draw_bands(
    ax: Axes, line: pd.DataFrame, color: str, band_alpha: float, *, autoscale: bool
) -> None:
    """Draw the bands of one line, which extend the axis limits only if `autoscale` is True.

    `band_alpha=0` omits the percentile band.
    """
    data_limits = ax.dataLim.frozen()
    times = line["time"]
    if band_alpha and line["n_paths"].iloc[0] >= MIN_RELIABLE_PATHS:
        limits = line["lower"], line["upper"]
        ax.fill_between(times, *limits, color=color, alpha=band_alpha, lw=0, gid="spread")
    limits = line["model_lower"], line["model_upper"]
    ax.fill_between(times, *limits, fc="none", ec=(color, 0.55), hatch=_HATCH, lw=0.5, gid="model")
    if not autoscale:
        ax.dataLim.set(data_limits)


def _draw_mean(ax: Axes, line: pd.DataFrame, color: str) -> None:
    """Draw the mean of one line, dashed if it has fewer than `MIN_RELIABLE_PATHS` paths."""
    width, style = (1.8, "-") if line["n_paths"].iloc[0] >= MIN_RELIABLE_PATHS else (1, "--")
    ax.plot(line["time"], line["mean"], color=color, lw=width, ls=style)


def _set_title(ax: Axes, title: str, r2: float, *, is_poor: bool) -> None:
    """Set `title` at the left and the fit summary at the right, on two lines if they are long."""
    summary = f"R² {max(r2, 0):.2f}{', poor fit' if is_poor else ''}"
    if len(title) + 0.7 * len(summary) > _MAX_TITLE_LENGTH:
        title += "\n"
    ax.set_title(title, loc="left", parse_math=False)
    ax.set_title(summary, loc="right", fontsize="small", color=WARNING_COLOR if is_poor else GRAY)


def _make_line_entries(
    trends: pd.DataFrame, line_column: str, colors: dict[str, str]
) -> list[LegendEntry]:
    """Return a legend entry for each group or condition, followed by a separator."""
    entries: list[LegendEntry] = []
    for name, color in colors.items():
        n_paths = trends.loc[trends[line_column] == name, "n_paths"].max()
        handle = Line2D([], [], color=color, ls="-" if n_paths >= MIN_RELIABLE_PATHS else "--")
        entries.append((format_lineage_label(name, n_paths), handle))
    return [*entries, make_legend_header()]


def _make_style_entries(trends: pd.DataFrame, color: str, *, spread: bool) -> list[LegendEntry]:
    """Return a legend entry for each line style in use, and for the percentile band."""
    is_reliable = trends["n_paths"] >= MIN_RELIABLE_PATHS
    entries: list[LegendEntry] = [("Mean", Line2D([], [], color=color, lw=1.8))]
    if not is_reliable.all():
        dashed = Line2D([], [], color=color, lw=1, ls="--")
        entries.append((f"Under {MIN_RELIABLE_PATHS} paths", dashed))
    if spread and is_reliable.any():
        entries.append(("10th to 90th\npercentile of paths", Patch(fc=color, alpha=0.25, lw=0)))
    return entries

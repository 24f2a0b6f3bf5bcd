from __future__ import annotations

from typing import TYPE_CHECKING

from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from mioflow_sc import get
from mioflow_sc._adata.store.flow import FLOW_KEY
from mioflow_sc._adata.store.gene_tables import read_modules
from mioflow_sc._analysis.fitted_model import load_model
from mioflow_sc._api import public_function
from mioflow_sc.pl._draw.arguments import Count, Labels, select_conditions
from mioflow_sc.pl._draw.axes import (
    check_panel_count,
    create_axes,
    get_top_right_axes,
    set_labels,
    set_time_axis,
    share_limits,
)
from mioflow_sc.pl._draw.colors import GRAY, get_category_colors
from mioflow_sc.pl._draw.legends import LegendEntry, add_legend
from mioflow_sc.pl._draw.output import Save, finalize_figure

if TYPE_CHECKING:
    from collections.abc import Iterable

    from anndata import AnnData
    from matplotlib.axes import Axes


@public_function
def gene_modules(
    adata: AnnData,
    *,
    arm: Labels | None = None,
    gene_symbols: str | None = None,
    ncols: Count = 4,
    key: str = FLOW_KEY,
    ax: Axes | Iterable[Axes] | None = None,
    show: bool | None = None,
    save: Save = None,
) -> list[Axes] | None:
    """Plot the mean standardized trend of each module, titled with its most typical gene.

    The band is the 10th to 90th percentile of the module's genes. Modules that were computed with
    `groupby` have a panel for each arm, with a line for each lineage.

    Parameters
    ----------
    adata
        Annotated data, after :func:`~mioflow_sc.tl.gene_modules`.
    arm
        The arms (conditions) to draw; None selects all.
    gene_symbols
        The column of `var` that holds the gene names, if not the index.
    ncols
        The number of panels in a row.
    key
        The `key_added` of :func:`~mioflow_sc.tl.mioflow`.
    ax
        The axes to draw in, one for each panel.
    show
        Whether to show the figure. None follows `scanpy.settings.autoshow`, unless `ax` is given.
    save
        True saves the figure as `gene_modules` in `scanpy.settings.figdir`. A string is
        appended to that name, and its extension selects the format. A :class:`~pathlib.Path` is
        used unchanged. None follows `scanpy.settings.autosave`.

    Returns
    -------
    None if the figure is shown; otherwise a list of axes, ordered by module and then by arm.

    Examples
    --------
    >>> mf.tl.gene_modules(adata, n_modules=3)
    >>> len(mf.pl.gene_modules(adata, show=False))
    3
    """
    members = get.gene_modules(adata, gene_symbols=gene_symbols, key=key)
    design = load_model(adata, key).design
    record = read_modules(adata, key)
    conditions = [condition.name for condition in select_conditions(design, arm)]
    profiles = record.profiles.astype({"arm": str, "group": str})
    profiles = profiles[profiles["arm"].isin(conditions)]
    line_column = "arm" if record.groupby is None else "group"
    color_key = record.groupby or design.condition_key
    colors = get_category_colors(adata, color_key, list(profiles[line_column].unique()))
    has_arm_panels = record.groupby is not None and design.condition_key is not None
    tables = list(profiles.groupby(["module", "arm"] if has_arm_panels else ["module"], sort=False))
    check_panel_count(len(tables), "arm")

    axes = create_axes(len(tables), ax, ncols=ncols, size=(3.0, 2.6))
    for index, (panel, ((module, *condition), table)) in enumerate(zip(axes, tables, strict=True)):
        for name, line in table.groupby(line_column, sort=False):
            color = colors[str(name)]
            panel.fill_between(line["time"], line["lower"], line["upper"], fc=color, alpha=0.15)
            panel.plot(line["time"], line["mean"], color=color, lw=1.8)
        genes = members.loc[members["module"] == module, "gene"]
        heading = ", ".join([f"Module {module}", *condition, f"n = {len(genes):,}"])
        set_labels(panel, title=f"{heading}\ne.g. {genes.iloc[0]}")
        set_time_axis(panel, design.axis)
        if ax is not None or index % ncols == 0:
            set_labels(panel, y="Standardized trend")
    share_limits(axes)
    entries: list[LegendEntry] = []
    if color_key is not None:
        entries += [(name, Line2D([], [], color=color)) for name, color in colors.items()]
    entries.append(("10th to 90th\npercentile of genes", Patch(fc=GRAY, alpha=0.25)))
    add_legend(get_top_right_axes(axes), entries, title=color_key)
    return finalize_figure(axes, "gene_modules", ax=ax, show=show, save=save)

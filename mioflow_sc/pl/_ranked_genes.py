from __future__ import annotations

from typing import TYPE_CHECKING

from mioflow_sc import get
from mioflow_sc._adata.store.flow import FLOW_KEY
from mioflow_sc._adata.store.rankings import ALL_PATHS, Criterion, read_rankings
from mioflow_sc._analysis.fitted_model import load_model
from mioflow_sc._api import public_function
from mioflow_sc._validation import Label
from mioflow_sc.pl._draw.arguments import Count
from mioflow_sc.pl._draw.axes import create_axes, get_top_right_axes, set_labels
from mioflow_sc.pl._draw.colors import GRAY, get_category_colors
from mioflow_sc.pl._draw.effects import add_effect_legend, draw_effects
from mioflow_sc.pl._draw.output import Save, finalize_figure, squeeze_axes

if TYPE_CHECKING:
    from collections.abc import Iterable

    from anndata import AnnData
    from matplotlib.axes import Axes

_EFFECT_LABELS = {
    "change": "Change along the paths",
    "transient": "Peak above both ends",
    "fate": "Early excess over other fates",
    "survival": "Early excess in expanding paths",
}


@public_function
def ranked_genes(
    adata: AnnData,
    by: Criterion = "change",
    *,
    group: Label | None = None,
    arm: Label | None = None,
    n_genes: Count = 15,
    gene_symbols: str | None = None,
    ncols: Count = 4,
    key: str = FLOW_KEY,
    ax: Axes | Iterable[Axes] | None = None,
    show: bool | None = None,
    save: Save = None,
) -> Axes | list[Axes] | None:
    """Plot the effect sizes of the top genes, with a panel for each ranking and one x scale.

    Lines are 95% intervals. The bar of an effect that cannot be distinguished from noise is hollow.

    Parameters
    ----------
    adata
        Annotated data, after :func:`~mioflow_sc.tl.rank_genes`.
    by, group, arm, n_genes, gene_symbols
        As in :func:`~mioflow_sc.get.ranked_genes`.
    ncols
        The number of panels in a row.
    key
        The `key_added` of :func:`~mioflow_sc.tl.mioflow`.
    ax
        The axes to draw in, one for each ranking.
    show
        Whether to show the figure. None follows `scanpy.settings.autoshow`, unless `ax` is given.
    save
        True saves the figure as `ranked_genes` in `scanpy.settings.figdir`. A string is appended to
        that name, and its extension selects the format. A :class:`~pathlib.Path` is used unchanged.
        None follows `scanpy.settings.autosave`.

    Returns
    -------
    None if the figure is shown; otherwise the axes, as a list if there are several.

    Examples
    --------
    >>> mf.tl.rank_genes(adata)
    >>> ax = mf.pl.ranked_genes(adata, n_genes=5, show=False)
    >>> len(ax.patches)
    5
    """
    group, arm = (None if name is None else str(name) for name in (group, arm))
    table = get.ranked_genes(
        adata, by, group=group, arm=arm, n_genes=n_genes, gene_symbols=gene_symbols, key=key
    )
    design = load_model(adata, key).design
    record = read_rankings(adata, key)
    fates = [name for name in table["group"].unique() if name != ALL_PATHS]
    colors = get_category_colors(adata, record.groupby, fates)
    rankings = list(table.groupby(["arm", "group"], sort=False))
    axes = create_axes(len(rankings), ax, ncols=ncols, size=(3.6, 0.17 * table["rank"].max() + 1.2))
    for panel, ((condition, fate), ranking) in zip(axes, rankings, strict=True):
        draw_effects(panel, ranking, colors.get(fate, GRAY), table)
        titles = [condition] if design.condition_key else []
        if fate != ALL_PATHS:
            titles.append(f"to {fate}")
        x_label = f"{_EFFECT_LABELS[by]}\n{record.unit}"
        set_labels(panel, title=", ".join(titles) or "All paths", x=x_label)
    add_effect_legend(get_top_right_axes(axes), table)
    return squeeze_axes(finalize_figure(axes, "ranked_genes", ax=ax, show=show, save=save))

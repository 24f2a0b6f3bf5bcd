from __future__ import annotations

from typing import TYPE_CHECKING

from mioflow_sc import get
from mioflow_sc._adata.store.flow import FLOW_KEY
from mioflow_sc._adata.store.gene_tables import read_lineage_contrasts
from mioflow_sc._analysis.fitted_model import load_model
from mioflow_sc._api import public_function
from mioflow_sc._validation import Label
from mioflow_sc.pl._draw.arguments import Count
from mioflow_sc.pl._draw.axes import create_axes, get_top_right_axes, set_labels, set_time_axis
from mioflow_sc.pl._draw.colors import BLACK, GRAY, get_category_colors
from mioflow_sc.pl._draw.effects import add_effect_legend, draw_effects
from mioflow_sc.pl._draw.output import Save, finalize_figure

if TYPE_CHECKING:
    from collections.abc import Iterable

    from anndata import AnnData
    from matplotlib.axes import Axes


@public_function
def lineage_contrasts(
    adata: AnnData,
    *,
    arm: Label | None = None,
    n_genes: Count = 20,
    gene_symbols: str | None = None,
    key: str = FLOW_KEY,
    ax: Axes | Iterable[Axes] | None = None,
    show: bool | None = None,
    save: Save = None,
) -> list[Axes] | None:
    """Plot how much and when two lineages diverge, for the top genes in order of onset.

    Each arm has two panels: the largest difference with its 95% interval, and the span from the
    onset (a point) to the peak of the difference.

    Parameters
    ----------
    adata
        Annotated data, after :func:`~mioflow_sc.tl.compare_lineages`.
    arm, n_genes, gene_symbols
        As in :func:`~mioflow_sc.get.lineage_contrasts`.
    key
        The `key_added` of :func:`~mioflow_sc.tl.mioflow`.
    ax
        The axes to draw in, two for each arm.
    show
        Whether to show the figure. None follows `scanpy.settings.autoshow`, unless `ax` is given.
    save
        True saves the figure as `lineage_contrasts` in `scanpy.settings.figdir`. A string is
        appended to that name, and its extension selects the format. A :class:`~pathlib.Path` is
        used unchanged. None follows `scanpy.settings.autosave`.

    Returns
    -------
    None if the figure is shown; otherwise a list of axes.

    Examples
    --------
    >>> mf.tl.compare_lineages(adata, "cell_type", group="neuron", reference="muscle")
    >>> len(mf.pl.lineage_contrasts(adata, show=False))
    2
    """
    table = get.lineage_contrasts(
        adata, arm=arm, n_genes=n_genes, gene_symbols=gene_symbols, key=key
    )
    design = load_model(adata, key).design
    record = read_lineage_contrasts(adata, key)
    color = get_category_colors(adata, record.groupby, [record.group])[record.group]
    reference = "the rest" if record.reference is None else record.reference
    conditions = list(table.sort_values("onset_time", kind="stable").groupby("arm"))
    size = (3.3, 0.17 * table["rank"].max() + 1.2)
    axes = create_axes(2 * len(conditions), ax, ncols=2, size=size)
    for left, right, (name, rows) in zip(axes[::2], axes[1::2], conditions, strict=True):
        draw_effects(left, rows, color, table)
        suffix = f", {name}" if design.condition_key else ""
        title = f"{record.group} minus {reference}{suffix}"
        set_labels(left, title=title, x=f"Largest difference\n{record.unit}")

        y = range(len(rows))
        right.hlines(y, rows["onset_time"], rows["peak_time"], GRAY, lw=1)
        fills = [BLACK if is_significant else "white" for is_significant in rows["significant"]]
        right.scatter(rows["onset_time"], y, 18, fills, ec=BLACK, lw=0.8, zorder=3, gid="onset")
        time_points = design.get_arm(name).time_points
        right.update_datalim([(time_points[0], 0), (time_points[-1], 0)])
        right.autoscale_view()
        right.set(ylim=left.get_ylim(), yticks=y, yticklabels=[])
        set_time_axis(right, design.axis, time_points)
        set_labels(right, title="From onset to peak")
    add_effect_legend(get_top_right_axes(axes), table)
    return finalize_figure(axes, "lineage_contrasts", ax=ax, show=show, save=save)

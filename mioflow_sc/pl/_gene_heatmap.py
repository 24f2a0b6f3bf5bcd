from __future__ import annotations

import textwrap
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from mioflow_sc import get
from mioflow_sc._adata.store.flow import FLOW_KEY
from mioflow_sc._analysis.fitted_model import load_model
from mioflow_sc._api import public_function
from mioflow_sc.pl._draw.arguments import Count, Labels, select_conditions
from mioflow_sc.pl._draw.axes import (
    create_axes,
    get_top_right_axes,
    select_evenly,
    set_labels,
    set_time_axis,
)
from mioflow_sc.pl._draw.colors import SEQUENTIAL_CMAP
from mioflow_sc.pl._draw.legends import add_colorbar
from mioflow_sc.pl._draw.lineages import MIN_RELIABLE_PATHS, format_lineage_label
from mioflow_sc.pl._draw.output import Save, finalize_figure, squeeze_axes

if TYPE_CHECKING:
    from collections.abc import Iterable

    from anndata import AnnData
    from matplotlib.axes import Axes

    from mioflow_sc._adata.inputs.expression import Genes

_ROW_HEIGHT = 0.135  # in inches
_MIN_PANEL_HEIGHT = 2.7  # in inches; the length of the color bar's label
_MAX_LABELS = 80
_MAX_TITLE_LENGTH = 28  # in characters; longer titles are wrapped
_N_COLUMNS = 4
_MIN_RELATIVE_EFFECT = 0.2


@public_function
def gene_heatmap(
    adata: AnnData,
    genes: Genes | None = None,
    *,
    n_genes: Count = 40,
    groupby: str | None = None,
    arm: Labels | None = None,
    gene_symbols: str | None = None,
    key: str = FLOW_KEY,
    ax: Axes | Iterable[Axes] | None = None,
    show: bool | None = None,
    save: Save = None,
) -> Axes | list[Axes] | None:
    """Plot mean expression along the trajectories, with genes ordered by peak time.

    Each gene is min-max scaled over all panels, which hides its effect size. A group of fewer than
    20 paths sets neither the scale nor the order, and its title gives its number of paths.

    Parameters
    ----------
    adata
        Annotated data, after :func:`~mioflow_sc.tl.decode_genes`.
    genes
        The genes, or numeric columns of `obs` or `obsm`, to draw. None alternates between the top
        genes by `"change"` and by `"transient"`, and requires :func:`~mioflow_sc.tl.rank_genes`.
    n_genes
        The number of genes if `genes` is None.
    groupby
        A column of `obs`; the paths that end in each group get a panel.
    arm
        The arms (conditions) to draw; None selects all.
    gene_symbols
        The column of `var` that holds the gene names, if not the index.
    key
        The `key_added` of :func:`~mioflow_sc.tl.mioflow`.
    ax
        The axes to draw in, one for each arm and group.
    show
        Whether to show the figure. None follows `scanpy.settings.autoshow`, unless `ax` is given.
    save
        True saves the figure as `gene_heatmap` in `scanpy.settings.figdir`. A string is appended to
        that name, and its extension selects the format. A :class:`~pathlib.Path` is used unchanged.
        None follows `scanpy.settings.autosave`.

    Returns
    -------
    None if the figure is shown; otherwise the axes, as a list if there are several.

    Examples
    --------
    >>> mf.tl.rank_genes(adata)
    >>> ax = mf.pl.gene_heatmap(adata, n_genes=12, show=False)
    >>> len(ax.get_yticklabels())
    12
    """
    design = load_model(adata, key).design
    conditions = [condition.name for condition in select_conditions(design, arm)]
    if genes is None:
        genes = _select_top_genes(adata, conditions, n_genes, gene_symbols, key)
    trends = get.gene_trends(adata, genes, groupby=groupby, gene_symbols=gene_symbols, key=key)
    trends, gene_order = _scale_and_order(trends[trends["arm"].isin(conditions)])

    tables = list(trends.groupby(["arm", "group"], sort=False, observed=True))
    labeled = select_evenly(len(gene_order), _MAX_LABELS)
    size = (3.0 + 0.8 / len(tables), max(_ROW_HEIGHT * len(labeled) + 1, _MIN_PANEL_HEIGHT))
    axes = create_axes(len(tables), ax, ncols=_N_COLUMNS, size=size)
    for index, (panel, ((condition, group), table)) in enumerate(zip(axes, tables, strict=True)):
        values = table.pivot(index="gene", columns="time", values="scaled").loc[gene_order]
        times = values.columns.to_numpy(float)
        x_edges = np.r_[times[0], (times[:-1] + times[1:]) / 2, times[-1]]
        y_edges = np.arange(len(gene_order) + 1) - 0.5
        mesh = panel.pcolormesh(x_edges, y_edges, values, cmap=SEQUENTIAL_CMAP, vmin=0, vmax=1)
        mesh.set_rasterized(True)
        panel.set(ylim=(y_edges[-1], y_edges[0]), yticks=[])
        if ax is not None or index % _N_COLUMNS == 0:
            panel.set_yticks(labeled, gene_order[labeled], fontsize=8, parse_math=False)
        set_time_axis(panel, design.axis, design.get_arm(condition).time_points)
        titles = [str(condition)] if design.condition_key else []
        if groupby:
            titles.append(format_lineage_label(f"to {group}", table["n_paths"].max()))
        set_labels(panel, title=textwrap.fill(", ".join(titles), _MAX_TITLE_LENGTH))
    add_colorbar(get_top_right_axes(axes), mesh, "Mean, scaled for each gene")
    return squeeze_axes(finalize_figure(axes, "gene_heatmap", ax=ax, show=show, save=save))


def _scale_and_order(trends: pd.DataFrame) -> tuple[pd.DataFrame, pd.Index]:
    """Return `trends` with a min-max `scaled` column, and the genes in order of peak time."""
    trends = trends.astype({"gene": object})
    is_reliable = trends["n_paths"] >= MIN_RELIABLE_PATHS
    if not is_reliable.any():
        is_reliable = trends["n_paths"] >= trends["n_paths"].max() / 2
    means = trends[is_reliable].groupby("gene", sort=False)["mean"]
    minimum = trends["gene"].map(means.min())
    scaled = (trends["mean"] - minimum) / (trends["gene"].map(means.max()) - minimum)
    trends = trends.assign(scaled=scaled.fillna(0).clip(0, 1))
    # Ties in peak time, which are common at both ends, are broken by the center of mass.
    reliable = trends[is_reliable]
    centers = (reliable["scaled"] * reliable["time"]).groupby(reliable["gene"]).sum()
    centers /= reliable.groupby("gene")["scaled"].sum()
    peaks = trends.loc[means.idxmax()].set_index("gene").assign(center=centers)
    return trends, peaks.sort_values(["time", "center"]).index


def _select_top_genes(
    adata: AnnData, conditions: list[str], n_genes: int, gene_symbols: str | None, key: str
) -> list[str]:
    """Return `n_genes` genes, interleaving the rankings by change and by transient peak."""
    table = pd.concat(
        get.ranked_genes(adata, by, n_genes=n_genes, gene_symbols=gene_symbols, key=key)
        for by in ("change", "transient")
    )
    table = table[table["arm"].isin(conditions)].reset_index(drop=True)
    # A ranking without real effects holds only noise, so weak genes come last, by effect size.
    magnitudes = table["effect"].abs()
    is_strong = magnitudes >= _MIN_RELATIVE_EFFECT * magnitudes.max()
    order = np.lexsort([-magnitudes, np.where(is_strong, table["rank"], np.inf)])
    return list(table["gene"].iloc[order].unique()[:n_genes])

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

import numpy as np
import pandas as pd
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from mioflow_sc import get
from mioflow_sc._adata.inputs.expression import Genes
from mioflow_sc._adata.lookup import get_indices
from mioflow_sc._adata.store.contrasts import read_contrasts
from mioflow_sc._adata.store.flow import FLOW_KEY
from mioflow_sc._api import public_function
from mioflow_sc._validation import Bounds, Label
from mioflow_sc.pl._draw.arguments import Count
from mioflow_sc.pl._draw.axes import check_panel_count, create_axes, get_top_right_axes, set_labels
from mioflow_sc.pl._draw.colors import BLACK, LIGHT_GRAY
from mioflow_sc.pl._draw.legends import add_legend
from mioflow_sc.pl._draw.output import Save, finalize_figure, squeeze_axes

if TYPE_CHECKING:
    from collections.abc import Iterable

    from anndata import AnnData
    from matplotlib.axes import Axes

_MAX_GENES = 200
#: Table column -> (legend label, color).
_PARTS = {
    "initial": ("Initial difference", LIGHT_GRAY),
    "selection": ("Selection", "#E69F00"),
    "within_lineage": ("Change within lineages", "#56B4E9"),
}


@public_function
def condition_contrasts(
    adata: AnnData,
    genes: Genes | None = None,
    *,
    arm: Label | None = None,
    n_genes: Annotated[int, Bounds(1, _MAX_GENES)] = 20,
    ncols: Count = 3,
    key: str = FLOW_KEY,
    ax: Axes | Iterable[Axes] | None = None,
    show: bool | None = None,
    save: Save = None,
) -> Axes | list[Axes] | None:
    """Plot differences from the reference arm with their intervals, in a panel for each arm.

    Bars split each difference into its parts. A filled marker denotes `pvalue_adj < alpha`.

    Parameters
    ----------
    adata
        Annotated data, after :func:`~mioflow_sc.tl.compare_conditions`.
    genes
        At most 200 of the tested genes. None selects the `n_genes` largest effects of each arm,
        significant ones first.
    arm
        The arm to plot. None plots all compared arms.
    n_genes
        The number of genes in a panel if `genes` is None.
    ncols
        The number of panels in a row.
    key
        The `key_added` of :func:`~mioflow_sc.tl.mioflow`.
    ax
        The axes to draw in, one for each arm.
    show
        Whether to show the figure. None follows `scanpy.settings.autoshow`, unless `ax` is given.
    save
        True saves the figure as `condition_contrasts` in `scanpy.settings.figdir`. A string is
        appended to that name, and its extension selects the format. A :class:`~pathlib.Path` is
        used unchanged. None follows `scanpy.settings.autosave`.

    Returns
    -------
    None if the figure is shown; otherwise the axes, as a list if there are several.

    Examples
    --------
    >>> adata.obs["arm"] = np.resize(["control", "drug"], adata.n_obs)
    >>> mf.tl.mioflow(adata, "day", condition_key="arm")
    >>> mf.tl.compare_conditions(adata, "control")
    >>> mf.pl.condition_contrasts(adata, show=False).get_title()
    'drug vs. control (unit: cell)'
    """
    table = get.condition_contrasts(adata, arm=arm, key=key)
    record = read_contrasts(adata, key)
    table["significant"] = table["pvalue_adj"] < record.alpha
    names = None if genes is None else [genes] if isinstance(genes, str) else list(genes)
    panels = {
        name: _select_rows(rows, names, n_genes)
        for name, rows in table.groupby("arm", observed=True)
    }
    check_panel_count(len(panels), "arm")
    parts = [column for column in _PARTS if table[column].fillna(0).any()]

    height = 0.19 * max(map(len, panels.values())) + 1.3
    axes = create_axes(len(panels), ax, ncols=ncols, size=(4.0, height))
    for panel, (name, rows) in zip(axes, panels.items(), strict=True):
        _draw_contrasts(panel, rows, parts)
        title = f"{name} vs. {record.reference} (unit: {rows['unit'].iloc[0]})"
        set_labels(panel, title=title, x="Largest difference in mean")
    entries = [
        (f"Effect, {100 * (1 - record.alpha):g}% interval", _make_marker(BLACK)),
        (f"Not significant at FDR {record.alpha:g}", _make_marker("white")),
        *((_PARTS[part][0], Patch(facecolor=_PARTS[part][1])) for part in parts),
    ]
    add_legend(get_top_right_axes(axes), entries)
    return squeeze_axes(finalize_figure(axes, "condition_contrasts", ax=ax, show=show, save=save))


def _select_rows(table: pd.DataFrame, genes: list[str] | None, n_genes: int) -> pd.DataFrame:
    """Return the rows of one arm to plot, from top to bottom."""
    if genes is None:
        order = np.lexsort((-table["effect"].abs(), ~table["significant"]))
        return table.iloc[order[:n_genes]].sort_values("effect", ascending=False)
    if not 1 <= len(genes) <= _MAX_GENES:
        raise ValueError(f"Expected 1 to {_MAX_GENES} names in `genes`, found {len(genes):,}.")
    hint = "Give the genes distinct names."
    return table.iloc[get_indices(genes, pd.Index(table["gene"]), "the tested genes", hint)]


def _draw_contrasts(ax: Axes, rows: pd.DataFrame, parts: list[str]) -> None:
    y = np.arange(len(rows))
    # Positive and negative parts are stacked separately, so that no bar hides another.
    positive_end, negative_end = np.zeros((2, len(rows)))
    for part in parts:
        values = rows[part].to_numpy()
        left = np.where(values >= 0, positive_end, negative_end)
        ax.barh(y, values, 0.75, left, color=_PARTS[part][1])
        positive_end += values.clip(min=0)
        negative_end += values.clip(max=0)
    ax.use_sticky_edges = False
    ax.axvline(0, color=BLACK, linewidth=0.8)
    ax.hlines(y, rows["ci_lower"], rows["ci_upper"], color=BLACK, linewidth=1)
    fills = [BLACK if is_significant else "white" for is_significant in rows["significant"]]
    ax.scatter(rows["effect"], y, 16, fills, edgecolors=BLACK, linewidths=0.8, zorder=3)
    ax.set_ylim(len(rows) - 0.4, -0.6)
    ax.set_yticks(y, rows["gene"], fontsize="small", parse_math=False)


def _make_marker(fill: str) -> Line2D:
    return Line2D([], [], color=BLACK, linewidth=1, marker="o", markersize=4, markerfacecolor=fill)

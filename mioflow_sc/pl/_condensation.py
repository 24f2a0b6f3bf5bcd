from __future__ import annotations

from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.patches import Patch

from mioflow_sc._adata.inputs.obs import read_groups
from mioflow_sc._adata.lookup import make_key_error
from mioflow_sc._adata.store.condensation import read_hierarchy
from mioflow_sc._api import public_function
from mioflow_sc.pl._draw.arguments import list_color_keys
from mioflow_sc.pl._draw.axes import create_axes, select_evenly, set_labels
from mioflow_sc.pl._draw.colors import LIGHT_GRAY, get_category_colors
from mioflow_sc.pl._draw.legends import add_legend
from mioflow_sc.pl._draw.output import Save, finalize_figure, squeeze_axes
from mioflow_sc.pl._draw.sankey import SankeyColumn, draw_sankey

if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence

    import pandas as pd
    from anndata import AnnData
    from matplotlib.axes import Axes

_MAX_CLUSTERS = 40
_MAX_LEVELS = 6
_MAX_LEGEND_ENTRIES = 32
_MAJORITY_FRACTION = 2 / 3


@public_function
def condensation(
    adata: AnnData,
    *,
    levels: str | Sequence[str] | None = None,
    color: str | Sequence[str] | None = None,
    key: str = "condensation",
    ax: Axes | Iterable[Axes] | None = None,
    show: bool | None = None,
    save: Save = None,
) -> Axes | list[Axes] | None:
    """Plot the merging of clusters during diffusion condensation as a Sankey diagram.

    The height of a node is its number of cells, and its label is its cluster name at that level.

    Parameters
    ----------
    adata
        Annotated data, after :func:`~mioflow_sc.tl.condensation`.
    levels
        Columns of `obsm[key]`. None selects the most persistent levels, whose ticks are bold, and
        up to six others with at most 40 clusters.
    color
        Columns of `obs` or levels, with a panel for each; None selects the most persistent level.
        A node has the color of the group that holds two thirds of its cells, or else gray.
    key
        The `key_added` of :func:`~mioflow_sc.tl.condensation`.
    ax
        The axes to draw in, one for each color.
    show
        Whether to show the figure. None follows `scanpy.settings.autoshow`, unless `ax` is given.
    save
        True saves the figure as `condensation` in `scanpy.settings.figdir`. A string is appended to
        that name, and its extension selects the format. A :class:`~pathlib.Path` is used unchanged.
        None follows `scanpy.settings.autosave`.

    Returns
    -------
    None if the figure is shown; otherwise the axes, as a list if there are several.

    Examples
    --------
    >>> mf.tl.condensation(adata)
    >>> ax = mf.pl.condensation(adata, color="cell_type", show=False)
    """
    table, record = read_hierarchy(adata, key)
    levels = _select_levels(table, levels, list(record.persistent), key)
    default_color = key if key in adata.obs.columns else record.persistent[0]
    color_keys = [name or default_color for name in list_color_keys(color)]
    all_groups = [read_groups(adata, name) for name in color_keys]
    codes = [table[level].to_numpy() for level in levels]
    flows = [_count_pairs(fine, coarse) for fine, coarse in pairwise(codes)]

    axes = create_axes(len(color_keys), ax, ncols=2, size=(5.5, 4.2))
    for panel, color_key, groups in zip(axes, color_keys, all_groups, strict=True):
        colors = get_category_colors(adata, color_key, groups.names)
        columns = [
            _build_column(position, _count_pairs(clusters, groups.codes), list(colors.values()))
            for position, clusters in enumerate(codes)
        ]
        draw_sankey(panel, columns, flows)
        panel.set_xticks(range(len(levels)), [level.rpartition("_")[2] for level in levels])
        for tick, level in zip(panel.get_xticklabels(), levels, strict=True):
            tick.set_fontweight("bold" if level in record.persistent else "normal")
        set_labels(panel, x="Number of clusters (bold: most persistent)")
        if len(colors) <= _MAX_LEGEND_ENTRIES:
            items = [*colors.items(), ("mixed", LIGHT_GRAY)]
            add_legend(panel, [(name, Patch(color=fill)) for name, fill in items], title=color_key)
    return squeeze_axes(finalize_figure(axes, "condensation", ax=ax, show=show, save=save))


def _select_levels(
    table: pd.DataFrame, levels: str | Sequence[str] | None, persistent: list[str], key: str
) -> list[str]:
    """Return the columns of `table` to draw, finest first."""
    if levels is None:
        coarse = table.columns[table.max() < _MAX_CLUSTERS]
        levels = [*coarse[select_evenly(len(coarse), _MAX_LEVELS)], *persistent]
    requested = [levels] if isinstance(levels, str) else list(levels)
    if not requested:
        raise ValueError(f"Expected at least one column of adata.obsm[{key!r}] in `levels`.")
    for level in requested:
        if level not in table.columns:
            raise make_key_error(level, table.columns[::-1], f"adata.obsm[{key!r}]")
    return [level for level in table.columns if level in requested]


def _count_pairs(row_codes: np.ndarray, column_codes: np.ndarray) -> np.ndarray:
    """Return the contingency table of two code arrays, including codes that do not occur."""
    counts = np.zeros((row_codes.max() + 1, column_codes.max() + 1))
    np.add.at(counts, (row_codes, column_codes), 1)
    return counts


def _build_column(position: int, counts: np.ndarray, colors: list[str]) -> SankeyColumn:
    """Return the nodes of one level from cell `counts` of shape (n_clusters, n_groups)."""
    node_colors = [
        colors[row.argmax()] if row.max() >= _MAJORITY_FRACTION * row.sum() else LIGHT_GRAY
        for row in counts
    ]
    labels = [str(cluster) for cluster in range(len(counts))]
    return SankeyColumn(position, counts.sum(axis=1), labels, node_colors)

"""Palettes, and per-cell colors from an `obs` column, the time or a gene."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import (
    Colormap,
    LinearSegmentedColormap,
    Normalize,
    is_color_like,
    to_hex,
    to_rgba_array,
)

from mioflow_sc._adata.inputs.expression import find_genes, read_expression
from mioflow_sc._adata.inputs.obs import UNLABELLED, has_column, read_column, read_groups
from mioflow_sc._adata.lazy import to_memory
from mioflow_sc._adata.lookup import make_key_error
from mioflow_sc._adata.store.genes import read_default_symbols
from mioflow_sc.core.arrays.chunks import take_columns

if TYPE_CHECKING:
    from collections.abc import Sequence

    from anndata import AnnData

    from mioflow_sc._adata.time.axis import TimeAxis
    from mioflow_sc.pl._draw.scatter import CellSubsample

BLACK = "#222222"
GRAY = "#777777"
LIGHT_GRAY = "#cccccc"
WARNING_COLOR = "#d55e00"
SEQUENTIAL_CMAP = "viridis"
DIVERGING_CMAP = "coolwarm"  #: its midpoint is gray, which is visible on a white background

# The Okabe-Ito palette, extended with colors of Paul Tol's; both are colorblind-safe.
_PALETTE = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00"),
    *("#332288", "#999933", "#882255", "#44aa99", "#f0e442", "#000000"),
)
# Light at low values, where most cells are, for contrast with dark lines.
_EXPRESSION_CMAP = LinearSegmentedColormap.from_list(
    "expression", ["#f5eec8", "#fdae61", "#d7301f", "#7f0000"]
)


@dataclass(frozen=True)
class Coloring:
    """Per-cell colors, with either their categories or their continuous scale."""

    colors: np.ndarray  #: RGBA, shape (n_cells, 4)
    title: str
    categories: dict[str, str] = field(default_factory=dict)
    mappable: ScalarMappable | None = None
    z_order: np.ndarray | None = None  #: shape (n_cells,); higher values are drawn on top


def make_palette(n_colors: int) -> list[str]:
    """Return `n_colors` hex colors, which are colorblind-safe for up to 12."""
    if n_colors <= len(_PALETTE):
        return list(_PALETTE[:n_colors])
    # Golden-ratio increments put consecutive colors far apart in the colormap.
    positions = np.arange(n_colors) * 0.618034 % 1
    return [to_hex(color) for color in colormaps["turbo"](0.05 + 0.9 * positions)]


def get_category_colors(adata: AnnData, key: str | None, names: Sequence[str]) -> dict[str, str]:
    """Map each of `names` to a hex color, from `uns[f"{key}_colors"]` if that is valid.

    The color of a category does not depend on `names`. Names that are not categories of `obs[key]`
    take the next colors of the palette.
    """
    categories = _list_categories(adata, key) if key is not None and has_column(adata, key) else []
    extra_names = [name for name in names if name not in categories and name != UNLABELLED]
    all_names = categories + extra_names
    colors = dict(zip(all_names, make_palette(len(all_names)), strict=True))
    stored_colors = list(to_memory(adata.uns.get(f"{key}_colors", [])))
    if len(stored_colors) >= len(categories) and all(map(is_color_like, stored_colors)):
        colors.update(zip(categories, map(to_hex, stored_colors), strict=False))
    return {name: colors.get(name, LIGHT_GRAY) for name in names}


def _list_categories(adata: AnnData, key: str) -> list[str]:
    """Return the categories of `obs[key]` in the order in which scanpy assigns colors."""
    column = read_column(adata, key)
    if isinstance(column.dtype, pd.CategoricalDtype):
        return [str(category) for category in column.cat.categories]
    values = {str(value) for value in column.dropna().unique()}
    return [name for name in read_groups(adata, key).names if name != UNLABELLED or name in values]


def color_by_value(
    values: np.ndarray, title: str, norm: Normalize | None = None, cmap: Colormap = _EXPRESSION_CMAP
) -> Coloring:
    """Map `values`, shape (n_cells,), through `cmap`. NaN is gray; large magnitudes are on top."""
    mappable = ScalarMappable(norm, cmap.with_extremes(bad=LIGHT_GRAY))
    colors = mappable.to_rgba(np.ma.masked_invalid(values))
    z_order = np.where(np.isfinite(values), np.abs(values), -1)
    return Coloring(colors, title, mappable=mappable, z_order=z_order)


def color_by_group(adata: AnnData, key: str, cell_indices: np.ndarray) -> Coloring:
    """Color by `obs[key]`, treating each distinct value as a category."""
    groups = read_groups(adata, key)
    categories = get_category_colors(adata, key, groups.names)
    colors = to_rgba_array(list(categories.values()))[groups.codes[cell_indices]]
    return Coloring(colors, key, categories)


def color_by_column(
    adata: AnnData, key: str | None, axis: TimeAxis, cells: CellSubsample
) -> Coloring:
    """Color by `obs[key]`, on a continuous scale if it is numeric; None selects the time."""
    if key is None or key == axis.key:
        return _color_by_time(adata, axis, cells)
    column = read_column(adata, key)
    if pd.api.types.is_numeric_dtype(column) and not pd.api.types.is_bool_dtype(column):
        return color_by_value(column.iloc[cells.indices].to_numpy(float, na_value=np.nan), key)
    return color_by_group(adata, key, cells.indices)


def _color_by_time(adata: AnnData, axis: TimeAxis, cells: CellSubsample) -> Coloring:
    """Color time points by rank, or from `uns` if scanpy has stored colors for them."""
    times, first_indices, codes = np.unique(cells.times, return_index=True, return_inverse=True)
    if f"{axis.key}_colors" in adata.uns:
        colors = color_by_group(adata, axis.key, cells.indices[first_indices]).colors
    else:
        ranks = np.interp(times, axis.points, np.linspace(0.1, 0.95, len(axis.points)))
        colors = colormaps[SEQUENTIAL_CMAP](ranks)
    labels = dict(zip(axis.points, axis.names(), strict=True))
    categories = {
        labels.get(time, f"{time:g}"): to_hex(color)
        for time, color in zip(times, colors, strict=True)
    }
    return Coloring(colors[codes], axis.key if axis.ordinal else axis.title, categories)


def color_by_gene(
    adata: AnnData,
    gene: str,
    cell_indices: np.ndarray,
    *,
    key: str,
    layer: str | None,
    use_raw: bool | None,
    gene_symbols: str | None,
) -> Coloring:
    """Color by the expression of `gene`, from the matrix that scanpy's plots would use."""
    expression = read_expression(adata, layer, use_raw)
    location = f"adata.obs or the genes of {expression.source}"
    default_symbols = read_default_symbols(adata, key)
    if not (gene_symbols or default_symbols) and gene not in expression.names:
        raise make_key_error(gene, [*adata.obs.columns, *expression.names], location)
    gene_indices, _ = find_genes(
        adata, gene, expression.names, gene_symbols, location, default_symbols=default_symbols
    )
    values = take_columns(expression.matrix, cell_indices, list(gene_indices))[:, 0]
    return color_by_value(values.astype(float), f"{gene} ({expression.source})")

"""The expression matrix, selected as scanpy's plots select it, and gene look-up."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from mioflow_sc._adata.lazy import load_column, to_host
from mioflow_sc._adata.lookup import get_indices, make_key_error
from mioflow_sc.core.arrays.chunks import Matrix

if TYPE_CHECKING:
    from anndata import AnnData


Genes = str | Iterable[str]

_LAYER_PREFIX = "layer "
# The columns of `raw.var` in which SeuratDisk stores the gene names.
_SEURAT_NAME_COLUMNS = ("_index", "features")


@dataclass(frozen=True)
class Expression:
    """An expression matrix, shape (n_cells, n_genes)."""

    matrix: Matrix
    names: pd.Index
    source: str  #: ".X", ".raw" or "layer <name>"


def read_expression(adata: AnnData, layer: str | None, use_raw: bool | None) -> Expression:
    """Return `layer` if given, else `.raw` if present and `use_raw` is not False, else `X`."""
    if use_raw and layer is not None:
        raise ValueError("Expected `layer` or `use_raw=True`, found both.")
    if layer is not None:
        if (expression := find_expression(adata, f"{_LAYER_PREFIX}{layer}")) is None:
            raise make_key_error(layer, [name for name in adata.layers if name], "adata.layers")
        return expression
    if use_raw is not False and (expression := find_expression(adata, ".raw")) is not None:
        if not use_raw and _is_numbered(expression.names) and not _is_numbered(adata.var_names):
            raise ValueError(
                "The genes of adata.raw are named 0, 1, 2 and so on, as in files from SeuratDisk. "
                "Pass `use_raw=False` to read adata.X, or assign `.raw` again with gene names."
            )
        return expression
    if use_raw:
        raise KeyError("`use_raw=True`, but adata.raw is empty.")
    if (expression := find_expression(adata, ".X")) is None:
        raise KeyError("adata.X holds no genes. Name a layer with `layer=`, if one has them.")
    return expression


def find_expression(adata: AnnData, source: str) -> Expression | None:
    """Return the matrix with this `Expression.source`, or None if it is absent."""
    if source == ".raw":
        if adata.raw is None:
            return None
        return Expression(to_host(adata.raw.X), _read_raw_names(adata), source)
    matrix = adata.X if source == ".X" else adata.layers.get(source.removeprefix(_LAYER_PREFIX))
    if matrix is None or not adata.n_vars:
        return None
    return Expression(to_host(matrix), adata.var_names, source)


def find_genes(
    adata: AnnData,
    genes: Genes | None,
    names: Iterable[str],
    gene_symbols: str | None,
    location: str,
    missing_hint: str = "",
    *,
    default_symbols: str | None = None,
) -> tuple[np.ndarray, list[str]]:
    """Return the indices of `genes` in `names`, and their display names. None selects all.

    `default_symbols` is the `var` column to use if `gene_symbols` is None, unless `genes` are all
    in `names`.
    """
    index = pd.Index(names)
    requested = None
    if genes is not None:
        requested = list(dict.fromkeys([genes] if isinstance(genes, str) else genes))
    if gene_symbols is None and default_symbols and _read_symbol_columns(adata, default_symbols):
        uses_names = requested is not None and pd.Index(requested).isin(index).all()
        gene_symbols = None if uses_names else default_symbols
    if gene_symbols is not None:
        index = _map_to_symbols(adata, index, gene_symbols)
    if requested is None:
        return np.arange(len(index)), list(index)
    if not requested:
        raise ValueError("Expected at least one gene, found none.")
    duplicate_hint = "Give the genes distinct names."
    return get_indices(requested, index, location, duplicate_hint, missing_hint), requested


def _is_numbered(names: pd.Index) -> bool:
    return all(str(name) == str(index) for index, name in enumerate(names))


def _read_raw_names(adata: AnnData) -> pd.Index:
    names = adata.raw.var_names
    if _is_numbered(names):
        for column in _SEURAT_NAME_COLUMNS:
            if column in adata.raw.var.columns:
                return pd.Index(load_column(adata.raw.var, column).astype(str).to_numpy(object))
    return names


def _read_symbol_columns(adata: AnnData, column: str) -> list[pd.Series]:
    tables = [adata.var] + ([] if adata.raw is None else [adata.raw.var])
    return [load_column(table, column).astype(object) for table in tables if column in table]


def _map_to_symbols(adata: AnnData, names: pd.Index, column: str) -> pd.Index:
    """Return each gene's symbol from `var` or `raw.var`. A gene without one keeps its name."""
    if not (columns := _read_symbol_columns(adata, column)):
        raise make_key_error(column, adata.var.columns, "adata.var")
    for symbols in columns:
        if symbols.index.equals(names):
            return pd.Index(np.where(symbols.isna(), names, symbols.astype(str)))
    # After reordering, a duplicated gene name cannot be matched to its symbol.
    unique = pd.concat([symbols[~symbols.index.duplicated(keep=False)] for symbols in columns])
    mapping = unique.dropna().astype(str).to_dict()
    return pd.Index([mapping.get(name, name) for name in names])

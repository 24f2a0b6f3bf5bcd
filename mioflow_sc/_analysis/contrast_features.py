"""The genes and scores that `tl.compare_conditions` tests."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from mioflow_sc._adata.inputs.expression import Expression, Genes, find_genes, read_expression
from mioflow_sc._adata.inputs.scores import find_score
from mioflow_sc._adata.store.fingerprint import (
    Fingerprint,
    fingerprint_columns,
    fingerprint_expression,
    fingerprint_matrix,
)
from mioflow_sc._adata.store.genes import read_default_symbols
from mioflow_sc._analysis.fitted_model import FittedModel
from mioflow_sc.core.arrays.chunks import Matrix, check_dense_size


@dataclass(frozen=True)
class ContrastFeatures:
    """Columns of an expression matrix, followed by scores from `obs` or `obsm`."""

    matrix: Matrix  #: None if there are only scores
    columns: np.ndarray
    scores: np.ndarray  #: shape (n_cells, n_scores)
    names: list[str]  #: of the columns and then of the scores
    dependencies: list[Fingerprint]


def read_contrast_features(
    fit: FittedModel,
    key: str,
    genes: Genes | None,
    *,
    layer: str | None,
    use_raw: bool | None,
    gene_symbols: str | None,
) -> ContrastFeatures:
    """Look up `genes` in the expression matrix, `obs` and `obsm`. None selects all genes."""
    adata = fit.adata
    expression = Expression(None, pd.Index([]), ".X")
    if adata.n_vars or genes is None:
        expression = read_expression(adata, layer, use_raw)
    find = partial(
        find_genes,
        adata,
        names=expression.names,
        gene_symbols=gene_symbols,
        location="the genes of adata",
        default_symbols=read_default_symbols(adata, key),
    )
    scores = {}
    if genes is not None:
        requested = [genes] if isinstance(genes, str) else list(genes)
        gene_names = {*adata.var_names, *expression.names, *find(None)[1]}
        found = {name: find_score(adata, name, is_gene=name in gene_names) for name in requested}
        scores = {name: score for name, score in found.items() if score}
        genes = [name for name in found if name not in scores]
    check_dense_size((adata.n_obs, len(scores)), "Choose fewer `genes`.", item_bytes=8)
    values = np.array([score.read(adata) for score in scores.values()]).reshape(-1, adata.n_obs).T
    obs_keys = [score.column for score in scores.values() if score.obsm_key is None]
    obsm_keys = {score.obsm_key for score in scores.values() if score.obsm_key}
    dependencies = fingerprint_columns(adata, obs_keys, "numbers")
    dependencies += [fingerprint_matrix(adata, obsm_key) for obsm_key in sorted(obsm_keys)]
    if scores and not genes:
        return ContrastFeatures(None, np.arange(0), values, list(scores), dependencies)

    columns, names = find(genes)
    dependencies.append(fingerprint_expression(adata, expression, columns, fit.design))
    return ContrastFeatures(expression.matrix, columns, values, [*names, *scores], dependencies)

"""The linear map from genes to the input space of a flow."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from sklearn.linear_model import LinearRegression, Ridge

from mioflow_sc._adata.inputs.cells import compute_canonical_order
from mioflow_sc._adata.inputs.expression import Expression
from mioflow_sc._adata.inputs.matrices import format_slot, read_matrix
from mioflow_sc._adata.lookup import format_names
from mioflow_sc._analysis.fitted_model import FittedModel
from mioflow_sc._analysis.projection import iter_loadings
from mioflow_sc.core.arrays.chunks import Matrix, take_columns, take_rows

if TYPE_CHECKING:
    from anndata import AnnData

MIN_R2 = 0.5
_EXACT_R2 = 0.99
_MAX_CELLS = 5000
_MAX_TEST_CELLS = 500
_MAX_GENES = 2000
_RIDGE = 0.01  # relative to the mean variance of a gene


@dataclass(frozen=True)
class GeneMap:
    """The displacement in the input space per unit of expression, for selected genes."""

    loadings: np.ndarray  #: shape (n_genes, n_input_dims)
    inverse_coefficients: np.ndarray  #: shape (n_input_dims, n_genes): expression on coordinates
    is_regression: bool  #: True if no stored loadings reproduce the input
    r2: float  #: of the input coordinates given all genes, on held-out cells


def fit_gene_map(fit: FittedModel, expression: Expression, genes: np.ndarray) -> GeneMap:
    """Use stored loadings that reproduce the input, or else a ridge regression with `MIN_R2`."""
    adata = fit.adata
    key = fit.record.input_key
    if key == "X" and expression.source == ".X":
        loadings = (genes[:, None] == np.arange(adata.n_vars)).astype(float)
        return GeneMap(loadings, loadings.T, is_regression=False, r2=1.0)
    rows = compute_canonical_order(adata.obs_names)[:_MAX_CELLS]
    n_test = int(np.clip(len(rows) // 5, 2, _MAX_TEST_CELLS))
    inputs = take_rows(read_matrix(adata, key), rows).astype(float)
    test_values = take_rows(expression.matrix, rows[:n_test]).astype(float)
    inverse_coefficients = (
        LinearRegression().fit(inputs, read_values(expression.matrix, rows, genes)).coef_.T
    )

    for loadings in iter_loadings(adata, len(expression.names), inputs.shape[1]):
        if (r2 := _compute_r2(test_values @ loadings, inputs[:n_test])) > _EXACT_R2:
            if len(unused := genes[~loadings[genes].any(axis=1)]):
                raise ValueError(
                    f"{format_slot(key)} was made without "
                    f"{format_names(expression.names[unused])}, so the flow cannot respond. "
                    "Include those genes in the PCA, and fit again."
                )
            return GeneMap(loadings[genes], inverse_coefficients, is_regression=False, r2=r2)

    columns = np.union1d(genes, _select_informative_genes(adata, expression, test_values))
    values = read_values(expression.matrix, rows[n_test:], columns)
    penalty = _RIDGE * len(values) * (values.var(axis=0).mean() or 1.0)
    ridge = Ridge(penalty).fit(values, inputs[n_test:])
    loadings = ridge.coef_.reshape(-1, len(columns)).T
    if not (r2 := _compute_r2(test_values[:, columns] @ loadings, inputs[:n_test])) >= MIN_R2:
        raise ValueError(
            f"Expected the genes of {expression.source} to explain at least {MIN_R2:.0%} of "
            f"{format_slot(key)}, found {max(r2, 0):.0%}, so expression cannot be mapped "
            "to it. Fit the flow on a PCA of these genes."
        )
    return GeneMap(
        loadings[np.searchsorted(columns, genes)], inverse_coefficients, is_regression=True, r2=r2
    )


def read_values(matrix: Matrix, rows: np.ndarray, genes: np.ndarray) -> np.ndarray:
    """Return finite expression values, shape (len(rows), len(genes))."""
    values = take_columns(matrix, rows, genes).astype(float)
    if not np.isfinite(values).all():
        raise ValueError("Expected finite expression, found NaN or infinity. Drop those genes.")
    return values


def _select_informative_genes(
    adata: AnnData, expression: Expression, sample: np.ndarray
) -> np.ndarray:
    """Return the highly variable genes, or else those that vary most."""
    variances = sample.var(axis=0)
    if "highly_variable" in adata.var.columns:
        flagged = adata.var_names[np.asarray(adata.var["highly_variable"], bool)]
        variances = np.where(expression.names.isin(flagged), variances, 0)
    top = np.argsort(-variances)[:_MAX_GENES]
    return top[variances[top] > 0]


def _compute_r2(predicted: np.ndarray, observed: np.ndarray) -> float:
    """Return R^2 up to a constant offset, which does not affect displacements."""
    return float(1 - (observed - predicted).var(axis=0).sum() / observed.var(axis=0).sum())

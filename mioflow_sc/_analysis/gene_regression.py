"""Regression of gene expression on the input space of a flow."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd
import torch

from mioflow_sc._adata.inputs.expression import Expression
from mioflow_sc._adata.inputs.matrices import read_matrix
from mioflow_sc._adata.lookup import format_names
from mioflow_sc._adata.store.fingerprint import fingerprint_expression
from mioflow_sc._adata.store.genes import GenesRecord
from mioflow_sc._analysis.fitted_model import FittedModel
from mioflow_sc.core.arrays.chunks import Block, check_dense_size, reduce_rows, take_rows
from mioflow_sc.core.genes.regression import (
    BASIS_CELLS,
    MAX_CELLS,
    GeneRegression,
    RBFFeatures,
    SufficientStatistics,
)
from mioflow_sc.core.runtime.device import CPU


def fit_gene_regression(
    fit: FittedModel,
    expression: Expression,
    genes: np.ndarray,
    gene_symbols: str | None,
    device: torch.device,
) -> GenesRecord:
    """Return the record of `tl.decode_genes` for the columns `genes`."""
    record = regress_columns(fit, expression, genes, device=device)
    is_scaled = "std" in fit.adata.var.columns and record.regression.floors.any()  # `sc.pp.scale`
    return replace(
        record,
        unit=f"{'Scaled expression' if is_scaled else 'Expression'} ({expression.source})",
        gene_symbols=gene_symbols,
        dependencies=[fingerprint_expression(fit.adata, expression, genes, fit.design)],
    )


def regress_columns(
    fit: FittedModel,
    expression: Expression,
    genes: np.ndarray,
    basis: RBFFeatures | None = None,
    device: torch.device = CPU,
) -> GenesRecord:
    """Regress the columns `genes`, and average them per sample, in one pass over the matrix.

    Extreme outliers are excluded. Raises for a subset of the cells, in which paths could cross
    states that have no cells.
    """
    order = fit.cell_order[fit.is_inlier[fit.cell_order]]
    sample_codes, samples = _factorize_samples(fit)
    n_samples = len(samples)
    check_dense_size((n_samples, len(genes)), "Choose fewer `genes`.", item_bytes=16)

    inputs = read_matrix(fit.adata, fit.record.input_key)
    features = basis or RBFFeatures.fit(take_rows(inputs, order[:BASIS_CELLS]))
    is_training = np.zeros(fit.adata.n_obs, bool)
    is_training[order[:MAX_CELLS]] = True
    uses_all_genes = np.array_equal(genes, np.arange(len(expression.names)))

    def summarize_chunk(
        values: Block, points: np.ndarray, mask: np.ndarray, codes: np.ndarray
    ) -> SufficientStatistics:
        values = values if uses_all_genes else values[:, genes]
        design_matrix = features(points[mask])
        return SufficientStatistics.from_chunk(
            values, design_matrix, mask, codes, n_samples, device
        )

    statistics = reduce_rows(summarize_chunk, expression.matrix, inputs, is_training, sample_codes)
    names = expression.names[genes].to_numpy(object)
    if len(invalid := names[~np.isfinite(statistics.group_sums).all(axis=0)]):
        raise ValueError(
            f"{len(invalid):,} gene(s) have NaN or infinity in {expression.source}: "
            f"{format_names(invalid)}. Leave them out of `genes`."
        )
    counts = samples[["n_cells"]].to_numpy()
    means = statistics.group_sums / counts
    return GenesRecord(
        names=names,
        regression=GeneRegression.solve(features, statistics),
        unit=expression.source,
        samples=samples,
        observed=means.astype(np.float32),
        variances=np.maximum(statistics.group_squares / counts - means**2, 0).astype(np.float32),
    )


def _factorize_samples(fit: FittedModel) -> tuple[np.ndarray, pd.DataFrame]:
    """Return each cell's row in the table of (condition, time, replicate), and that table.

    An outlier has the row -1.
    """
    adata = fit.adata
    design = fit.design
    conditions = design.read_condition_labels(adata)
    replicates = design.read_replicates(adata)
    time_points = design.axis.points
    time_codes = np.searchsorted(time_points, design.axis.get_cell_times(adata))
    shape = len(conditions.names), len(time_points), len(replicates.names)
    flat_codes = np.ravel_multi_index((conditions.codes, time_codes, replicates.codes), shape)
    sample_codes = np.full(adata.n_obs, -1)
    sample_codes[fit.is_inlier], present = pd.factorize(flat_codes[fit.is_inlier], sort=True)
    condition, time, replicate = np.unravel_index(present, shape)
    table = {
        "condition": pd.Categorical.from_codes(condition, conditions.names),
        "time": time_points[time],
        "sample": pd.Categorical.from_codes(replicate, replicates.names),
        "n_cells": np.bincount(sample_codes[fit.is_inlier]),
    }
    return sample_codes, pd.DataFrame(table)

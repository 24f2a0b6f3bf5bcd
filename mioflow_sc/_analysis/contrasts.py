"""Contrasts between the arms of a fit, from one pass over the measured expression."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import sparse

from mioflow_sc._adata.inputs.design import Condition
from mioflow_sc._adata.lookup import format_names
from mioflow_sc._analysis.contrast_design import Comparison, Unit, index_samples, plan_comparisons
from mioflow_sc._analysis.contrast_features import ContrastFeatures
from mioflow_sc._analysis.fitted_model import FittedModel
from mioflow_sc._analysis.transitions import ChainOptions, build_chain
from mioflow_sc.core.arrays.chunks import Block, check_dense_size, reduce_rows, to_dense
from mioflow_sc.core.genes.contrasts import (
    SampleSums,
    compare_cells,
    compare_replicates,
    compute_mean_difference,
    summarize_differences,
)

if TYPE_CHECKING:
    from collections.abc import Sequence


@dataclass(frozen=True)
class _Summary:
    """Everything that the contrasts need from the expression matrix."""

    n_cells: np.ndarray  #: shape (n_samples,)
    sums: np.ndarray  #: shape (n_samples, n_features)
    square_sums: np.ndarray  #: shape (n_samples, n_features)
    #: By arm, the cumulative change in the mean by selection, shape (n_time_points, n_features).
    selection: dict[str, np.ndarray]

    def get_sums(self, comparison: Comparison) -> list[SampleSums]:
        """Return the sums of the arm and of the reference."""
        return [
            SampleSums(self.n_cells[rows], self.sums[rows], self.square_sums[rows])
            for rows in (comparison.arm_samples, comparison.reference_samples)
        ]


def compute_contrasts(
    fit: FittedModel,
    features: ContrastFeatures,
    arms: Sequence[Condition],
    reference: Condition,
    *,
    unit: Unit,
    alpha: float,
    options: ChainOptions,
) -> pd.DataFrame:
    """Return the table of `get.condition_contrasts`."""
    sample_codes, samples = index_samples(fit.adata, fit.design, unit)
    plans = [plan_comparisons(fit.design, samples, arm, reference, unit) for arm in arms]
    check_dense_size((4, len(samples), len(features.names)), "Choose fewer `genes`.", item_bytes=8)
    weights = {
        arm.name: _compute_selection_weights(fit, arm, options)
        for arm in (reference, *arms)
        if fit.record.params["growth"]
    }
    summary = _summarize_features(features, sample_codes, weights)
    is_gene = np.arange(len(features.names)) < len(features.columns)

    tables = []
    for arm, comparisons in zip(arms, plans, strict=True):
        tested = [each for each in comparisons if each.is_testable]
        differences = [
            compare_replicates(*summary.get_sums(each), paired=each.paired, is_gene=is_gene)
            if unit == "replicate"
            else compare_cells(*summary.get_sums(each))
            for each in tested
        ]
        contrast = summarize_differences(differences, alpha)
        times = np.array([each.time for each in tested])
        peak_times = times[contrast.peak_index]
        initial, selection = _decompose_effect(summary, arm, reference, comparisons[0], peak_times)
        n_arm, n_reference = np.array([each.n_units for each in tested])[contrast.peak_index].T
        table = {
            "gene": np.array(features.names, object),
            "arm": arm.name,
            "effect": contrast.effect,
            "ci_lower": contrast.ci_lower,
            "ci_upper": contrast.ci_upper,
            "peak_time": peak_times,
            "onset_time": np.where(contrast.onset_index < 0, np.nan, times[contrast.onset_index]),
            "pvalue": contrast.pvalue,
            "pvalue_adj": contrast.pvalue_adj,
            "initial": initial,
            "selection": selection,
            "within_lineage": contrast.effect - initial - selection,
            "unit": unit,
            "n_arm": n_arm,
            "n_reference": n_reference,
        }
        order = np.lexsort((-np.abs(contrast.effect), contrast.pvalue))
        tables.append(pd.DataFrame(table).iloc[order])
    dtypes = {"arm": pd.CategoricalDtype([arm.name for arm in arms]), "unit": "category"}
    return pd.concat(tables, ignore_index=True).astype(dtypes)


def _compute_selection_weights(
    fit: FittedModel, arm: Condition, options: ChainOptions
) -> sparse.csc_array:
    """Return the cell weights that measure selection, shape (n_time_points, n_cells).

    Row `i` times a gene is the covariance of that gene with relative growth, among the cells that
    start the interval that ends at time point `i`. Row 0 is zero.
    """
    condition = build_chain(fit, arm, options)
    chain = condition.chain
    sources = condition.rows[:-1]
    entries = [chain.data.marginals[i].weights * (g - 1) for i, g in enumerate(chain.growth)]
    steps = np.repeat(np.arange(len(sources)) + 1, [len(rows) for rows in sources])
    shape = len(arm.time_points), fit.adata.n_obs
    return sparse.csc_array((np.concatenate(entries), (steps, np.concatenate(sources))), shape)


def _summarize_features(
    features: ContrastFeatures,
    sample_codes: np.ndarray,
    selection_weights: dict[str, sparse.csc_array],
) -> _Summary:
    """Compute all weighted sums over cells in one chunked pass."""
    cell_indices = np.arange(len(sample_codes))
    membership = sparse.csc_array((np.ones(len(sample_codes)), (sample_codes, cell_indices)))
    blocks = [membership, *selection_weights.values()]
    weights = sparse.csc_array(sparse.vstack(blocks))
    columns = features.columns  # a Dask task must not capture `features`, which holds the matrix

    def sum_values(values: Block, indices: np.ndarray) -> np.ndarray:
        values = values.astype(float)
        chunk_weights = weights[:, indices].tocsr()
        return np.array([to_dense(chunk_weights @ each) for each in (values, values**2)])

    def sum_columns(values: Block, indices: np.ndarray) -> np.ndarray:
        return sum_values(values[:, columns], indices)

    totals = sum_values(features.scores, cell_indices)
    if len(columns):
        totals = np.dstack([reduce_rows(sum_columns, features.matrix, cell_indices), totals])
    if len(invalid := np.array(features.names, object)[~np.isfinite(totals).all(axis=(0, 1))]):
        raise ValueError(
            f"Expected finite expression, found NaN or infinity in {len(invalid):,} gene(s): "
            f"{format_names(invalid)}. Exclude them from `genes`."
        )
    sums, *increments = np.split(totals[0], np.cumsum([each.shape[0] for each in blocks[:-1]]))
    selection = {
        name: each.cumsum(axis=0) for name, each in zip(selection_weights, increments, strict=True)
    }
    return _Summary(np.bincount(sample_codes), sums, totals[1, : len(sums)], selection)


def _decompose_effect(
    summary: _Summary, arm: Condition, reference: Condition, first: Comparison, times: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the initial difference and the selection up to `times`; all have shape (n_features,).

    Both are counted from the first common time point. Selection is NaN without a growth model.
    """
    start = np.intersect1d(arm.time_points, reference.time_points)[0]
    initial = np.zeros(len(times))
    if first.time == start:
        initial = compute_mean_difference(*summary.get_sums(first))
    if not summary.selection:
        return initial, np.full(len(times), np.nan)

    def get_selection(side: Condition) -> np.ndarray:
        cumulative = summary.selection[side.name]
        at_times = cumulative[np.searchsorted(side.time_points, times), np.arange(len(times))]
        return at_times - cumulative[np.searchsorted(side.time_points, start)]

    return initial, get_selection(arm) - get_selection(reference)

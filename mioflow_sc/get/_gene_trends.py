from __future__ import annotations

from typing import TYPE_CHECKING

import pandas as pd

from mioflow_sc._adata.inputs.expression import Genes
from mioflow_sc._adata.store.flow import FLOW_KEY
from mioflow_sc._analysis.features import select_features
from mioflow_sc._analysis.fitted_model import End, load_model
from mioflow_sc._analysis.gene_trends import tabulate_trends
from mioflow_sc._analysis.measured_means import measure_conditions
from mioflow_sc._api import public_function

if TYPE_CHECKING:
    from anndata import AnnData


@public_function
def gene_trends(
    adata: AnnData,
    genes: Genes,
    *,
    groupby: str | None = None,
    at: End = "end",
    gene_symbols: str | None = None,
    key: str = FLOW_KEY,
) -> pd.DataFrame:
    """Return the expression of genes over time, summarized over the weighted paths.

    At an observed time the mean is the measured one, as in :func:`~mioflow_sc.get.observed_means`.
    Between observed times it is the regression on the paths plus the interpolated residual.

    Parameters
    ----------
    adata
        The cells, after :func:`~mioflow_sc.tl.decode_genes`.
    genes
        One name or several: genes, numeric columns of `obs`, or columns of a table in `obsm`, as
        `"column"` or `"key/column"`.
    groupby
        A column of `obs` by which to split the paths.
    at
        Whether a lineage is defined by the group at its `"end"` or at its `"start"`. Cells are
        weighted by their fate or origin probabilities, from the Markov chain of `tl.fates`.
    gene_symbols
        The column of `var` that `genes` are named from; None takes that of `tl.decode_genes`.
    key
        The key of the flow in `uns`.

    Returns
    -------
    A row for each gene, time, group and arm, with

    `gene`, `time`, `group`, `arm`
        The last two are `"all"` where there is no split.
    `mean`
        The weighted mean over paths.
    `lower`, `upper`
        The 10th and 90th percentile of paths. This is spread, not a confidence interval.
    `n_paths`
        The number of paths averaged.
    `r2`
        The fraction of the gene's variance between cells that their state explains.
    `poor_fit`
        True if the regression misses the changes of the measured means by more than 10% of their
        range, in excess of sampling noise. The state then does not support the curve's shape
        between observed times.
    `model_lower`, `model_upper`
        The pointwise 95% band of the mean. It combines the sampling error of the measured means,
        the interpolation error and, after a fit with `n_refits`, the variation of the ensemble.

    Examples
    --------
    >>> trends = mf.get.gene_trends(adata, adata.var_names[0], groupby="cell_type")
    >>> list(trends.columns[:5])
    ['gene', 'time', 'mean', 'lower', 'upper']
    """
    features = select_features(load_model(adata, key), key, genes, gene_symbols)
    return tabulate_trends(features, measure_conditions(features, key, groupby, at))

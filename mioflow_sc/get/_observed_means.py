from __future__ import annotations

from typing import TYPE_CHECKING

import pandas as pd

from mioflow_sc._adata.inputs.expression import Genes
from mioflow_sc._adata.store.flow import FLOW_KEY
from mioflow_sc._analysis.features import select_features
from mioflow_sc._analysis.fitted_model import End, load_model
from mioflow_sc._analysis.measured_means import measure_conditions, tabulate_means
from mioflow_sc._api import public_function

if TYPE_CHECKING:
    from anndata import AnnData


@public_function
def observed_means(
    adata: AnnData,
    genes: Genes,
    *,
    groupby: str | None = None,
    at: End = "end",
    gene_symbols: str | None = None,
    key: str = FLOW_KEY,
) -> pd.DataFrame:
    """Return the measured mean of genes in each sample: the points of a gene trend plot.

    Parameters
    ----------
    adata
        The cells, after :func:`~mioflow_sc.tl.decode_genes`.
    genes
        One name or several: genes, numeric columns of `obs`, or columns of a table in `obsm`, as
        `"column"` or `"key/column"`.
    groupby
        A column of `obs` by which to split the cells into lineages.
    at
        `"end"` weights each cell by its probability of reaching a group at the last time point,
        and `"start"` by that of descending from a group at the first.
    gene_symbols
        The column of `var` that `genes` are named from; None takes that of `tl.decode_genes`.
    key
        The key of the flow in `uns`.

    Returns
    -------
    A table of `gene`, `time`, `mean`, `arm`, `sample` and `n_cells`. The baseline's rows are
    repeated for each arm that starts from it. With `groupby` there is also a `group`, and `n_cells`
    is the sum of the weights, over at most 20,000 cells of a time point; rows with less than half
    a cell are omitted.

    Examples
    --------
    >>> list(mf.get.observed_means(adata, adata.var_names[0]).columns)
    ['gene', 'time', 'mean', 'arm', 'sample', 'n_cells']
    """
    features = select_features(load_model(adata, key), key, genes, gene_symbols)
    return tabulate_means(features, measure_conditions(features, key, groupby, at))

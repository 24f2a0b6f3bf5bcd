from __future__ import annotations

from typing import TYPE_CHECKING

import pandas as pd

from mioflow_sc._adata.store.flow import FLOW_KEY
from mioflow_sc._adata.store.gene_tables import read_modules
from mioflow_sc._adata.store.genes import get_display_names
from mioflow_sc._analysis.fitted_model import load_model
from mioflow_sc._api import public_function

if TYPE_CHECKING:
    from anndata import AnnData


@public_function
def gene_modules(
    adata: AnnData, *, gene_symbols: str | None = None, key: str = FLOW_KEY
) -> pd.DataFrame:
    """Return the module of each gene that changes over time.

    Parameters
    ----------
    adata
        The cells, after :func:`~mioflow_sc.tl.gene_modules`.
    gene_symbols
        The column of `var` to name genes from; None takes that of `tl.decode_genes`.
    key
        The key of the flow in `uns`.

    Returns
    -------
    A table of `gene`, `module` and `correlation`, the correlation of the gene's trend with the mean
    trend of its module. Modules are numbered from 0 in order of their peak time, and the genes of
    each are sorted by correlation.

    Examples
    --------
    >>> mf.tl.gene_modules(adata)
    >>> list(mf.get.gene_modules(adata).columns)
    ['gene', 'module', 'correlation']
    """
    load_model(adata, key)
    table = read_modules(adata, key).table
    names = get_display_names(adata, key, table["gene"], gene_symbols)
    return table.assign(gene=names).reset_index(drop=True)

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

import pandas as pd

from mioflow_sc._adata.lookup import make_key_error
from mioflow_sc._adata.store.flow import FLOW_KEY
from mioflow_sc._adata.store.gene_tables import read_lineage_contrasts
from mioflow_sc._adata.store.genes import get_display_names
from mioflow_sc._analysis.fitted_model import load_model
from mioflow_sc._api import public_function
from mioflow_sc._validation import Bounds, Label

if TYPE_CHECKING:
    from anndata import AnnData


@public_function
def lineage_contrasts(
    adata: AnnData,
    *,
    arm: Label | None = None,
    n_genes: Annotated[int, Bounds(1)] | None = None,
    gene_symbols: str | None = None,
    key: str = FLOW_KEY,
) -> pd.DataFrame:
    """Return genes in order of the largest difference between two lineages.

    Parameters
    ----------
    adata
        The cells, after :func:`~mioflow_sc.tl.compare_lineages`.
    arm
        One arm; None gives every arm that has both lineages.
    n_genes
        How many genes to keep of each arm; None keeps all.
    gene_symbols
        The column of `var` to name genes from; None takes that of `tl.decode_genes`.
    key
        The key of the flow in `uns`.

    Returns
    -------
    A row for each arm and gene, with

    `gene`, `rank`, `arm`
        Ranks start at 1, and follow the absolute effect.
    `effect`, `peak_time`
        The largest difference at an observed time, group minus reference, and that time.
    `onset_time`
        When the linearly interpolated difference reaches half of `effect`.
    `ci_lower`, `ci_upper`
        The 95% interval of the difference at `peak_time`.
    `pvalue`, `pvalue_adj`, `significant`
        The test for a difference at any time point, before and after Benjamini-Hochberg
        adjustment over genes. `significant` is `pvalue_adj < 0.05`.

    Examples
    --------
    >>> mf.tl.compare_lineages(adata, "cell_type", group="neuron")
    >>> list(mf.get.lineage_contrasts(adata).columns[:5])
    ['gene', 'rank', 'effect', 'onset_time', 'peak_time']
    """
    load_model(adata, key)
    table = read_lineage_contrasts(adata, key).table.astype({"arm": str})
    if arm is not None:
        if str(arm) not in (present := list(table["arm"].unique())):
            raise make_key_error(arm, present, "the arms that have both lineages")
        table = table[table["arm"] == str(arm)]
    if n_genes is not None:
        table = table[table["rank"] <= n_genes]
    names = get_display_names(adata, key, table["gene"], gene_symbols)
    return table.assign(gene=names).reset_index(drop=True)

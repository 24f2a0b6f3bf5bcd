from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from mioflow_sc._adata.lookup import make_key_error
from mioflow_sc._adata.store.flow import FLOW_KEY
from mioflow_sc._adata.store.genes import get_display_names
from mioflow_sc._adata.store.rankings import Criterion, read_rankings
from mioflow_sc._analysis.fitted_model import load_model
from mioflow_sc._api import public_function
from mioflow_sc._validation import Label
from mioflow_sc.core.genes.jackknife import Effects, describe_uncertainty

if TYPE_CHECKING:
    from anndata import AnnData

_MISSING_RANKING_HINTS = {
    "fate": "Run `mf.tl.rank_genes` with a `groupby` that has several groups at the last time.",
    "survival": "Run `mf.tl.mioflow` with `growth=True`, and `mf.tl.rank_genes` again.",
}


@public_function
def ranked_genes(
    adata: AnnData,
    by: Criterion = "change",
    *,
    group: Label | None = None,
    arm: Label | None = None,
    n_genes: int | None = None,
    gene_symbols: str | None = None,
    key: str = FLOW_KEY,
) -> pd.DataFrame:
    """Return genes in order of their effect.

    Parameters
    ----------
    adata
        The cells, after :func:`~mioflow_sc.tl.rank_genes`, which defines the effects.
    by
        `"change"` is sorted by size, whatever its sign; the others have the highest effect first.
    group
        One fate, or `"all"` for all paths together. None gives every ranking.
    arm
        One arm; None gives every arm.
    n_genes
        How many genes to keep of each ranking; None keeps all.
    gene_symbols
        The column of `var` to name genes from; None takes that of `tl.decode_genes`.
    key
        The key of the flow in `uns`.

    Returns
    -------
    A row for each arm, group and gene, with

    `gene`, `rank`, `effect`, `group`, `arm`
        Ranks start at 1.
    `peak_time` or `early_time`
        When the mean is highest; for `"fate"` and `"survival"`, the time of the early cells.
    `r2`
        The fraction of the gene's variance between cells that their state explains.
    `ci_lower`, `ci_upper`, `pvalue`, `pvalue_adj`, `significant`
        The 95% interval of the effect, and its p-value before and after Benjamini-Hochberg
        adjustment over all genes of the ranking. `significant` is `pvalue_adj < 0.05`; where it is
        False, the effect cannot be distinguished from noise. Rankings in format 1 lack these.

    Examples
    --------
    >>> mf.tl.rank_genes(adata)
    >>> mf.get.ranked_genes(adata, "change", n_genes=3)["rank"].tolist()
    [1, 2, 3]
    """
    if n_genes is not None and n_genes < 1:
        raise ValueError(f"Expected `n_genes` to be at least 1, found {n_genes}.")
    load_model(adata, key)
    record = read_rankings(adata, key)
    rankings = record.rankings.reset_index(drop=True)
    rankings = rankings[rankings["by"] == by]
    if rankings.empty:
        raise KeyError(f"There is no ranking by {by!r}. {_MISSING_RANKING_HINTS[by]}")
    for column, requested in (("arm", arm), ("group", group)):
        if requested is not None:
            if str(requested) not in (present := list(rankings[column])):
                raise make_key_error(requested, present, f"the {column}s ranked by {by!r}")
            rankings = rankings[rankings[column] == str(requested)]

    names = get_display_names(adata, key, record.names, gene_symbols)
    tables = []
    for row in rankings.index:
        effects = record.effects[row]
        order = np.argsort(-(abs(effects) if by == "change" else effects), kind="stable")[:n_genes]
        table = {
            "gene": names[order],
            "rank": np.arange(1, len(order) + 1),
            "effect": effects[order],
            "early_time" if by in ("fate", "survival") else "peak_time": record.times[row, order],
            "r2": record.r2[order],
            **rankings.loc[row, ["group", "arm"]],
        }
        if record.margins is not None and record.pvalues is not None:
            columns = describe_uncertainty(
                Effects(effects, record.margins[row], record.pvalues[row])
            )
            table |= {name: values[order] for name, values in columns.items()}
        tables.append(pd.DataFrame(table))
    return pd.concat(tables, ignore_index=True)

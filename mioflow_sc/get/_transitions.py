from __future__ import annotations

from typing import TYPE_CHECKING

from mioflow_sc._adata.store.fates import read_fates
from mioflow_sc._adata.store.flow import FLOW_KEY
from mioflow_sc._analysis.fate_intervals import ensure_interval_columns
from mioflow_sc._analysis.fitted_model import load_model
from mioflow_sc._api import public_function

if TYPE_CHECKING:
    import pandas as pd
    from anndata import AnnData


@public_function
def transitions(adata: AnnData, *, key: str = FLOW_KEY) -> pd.DataFrame:
    """Return the transition probabilities between the groups of consecutive time points.

    Snapshots cannot always distinguish a change of state from selection. The estimate permits
    growth only between well separated populations. A second growth model gives the other end of a
    range: each cell descends from the nearest earlier cells, and each group may grow up to 4 times
    more or less than in the estimate. After a fit with `growth=False` both are equal.

    Parameters
    ----------
    adata
        The cells, after :func:`~mioflow_sc.tl.fates`, whose groups these are.
    key
        The key of the flow in `uns`.

    Returns
    -------
    A row for each pair of groups between which cells pass, with

    `arm`, `time`, `next_time`, `source`, `target`
        The interval, and the group at either end of it.
    `probability`
        The fraction of the source's descendants that are in the target.
    `share`
        Those descendants as a fraction of all cells at `next_time`.
    `source_share`, `target_share`
        Each group's observed fraction of its time point, in the cells of the fit.
    `probability_min`, `probability_max`, `share_min`, `share_max`
        The range over the two growth models. It is not a confidence interval.
    `ambiguous`
        True for a change of group whose `share_min` is less than half of `share` and at least 0.03
        below it. Selection can explain it instead, so it needs evidence such as lineage tracing.
    `ci_lower`, `ci_upper`
        The 95% confidence interval of `probability`; NaN unless `tl.fates` had `n_resamples`.

    Examples
    --------
    >>> mf.tl.fates(adata, "cell_type")
    >>> list(mf.get.transitions(adata).columns[:6])
    ['arm', 'time', 'next_time', 'source', 'target', 'probability']
    """
    load_model(adata, key)
    return ensure_interval_columns(read_fates(adata, key).transitions)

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
def growth_rates(adata: AnnData, *, key: str = FLOW_KEY) -> pd.DataFrame:
    """Return the growth rate of each group's descendants over each interval.

    The rates are those of the Markov chain, so they agree with
    :func:`~mioflow_sc.get.transitions`. Without a `growth_prior`, groups that the data do not
    separate share one rate; `rate_min` and `rate_max` show how much that assumption matters.

    Parameters
    ----------
    adata
        The cells, after :func:`~mioflow_sc.tl.fates`, which defines the groups.
    key
        The key of the flow in `uns`.

    Returns
    -------
    A row for each arm, interval and group, with

    `arm`, `time`, `next_time`, `group`
        The interval, and the group at its start.
    `rate`
        The change in natural log mass per unit of time. It is relative to the whole population,
        unless the fit had `population_sizes`.
    `rate_min`, `rate_max`
        The range over the two growth models of :func:`~mioflow_sc.get.transitions`.
    `ci_lower`, `ci_upper`
        The 95% confidence interval of `rate`; NaN unless `tl.fates` had `n_resamples`.

    Examples
    --------
    >>> mf.tl.fates(adata, "cell_type")
    >>> list(mf.get.growth_rates(adata).columns[:5])
    ['arm', 'time', 'next_time', 'group', 'rate']
    """
    load_model(adata, key)
    table = read_fates(adata, key).growth_rates
    if table is None:
        raise KeyError("The stored fates have no growth rates. Run `mf.tl.fates` again.")
    return ensure_interval_columns(table)

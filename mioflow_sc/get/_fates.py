from __future__ import annotations

from typing import TYPE_CHECKING

import pandas as pd

from mioflow_sc._adata.inputs.obs import read_groups
from mioflow_sc._adata.store.fates import read_fates, read_probabilities
from mioflow_sc._adata.store.flow import FLOW_KEY
from mioflow_sc._analysis.fate_intervals import CI_COLUMNS, ensure_interval_columns
from mioflow_sc._analysis.fates import GROUP_COLUMNS, average_by_group, label_cells
from mioflow_sc._analysis.fitted_model import load_model
from mioflow_sc._analysis.transitions import assign_conditions
from mioflow_sc._api import public_function

if TYPE_CHECKING:
    from anndata import AnnData


@public_function
def fates(
    adata: AnnData, groupby: str | None = None, *, backward: bool = False, key: str = FLOW_KEY
) -> pd.DataFrame:
    """Return the mean fates, or origins, of each group of cells at each time.

    Parameters
    ----------
    adata
        The cells, after :func:`~mioflow_sc.tl.fates`.
    groupby
        The column of `obs` by which to average; None takes the one that gave the states.
    backward
        Give the origins.
    key
        The key of the flow in `uns`.

    Returns
    -------
    A row for each arm, time, group and state, with

    `arm`, `time`, `group`, `n_cells`
        The cells. Those of a baseline are listed under the arm that they followed.
    `state`, `probability`
        The fate or origin, and its mean over those cells, however many descendants each has.
    `ci_lower`, `ci_upper`
        The 95% confidence interval of `probability`. It is NaN unless `tl.fates` had
        `n_resamples` and the same `groupby`.

    Times beyond the `time` of `tl.fates` have no rows.

    Examples
    --------
    >>> mf.tl.fates(adata, "cell_type")
    >>> list(mf.get.fates(adata).columns)
    ['arm', 'time', 'group', 'n_cells', 'state', 'probability', 'ci_lower', 'ci_upper']
    """
    fit = load_model(adata, key)
    record = read_fates(adata, key, backward=backward)
    groups = read_groups(adata, record.groupby if groupby is None else groupby)
    labels = label_cells(fit, assign_conditions(fit, record.arm), groups)
    table = average_by_group(
        labels, record.states, {"probability": read_probabilities(adata, record)}
    )
    if record.intervals is not None and groupby in (None, record.groupby):
        # Matching on `n_cells` leaves a group of a subset without the interval of the whole group.
        keys = [*GROUP_COLUMNS, "n_cells", "state"]
        intervals = record.intervals[[*keys, *CI_COLUMNS]]
        table[CI_COLUMNS] = table.merge(intervals, "left", keys)[CI_COLUMNS]
    return ensure_interval_columns(table)

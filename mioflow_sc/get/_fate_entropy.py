from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from mioflow_sc._adata.inputs.obs import Groups, read_groups
from mioflow_sc._adata.store.fates import read_fates, read_probabilities
from mioflow_sc._adata.store.flow import FLOW_KEY
from mioflow_sc._analysis.fates import label_cells, tabulate_entropy
from mioflow_sc._analysis.fitted_model import load_model
from mioflow_sc._analysis.transitions import assign_conditions
from mioflow_sc._api import public_function

if TYPE_CHECKING:
    import pandas as pd
    from anndata import AnnData


@public_function
def fate_entropy(
    adata: AnnData, groupby: str | None = None, *, key: str = FLOW_KEY
) -> pd.DataFrame:
    """Return the entropy of the cells' fates at each time, which falls when a fate is decided.

    The entropy increases with the `blur` of :func:`~mioflow_sc.tl.fates`, and is 0 by definition
    at the time of the terminal states.

    Parameters
    ----------
    adata
        The cells, after :func:`~mioflow_sc.tl.fates`.
    groupby
        A column of `obs` that splits the cells of each time point; None pools them as `"all"`.
    key
        The key of the flow in `uns`.

    Returns
    -------
    A row for each arm, time, group and state, with

    `arm`, `time`, `group`, `n_cells`, `state`, `probability`
        As in :func:`~mioflow_sc.get.fates`.
    `entropy`
        The mean over cells of the binary entropy of this state against all others, in bits.
    `total_entropy`
        The mean over cells of the entropy over all states, in bits. It is equal for all states.
    `commitment`
        1 minus `entropy` divided by the binary entropy of `probability`. It is 0 if all cells have
        the same probability, and 1 if each cell's outcome is certain, however rare the state.
        It is NaN if `probability` is 0 or 1.

    Examples
    --------
    >>> mf.tl.fates(adata, "cell_type")
    >>> list(mf.get.fate_entropy(adata).columns[-3:])
    ['entropy', 'total_entropy', 'commitment']
    """
    fit = load_model(adata, key)
    record = read_fates(adata, key)
    groups = Groups(np.zeros(adata.n_obs, np.int8), ["all"])
    if groupby is not None:
        groups = read_groups(adata, groupby)
    labels = label_cells(fit, assign_conditions(fit, record.arm), groups)
    return tabulate_entropy(labels, record.states, read_probabilities(adata, record))

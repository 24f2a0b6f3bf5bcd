from __future__ import annotations

from typing import TYPE_CHECKING

import pandas as pd

from mioflow_sc._adata.lookup import make_key_error
from mioflow_sc._adata.store.contrasts import read_contrasts
from mioflow_sc._adata.store.flow import FLOW_KEY
from mioflow_sc._analysis.fitted_model import load_model
from mioflow_sc._api import public_function
from mioflow_sc._validation import Label

if TYPE_CHECKING:
    from anndata import AnnData


@public_function
def condition_contrasts(
    adata: AnnData, *, arm: Label | None = None, key: str = FLOW_KEY
) -> pd.DataFrame:
    """Return the difference of each gene from the reference arm, with its test.

    Parameters
    ----------
    adata
        The cells, after :func:`~mioflow_sc.tl.compare_conditions`.
    arm
        The arm to return. None returns all compared arms.
    key
        The key of the flow in `uns`.

    Returns
    -------
    A row for each `gene` and `arm`, sorted by `pvalue` within an arm, with

    `effect`, `peak_time`
        The signed difference in means (arm minus reference) of the largest magnitude over the
        time points, and its time point.
    `ci_lower`, `ci_upper`
        A confidence interval for the largest true difference, or for the largest with the sign of
        `effect` if it excludes 0. It accounts for the selection over time points, not over genes.
    `onset_time`
        The first time point with a significant difference; NaN unless `pvalue_adj < alpha`.
    `pvalue`, `pvalue_adj`
        For the hypothesis of no difference at any time point, before and after the
        Benjamini-Hochberg adjustment over the genes of the arm.
    `initial`, `selection`, `within_lineage`
        The parts of `effect`: the difference at the first common time point, the change in the
        proportions of lineages, and the change within them. The last two are NaN for a fit with
        `growth=False`.
    `unit`, `n_arm`, `n_reference`
        `"replicate"` or `"cell"`, and the number of these units at `peak_time`.

    Examples
    --------
    >>> adata.obs["arm"] = np.resize(["control", "drug"], adata.n_obs)
    >>> mf.tl.mioflow(adata, "day", condition_key="arm")
    >>> mf.tl.compare_conditions(adata, "control")
    >>> list(mf.get.condition_contrasts(adata).columns[:5])
    ['gene', 'arm', 'effect', 'ci_lower', 'ci_upper']
    """
    load_model(adata, key)
    table = read_contrasts(adata, key).table
    if arm is not None:
        if str(arm) not in (present := list(table["arm"].unique())):
            raise make_key_error(arm, present, "the compared arms")
        table = table[table["arm"] == str(arm)]
    return table.reset_index(drop=True).astype({"gene": str})

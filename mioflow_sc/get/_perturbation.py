from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from mioflow_sc._adata.store.flow import FLOW_KEY
from mioflow_sc._adata.store.perturbation import read_perturbation
from mioflow_sc._analysis.fitted_model import load_model
from mioflow_sc._api import public_function

if TYPE_CHECKING:
    from anndata import AnnData


@public_function
def perturbation(adata: AnnData, *, key: str = FLOW_KEY) -> pd.DataFrame:
    """Return the fates of cells with and without the latest perturbation.

    Parameters
    ----------
    adata
        The cells, after :func:`~mioflow_sc.tl.perturb`.
    key
        The key of the flow in `uns`.

    Returns
    -------
    A row for each cell and fate, with

    `cell`, `arm`, `fate`
        The arm is the one that the cell follows.
    `unperturbed`, `perturbed`, `shift`
        The two probabilities, and the second minus the first.
    `growth_ratio`
        The cell's descendants with the perturbation over those without; 1 without growth.

    After `screen=True`, `gene` replaces `cell`: there is a row for each gene, arm and fate, with
    the mean probabilities of the cells and the ratio of their total descendants.

    Examples
    --------
    >>> mf.tl.perturb(adata, {adata.var_names[0]: 0.0}, groupby="cell_type")
    >>> list(mf.get.perturbation(adata).columns[3:])
    ['unperturbed', 'perturbed', 'shift', 'growth_ratio']
    """
    load_model(adata, key)
    record = read_perturbation(adata, key)
    before, after = record.fates[0], record.fates[1:]
    gene, row, state = np.indices(after.shape).reshape(3, -1)
    if record.screen:
        labels = {"gene": np.array(record.genes, object)[gene]}
    else:
        labels = {"cell": record.cells[row]}
    table = {
        **labels,
        "arm": record.arms[row],
        "fate": pd.Categorical.from_codes(state, record.states),
        "unperturbed": before[row, state],
        "perturbed": after.ravel(),
        "shift": (after - before).ravel(),
        "growth_ratio": (record.descendants[1:] / record.descendants[0])[gene, row],
    }
    return pd.DataFrame(table)

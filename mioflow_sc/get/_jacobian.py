from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from mioflow_sc._adata.store.flow import FLOW_KEY
from mioflow_sc._adata.store.jacobian import read_jacobian
from mioflow_sc._analysis.fitted_model import load_model
from mioflow_sc._api import public_function

if TYPE_CHECKING:
    from anndata import AnnData


@public_function
def jacobian(adata: AnnData, *, key: str = FLOW_KEY) -> pd.DataFrame:
    """Return the Jacobian: the derivative of each target gene's velocity by each source gene.

    Parameters
    ----------
    adata
        The cells, after :func:`~mioflow_sc.tl.jacobian`.
    key
        The key of the flow in `uns`.

    Returns
    -------
    A row for each arm, time and pair of genes, with

    `arm`, `time`, `n_cells`
        The cells in which the derivative is taken.
    `source`, `target`
        The gene that is raised, and the gene whose rate changes.
    `effect`, `spread`
        The mean and the standard deviation over those cells, per unit of time.

    Examples
    --------
    >>> mf.tl.jacobian(adata, adata.var_names[:2])
    >>> list(mf.get.jacobian(adata).columns)
    ['arm', 'time', 'n_cells', 'source', 'target', 'effect', 'spread']
    """
    load_model(adata, key)
    record = read_jacobian(adata, key)
    matrix, source, target = np.indices(record.means.shape).reshape(3, -1)
    table = record.snapshots.iloc[matrix].reset_index(drop=True)
    return table.assign(
        source=pd.Categorical.from_codes(source, record.genes),
        target=pd.Categorical.from_codes(target, record.genes),
        effect=record.means.ravel(),
        spread=record.spreads.ravel(),
    )

"""Each cell's growth rate."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from mioflow_sc._adata.inputs.design import Condition, Design
from mioflow_sc._adata.inputs.obs import read_column, sanitize_column_names
from mioflow_sc._adata.lazy import drop_column

if TYPE_CHECKING:
    from anndata import AnnData


def get_growth_key(key: str) -> str:
    """Return the name under which a flow's growth rates are stored."""
    return f"{key}_growth"


def write_growth(adata: AnnData, key: str, design: Design, rates: np.ndarray | None) -> None:
    """Store `rates`, shape (n_cells, n_conditions), replacing those of an earlier fit."""
    name = get_growth_key(key)
    adata.obsm.pop(name, None)
    if rates is None:
        drop_column(adata.obs, name)
        return
    cell_rates = np.where(np.isfinite(rates).sum(axis=1) == 1, np.nansum(rates, axis=1), np.nan)
    arms = [arm.name for arm in design.arms]
    if design.baseline in arms:
        mask = design.read_condition_labels(adata).mask(design.baseline)
        cell_rates[mask] = rates[mask, arms.index(design.baseline)]
    adata.obs[name] = cell_rates
    if design.baseline is not None:
        adata.obsm[name] = pd.DataFrame(
            rates, index=adata.obs_names, columns=sanitize_column_names(arms)
        )


def read_growth(adata: AnnData, key: str, design: Design, arm: Condition) -> np.ndarray:
    """Return a rate for each cell, which for the cells of `arm` is their rate in that arm."""
    name = get_growth_key(key)
    if name not in (adata.obs.columns if design.baseline is None else adata.obsm):
        raise KeyError(f"adata has no {name!r}. Run `mf.tl.mioflow` with `growth=True` first.")
    if design.baseline is None:
        return read_column(adata, name).to_numpy(float)
    arms = [condition.name for condition in design.arms]
    return np.asarray(adata.obsm[name][sanitize_column_names(arms)[arms.index(arm.name)]], float)

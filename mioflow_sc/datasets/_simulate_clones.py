"""A simulated barcoded experiment in which snapshots alone cannot identify selection."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd
from anndata import AnnData

from mioflow_sc._api import public_function
from mioflow_sc.datasets._simulation import (
    CellCount,
    assign_samples,
    format_source,
    make_cell_names,
)

if TYPE_CHECKING:
    from mioflow_sc.core.runtime.context import Seed

_N_FEATURES = 10
_CELLS_PER_CLONE = 8  #: over both days
_SHIFT = 1.0  #: of the mean resistance, in standard deviations between clones
_NOISE = 0.3


@public_function
def simulate_clones(
    *,
    mechanism: Literal["selection", "adaptation"] = "selection",
    n_cells: CellCount = 4000,
    rng: Seed = 0,
) -> AnnData:
    """Simulate barcoded cells whose mean resistance rises by the same amount in two ways.

    Each clone has a heritable, normally distributed state. Both mechanisms give the same
    distribution on each day, so only the barcodes can distinguish them.

    Parameters
    ----------
    mechanism
        With `"selection"`, clones keep their resistance, and their log fold change equals it up to
        a constant. With `"adaptation"`, all clones grow equally and gain one unit of resistance.
    n_cells
        The number of cells, divided equally between days 0 and 7.
    rng
        A seed or a generator.

    Returns
    -------
    Simulated data with

    `X`, `obsm["X_pca"]`
        Ten continuous features; the first is `Resistance`.
    `obs["day"]`, `obs["clone"]`
        The time and the barcode.
    `obs["true_log_fold_change"]`
        The log change in the frequency of the cell's clone between the days.

    Examples
    --------
    >>> mf.datasets.simulate_clones(n_cells=400).shape
    (400, 10)
    """
    generator = np.random.default_rng(rng)
    is_late = assign_samples(n_cells, 2) == 1
    states = generator.normal(size=(n_cells // _CELLS_PER_CLONE + 1, _N_FEATURES))
    # Tilting a standard normal distribution by exp(s x) shifts its mean by s.
    fold_changes = np.exp(_SHIFT * states[:, 0] * (mechanism == "selection"))
    fold_changes /= fold_changes.mean()
    clones = generator.integers(len(states), size=n_cells)
    clones[is_late] = generator.choice(len(states), is_late.sum(), p=fold_changes / len(states))
    points = generator.normal(states[clones], _NOISE).astype(np.float32)
    points[is_late, 0] += _SHIFT * (mechanism == "adaptation")
    obs = {
        "day": 7.0 * is_late,
        "clone": pd.Categorical([f"clone{index}" for index in clones]),
        "true_log_fold_change": np.log(fold_changes[clones]),
    }
    return AnnData(
        points,
        obs=pd.DataFrame(obs, index=make_cell_names(n_cells)),
        var=pd.DataFrame(index=["Resistance", *(f"Other{i}" for i in range(1, _N_FEATURES))]),
        obsm={"X_pca": points.copy()},
        uns={"source": format_source("simulate_clones")},
    )

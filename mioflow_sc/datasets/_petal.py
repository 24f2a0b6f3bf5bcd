"""The petal: a small benchmark of paths that split and merge."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

import numpy as np
import pandas as pd
from anndata import AnnData

from mioflow_sc._api import public_function
from mioflow_sc._validation import Bounds
from mioflow_sc.datasets._simulation import (
    CellCount,
    assign_samples,
    format_source,
    make_cell_names,
)

if TYPE_CHECKING:
    from mioflow_sc.core.runtime.context import Seed

_TIMES = np.arange(1.0, 6.0)
_N_PETALS = 4
_HALF_WIDTH = 0.24


@public_function
def petal(
    *, n_cells: CellCount = 800, noise: Annotated[float, Bounds(0)] = 0.03, rng: Seed = 0
) -> AnnData:
    """Simulate points that leave a flower's center along both edges of its four petals.

    The two edges of each petal meet again at its tip, so paths both split and merge. The idea
    is that of the Petal data in the MIOFlow paper (Huguet et al. 2022); the points are not theirs.

    Parameters
    ----------
    n_cells
        The number of points, divided equally between five times.
    noise
        The standard deviation around an edge. A petal is one unit long.
    rng
        A seed or a generator.

    Returns
    -------
    Simulated data with

    `X`, `obsm["X_xy"]`
        The two coordinates.
    `obs["time"]`
        1 at the center to 5 at the tips.
    `obs["petal"]`
        The petal that each point is on.

    Examples
    --------
    >>> import mioflow_sc as mf
    >>> mf.datasets.petal(n_cells=200).obsm["X_xy"].shape
    (200, 2)
    """
    rng = np.random.default_rng(rng)
    time_index = assign_samples(n_cells, len(_TIMES))
    # Round-robin assignment gives the eight edges equal mass, so no transport crosses petals.
    petal_index, side = np.divmod(np.arange(n_cells) % (2 * _N_PETALS), 2)
    progress = (time_index + rng.uniform(size=n_cells)) / len(_TIMES)

    lateral_offset = (2 * side - 1) * _HALF_WIDTH * np.sin(np.pi * progress)
    point = (progress + 1j * lateral_offset) * np.exp(2j * np.pi * petal_index / _N_PETALS)
    xy = np.column_stack([point.real, point.imag]) + rng.normal(0, noise, (n_cells, 2))

    petal_names = pd.Categorical.from_codes(petal_index, ["east", "north", "west", "south"])
    return AnnData(
        xy.astype(np.float32),
        obs=pd.DataFrame(
            {"time": _TIMES[time_index], "petal": petal_names}, index=make_cell_names(n_cells)
        ),
        var=pd.DataFrame(index=["x", "y"]),
        obsm={"X_xy": xy.astype(np.float32)},
        uns={"source": format_source("petal")},
    )

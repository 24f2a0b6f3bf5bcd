"""Which samples are compared with which, for each arm and time point."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd

from mioflow_sc._adata.inputs.design import Condition, Design
from mioflow_sc._logging import logger

if TYPE_CHECKING:
    from anndata import AnnData

Unit = Literal["replicate", "cell"]


@dataclass(frozen=True)
class Comparison:
    """The disjoint samples of an arm and of the reference at one time point."""

    time: float
    arm_samples: np.ndarray  #: row indices into the sample table
    reference_samples: np.ndarray
    paired: bool  #: whether both sides list the same replicates, in the same order
    n_units: tuple[int, int]  #: replicates or cells, in the arm and in the reference

    @property
    def is_testable(self) -> bool:
        """Whether both sides have enough units to estimate a variance."""
        return min(self.n_units) >= 2


def index_samples(adata: AnnData, design: Design, unit: Unit) -> tuple[np.ndarray, pd.DataFrame]:
    """Return each cell's row index into the sample table, and that table.

    A sample is a combination of `condition`, `time` and `replicate`, and has `n_cells`. The
    replicates are pooled if `unit` is `"cell"`.
    """
    conditions = design.read_condition_labels(adata)
    cells = {
        "condition": pd.Categorical.from_codes(conditions.codes, conditions.names),
        "time": design.axis.get_cell_times(adata),
        "replicate": design.read_replicates(adata).codes if unit == "replicate" else 0,
    }
    groups = pd.DataFrame(cells).groupby(list(cells), observed=True)
    return groups.ngroup().to_numpy(), groups.size().reset_index(name="n_cells")


def plan_comparisons(
    design: Design, samples: pd.DataFrame, arm: Condition, reference: Condition, unit: Unit
) -> list[Comparison]:
    """Return a comparison for each time point at which the two arms have different cells.

    Raises ValueError if none is testable, and warns of time points that cannot be tested.
    """
    comparisons = []
    for time in np.intersect1d(arm.time_points, reference.time_points):
        first, second = (_select_samples(design, samples, side, time) for side in (arm, reference))
        if first.index.equals(second.index):  # both arms have only the baseline's cells
            continue
        n_first, n_second = (
            len(side) if unit == "replicate" else int(side["n_cells"].sum())
            for side in (first, second)
        )
        paired = unit == "replicate" and np.array_equal(first["replicate"], second["replicate"])
        indices = first.index.to_numpy(), second.index.to_numpy()
        comparisons.append(Comparison(float(time), *indices, paired, (n_first, n_second)))

    pair = f"arm {arm.name!r} and reference={reference.name!r}"
    if not comparisons:
        raise ValueError(
            f"Expected a common time point outside the shared baseline in {pair}; found "
            f"{arm.time_points.tolist()} and {reference.time_points.tolist()}. Choose another "
            "`reference`, exclude the arm with `arm=`, or merge close times with `time_map`."
        )
    if not any(each.is_testable for each in comparisons):
        hint = " Pass unit='cell' to test cells, which ignores variation between samples."
        raise ValueError(
            f"Expected at least 2 {unit}s in both {pair} at one time point; found (arm, reference) "
            f"counts of {[each.n_units for each in comparisons]}.{hint * (unit == 'replicate')}"
        )
    expected = np.setdiff1d(
        np.union1d(arm.time_points, reference.time_points),
        np.union1d(arm.shared_times, reference.shared_times),
    )
    if len(skipped := np.setdiff1d(expected, [c.time for c in comparisons if c.is_testable])):
        logger.warning(
            "Time points %s are not tested for %s: one of the two has fewer than 2 %ss there.",
            skipped.tolist(),
            pair,
            unit,
        )
    return comparisons


def _select_samples(
    design: Design, samples: pd.DataFrame, arm: Condition, time: float
) -> pd.DataFrame:
    """Return the arm's own samples at `time`, or the baseline's if it has none."""
    samples = samples[samples["time"] == time]
    own = samples[samples["condition"] == arm.name]
    return own if len(own) else samples[samples["condition"] == design.baseline]

"""Types and normalization of the arguments that several plots share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import numpy as np

from mioflow_sc._validation import Bounds, Label
from mioflow_sc.pl._draw.axes import check_panel_count

if TYPE_CHECKING:
    from mioflow_sc._adata.inputs.design import Condition, Design

Labels = Label | Sequence[Label]
Count = Annotated[int, Bounds(1)]
MarkerArea = Annotated[float, Bounds(0)]


def select_conditions(design: Design, arm: Labels | None) -> list[Condition]:
    """Return the conditions that `arm` names, without duplicates; None selects all."""
    if arm is None:
        return design.arms
    names = dict.fromkeys(np.atleast_1d(np.array(arm, object)))
    if not names:
        raise ValueError(f"Expected at least one name in `arm`, found {arm!r}.")
    return [design.get_arm(name) for name in names]


def list_color_keys(color: str | Sequence[str] | None) -> list[str | None]:
    """Return `color` as a list with one key for each panel."""
    keys: list[str | None] = list(np.atleast_1d(np.array(color, object)))
    check_panel_count(len(keys), "color")
    return keys

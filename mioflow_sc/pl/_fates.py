from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Literal

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import FuncNorm, Normalize

from mioflow_sc._adata.inputs.times import TimeLike
from mioflow_sc._adata.lookup import make_key_error
from mioflow_sc._adata.store.fates import read_fates, read_probabilities
from mioflow_sc._adata.store.flow import FLOW_KEY
from mioflow_sc._analysis.fitted_model import load_model
from mioflow_sc._analysis.transitions import assign_conditions
from mioflow_sc._api import public_function
from mioflow_sc._validation import Label
from mioflow_sc.pl._draw.arguments import Count, Labels, MarkerArea
from mioflow_sc.pl._draw.axes import create_axes, get_top_right_axes, set_labels
from mioflow_sc.pl._draw.colors import DIVERGING_CMAP, SEQUENTIAL_CMAP, color_by_value
from mioflow_sc.pl._draw.embedding import find_embedding
from mioflow_sc.pl._draw.legends import add_colorbar
from mioflow_sc.pl._draw.output import Save, finalize_figure, squeeze_axes
from mioflow_sc.pl._draw.scatter import (
    SCATTER_PANEL_SIZE,
    draw_background_cells,
    draw_cells,
    subsample_cells,
)

if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence

    from anndata import AnnData
    from matplotlib.axes import Axes

_KNOT_POSITIONS = (0, 0.2, 0.5, 0.8, 1)  # in the colormap
_MIN_KNOT_SPACING = 0.05  # in probability; limits the magnification of noise


@public_function
def fates(
    adata: AnnData,
    states: Labels | None = None,
    *,
    backward: bool = False,
    basis: str | None = None,
    components: Sequence[int] = (1, 2),
    time: TimeLike | None = None,
    arm: Label | None = None,
    scale: Literal["centered", "linear"] = "centered",
    size: MarkerArea | None = None,
    ncols: Count = 4,
    key: str = FLOW_KEY,
    ax: Axes | Iterable[Axes] | None = None,
    show: bool | None = None,
    save: Save = None,
) -> Axes | list[Axes] | None:
    """Color the cells by their probability of each fate or origin, with a panel for each state.

    Earlier cells (for origins, later cells) are drawn on top, below only the cells that define
    the state. Cells beyond the `time` of :func:`~mioflow_sc.tl.fates` are drawn as background.

    Parameters
    ----------
    adata
        Annotated data, after :func:`~mioflow_sc.tl.fates`.
    states
        The fates or origins to draw; None selects all.
    backward
        Whether to draw origins instead of fates.
    basis, components, size
        As in :func:`~mioflow_sc.pl.trajectories`.
    time
        Color only the cells of this time point.
    arm
        Color only the cells that were simulated under this arm (condition).
    scale
        `"centered"` shows early fate bias: gray is the mean probability of the earliest colored
        cells (for origins, the latest), and their range is expanded in each panel's color bar.
        `"linear"` uses one linear scale from 0 to 1 for all panels.
    ncols
        The number of panels in a row.
    key
        The `key_added` of :func:`~mioflow_sc.tl.mioflow`.
    ax
        The axes to draw in, one for each state.
    show
        Whether to show the figure. None follows `scanpy.settings.autoshow`, unless `ax` is given.
    save
        True saves the figure as `fates` in `scanpy.settings.figdir`. A string is appended to that
        name, and its extension selects the format. A :class:`~pathlib.Path` is used unchanged. None
        follows `scanpy.settings.autosave`.

    Returns
    -------
    None if the figure is shown; otherwise the axes, as a list if there are several.

    Examples
    --------
    >>> mf.tl.fates(adata, "cell_type")
    >>> axes = mf.pl.fates(adata, time=1, show=False)
    """
    model = load_model(adata, key)
    design = model.design
    record = read_fates(adata, key, backward=backward)
    names = record.states if states is None else list(map(str, np.ravel(np.array(states, object))))
    if not names:
        raise ValueError(f"Expected at least one name in `states`, found {states!r}.")
    if missing := [name for name in names if name not in record.states]:
        raise make_key_error(missing[0], record.states, "the stored states")
    embedding = find_embedding(adata, basis, components, model.record.input_key)
    cells = subsample_cells(adata, design)
    mask = np.ones(len(cells.indices), bool)
    if time is not None:
        mask &= cells.times == design.axis.resolve(time)
    if arm is not None:
        index = [condition.name for condition in design.arms].index(design.get_arm(arm).name)
        mask &= assign_conditions(model, record.arm)[cells.indices] == index
    probabilities = read_probabilities(adata, record)[cells.indices]
    mask &= ~np.isnan(probabilities).all(axis=1)  # cells beyond the time of the states
    if not mask.any():
        raise ValueError(
            f"Expected cells with probabilities at `time={time!r}` and `arm={arm!r}`, found none."
        )
    coordinates = embedding.read_coordinates(adata, cells.indices)
    # The order is random within a time point: sorting by probability would exaggerate commitment.
    time_order = cells.times if backward else -cells.times
    is_reference = mask & (time_order == time_order[mask].max())
    terminal_time = cells.times[time_order.argmin()] if record.time is None else record.time
    is_terminal = cells.times == terminal_time

    title = f"Probability of {'origin' if backward else 'fate'}"
    if design.baseline is not None and record.arm is not None and not backward:
        title += f"\n({design.baseline} under {record.arm})"
    axes = create_axes(len(names), ax, ncols=ncols, size=SCATTER_PANEL_SIZE)
    for panel, name in zip(axes, names, strict=True):
        values = probabilities[:, record.states.index(name)]
        if scale == "linear":
            ticks = np.linspace(0, 1, 6)
            coloring = color_by_value(values, title, Normalize(0, 1), colormaps[SEQUENTIAL_CMAP])
        else:
            ticks = _compute_knots(values[is_reference])
            coloring = color_by_value(values, title, _make_norm(ticks), colormaps[DIVERGING_CMAP])
        z_order = np.where(is_terminal & (values > 0.5), np.inf, time_order)
        draw_background_cells(panel, coordinates, ~mask, size=size)
        draw_cells(panel, coordinates, replace(coloring, z_order=z_order), mask, size=size, alpha=1)
        embedding.label_axes(panel)
        set_labels(panel, title=f"{'From' if backward else 'To'} {name}")
        if coloring.mappable and (scale == "centered" or panel is get_top_right_axes(axes)):
            labels = [f"{tick:.{2 if tick < 0.95 else 3}g}" for tick in ticks]
            add_colorbar(panel, coloring.mappable, title).set_ticks(list(ticks), labels=labels)
    return squeeze_axes(finalize_figure(axes, "fates", ax=ax, show=show, save=save))


def _compute_knots(probabilities: np.ndarray) -> np.ndarray:
    """Return 0, the 5th percentile, the mean, the 95th percentile and 1, strictly increasing."""
    probabilities = probabilities[np.isfinite(probabilities)]
    if not probabilities.size:
        return np.array(_KNOT_POSITIONS)
    center = np.clip(probabilities.mean(), 0.001, 0.995)
    directions = np.array([-1, 1])
    spacings = directions * (np.quantile(probabilities, [0.05, 0.95]) - center)
    max_spacings = 0.75 * np.array([center, 1 - center])
    spacings = np.minimum(np.maximum(spacings, _MIN_KNOT_SPACING), max_spacings)
    lower, upper = center + directions * spacings
    return np.array([0, lower, center, upper, 1])


def _make_norm(knots: np.ndarray) -> FuncNorm:
    """Return the piecewise linear norm that maps `knots` to `_KNOT_POSITIONS`."""
    forward = partial(np.interp, xp=knots, fp=_KNOT_POSITIONS)
    inverse = partial(np.interp, xp=_KNOT_POSITIONS, fp=knots)
    return FuncNorm((forward, inverse), vmin=0, vmax=1)

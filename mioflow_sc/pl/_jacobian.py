from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from mioflow_sc._adata.inputs.times import TimeLike
from mioflow_sc._adata.store.flow import FLOW_KEY
from mioflow_sc._adata.store.jacobian import read_jacobian
from mioflow_sc._analysis.fitted_model import load_model
from mioflow_sc._api import public_function
from mioflow_sc.pl._draw.axes import (
    create_axes,
    format_time_unit,
    get_top_right_axes,
    select_evenly,
    set_labels,
)
from mioflow_sc.pl._draw.legends import add_colorbar
from mioflow_sc.pl._draw.output import Save, finalize_figure, squeeze_axes

if TYPE_CHECKING:
    from collections.abc import Iterable

    from anndata import AnnData
    from matplotlib.axes import Axes

_MAX_LABELS = 50


@public_function
def jacobian(
    adata: AnnData,
    *,
    time: TimeLike | None = None,
    key: str = FLOW_KEY,
    ax: Axes | Iterable[Axes] | None = None,
    show: bool | None = None,
    save: Save = None,
) -> Axes | list[Axes] | None:
    """Plot the gene Jacobian as a heatmap, with a panel for each arm.

    Columns are source genes, and rows are the target genes whose rate of change they affect.

    Parameters
    ----------
    adata
        Annotated data, after :func:`~mioflow_sc.tl.jacobian`.
    time
        The time point to draw; None draws the mean over time points.
    key
        The `key_added` of :func:`~mioflow_sc.tl.mioflow`.
    ax
        The axes to draw in, one for each arm.
    show
        Whether to show the figure. None follows `scanpy.settings.autoshow`, unless `ax` is given.
    save
        True saves the figure as `jacobian` in `scanpy.settings.figdir`. A string is appended to
        that name, and its extension selects the format. A :class:`~pathlib.Path` is used unchanged.
        None follows `scanpy.settings.autosave`.

    Returns
    -------
    None if the figure is shown; otherwise the axes, as a list if there are several.

    Examples
    --------
    >>> mf.tl.jacobian(adata, ["Stem1", "Wave5", "NeuronLate1"])
    >>> ax = mf.pl.jacobian(adata, show=False)
    >>> ax.images[0].get_array().shape
    (3, 3)
    """
    design = load_model(adata, key).design
    record = read_jacobian(adata, key)
    snapshots = record.snapshots.reset_index(drop=True)
    if time is not None:
        times = sorted(set(snapshots["time"]))
        if (requested := design.axis.resolve(time)) not in times:
            raise ValueError(f"Expected `time` to be one of {times}, found {requested:g}.")
        snapshots = snapshots[snapshots["time"] == requested]
    tables = list(snapshots.groupby("arm", sort=False, observed=True))
    matrices = [record.means[table.index].mean(axis=0).T for _, table in tables]
    limit = np.abs(matrices).max() or 1.0
    labeled = select_evenly(len(record.genes), _MAX_LABELS)

    side = max(0.15 * len(labeled), 1.8) + 1.6
    axes = create_axes(len(tables), ax, size=(side, side))
    for panel, (condition, table), matrix in zip(axes, tables, matrices, strict=True):
        image = panel.imshow(matrix, cmap="RdBu_r", vmin=-limit, vmax=limit, aspect="auto")
        panel.set_xticks(labeled, record.genes[labeled], rotation=90, fontsize=8, parse_math=False)
        panel.set_yticks(labeled, record.genes[labeled], fontsize=8, parse_math=False)
        span = " to ".join(f"{bound:g}" for bound in table["time"].agg(["min", "max"]).unique())
        prefix = f"{condition}, " if design.condition_key else ""
        title = f"{prefix}{design.axis.title}: {span}"
        set_labels(panel, title=title, x="Gene raised", y="Gene whose rate changes")
    unit = format_time_unit(design.axis)
    add_colorbar(get_top_right_axes(axes), image, f"Predicted effect (per {unit})")
    return squeeze_axes(finalize_figure(axes, "jacobian", ax=ax, show=show, save=save))

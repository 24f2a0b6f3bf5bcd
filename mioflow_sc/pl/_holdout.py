from __future__ import annotations

from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from mioflow_sc._adata.inputs.design import DEFAULT_CONDITION
from mioflow_sc._adata.lookup import make_key_error
from mioflow_sc._adata.store.holdout import HOLDOUT_KEY, METRIC_NAMES, read_holdout
from mioflow_sc._api import public_function
from mioflow_sc.core.evaluation.holdout import BASELINES, FLOOR, MODEL
from mioflow_sc.pl._draw.axes import (
    MAX_HORIZONTAL_LABEL_LENGTH,
    create_axes,
    get_top_right_axes,
    set_labels,
)
from mioflow_sc.pl._draw.colors import BLACK, GRAY, WARNING_COLOR, make_palette
from mioflow_sc.pl._draw.legends import LegendEntry, add_legend
from mioflow_sc.pl._draw.output import Save, finalize_figure

if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence

    import pandas as pd
    from anndata import AnnData
    from matplotlib.axes import Axes

_METHOD_COLORS = {
    MODEL: make_palette(1)[0],
    **dict(zip(BASELINES, ("#dddddd", "#aaaaaa", GRAY), strict=True)),
}
_BAR_GROUP_WIDTH = 0.8


@public_function
def holdout(
    adata: AnnData,
    metrics: str | Sequence[str] | None = None,
    *,
    key: str = HOLDOUT_KEY,
    ax: Axes | Iterable[Axes] | None = None,
    show: bool | None = None,
    save: Save = None,
) -> list[Axes] | None:
    """Plot the error of the model and the baselines at each held-out time, with the sampling floor.

    There is a panel for each metric and arm. Its title names the baselines whose mean error is
    lower than the model's, and a triangle marks each time at which any baseline has a lower error.

    Parameters
    ----------
    adata
        Annotated data, after :func:`~mioflow_sc.tl.holdout`.
    metrics
        Any of `"w1"`, `"mmd_gaussian"`, `"mmd_mean"` and `"energy"`; None selects all.
    key
        The `key_added` of :func:`~mioflow_sc.tl.holdout`.
    ax
        The axes to draw in, one for each panel.
    show
        Whether to show the figure. None follows `scanpy.settings.autoshow`, unless `ax` is given.
    save
        True saves the figure as `holdout` in `scanpy.settings.figdir`. A string is appended to that
        name, and its extension selects the format. A :class:`~pathlib.Path` is used unchanged. None
        follows `scanpy.settings.autosave`.

    Returns
    -------
    None if the figure is shown; otherwise a list of axes, ordered by arm and then by metric.

    Examples
    --------
    >>> early = adata[adata.obs["day"] <= 3].copy()
    >>> mf.tl.holdout(early, "day")
    >>> (ax,) = mf.pl.holdout(early, "w1", show=False)
    """
    record = read_holdout(adata, key)
    metrics = [metrics] if isinstance(metrics, str) else list(metrics or METRIC_NAMES)
    if unknown := [metric for metric in metrics if metric not in METRIC_NAMES]:
        raise make_key_error(unknown[0], METRIC_NAMES, "the metrics")
    tables = list(record.table.groupby("arm", observed=True, sort=False))
    time_labels = dict(zip(record.axis.points, record.axis.names(), strict=True))
    size = (max(3.0, 0.8 + 0.45 * record.table["time"].nunique()), 2.9)

    ncols = len(metrics) if len(metrics) > 1 else 4
    axes = create_axes(len(tables) * len(metrics), ax, ncols=ncols, size=size)
    has_better_baseline = False
    for panel, ((condition, table), metric) in zip(axes, product(tables, metrics), strict=True):
        scores = table.pivot(index="time", columns="method", values=metric)
        has_better_baseline |= _draw_scores(panel, scores)
        _set_title(panel, scores.mean(), "" if condition == DEFAULT_CONDITION else f"{condition}\n")
        labels = [time_labels[time] for time in scores.index]
        style: dict[str, Any] = {}
        if max(map(len, labels)) > MAX_HORIZONTAL_LABEL_LENGTH:
            style = {"rotation": 35, "ha": "right"}
        panel.set_xticks(range(len(labels)), labels, parse_math=False, **style)
        name = METRIC_NAMES[metric]
        set_labels(panel, x=f"{record.axis.title}, held out", y=name[0].upper() + name[1:])

    entries: list[LegendEntry] = [(name, Patch(fc=fill)) for name, fill in _METHOD_COLORS.items()]
    entries.append((FLOOR, Line2D([], [], color=BLACK, linewidth=1.2)))
    if has_better_baseline:
        entries.append(
            ("a baseline is better", Line2D([], [], color=WARNING_COLOR, marker="v", ls=""))
        )
    title = f"From the {record.start} time point;\nlower is better"
    add_legend(get_top_right_axes(axes), entries, title=title)
    return finalize_figure(axes, "holdout", ax=ax, show=show, save=save)


def _draw_scores(ax: Axes, scores: pd.DataFrame) -> bool:
    """Draw `scores`, shape (n_times, n_methods); return whether a baseline is ever better."""
    width = _BAR_GROUP_WIDTH / len(_METHOD_COLORS)
    left = np.arange(len(scores)) - _BAR_GROUP_WIDTH / 2
    for index, (method, color) in enumerate(_METHOD_COLORS.items()):
        ax.bar(left + (index + 0.5) * width, scores[method], width, color=color, label=method)
    ax.hlines(scores[FLOOR], left, left + _BAR_GROUP_WIDTH, color=BLACK, linewidth=1.2, label=FLOOR)
    is_worse = (scores[MODEL] > scores[list(BASELINES)].min(axis=1)).to_numpy()
    y = scores[MODEL][is_worse] + 0.05 * scores.to_numpy().max()
    ax.plot(left[is_worse] + width / 2, y, color=WARNING_COLOR, marker="v", markersize=5, ls="")
    return bool(is_worse.any())


def _set_title(ax: Axes, mean_scores: pd.Series, prefix: str) -> None:
    """Set a title that lists the baselines whose mean error is lower than the model's."""
    better = [name for name in BASELINES if mean_scores[name] < mean_scores[MODEL]]
    names = ",\n".join(better) or "no baseline"
    title = f"{prefix}Lower mean error than {MODEL}:\n{names}"
    ax.set_title(
        title, fontsize="small", color=WARNING_COLOR if better else BLACK, parse_math=False
    )

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.lines import Line2D

from mioflow_sc._adata.store.autoencoder import read_autoencoder
from mioflow_sc._adata.store.flow import FLOW_KEY
from mioflow_sc._analysis.fitted_model import load_model
from mioflow_sc._api import public_function
from mioflow_sc.pl._draw.arguments import Count
from mioflow_sc.pl._draw.axes import create_axes, get_top_right_axes, set_labels
from mioflow_sc.pl._draw.colors import BLACK, GRAY, LIGHT_GRAY, get_category_colors
from mioflow_sc.pl._draw.legends import add_legend
from mioflow_sc.pl._draw.output import Save, finalize_figure

if TYPE_CHECKING:
    from collections.abc import Iterable

    from anndata import AnnData
    from matplotlib.axes import Axes

_LOG_SCALE_RATIO = 30  # the y axis is logarithmic above this ratio of maximum to minimum loss


@public_function
def losses(
    adata: AnnData,
    *,
    ncols: Count = 4,
    key: str = FLOW_KEY,
    ax: Axes | Iterable[Axes] | None = None,
    show: bool | None = None,
    save: Save = None,
) -> list[Axes] | None:
    """Plot the training losses of the autoencoder and the flow, with a panel for each term.

    Training phases that use the same term are consecutive in its panel, and each arm has a line. A
    moving average is drawn over the minibatch losses, which need not converge to zero.

    Parameters
    ----------
    adata
        Annotated data, after :func:`~mioflow_sc.tl.mioflow`.
    ncols
        The number of panels in a row.
    key
        The `key_added` of :func:`~mioflow_sc.tl.mioflow`.
    ax
        The axes to draw in, one for each loss term.
    show
        Whether to show the figure. None follows `scanpy.settings.autoshow`, unless `ax` is given.
    save
        True saves the figure as `losses` in `scanpy.settings.figdir`. A string is appended to that
        name, and its extension selects the format. A :class:`~pathlib.Path` is used unchanged. None
        follows `scanpy.settings.autosave`.

    Returns
    -------
    None if the figure is shown; otherwise a list of axes, in training order.

    Examples
    --------
    >>> axes = mf.pl.losses(adata, show=False)
    >>> axes[0].get_xlabel()
    'Step'
    """
    record = load_model(adata, key).record
    design = record.design
    conditions = [condition.name for condition in design.arms]
    colors = get_category_colors(adata, design.condition_key, conditions)
    histories = list(record.history.groupby("term", observed=True, sort=False))
    if record.autoencoder is not None:
        autoencoder = read_autoencoder(adata, record.latent_key)
        histories[:0] = [
            ("distance", _build_history(autoencoder.distance_loss)),
            ("reconstruction", _build_history(autoencoder.reconstruction_loss)),
        ]

    axes = create_axes(len(histories), ax, ncols=ncols, size=(2.8, 2.3))
    for panel, (term, history) in zip(axes, histories, strict=True):
        _draw_phases(panel, history, colors)
        set_labels(panel, title=str(term).capitalize(), x="Step", y="Loss")
        panel.margins(y=0.15)
        if history["loss"].max() > _LOG_SCALE_RATIO * history["loss"].min() > 0:
            panel.set_yscale("log")
    if len(conditions) > 1:
        entries = [(name, Line2D([], [], color=color)) for name, color in colors.items()]
        add_legend(get_top_right_axes(axes), entries, title=design.condition_key)
    return finalize_figure(axes, "losses", ax=ax, show=show, save=save)


def _build_history(loss: np.ndarray) -> pd.DataFrame:
    """Return an autoencoder `loss`, shape (n_steps,), with the columns of the flow's history."""
    steps = np.arange(len(loss))
    return pd.DataFrame({"arm": "", "phase": "autoencoder", "step": steps, "loss": loss})


def _draw_phases(ax: Axes, history: pd.DataFrame, colors: dict[str, str]) -> None:
    """Draw the phases of one loss term consecutively, separated by vertical lines."""
    offset = 0
    for phase, phase_history in history.groupby("phase", observed=True, sort=False):
        for condition, curve in phase_history.groupby("arm", observed=True, sort=False):
            steps = offset + curve["step"]
            color = colors.get(str(condition), BLACK)
            ax.plot(steps, curve["loss"], color=color, alpha=0.3, linewidth=0.6, gid="steps")
            window = curve["loss"].rolling(max(len(curve) // 25, 5), min_periods=1, center=True)
            ax.plot(steps, window.mean(), color=color, linewidth=1.3)
        if offset:
            ax.axvline(offset - 0.5, color=LIGHT_GRAY, linewidth=0.8, zorder=0)
        last_step = phase_history["step"].max()
        x = offset + last_step / 2
        transform = ax.get_xaxis_transform()
        ax.text(x, 1, str(phase), transform=transform, ha="center", va="top", color=GRAY, size=8)
        offset += last_step + 1

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from mioflow_sc import get
from mioflow_sc._adata.store.fates import read_fates
from mioflow_sc._adata.store.flow import FLOW_KEY
from mioflow_sc._analysis.fitted_model import load_model
from mioflow_sc._api import public_function
from mioflow_sc.pl._draw.arguments import Labels, select_conditions
from mioflow_sc.pl._draw.axes import get_top_right_axes
from mioflow_sc.pl._draw.colors import get_category_colors
from mioflow_sc.pl._draw.legends import add_legend
from mioflow_sc.pl._draw.output import Save, finalize_figure, squeeze_axes
from mioflow_sc.pl._draw.series import create_condition_axes, make_line_entries

if TYPE_CHECKING:
    from collections.abc import Iterable

    from anndata import AnnData
    from matplotlib.axes import Axes


@public_function
def fate_entropy(
    adata: AnnData,
    *,
    measure: Literal["entropy", "commitment"] = "entropy",
    arm: Labels | None = None,
    key: str = FLOW_KEY,
    ax: Axes | Iterable[Axes] | None = None,
    show: bool | None = None,
    save: Save = None,
) -> Axes | list[Axes] | None:
    """Plot the entropy of each fate over time, with a panel for each arm.

    A fate is decided in the interval in which its entropy falls.

    Parameters
    ----------
    adata
        Annotated data, after :func:`~mioflow_sc.tl.fates`.
    measure
        The column of :func:`~mioflow_sc.get.fate_entropy` to draw. `"commitment"` is comparable
        between rare and common fates.
    arm
        The arms (conditions) to draw; None selects all.
    key
        The `key_added` of :func:`~mioflow_sc.tl.mioflow`.
    ax
        The axes to draw in, one for each arm.
    show
        Whether to show the figure. None follows `scanpy.settings.autoshow`, unless `ax` is given.
    save
        True saves the figure as `fate_entropy` in `scanpy.settings.figdir`. A string is appended to
        that name, and its extension selects the format. A :class:`~pathlib.Path` is used unchanged.
        None follows `scanpy.settings.autosave`.

    Returns
    -------
    None if the figure is shown; otherwise the axes, as a list if there are several.

    Examples
    --------
    >>> mf.tl.fates(adata, "cell_type")
    >>> ax = mf.pl.fate_entropy(adata, show=False)
    """
    design = load_model(adata, key).design
    record = read_fates(adata, key)
    conditions = select_conditions(design, arm)
    table = get.fate_entropy(adata, key=key)
    colors = get_category_colors(adata, record.groupby, record.states)

    label = "Fate entropy (bits)" if measure == "entropy" else "Commitment"
    axes = create_condition_axes(design, conditions, ax, label)
    for panel, condition in zip(axes, conditions, strict=True):
        for name, color in colors.items():
            rows = table[(table["arm"] == condition.name) & (table["state"] == name)]
            panel.plot(rows["time"], rows[measure], color=color, marker="o", markersize=4)
        panel.set_ylim(-0.03, 1.03)
    add_legend(get_top_right_axes(axes), make_line_entries(colors), title=record.groupby)
    return squeeze_axes(finalize_figure(axes, "fate_entropy", ax=ax, show=show, save=save))

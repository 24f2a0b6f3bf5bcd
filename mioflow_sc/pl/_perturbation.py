from __future__ import annotations

from textwrap import shorten
from typing import TYPE_CHECKING, Annotated

import numpy as np
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from mioflow_sc._adata.store.flow import FLOW_KEY
from mioflow_sc._adata.store.perturbation import PerturbationRecord, read_perturbation
from mioflow_sc._analysis.fitted_model import load_model
from mioflow_sc._api import public_function
from mioflow_sc._validation import Bounds
from mioflow_sc.pl._draw.axes import create_axes, get_top_right_axes, set_labels
from mioflow_sc.pl._draw.colors import GRAY, LIGHT_GRAY, get_category_colors
from mioflow_sc.pl._draw.legends import add_colorbar, add_legend
from mioflow_sc.pl._draw.output import Save, finalize_figure

if TYPE_CHECKING:
    from collections.abc import Iterable

    from anndata import AnnData
    from matplotlib.axes import Axes

    from mioflow_sc._adata.inputs.design import Design

_UNPERTURBED_ALPHA = 0.35


@public_function
def perturbation(
    adata: AnnData,
    *,
    n_genes: Annotated[int, Bounds(1, 200)] = 20,
    key: str = FLOW_KEY,
    ax: Axes | Iterable[Axes] | None = None,
    show: bool | None = None,
    save: Save = None,
) -> list[Axes] | None:
    """Plot mean fate probabilities with and without an in silico perturbation, and their shifts.

    After `screen=True`, plot a heatmap of the mean shifts of the genes with the largest ones.

    Parameters
    ----------
    adata
        Annotated data, after :func:`~mioflow_sc.tl.perturb`.
    n_genes
        The number of genes in the heatmap of a screen.
    key
        The `key_added` of :func:`~mioflow_sc.tl.mioflow`.
    ax
        The axes to draw in, two for each arm that the cells follow, or one for a screen.
    show
        Whether to show the figure. None follows `scanpy.settings.autoshow`, unless `ax` is given.
    save
        True saves the figure as `perturbation` in `scanpy.settings.figdir`. A string is appended to
        that name, and its extension selects the format. A :class:`~pathlib.Path` is used unchanged.
        None follows `scanpy.settings.autosave`.

    Returns
    -------
    None if the figure is shown; otherwise a list with the axes of each arm.

    Examples
    --------
    >>> mf.tl.perturb(adata, {"Stem1": 0}, groupby="cell_type")
    >>> fates_ax, shifts_ax = mf.pl.perturbation(adata, show=False)
    """
    design = load_model(adata, key).design
    record = read_perturbation(adata, key)
    if record.screen:
        axes = _draw_screen(design, record, n_genes, ax)
    else:
        axes = _draw_fates(adata, design, record, ax)
    return finalize_figure(axes, "perturbation", ax=ax, show=show, save=save)


def _draw_screen(
    design: Design, record: PerturbationRecord, n_genes: int, ax: Axes | Iterable[Axes] | None
) -> list[Axes]:
    """Draw a heatmap of genes by fates for each arm, on one color scale."""
    shifts = record.fates[1:] - record.fates[0]
    limit = np.abs(shifts).max() or 1.0
    size = 0.35 * len(record.states) + 2.0, 0.18 * min(n_genes, len(shifts)) + 1.6
    axes = create_axes(len(record.arms), ax, size=size)
    for panel, name, values in zip(axes, record.arms, shifts.swapaxes(0, 1), strict=True):
        top = np.argsort(-np.abs(values).max(axis=1), kind="stable")[:n_genes]
        mesh = panel.pcolormesh(values[top], cmap="RdBu_r", vmin=-limit, vmax=limit)
        panel.set_ylim(len(top), 0)
        labels = [f"{record.genes[gene]} = {record.values[gene]:.3g}" for gene in top]
        panel.set_yticks(np.arange(len(top)) + 0.5, labels, fontsize="small", parse_math=False)
        x = np.arange(len(record.states)) + 0.5
        panel.set_xticks(x, record.states, rotation=90, parse_math=False)
        suffix = f" under {name}" if design.condition_key else ""
        set_labels(panel, title=f"{'Sustained' if record.sustained else 'Set once'}{suffix}")
    add_colorbar(get_top_right_axes(axes), mesh, "Predicted shift in probability")
    return axes


def _draw_fates(
    adata: AnnData, design: Design, record: PerturbationRecord, ax: Axes | Iterable[Axes] | None
) -> list[Axes]:
    """Draw the mean probabilities and the distribution of the shifts for each arm."""
    conditions = [condition.name for condition in design.arms if condition.name in record.arms]
    colors = list(get_category_colors(adata, record.groupby, record.states).values())
    y = np.arange(len(record.states))
    assignments = (
        f"{gene} = {value:.3g}" for gene, value in zip(record.genes, record.values, strict=True)
    )
    title = shorten(", ".join(assignments), 36, placeholder=" ...")
    title += " (sustained)" if record.sustained else ""

    axes = create_axes(2 * len(conditions), ax, ncols=2, size=(3.4, 0.4 * len(y) + 1.3))
    for condition, left, right in zip(conditions, axes[::2], axes[1::2], strict=True):
        unperturbed, perturbed = record.fates[:, record.arms == condition]
        left.barh(y - 0.2, unperturbed.mean(axis=0), 0.38, color=colors, alpha=_UNPERTURBED_ALPHA)
        left.barh(y + 0.2, perturbed.mean(axis=0), 0.38, color=colors)
        set_labels(left, title=title, x="Mean probability of fate")

        shifts = perturbed - unperturbed
        lower, upper = np.quantile(shifts, [0.1, 0.9], axis=0)
        right.axvline(0, color=LIGHT_GRAY, linewidth=0.8, zorder=0)
        right.hlines(y, lower, upper, colors=colors)
        right.scatter(shifts.mean(axis=0), y, 25, colors, zorder=3)
        suffix = f" under {condition}" if design.condition_key else ""
        set_labels(
            right, title=f"{len(shifts):,} cells{suffix}", x="Predicted shift in probability"
        )
        for panel in (left, right):
            panel.set_ylim(len(y) - 0.4, -0.6)
            panel.set_yticks(y, record.states, parse_math=False)
        right.tick_params(labelleft=False)
    marker = Line2D([], [], color=GRAY, marker="o", markersize=4)
    entries = [
        ("Unperturbed", Patch(facecolor=GRAY, alpha=_UNPERTURBED_ALPHA)),
        ("Perturbed", Patch(facecolor=GRAY)),
        ("Mean, with the 10th to\n90th percentile of cells", marker),
    ]
    add_legend(get_top_right_axes(axes), entries)
    return axes

from __future__ import annotations

from math import ceil
from typing import TYPE_CHECKING, Annotated

import numpy as np

from mioflow_sc._adata.inputs.obs import has_column
from mioflow_sc._adata.store.flow import FLOW_KEY
from mioflow_sc._analysis.fitted_model import End, FittedModel, Trajectories, load_model
from mioflow_sc._api import public_function
from mioflow_sc._validation import Bounds
from mioflow_sc.pl._draw.arguments import (
    Count,
    Labels,
    MarkerArea,
    list_color_keys,
    select_conditions,
)
from mioflow_sc.pl._draw.axes import create_color_grid, get_top_right_axes, set_labels, share_limits
from mioflow_sc.pl._draw.colors import (
    BLACK,
    Coloring,
    color_by_column,
    color_by_gene,
    color_by_group,
    get_category_colors,
)
from mioflow_sc.pl._draw.embedding import PlotEmbedding, find_embedding
from mioflow_sc.pl._draw.legends import add_color_key, make_legend_header
from mioflow_sc.pl._draw.lineages import cluster_trajectories, compute_mean_paths, sample_paths
from mioflow_sc.pl._draw.lines import (
    TrajectoryLines,
    draw_trajectory_lines,
    make_gap_entry,
    make_line_entry,
)
from mioflow_sc.pl._draw.output import Save, finalize_figure, squeeze_axes
from mioflow_sc.pl._draw.projection import compute_excursions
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

_DEFAULT_N_PATHS = 24
_CANDIDATES_PER_PATH = 4
_MAX_LINEAGES = 50


@public_function
def trajectories(
    adata: AnnData,
    *,
    basis: str | None = None,
    color: str | Sequence[str] | None = None,
    components: Sequence[int] = (1, 2),
    groupby: str | None = None,
    at: End = "end",
    arm: Labels | None = None,
    n_lineages: Annotated[int, Bounds(1, _MAX_LINEAGES)] | None = None,
    n_paths: Annotated[int, Bounds(0)] | None = None,
    size: MarkerArea | None = None,
    layer: str | None = None,
    use_raw: bool | None = None,
    gene_symbols: str | None = None,
    ncols: Count | None = None,
    key: str = FLOW_KEY,
    ax: Axes | Iterable[Axes] | None = None,
    show: bool | None = None,
    save: Save = None,
) -> Axes | list[Axes] | None:
    """Plot the mean path of each lineage over the cells, with a panel for each color and arm.

    Lineages are the groups of `groupby`, or k-means clusters of the trajectories. A mean path runs
    from a dot to an arrowhead, and its width increases with the weight of the lineage at that time.
    Single paths are drawn faintly behind it. Above 100,000 cells, a fixed subsample is drawn.

    Parameters
    ----------
    adata
        Annotated data, after :func:`~mioflow_sc.tl.mioflow`.
    basis
        A key of `obsm`, with or without `X_`. None selects PHATE, UMAP or t-SNE if present, and
        otherwise the input of the fit. Paths are exact in that input and in the latent space. In
        other embeddings they are projected through their nearest cells, and dotted across gaps.
    color
        Columns of `obs` or genes that color the cells. None selects `groupby`, or else the time.
    components
        The two columns of `basis`, counted from 1.
    groupby
        A column of `obs` that defines and colors the lineages. The `condition_key` of the fit
        draws all arms in one panel.
    at
        Whether a path is assigned the group of the cells nearest its `"end"` or its `"start"`.
    arm
        The arms (conditions) to draw; None selects all.
    n_lineages
        The number of clusters of trajectories in each arm, at most 50, if `groupby` does not
        define the lineages. None selects up to 8, and omits those with under 0.5% of the weight.
    n_paths
        The number of single paths in each panel, sampled by weight; None draws 24. Paths that stay
        among the cells are preferred.
    size
        The marker area of a cell, in square points.
    layer, use_raw, gene_symbols
        The source of a gene in `color`, as in :func:`scanpy.pl.embedding`.
    ncols
        The number of panels in a row.
    key
        The `key_added` of :func:`~mioflow_sc.tl.mioflow`.
    ax
        The axes to draw in, one for each panel, ordered by color and then by arm.
    show
        Whether to show the figure. None follows `scanpy.settings.autoshow`, unless `ax` is given.
    save
        True saves the figure as `trajectories` in `scanpy.settings.figdir`. A string is appended to
        that name, and its extension selects the format. A :class:`~pathlib.Path` is used unchanged.
        None follows `scanpy.settings.autosave`.

    Returns
    -------
    None if the figure is shown; otherwise the axes, as a list if there are several.

    Examples
    --------
    >>> ax = mf.pl.trajectories(adata, groupby="cell_type", show=False)
    >>> axes = mf.pl.trajectories(adata, color=["day", "Stem1"], show=False)
    >>> len(axes)
    2
    """
    n_paths = _DEFAULT_N_PATHS if n_paths is None else n_paths
    model = load_model(adata, key)
    design = model.design
    overlay_conditions = groupby is not None and groupby == design.condition_key
    lineage_key = None if overlay_conditions else groupby
    if n_lineages is not None and lineage_key is not None:
        raise ValueError(
            f"`groupby={groupby!r}` defines the lineages. Remove `n_lineages={n_lineages}`."
        )
    embedding = find_embedding(adata, basis, components, model.record.input_key)
    conditions = select_conditions(design, arm)
    cells = subsample_cells(adata, design)
    coordinates = embedding.read_coordinates(adata, cells.indices)

    def resolve_color(name: str | None) -> Coloring:
        if name is None and groupby is not None:
            return color_by_group(adata, groupby, cells.indices)
        if name is None or has_column(adata, name):
            return color_by_column(adata, name, design.axis, cells)
        return color_by_gene(
            adata,
            name,
            cells.indices,
            key=key,
            layer=layer,
            use_raw=use_raw,
            gene_symbols=gene_symbols,
        )

    colorings = [resolve_color(name) for name in list_color_keys(color)]

    if overlay_conditions:
        n_paths = ceil(n_paths / len(conditions))
    lines: dict[str, TrajectoryLines] = {}
    line_colors: dict[str, str] = {}
    for condition in conditions:
        paths = model.get_trajectories(condition)
        if lineage_key is None:
            labels = cluster_trajectories(paths.states, paths.weights, n_lineages)
            names = [condition.name] * (labels.max() + 1)
        else:
            groups = model.assign_trajectory_groups(paths, lineage_key, at)
            labels, names = groups.codes, groups.names
        colors = [BLACK] * len(names)
        if groupby is not None:
            palette = get_category_colors(adata, groupby, names)
            colors = [palette[name] for name in names]
            line_colors |= {names[label]: colors[label] for label in np.unique(labels)}
        lines[condition.name] = _build_lines(
            model, paths, embedding, coordinates, labels, colors, n_paths
        )

    panel_conditions = [list(lines)] if overlay_conditions else [[name] for name in lines]
    grid = create_color_grid(len(colorings), len(panel_conditions), ax, ncols, SCATTER_PANEL_SIZE)
    has_gaps = any(line.means.is_discontinuous.any() for line in lines.values())
    for panels, coloring in zip(grid, colorings, strict=True):
        alpha = 0.8 if coloring.mappable else 0.25 if groupby else 0.5
        for panel, names in zip(panels, panel_conditions, strict=True):
            mask = np.any([cells.condition_masks[name] for name in names], axis=0)
            draw_background_cells(panel, coordinates, ~mask, size=size)
            draw_cells(panel, coordinates, coloring, mask, size=size, alpha=alpha)
            for name in names:
                draw_trajectory_lines(panel, lines[name])
            embedding.label_axes(panel)
            if design.condition_key and not overlay_conditions:
                set_labels(panel, title=names[0])
        entries = []
        if not line_colors.items() <= coloring.categories.items():
            entries.append(make_legend_header("Paths" if overlay_conditions else f"Paths, by {at}"))
            entries += [make_line_entry(*item) for item in line_colors.items()]
        if has_gaps:
            entries.append(make_gap_entry())
        add_color_key(get_top_right_axes(panels), coloring, entries)
    axes = [panel for panels in grid for panel in panels]
    share_limits(axes)
    return squeeze_axes(finalize_figure(axes, "trajectories", ax=ax, show=show, save=save))


def _build_lines(
    model: FittedModel,
    paths: Trajectories,
    embedding: PlotEmbedding,
    cell_coordinates: np.ndarray,
    labels: np.ndarray,
    colors: list[str],
    n_paths: int,
) -> TrajectoryLines:
    """Embed a mean path for each non-negative value of `labels`, and `n_paths` single paths."""
    weights = paths.weights.astype(float)
    weights /= weights[0].sum() if model.record.true_sizes else weights.sum(axis=1, keepdims=True)
    lineages = np.unique(labels[labels >= 0])
    masks = labels == lineages[:, None]
    candidates = sample_paths(weights, _CANDIDATES_PER_PATH * n_paths)

    def aggregate(states: np.ndarray) -> np.ndarray:
        return np.hstack([states[:, candidates], compute_mean_paths(states, weights, masks)])

    curves = embedding.embed_trajectories(model, paths, aggregate)
    excursions = compute_excursions(curves.coordinates, cell_coordinates)[: len(candidates)]
    singles = np.argsort(excursions, kind="stable")[:n_paths]
    return TrajectoryLines(
        means=curves.select(len(candidates) + np.arange(len(lineages))),
        mean_colors=[colors[label] for label in lineages],
        masses=len(lineages) * weights @ masks.T,
        singles=curves.select(singles),
        single_colors=[colors[label] for label in labels[candidates[singles]]],
    )

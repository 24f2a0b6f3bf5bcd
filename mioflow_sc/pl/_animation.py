from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

import numpy as np
from matplotlib.animation import FuncAnimation
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from mioflow_sc._adata.store.flow import FLOW_KEY
from mioflow_sc._analysis.fitted_model import End, load_model
from mioflow_sc._api import public_function
from mioflow_sc._validation import Bounds
from mioflow_sc.pl._draw.arguments import Count, Labels, MarkerArea, select_conditions
from mioflow_sc.pl._draw.axes import (
    create_axes,
    get_top_right_axes,
    select_evenly,
    set_labels,
    share_limits,
)
from mioflow_sc.pl._draw.colors import get_category_colors, make_palette
from mioflow_sc.pl._draw.embedding import find_embedding
from mioflow_sc.pl._draw.legends import add_legend, make_marker_entry, resize_for_legends
from mioflow_sc.pl._draw.output import Save, prepare_output_path
from mioflow_sc.pl._draw.scatter import SCATTER_PANEL_SIZE, draw_background_cells, subsample_cells

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Sequence

    from anndata import AnnData
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.collections import PathCollection

    from mioflow_sc._analysis.fitted_model import FittedModel, Trajectories
    from mioflow_sc.pl._draw.embedding import PlotEmbedding

_MAX_FRAMES = 1000
_MAX_FPS = 50  # GIF viewers do not honor frame delays below 20 ms
_MARKER_AREA = 10  # in square points, at the mean initial weight
_MAX_RELATIVE_AREA = 6


class _NotebookAnimation(FuncAnimation):
    """An animation that Jupyter displays regardless of `rcParams["animation.html"]`."""

    def _repr_html_(self) -> str:
        return self.to_jshtml()


@public_function
def animation(
    adata: AnnData,
    *,
    basis: str | None = None,
    components: Sequence[int] = (1, 2),
    groupby: str | None = None,
    at: End = "end",
    arm: Labels | None = None,
    n_paths: Count = 500,
    n_frames: Annotated[int, Bounds(2, _MAX_FRAMES)] = 60,
    fps: Annotated[float, Bounds(1, _MAX_FPS)] = 12,
    size: MarkerArea | None = None,
    key: str = FLOW_KEY,
    ax: Axes | Iterable[Axes] | None = None,
    save: Save = None,
) -> FuncAnimation:
    """Animate simulated cells along their trajectories, with a panel for each arm.

    The area of a moving marker is proportional to the weight of its trajectory. Observed cells are
    gray. Frames are evenly spaced in time.

    Parameters
    ----------
    adata
        Annotated data, after :func:`~mioflow_sc.tl.mioflow`.
    basis, components, at, size
        As in :func:`~mioflow_sc.pl.trajectories`.
    groupby
        A column of `obs` that colors the moving cells by lineage.
    arm
        The arms (conditions) to draw; None selects all.
    n_paths
        The maximum number of moving cells in each panel.
    n_frames
        The number of frames, from 2 to 1,000.
    fps
        Frames per second, from 1 to 50.
    key
        The `key_added` of :func:`~mioflow_sc.tl.mioflow`.
    ax
        The axes to draw in, one for each arm. To play the animation in a window, pass pyplot axes
        and call :func:`matplotlib.pyplot.show`.
    save
        True writes `animation.gif` in `scanpy.settings.figdir`. A string is appended to that name.
        A :class:`~pathlib.Path` is used unchanged. None follows `scanpy.settings.autosave`.

    Returns
    -------
    The animation. A notebook plays it if it is the last expression of a cell.

    Examples
    --------
    >>> animation = mf.pl.animation(adata, groupby="cell_type", n_frames=10)
    >>> len(list(animation.new_frame_seq()))
    10
    """
    model = load_model(adata, key)
    design = model.design
    embedding = find_embedding(adata, basis, components, model.record.input_key)
    all_paths = [model.get_trajectories(condition) for condition in select_conditions(design, arm)]
    cells = subsample_cells(adata, design)
    coordinates = embedding.read_coordinates(adata, cells.indices)
    path_colors = [np.repeat(make_palette(1), paths.weights.shape[1]) for paths in all_paths]
    palette: dict[str, str] = {}
    if groupby is not None:
        all_groups = [model.assign_trajectory_groups(paths, groupby, at) for paths in all_paths]
        names = np.array(all_groups[0].names, object)
        used_codes = np.unique(np.concatenate([groups.codes for groups in all_groups]))
        palette = get_category_colors(adata, groupby, list(names[used_codes]))
        path_colors = [
            np.array([palette[name] for name in names[groups.codes]]) for groups in all_groups
        ]
    output_path = prepare_output_path("animation", save, default_format="gif", formats=["gif"])

    # A figure outside pyplot is not displayed a second time as a static image in a notebook.
    canvas = FigureCanvasAgg(Figure())
    axes = create_axes(len(all_paths), ax, size=SCATTER_PANEL_SIZE, figure=canvas.figure)
    updaters = []
    for panel, paths, colors in zip(axes, all_paths, path_colors, strict=True):
        draw_background_cells(panel, coordinates, cells.condition_masks[paths.arm.name], size=size)
        embedding.label_axes(panel)
        updaters.append(_add_moving_cells(panel, model, paths, embedding, colors, n_paths))
    share_limits(axes)
    entries = [make_marker_entry(name, color) for name, color in palette.items()]
    add_legend(get_top_right_axes(axes), entries, title=f"{groupby} at the {at}")

    def draw_frame(time: float) -> list[Artist]:
        return [update(time) for update in updaters]

    times = np.concatenate([paths.times for paths in all_paths])
    frame_times = np.linspace(times.min(), times.max(), n_frames)
    figure = axes[0].figure.figure
    draw_frame(frame_times[0])
    if ax is None:
        resize_for_legends(axes)
    result = _NotebookAnimation(figure, draw_frame, frame_times, interval=1000 / fps)
    figure.canvas.draw()
    if ax is None:
        figure.set_layout_engine("none")  # Keep the panels fixed while the titles change.
    if output_path is not None:
        result.save(output_path, writer="pillow")
    return result


def _add_moving_cells(
    ax: Axes,
    model: FittedModel,
    paths: Trajectories,
    embedding: PlotEmbedding,
    colors: np.ndarray,
    n_paths: int,
) -> Callable[[float], PathCollection]:
    """Add markers for `n_paths` of `paths`, and return a function that moves them to a time."""
    indices = select_evenly(len(colors), n_paths)
    curves = embedding.embed_trajectories(model, paths, lambda states: states[:, indices])
    weights = paths.weights[:, indices].astype(float)
    weights /= weights[0].mean() if model.record.true_sizes else weights.mean(axis=1, keepdims=True)
    areas = _MARKER_AREA * np.minimum(weights, _MAX_RELATIVE_AREA)
    x, y = curves.coordinates[0].T
    markers = ax.scatter(x, y, c=colors[indices], edgecolors="white", lw=0.3, gid="moving_cells")
    ax.update_datalim(np.quantile(curves.coordinates, [0.02, 0.98], axis=1).reshape(-1, 2))
    prefix = f"{paths.arm.name}, " if model.design.condition_key else ""
    decimals = max(0, 2 - int(np.floor(np.log10(np.ptp(paths.times)))))

    def update(time: float) -> PathCollection:
        time = np.clip(time, paths.times[0], paths.times[-1])
        position = np.interp(time, paths.times, np.arange(len(paths.times)))
        step = min(int(position), len(paths.times) - 2)
        fraction = position - step
        # A cell jumps across a gap in the embedding, so that it is never drawn inside one.
        progress = np.where(curves.is_discontinuous[step], round(fraction), fraction)[:, None]
        start, end = curves.coordinates[step : step + 2]
        markers.set_offsets(start + progress * (end - start))
        markers.set_sizes(areas[step] + fraction * (areas[step + 1] - areas[step]))
        set_labels(ax, title=f"{prefix}{model.design.axis.title}: {time:.{decimals}f}")
        return markers

    return update

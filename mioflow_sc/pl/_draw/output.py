"""The `show` and `save` arguments, with scanpy's semantics."""

from __future__ import annotations

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import matplotlib.pyplot as plt
from scanpy import settings

from mioflow_sc._logging import logger
from mioflow_sc.pl._draw.legends import resize_for_legends

if TYPE_CHECKING:
    from collections.abc import Collection

    from matplotlib.axes import Axes

Save = bool | str | PathLike[str] | None


def prepare_output_path(
    plot_name: str, save: Save, *, default_format: str, formats: Collection[str]
) -> Path | None:
    """Return the file that `save` selects and create its directory, or None to save nothing.

    A string is appended to `plot_name` in `scanpy.settings.figdir`, and its extension selects the
    format if it is in `formats`. A path object is used unchanged.
    """
    if save is None:
        save = bool(settings.autosave)
    if save is False:
        return None
    if isinstance(save, PathLike):
        path = Path(save)
        if path.suffix[1:].lower() not in formats:
            raise ValueError(
                f"Expected the extension of `save` to be one of {sorted(formats)}, "
                f"found {path.name!r}."
            )
    else:
        suffix = "" if save is True else save
        stem, dot, extension = suffix.rpartition(".")
        if not dot or extension.lower() not in formats:
            stem, extension = suffix, default_format
        path = Path(settings.figdir) / f"{plot_name}{stem}{settings.plot_suffix}.{extension}"
    path.parent.mkdir(parents=True, exist_ok=True)
    logger.info("Saving the figure to %s", path)
    return path


def finalize_figure(
    axes: list[Axes], plot_name: str, *, ax: object, show: bool | None, save: Save
) -> list[Axes] | None:
    """Resize, save and show the figure of `axes`; return `axes` unless it is shown.

    `ax`, `show` and `save` are the arguments of the public function. A figure that the caller
    supplied through `ax` is never resized or closed, and is shown only if `show` is True.
    """
    figure = axes[0].figure.figure
    owns_figure = ax is None
    if owns_figure:
        resize_for_legends(axes)
    path = prepare_output_path(
        plot_name,
        save,
        default_format=settings.file_format_figs,
        formats=figure.canvas.get_supported_filetypes(),
    )
    if path is not None:
        figure.savefig(path, bbox_inches="tight")
    if show is None:
        show = owns_figure and settings.autoshow
    if show:
        plt.show()
    if path is not None and owns_figure:
        plt.close(figure)
    return None if show else axes


def squeeze_axes(axes: list[Axes] | None) -> Axes | list[Axes] | None:
    """Return the only element of `axes`, or `axes` unchanged if it is None or has several."""
    return axes[0] if axes is not None and len(axes) == 1 else axes

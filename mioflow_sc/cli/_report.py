"""The self-contained HTML report of `mioflow-sc run`."""

from __future__ import annotations

import base64
import platform
from collections.abc import Callable, Sequence
from dataclasses import asdict
from importlib.metadata import version
from io import BytesIO
from typing import TYPE_CHECKING, Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

import mioflow_sc as mf
from mioflow_sc.cli._options import RunOptions, format_flag

if TYPE_CHECKING:
    from anndata import AnnData

_RANKED_GENE_COUNT = 10
_PLOTTED_GENE_COUNT = 6
_DPI = 150
_LIBRARIES = ("anndata", "scanpy", "numpy", "pandas", "scipy", "torch", "torchdiffeq", "pot")


def render_report(
    adata: AnnData,
    options: RunOptions,
    input_name: str,
    warning_messages: Sequence[str],
    *,
    has_genes: bool,
) -> str:
    """Return the HTML page for an AnnData that was analyzed with `options`."""
    plt.switch_backend("Agg")
    result = adata.uns["mioflow"]
    growth_image = None
    if options.growth:
        growth_image = _render_plot(mf.pl.growth, adata, groupby=options.groupby)
    environment = Environment(
        loader=PackageLoader("mioflow_sc.cli"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["format_value"] = _format_value
    return environment.get_template("report.html").render(
        input_name=input_name,
        source=adata.uns.get("source"),
        shape=adata.shape,
        time_points=list(result["time_points"]),
        warning_messages=warning_messages,
        validation=_select_columns(result["report"], options),
        autoencoder_scores=adata.uns["X_gae"]["report"],
        losses_image=_render_plot(mf.pl.losses, adata),
        paths_image=_render_plot(mf.pl.trajectories, adata, groupby=options.groupby),
        growth_image=growth_image,
        fates=_summarize_fates(adata, options) if options.groupby is not None else None,
        genes=_summarize_genes(adata, options) if has_genes else None,
        flags={format_flag(name): value for name, value in asdict(options).items()},
        autoencoder_parameters=adata.uns["X_gae"]["params"],
        flow_parameters=result["params"],
        versions={"mioflow_sc": mf.__version__, "Python": platform.python_version()}
        | {name: version(name) for name in _LIBRARIES},
    )


def _render_plot(plot: Callable[..., Any], adata: AnnData, **arguments: Any) -> dict[str, Any]:
    """Call a function of `mf.pl`, and return its figure as a data URI with a width in pixels."""
    plot(adata, show=False, **arguments)
    figure = plt.gcf()
    buffer = BytesIO()
    figure.savefig(buffer, format="png", dpi=_DPI)
    plt.close(figure)
    uri = "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode("ascii")
    return {"uri": uri, "width": round(100 * figure.get_figwidth())}


def _select_columns(table: pd.DataFrame, options: RunOptions) -> pd.DataFrame:
    """Drop the `arm` column if the fit has no conditions."""
    return table if options.condition_key is not None else table.drop(columns="arm")


def _summarize_fates(adata: AnnData, options: RunOptions) -> dict[str, Any]:
    table = mf.get.fates(adata)
    first_times = table.groupby("arm", observed=True)["time"].transform("min")
    table = table.loc[table["time"] == first_times]
    columns = ["arm", "time", "group", "n_cells", "state", "probability"]
    return {
        "image": _render_plot(mf.pl.fates, adata),
        "table": _select_columns(table[columns], options),
    }


def _summarize_genes(adata: AnnData, options: RunOptions) -> dict[str, Any]:
    changes = mf.get.ranked_genes(adata, "change", group="all")
    # A duplicated name cannot select a gene to plot.
    is_unique = ~changes.duplicated(["arm", "gene"], keep=False)
    genes = changes[is_unique].sort_values("rank", kind="stable")["gene"].unique()
    drivers = None
    if options.groupby is not None:
        drivers = mf.get.ranked_genes(adata, "fate", n_genes=_RANKED_GENE_COUNT)
        drivers = _select_columns(
            drivers[["arm", "group", "rank", "gene", "effect", "r2"]], options
        )
    columns = ["arm", "rank", "gene", "effect", "peak_time", "r2"]
    return {
        "image": _render_plot(
            mf.pl.gene_trends,
            adata,
            genes=list(genes[:_PLOTTED_GENE_COUNT]),
            groupby=options.groupby,
        ),
        "changes": _select_columns(
            changes.loc[changes["rank"] <= _RANKED_GENE_COUNT, columns], options
        ),
        "drivers": drivers,
    }


def _format_value(value: object) -> str:
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if value is None or value is pd.NA:
        return "n/a"
    if isinstance(value, float | np.floating):
        if np.isnan(value):
            return "n/a"
        return f"{value:.3g}" if abs(float(value)) < 10 else f"{value:.6g}"
    return str(value)

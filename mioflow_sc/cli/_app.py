"""Argument parsing and exit codes. No scientific library is imported before a run starts."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from mioflow_sc import __version__
from mioflow_sc.cli._messages import format_error
from mioflow_sc.cli._options import RunOptions, parse_time_map

# Plain text, because the output usually goes to the log file of a pipeline.
app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        typer.echo(f"mioflow-sc {__version__}")
        raise typer.Exit


@app.callback()
def parse_global_options(
    version: Annotated[
        bool, Option("--version", callback=_print_version, help="Print the version and exit.")
    ] = False,
) -> None:
    """Infer continuous trajectories from single-cell time courses."""


@app.command("run")
def run_command(
    input_path: Annotated[
        Path, Argument(metavar="INPUT", help="An h5ad file or a zarr store, with a PCA.")
    ],
    time_key: Annotated[str, Option(metavar="KEY", help="The obs column of sampling times.")],
    output: Annotated[
        Path, Option(metavar="FILE", help="The AnnData to write, ending in .h5ad or .zarr.")
    ],
    report: Annotated[
        Path | None, Option(metavar="FILE", help="A self-contained HTML report to write.")
    ] = None,
    time_map: Annotated[
        list[str] | None,
        Option(metavar="LABEL=TIME", help="The time of a label, such as iPSC=0. Repeatable."),
    ] = None,
    use_rep: Annotated[
        str | None,
        Option(metavar="KEY", help="The autoencoder's input: an obsm key or X. Default: the PCA."),
    ] = None,
    layer: Annotated[
        str | None,
        Option(metavar="KEY", help="The layer of gene expression. Default: .raw, or else X."),
    ] = None,
    condition_key: Annotated[
        str | None, Option(metavar="KEY", help="The obs column of conditions; one flow for each.")
    ] = None,
    baseline: Annotated[
        str | None, Option(metavar="NAME", help="The condition from which the others start.")
    ] = None,
    sample_key: Annotated[
        str | None, Option(metavar="KEY", help="The obs column of replicates.")
    ] = None,
    groupby: Annotated[
        str | None,
        Option(metavar="KEY", help="The obs column of terminal states, for fates and drivers."),
    ] = None,
    arm: Annotated[
        str | None,
        Option(metavar="NAME", help="The condition under which baseline cells get their fates."),
    ] = None,
    growth: Annotated[bool, Option(help="Model proliferation and death.")] = True,
    growth_prior: Annotated[
        str | None, Option(metavar="KEY", help="The obs column of prior log fold changes.")
    ] = None,
    n_refits: Annotated[
        int, Option(metavar="N", min=0, help="The size of the bootstrap ensemble.")
    ] = 0,
    seed: Annotated[int, Option(metavar="N", min=0, help="The random seed.")] = 0,
    device: Annotated[str, Option(metavar="NAME", help="auto, cpu, cuda or cuda:N.")] = "auto",
    traceback: Annotated[
        bool, Option("--traceback", help="Print the Python traceback of an error.")
    ] = False,
) -> None:
    """Fit the model, decode and rank genes, and write the result.

    After an error the exit status is not 0, the last line of stderr gives the cause, and existing
    output files are unchanged.
    """
    try:
        options = RunOptions(
            time_key=time_key,
            time_map=parse_time_map(time_map) if time_map else None,
            use_rep=use_rep,
            layer=layer,
            condition_key=condition_key,
            baseline=baseline,
            sample_key=sample_key,
            groupby=groupby,
            arm=arm,
            growth=growth,
            growth_prior=growth_prior,
            n_refits=n_refits,
            seed=seed,
            device=device,
        )
        with _exit_on_sigterm():
            from mioflow_sc.cli._pipeline import run_pipeline

            run_pipeline(input_path, output, report, options)
    except Exception as error:
        if traceback:
            raise
        typer.echo(f"Error: {format_error(error)}", err=True)
        raise typer.Exit(1) from error


@contextmanager
def _exit_on_sigterm() -> Iterator[None]:
    """Raise SystemExit when a scheduler cancels the job, so that temporary files are removed."""

    def handle_signal(signal_number: int, _frame: object) -> None:
        typer.echo("Error: Terminated by SIGTERM.", err=True)
        sys.exit(128 + signal_number)

    previous_handler = signal.signal(signal.SIGTERM, handle_signal)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous_handler)

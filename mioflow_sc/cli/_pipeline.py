"""The steps of `mioflow-sc run`: read, fit, analyze and write."""

from __future__ import annotations

import sys
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import mioflow_sc as mf
from mioflow_sc._logging import logger
from mioflow_sc.cli._files import check_paths, read_adata, stage_output, write_adata
from mioflow_sc.cli._messages import collect_warnings
from mioflow_sc.cli._options import RunOptions, format_flag

if TYPE_CHECKING:
    from anndata import AnnData

_OBS_FIELDS = ("time_key", "condition_key", "sample_key", "groupby", "growth_prior")


def run_pipeline(
    input_path: Path, output_path: Path, report_path: Path | None, options: RunOptions
) -> None:
    """Analyze the input. No output is replaced until all outputs have been written."""
    check_paths(input_path, output_path, report_path)
    with ExitStack() as stack:
        warning_messages = stack.enter_context(collect_warnings())
        # Staging first detects an unwritable directory before training. The stack exits in
        # reverse order, so `output_path` is replaced last.
        staged_output = stack.enter_context(stage_output(output_path))
        staged_report = stack.enter_context(stage_output(report_path)) if report_path else None
        adata = read_adata(input_path)
        _check_names(adata, options)
        has_genes = adata.n_vars > 0 or adata.raw is not None
        _run_analysis(adata, options, has_genes=has_genes)
        if staged_report:
            from mioflow_sc.cli._report import render_report

            html = render_report(
                adata, options, input_path.name, warning_messages, has_genes=has_genes
            )
            staged_report.write_text(html, encoding="utf-8", errors="replace")
        write_adata(adata, staged_output)


def _check_names(adata: AnnData, options: RunOptions) -> None:
    """Reject a mistyped name before training, since the API call that uses it comes later."""
    for field in _OBS_FIELDS:
        _check_choice(options, field, list(adata.obs.columns), "a column of obs")
    _check_choice(options, "layer", [name for name in adata.layers if name], "a layer")
    conditions = []
    if options.condition_key is not None:
        conditions = sorted(map(str, adata.obs[options.condition_key].dropna().unique()))
    for field in ("baseline", "arm"):
        _check_choice(options, field, conditions, "a value of the --condition-key column")
    arms = [name for name in conditions if name != options.baseline]
    if options.groupby and options.baseline and options.arm is None and len(arms) > 1:
        raise ValueError(
            f"The fates of the cells of --baseline {options.baseline!r} depend on the condition "
            f"that they enter. Pass --arm with one of {arms}."
        )


def _check_choice(options: RunOptions, field: str, choices: list[str], description: str) -> None:
    value = getattr(options, field)
    if value is not None and value not in choices:
        raise KeyError(
            f"Expected {format_flag(field)} to be {description}, one of {choices}; found {value!r}."
        )


def _run_analysis(adata: AnnData, options: RunOptions, *, has_genes: bool) -> None:
    progress = sys.stderr.isatty()
    mf.pp.gae_embed(
        adata, use_rep=options.use_rep, rng=options.seed, device=options.device, progress=progress
    )
    mf.tl.mioflow(
        adata,
        options.time_key,
        time_map=options.time_map,
        growth=options.growth,
        growth_prior=options.growth_prior,
        condition_key=options.condition_key,
        baseline=options.baseline,
        sample_key=options.sample_key,
        n_refits=options.n_refits,
        rng=options.seed,
        device=options.device,
        progress=progress,
    )
    if options.groupby is not None:
        mf.tl.fates(adata, options.groupby, arm=options.arm, rng=options.seed)
    if has_genes:
        mf.tl.decode_genes(adata, layer=options.layer)
        mf.tl.rank_genes(adata, options.groupby)
    else:
        logger.warning("INPUT has no genes, so none are decoded or ranked.")

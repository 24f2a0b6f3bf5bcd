"""Fitting a flow for each condition, and assembling the stored record."""

from __future__ import annotations

import json
import warnings
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from mioflow_sc import __version__
from mioflow_sc._adata.inputs.design import Design
from mioflow_sc._adata.store.fingerprint import fingerprint_columns, fingerprint_training_data
from mioflow_sc._adata.store.flow import ConditionModels, FlowRecord
from mioflow_sc._analysis.representations import Representations
from mioflow_sc._analysis.training_data import ConditionData
from mioflow_sc._logging import create_progress_bar, logger
from mioflow_sc.core.arrays.chunks import take_rows
from mioflow_sc.core.evaluation.fit_result import FitResult, fit_and_validate
from mioflow_sc.core.runtime.context import TrainingContext
from mioflow_sc.core.training.fit import compute_step_counts
from mioflow_sc.core.training.settings import FlowSettings
from mioflow_sc.core.training.trajectories import make_time_grid

if TYPE_CHECKING:
    import torch
    from anndata import AnnData

_MIN_PATHS_PER_CONDITION = 300


def describe_run(rng: np.random.Generator) -> dict[str, str]:
    """Return the package version, the seed, and the generator's state before any draw.

    The state identifies the stream even if the caller passed a generator that was in use. The
    values are strings, because they can exceed 64 bits.
    """
    return {
        "package_version": __version__,
        "seed": str(getattr(rng.bit_generator.seed_seq, "entropy", None)),
        "rng_state": json.dumps(rng.bit_generator.state, default=np.ndarray.tolist),
    }


def fit_conditions(
    adata: AnnData,
    design: Design,
    spaces: Representations,
    conditions: list[ConditionData],
    *,
    growth_prior: str | None,
    clone_key: str | None,
    n_refits: int,
    settings: FlowSettings,
    rng: np.random.Generator,
    device: torch.device,
    progress: bool,
) -> FlowRecord:
    """Fit a flow and `n_refits` bootstrap members for each condition."""
    params: dict[str, Any] = {
        "time_key": design.axis.key,
        "use_rep": spaces.latent_key,
        "growth": conditions[0].time_course.growth,
        "growth_prior": growth_prior,
        "clone_key": clone_key,
        "n_refits": n_refits,
        **asdict(settings),
        **describe_run(rng),
    }
    dependencies = fingerprint_training_data(adata, design, spaces.input_key, growth_prior)
    if clone_key is not None:
        dependencies += fingerprint_columns(adata, [clone_key])
    times = make_time_grid(design.axis.points)
    min_paths = min(settings.n_paths, _MIN_PATHS_PER_CONDITION)
    n_paths = max(settings.n_paths // len(conditions), min_paths)
    n_steps = sum(
        sum(compute_step_counts(data.time_course, settings).values()) for data in conditions
    )

    logger.info("Fitting %d flow(s) on %s.", len(conditions) * (1 + n_refits), device)
    replicates = design.read_replicates(adata).codes
    with create_progress_bar(n_steps * (1 + n_refits), "Flow", show=progress) as progress_bar:
        results = fit_and_validate(
            [data.time_course for data in conditions],
            [[replicates[rows] for rows in data.rows] for data in conditions],
            settings,
            TrainingContext(rng, device, progress_bar, settings.cuda_graphs),
            times=times,
            n_paths=n_paths,
            n_refits=n_refits,
        )
    samples = [result.trajectories for result in results]
    starts = [data.rows[0][s.start_indices] for data, s in zip(conditions, samples, strict=True)]
    start_rows = np.concatenate(starts)
    return FlowRecord(
        time_points=design.axis.points,
        times=times,
        trajectories=np.concatenate([sample.states for sample in samples], axis=1),
        weights=np.concatenate([sample.weights for sample in samples], axis=1),
        path_arms=np.repeat(np.arange(len(conditions)), [len(rows) for rows in starts]),
        start_cells=adata.obs_names[start_rows].to_numpy(object),
        start_inputs=take_rows(spaces.inputs, start_rows).astype(float),
        history=_tabulate_losses(design, results),
        report=_tabulate_scores(design, results),
        params=params,
        design=design,
        models=[
            ConditionModels(result.flow, result.ensemble, data.time_course.clones)
            for result, data in zip(results, conditions, strict=True)
        ],
        latent_key=spaces.latent_key,
        input_key=spaces.input_key,
        autoencoder=spaces.fingerprint,
        true_sizes=conditions[0].time_course.sizes is not None,
        dependencies=dependencies,
    )


def warn_if_poor_fit(report: pd.DataFrame, key: str) -> None:
    """Warn the caller of `tl.mioflow` about time points that failed validation."""
    if len(poor := report[report["poor"]]):
        has_arms = report["arm"].nunique() > 1
        labels = [
            f"{time:g} in {arm}" if has_arms else f"{time:g}"
            for arm, time in poor[["arm", "time"]].to_numpy()
        ]
        warnings.warn(
            f"Predicted and validation cells differ at time {', '.join(labels)}. See "
            f"adata.uns[{key!r}]['report'], and do not trust trends there.",
            stacklevel=4,
        )


def _tabulate_losses(design: Design, results: list[FitResult]) -> pd.DataFrame:
    tables = [
        pd.DataFrame({"arm": arm.name, "phase": phase, "term": term, "loss": losses})
        .rename_axis("step")
        .reset_index()
        for arm, result in zip(design.arms, results, strict=True)
        for (phase, term), losses in result.history.items()
    ]
    table = pd.concat(tables, ignore_index=True)[["arm", "phase", "term", "step", "loss"]]
    return table.astype(dict.fromkeys(["arm", "phase", "term"], "category"))


def _tabulate_scores(design: Design, results: list[FitResult]) -> pd.DataFrame:
    rows = [
        {"arm": arm.name, **asdict(score)}
        for arm, result in zip(design.arms, results, strict=True)
        for score in result.scores
    ]
    return pd.DataFrame(rows).astype({"arm": "category"})

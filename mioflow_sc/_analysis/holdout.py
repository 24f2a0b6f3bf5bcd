"""Leave-one-time-point-out cross-validation: its options, its folds and its summary."""

from __future__ import annotations

from dataclasses import fields, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from mioflow_sc._adata.inputs.design import Design
from mioflow_sc._adata.inputs.matrices import read_representation, resolve_basis_key
from mioflow_sc._adata.store.autoencoder import LATENT_KEY, read_autoencoder
from mioflow_sc._adata.store.flow import FLOW_KEY, FlowRecord
from mioflow_sc._adata.store.holdout import METRIC_NAMES
from mioflow_sc._adata.store.serialization import has_record, read_record
from mioflow_sc._adata.time.column import read_time_column
from mioflow_sc._analysis.representations import read_representations
from mioflow_sc._analysis.training_data import ConditionData
from mioflow_sc._logging import create_progress_bar, logger
from mioflow_sc.core.arrays.chunks import Matrix
from mioflow_sc.core.autoencoder.settings import AutoencoderSettings
from mioflow_sc.core.autoencoder.training import DEFAULT_SETTINGS
from mioflow_sc.core.evaluation.holdout import BASELINES, MODEL, Start, cross_validate
from mioflow_sc.core.runtime.context import TrainingContext
from mioflow_sc.core.training.fit import compute_step_counts
from mioflow_sc.core.training.settings import FlowSettings, resolve_growth

if TYPE_CHECKING:
    from anndata import AnnData


def resolve_fit_options(
    adata: AnnData, key: str | None, time_key: str, **arguments: Any
) -> dict[str, Any]:
    """Replace each argument that is None by the option of the stored fit, or by its default.

    The result also has "axis": the stored time axis if it applies, else None.
    """
    options: dict[str, Any] = dict.fromkeys([*arguments, "axis"])
    options |= {"use_rep": LATENT_KEY, "growth": True, "settings": FlowSettings()}
    # Only the default key may be absent. A stale fit still has valid options.
    if key is not None and (key != FLOW_KEY or has_record(adata, key, FlowRecord)):
        record = read_record(adata, key, FlowRecord, call="mf.tl.mioflow")
        if record.design.axis.key == time_key:
            if record.params.get("clone_key") is not None:
                logger.warning("The folds are fitted without the `clone_key` of the stored fit.")
            logger.info("Options that are not given are taken from adata.uns[%r].", key)
            options |= _read_stored_options(adata, record)
    if arguments["time_map"] is not None:
        options["axis"] = None
    if arguments["condition_key"] not in (None, options["condition_key"]):
        options["baseline"] = None
    settings = arguments["settings"] or options["settings"]
    if not resolve_growth(arguments["growth"], settings):
        options["growth"] = False
        options["growth_prior"] = None
    return options | {name: value for name, value in arguments.items() if value is not None}


def read_scoring_space(adata: AnnData, use_rep: str) -> tuple[str, Matrix, dict[str, Any] | None]:
    """Return the key and matrix of the input space, and its autoencoder's options or None."""
    if use_rep == LATENT_KEY and LATENT_KEY not in adata.obsm:
        key = resolve_basis_key(adata, None)
        return key, read_representation(adata, key), {}
    spaces = read_representations(adata, use_rep)
    if spaces.fingerprint is None:
        return spaces.input_key, spaces.inputs, None
    params = read_autoencoder(adata, spaces.latent_key).params
    options = {name: params[name] for name in ("n_comps", "kernel", "distance")}
    options["settings"] = _restore_settings(AutoencoderSettings, params)
    return spaces.input_key, spaces.inputs, options


def find_inner_times(design: Design) -> np.ndarray:
    """Return the time points that can be held out, or raise ValueError if there is none."""
    times = np.unique(np.concatenate([arm.time_points[1:-1] for arm in design.arms]))
    if not len(times):
        raise ValueError(
            "Expected at least three time points, to leave out an inner one; found two."
        )
    return times


def score_folds(
    conditions: list[ConditionData],
    times: np.ndarray,
    start: Start,
    autoencoder_options: dict[str, Any] | None,
    settings: FlowSettings,
    context: TrainingContext,
    *,
    progress: bool,
) -> pd.DataFrame:
    """Hold out each of `times`, and return a row of metrics per condition, time and method."""
    logger.info("Fitting %d fold(s) on %s.", len(times), context.device)
    courses = [data.time_course for data in conditions]
    n_steps = sum(
        sum(compute_step_counts(data.drop_time_point(time), settings).values())
        for data in courses
        for time in data.time_points[1:-1]
    )
    if autoencoder_options is not None:
        n_steps += 2 * len(times) * autoencoder_options.get("settings", DEFAULT_SETTINGS).n_steps
    with create_progress_bar(n_steps, "Folds", show=progress) as progress_bar:
        context = replace(context, progress_bar=progress_bar)
        folds = cross_validate(courses, start, autoencoder_options, settings, context)
    rows = [
        {"arm": conditions[index].arm.name, "time": time, "method": method, **metrics}
        for (index, time), scores in folds.items()
        for method, metrics in scores.items()
    ]
    return pd.DataFrame(rows).astype({"arm": "category", "method": "category"})


def summarize_scores(table: pd.DataFrame) -> str:
    """Name the baselines that beat the model, on the mean over held-out time points."""
    means = table.groupby("method", observed=True)[list(METRIC_NAMES)].mean()
    clauses = []
    for baseline in BASELINES:
        ratios = means.loc[MODEL] / means.loc[baseline]
        if worse := [f"{METRIC_NAMES[m]} ({r:.2f}x)" for m, r in ratios.items() if r > 1]:
            clauses.append(f"to {baseline} on {', '.join(worse)}")
    if not clauses:
        return f"{MODEL} beats every baseline on every metric."
    return f"{MODEL} loses {'; and '.join(clauses)}."


def _read_stored_options(adata: AnnData, record: FlowRecord) -> dict[str, Any]:
    params = record.params
    axis = record.design.axis
    labels = read_time_column(adata, axis.key, known=set(axis.labels)).labels
    return {
        "use_rep": record.latent_key,
        "axis": axis if set(labels) <= set(axis.labels) else None,
        "growth": params["growth"],
        "growth_prior": params.get("growth_prior"),
        "condition_key": record.design.condition_key,
        "baseline": record.design.baseline,
        "settings": _restore_settings(FlowSettings, params),
    }


def _restore_settings(settings_class: type, params: dict[str, Any]) -> Any:
    return settings_class(
        **{f.name: params[f.name] for f in fields(settings_class) if f.name in params}
    )

"""The stored result of `tl.mioflow`."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from mioflow_sc._adata.inputs.design import Condition, Design
from mioflow_sc._adata.inputs.matrices import format_slot, read_matrix
from mioflow_sc._adata.store.autoencoder import read_autoencoder
from mioflow_sc._adata.store.components import TIME_AXIS_SCHEMA
from mioflow_sc._adata.store.dynamics import (
    CLONE_EVIDENCE_SCHEMA,
    ENSEMBLE_MEMBER_SCHEMA,
    FLOW_SCHEMA,
)
from mioflow_sc._adata.store.fingerprint import FINGERPRINTS, Fingerprint
from mioflow_sc._adata.store.schema import (
    ARRAY,
    BOOLEAN,
    OPTIONS,
    STRING,
    TABLE,
    make_list,
    make_optional,
    make_schema,
)
from mioflow_sc._adata.store.serialization import format_record_path, read_record, register_format
from mioflow_sc._adata.store.staleness import check_dependencies
from mioflow_sc.core.autoencoder.model import Autoencoder
from mioflow_sc.core.dynamics.model import Flow
from mioflow_sc.core.training.ensemble import EnsembleMember
from mioflow_sc.core.transitions.clones import CloneEvidence

if TYPE_CHECKING:
    from anndata import AnnData


FLOW_KEY = "mioflow"


@dataclass(frozen=True)
class ConditionModels:
    """The flow of one condition, and its bootstrap ensemble."""

    flow: Flow
    refits: list[EnsembleMember]
    clones: list[CloneEvidence] | None = None  #: one for each interval, with `clone_key`


_CONDITION_SCHEMA = make_schema(
    Condition,
    {
        "name": ("name", STRING),
        "time_points": ("time_points", ARRAY),
        "n_cells": ("n_cells", ARRAY),
        "shared_times": ("shared_times", ARRAY),
    },
)
_DESIGN_SCHEMA = make_schema(
    Design,
    {
        "axis": ("axis", TIME_AXIS_SCHEMA),
        "condition_key": ("condition_key", make_optional(STRING)),
        "baseline": ("baseline", make_optional(STRING)),
        "sample_key": ("sample_key", make_optional(STRING)),
        "arms": ("arms", make_list(_CONDITION_SCHEMA)),
    },
)
_MODELS_SCHEMA = make_schema(
    ConditionModels,
    {
        "flow": ("flow", FLOW_SCHEMA),
        "refits": ("refits", make_list(ENSEMBLE_MEMBER_SCHEMA)),
        "clones": ("clones", make_optional(make_list(CLONE_EVIDENCE_SCHEMA))),
    },
)


@register_format(
    "flow",
    version=2,
    fields={
        "time_points": ("time_points", ARRAY),
        "times": ("times", ARRAY),
        "trajectories": ("trajectories", ARRAY),
        "weights": ("weights", ARRAY),
        "path_arms": ("path_arms", ARRAY),
        "start_cells": ("start_cells", ARRAY),
        "start_inputs": ("start_inputs", ARRAY),
        "history": ("history", TABLE),
        "report": ("report", TABLE),
        "params": ("params", OPTIONS),
        "design": ("design", _DESIGN_SCHEMA),
        "models": ("models", make_list(_MODELS_SCHEMA)),
        "latent_key": ("latent_key", STRING),
        "input_key": ("input_key", STRING),
        "autoencoder": ("autoencoder", make_optional(STRING)),
        "true_sizes": ("true_sizes", BOOLEAN),
        "dependencies": ("dependencies", FINGERPRINTS),
    },
)
@dataclass(frozen=True)
class FlowRecord:
    """What `tl.mioflow` stores in `uns`. The paths of all conditions are concatenated."""

    time_points: np.ndarray
    times: np.ndarray
    trajectories: np.ndarray  #: (n_times, n_paths, n_dims); NaN outside a condition's time span
    weights: np.ndarray  #: (n_times, n_paths)
    path_arms: np.ndarray  #: (n_paths,), indices into `design.arms`
    start_cells: np.ndarray
    start_inputs: np.ndarray  #: (n_paths, n_input_dims)
    history: pd.DataFrame
    report: pd.DataFrame
    params: dict[str, Any]
    design: Design
    models: list[ConditionModels]
    latent_key: str
    input_key: str
    autoencoder: str | None  #: `AutoencoderRecord.fingerprint`; None without an autoencoder
    true_sizes: bool  #: whether weights are absolute growth, or relative enrichment
    dependencies: list[Fingerprint] = field(default_factory=list)


def read_flow(adata: AnnData, key: str) -> tuple[FlowRecord, Autoencoder | None]:
    """Return a stored flow and its autoencoder, or raise ValueError if the flow is stale."""
    record = read_record(adata, key, FlowRecord, call="mf.tl.mioflow")
    path = format_record_path(key)
    calls = "`mf.tl.mioflow`"
    autoencoder = None
    if record.autoencoder is not None:
        stored = read_autoencoder(adata, record.latent_key)
        if stored.fingerprint != record.autoencoder:
            raise ValueError(
                f"{path} is stale: `mf.pp.gae_embed` has replaced the latent space "
                f"{format_slot(record.latent_key)}. Run {calls} again."
            )
        autoencoder = stored.model
        calls = f"`mf.pp.gae_embed`, if its input has changed, and {calls}"
    n_columns = read_matrix(adata, record.input_key).shape[1]
    if n_columns != record.start_inputs.shape[1]:
        raise ValueError(
            f"{path} is stale: {format_slot(record.input_key)} has {n_columns} columns, and had "
            f"{record.start_inputs.shape[1]}. Run {calls} again."
        )
    check_dependencies(adata, record.dependencies, path, calls)
    return record, autoencoder

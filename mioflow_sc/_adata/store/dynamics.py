"""Schemas of the fitted dynamics. A change here needs a new version of the "flow" kind."""

from mioflow_sc._adata.store.components import MLP_SCHEMA
from mioflow_sc._adata.store.schema import (
    ARRAY,
    BOOLEAN,
    FLOAT,
    STRING,
    TENSOR,
    make_optional,
    make_schema,
)
from mioflow_sc.core.dynamics.model import Flow
from mioflow_sc.core.dynamics.time_warp import TimeWarp
from mioflow_sc.core.dynamics.vector_field import VectorField
from mioflow_sc.core.training.ensemble import EnsembleMember
from mioflow_sc.core.transitions.clones import CloneEvidence

_TIME_WARP_SCHEMA = make_schema(
    TimeWarp,
    {
        "time_points": ("time_points", ARRAY),
        "coefficients": ("coefficients", ARRAY),
    },
)
_VECTOR_FIELD_SCHEMA = make_schema(
    VectorField,
    {
        "network": ("network", MLP_SCHEMA),
        "biases": ("biases", TENSOR),
        "gains": ("gains", TENSOR),
        "growth": ("growth", make_optional(MLP_SCHEMA)),
        "log_noise": ("log_noise", TENSOR),
        "has_score": ("has_score", BOOLEAN),
    },
)
FLOW_SCHEMA = make_schema(
    Flow,
    {
        "time_warp": ("time_warp", _TIME_WARP_SCHEMA),
        "center": ("center", ARRAY),
        "scale": ("scale", FLOAT),
        "solver": ("solver", make_optional(STRING)),
        "field": ("field", _VECTOR_FIELD_SCHEMA),
        "log_sizes": ("log_sizes", ARRAY),
    },
)
CLONE_EVIDENCE_SCHEMA = make_schema(
    CloneEvidence,
    {
        "transition": ("transition", ARRAY),
        "variance": ("variance", FLOAT),
        "weight": ("weight", FLOAT),
        "growth": ("growth", ARRAY),
    },
)
ENSEMBLE_MEMBER_SCHEMA = make_schema(
    EnsembleMember,
    {
        "flow": ("flow", FLOW_SCHEMA),
        "start_weights": ("start_weights", ARRAY),
    },
)

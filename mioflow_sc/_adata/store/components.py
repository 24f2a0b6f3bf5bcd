"""Schemas of the objects that several kinds of result contain."""

from mioflow_sc._adata.store.schema import (
    ARRAY,
    BOOLEAN,
    FLOAT,
    STRING,
    TENSOR,
    make_list,
    make_schema,
)
from mioflow_sc._adata.time.axis import TimeAxis
from mioflow_sc.core.arrays.pca import ScaledPCA
from mioflow_sc.core.nn.mlp import MLP

MLP_SCHEMA = make_schema(
    MLP,
    {
        "weights": ("weights", make_list(TENSOR)),
        "biases": ("biases", make_list(TENSOR)),
    },
)
SCALED_PCA_SCHEMA = make_schema(
    ScaledPCA,
    {
        "centre": ("center", ARRAY),
        "scale": ("scale", FLOAT),
        "axes": ("axes", ARRAY),
    },
)
TIME_AXIS_SCHEMA = make_schema(
    TimeAxis,
    {
        "key": ("key", STRING),
        "labels": ("labels", ARRAY),
        "values": ("values", ARRAY),
        "unit": ("unit", STRING),
        "ordinal": ("ordinal", BOOLEAN),
    },
)

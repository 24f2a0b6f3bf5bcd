"""Upgrades of stored results, as functions from one plain dict to the next.

To change the keys of a kind, increase the `version` in its `register_format` and add an entry to
`MIGRATIONS`. A migration returns a new dict and never modifies its argument, which is part of the
user's `uns`.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from scipy.interpolate import PchipInterpolator

from mioflow_sc._adata.lazy import to_memory

Plain = Mapping[str, Any]


def _add_empty_dependencies(plain: Plain) -> Plain:
    """Version 1 did not record the inputs of a result, so none is verified."""
    return {**plain, "dependencies": {"length": 0}}


def _add_transition_ranges(plain: Plain) -> Plain:
    """Version 1 had one reading of each transition, so the range is unknown."""
    columns = ["probability_min", "probability_max", "share_min", "share_max"]
    table = to_memory(plain["transitions"]).assign(
        **dict.fromkeys(columns, np.nan), ambiguous=False
    )
    return {**_add_empty_dependencies(plain), "transitions": table}


def _map_list(function: Callable[[Plain], Plain], items: Plain) -> Plain:
    return {key: item if key == "length" else function(item) for key, item in items.items()}


def _convert_dynamics(owner: Plain) -> Plain:
    """Express `owner["flow"]` as an SDE with a zero score and a piecewise cubic time warp."""
    flow = owner["flow"]
    time_points, ticks = (to_memory(flow["clock"][key]) for key in ("time_points", "ticks"))
    # Version 1 mixed a PCHIP spline through the ticks (45%) with linear interpolation.
    powers = np.diff(time_points)[:, None] ** np.arange(4)
    spline = PchipInterpolator(time_points, ticks).c[::-1].T * powers / np.diff(ticks)[:, None]
    coefficients = spline * [0, 0.45, 0.45, 0.45] + [0, 0.55, 0, 0]

    field = dict(flow["field"])
    offsets = to_memory(field.pop("offsets"))
    padding = [(0, 0), (0, offsets.shape[1])]
    network = {key: dict(tensors) for key, tensors in field.pop("velocity").items()}
    last = str(int(network["weights"]["length"]) - 1)
    network["weights"][last] = np.pad(to_memory(network["weights"][last]), padding)
    network["biases"][last] = np.pad(to_memory(network["biases"][last]), padding[1])
    biases = np.pad(np.vstack([offsets, offsets, np.zeros_like(offsets[:1])]), padding)
    converted = {
        "time_warp": {"time_points": time_points, "coefficients": coefficients},
        "center": flow["centre"],
        "scale": flow["scale"],
        "field": {
            **field,
            "network": network,
            "biases": biases,
            "gains": np.zeros_like(biases),
            "has_score": False,
        },
        "log_sizes": flow["log_sizes"],
    }
    return {**owner, "flow": converted}


def _convert_models(models: Plain) -> Plain:
    return {**_convert_dynamics(models), "refits": _map_list(_convert_dynamics, models["refits"])}


def _convert_flow(plain: Plain) -> Plain:
    """Version 1 had other dynamics, and recorded only the input coordinates, under another key."""
    old = plain["witnesses"]
    coordinates = {
        "slot": "matrix",
        "key": plain["input_key"],
        "n_cells": old["n_cells"],
        "cell_names": old["names"],
        "cell_indices": old["rows"],
        "values": old["digests"],
        "tolerance": old["tolerance"],
        "required": True,
    }
    # The noise of version 1 was an initial value; a cross-validation must not inherit it.
    params = {
        key: value for key, value in plain["params"].items() if key != "diffusion" or not value
    }
    models = _map_list(_convert_models, plain["models"])
    return {
        **plain,
        "params": params,
        "models": models,
        "dependencies": {"length": 1, "0": coordinates},
    }


#: (kind, version) -> the function that returns the dict of the next version.
MIGRATIONS: dict[tuple[str, int], Callable[[Plain], Plain]] = {
    ("fates", 1): _add_transition_ranges,
    ("flow", 1): _convert_flow,
    ("genes", 1): _add_empty_dependencies,
    ("hierarchy", 1): _add_empty_dependencies,
    ("holdout", 1): _add_empty_dependencies,
    ("jacobian", 1): _add_empty_dependencies,
    ("perturbation", 1): _add_empty_dependencies,
    ("rankings", 1): _add_empty_dependencies,
    ("velocity", 1): _add_empty_dependencies,
}


def migrate_record(plain: Plain, kind: str, version: int, target_version: int) -> Plain:
    """Apply the migrations of `kind` from `version` up to `target_version`."""
    for step in range(version, target_version):
        plain = MIGRATIONS[kind, step](plain)
    return plain

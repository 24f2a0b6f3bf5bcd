"""Fingerprints: compact summaries of the data that a result was computed from.

A fingerprint holds the values of a stratified sample of cells (the probes), so it can be verified
after subsetting. For an `obs` column it also holds checksums over all cells.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from hashlib import sha256
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd
from scipy import sparse

from mioflow_sc._adata.inputs.cells import hash_cell_names
from mioflow_sc._adata.inputs.expression import Expression
from mioflow_sc._adata.inputs.matrices import read_matrix
from mioflow_sc._adata.inputs.obs import read_column
from mioflow_sc._adata.lazy import to_memory
from mioflow_sc._adata.store.schema import (
    ARRAY,
    BOOLEAN,
    FLOAT,
    INTEGER,
    STRING,
    make_list,
    make_optional,
    make_schema,
)
from mioflow_sc._adata.time.column import format_label
from mioflow_sc.core.arrays.chunks import Matrix, take_columns, take_rows

if TYPE_CHECKING:
    from anndata import AnnData

    from mioflow_sc._adata.inputs.design import Design

#: "matrix" is `X` or an `obsm` entry; "labels" and "numbers" are `obs` columns; "uns" is an array
#: of an upstream result.
Slot = Literal["matrix", "labels", "numbers", "expression", "uns"]

N_PROBES = 1000
_N_SECONDARY_PROBES = 128
_MAX_PROBES = 10_000  # including the cells that have the same name as a probe
_MAX_PROBE_GENES = 256
# Tolerances that admit a cast to single precision, relative to the spread and to the magnitude.
_SPREAD_TOLERANCE = 1e-3
_MAGNITUDE_TOLERANCE = 1e-6


@dataclass(frozen=True)
class Fingerprint:
    """The state of one input of a result, at the time of the computation."""

    slot: Slot
    key: str
    n_cells: int
    cell_names: np.ndarray  #: shape (n_probes,)
    cell_indices: np.ndarray  #: shape (n_probes,)
    values: np.ndarray  #: shape (n_probes, n_values)
    tolerance: float = 0.0  #: absolute, on `values`
    required: bool = False  #: whether a subset that contains no probe is rejected
    gene_names: np.ndarray | None = None  #: the columns of `values`, for "expression"
    checksum: str | None = None  #: depends on the order of the cells, and not on their names
    checksum_by_name: str | None = None  #: depends on the names, and not on the order


FINGERPRINTS = make_list(
    make_schema(
        Fingerprint,
        {
            "slot": ("slot", STRING),
            "key": ("key", STRING),
            "n_cells": ("n_cells", INTEGER),
            "cell_names": ("cell_names", ARRAY),
            "cell_indices": ("cell_indices", ARRAY),
            "values": ("values", ARRAY),
            "tolerance": ("tolerance", FLOAT),
            "required": ("required", BOOLEAN),
            "gene_names": ("gene_names", make_optional(ARRAY)),
            "checksum": ("checksum", make_optional(STRING)),
            "checksum_by_name": ("checksum_by_name", make_optional(STRING)),
        },
    )
)


def fingerprint_matrix(adata: AnnData, key: str, strata: np.ndarray | None = None) -> Fingerprint:
    """Fingerprint `X` or an `obsm` entry.

    With `strata`, shape (n_cells,), every stratum is probed and the fingerprint is `required`.
    """
    required = strata is not None
    indices = _sample_probes(adata, strata, N_PROBES if required else _N_SECONDARY_PROBES)
    points = np.nan_to_num(take_rows(read_matrix(adata, key), indices).astype(float))
    tolerance = (
        _SPREAD_TOLERANCE * np.sqrt(points.var(axis=0).sum())
        + _MAGNITUDE_TOLERANCE * np.linalg.norm(points, axis=1).max()
    )
    probes = _describe_probes(adata, indices)
    return Fingerprint("matrix", key, *probes, digest_rows(points), tolerance, required)


def fingerprint_columns(
    adata: AnnData, keys: Iterable[str | None], slot: Slot = "labels"
) -> list[Fingerprint]:
    """Fingerprint `obs` columns, skipping None. Every label of a "labels" column is probed."""
    if not (present := [key for key in keys if key is not None]):
        return []
    name_hashes = hash_cell_names(adata.obs_names)
    fingerprints = []
    for key in present:
        hashes = hash_column(adata, key, slot)
        indices = _sample_probes(adata, hashes if slot == "labels" else None, N_PROBES)
        fingerprint = Fingerprint(
            slot,
            key,
            *_describe_probes(adata, indices),
            values=truncate_hashes(hashes[indices]),
            checksum=compute_checksum(hashes),
            checksum_by_name=compute_checksum(hashes, name_hashes),
        )
        fingerprints.append(fingerprint)
    return fingerprints


def fingerprint_training_data(
    adata: AnnData, design: Design, input_key: str, growth_prior: str | None
) -> list[Fingerprint]:
    """Fingerprint the coordinates, times, conditions, replicates and growth prior of a fit."""
    times = pd.factorize(design.axis.get_cell_times(adata))[0]
    strata = design.read_condition_labels(adata).codes.astype(int) * (times.max() + 1) + times
    return [
        fingerprint_matrix(adata, input_key, strata),
        *fingerprint_columns(adata, [design.axis.key, design.condition_key, design.sample_key]),
        *fingerprint_columns(adata, [growth_prior], "numbers"),
    ]


def fingerprint_expression(
    adata: AnnData, expression: Expression, gene_indices: np.ndarray, design: Design
) -> Fingerprint:
    """Fingerprint an expression matrix on a sample of `gene_indices`, at every time point."""
    matrix = expression.matrix
    # On disk or in Dask each probe can cost one block, so take a single probe per time point.
    is_in_memory = isinstance(matrix, np.ndarray) or sparse.issparse(matrix)
    times = design.axis.get_cell_times(adata)
    indices = _sample_probes(adata, times, _N_SECONDARY_PROBES if is_in_memory else 1)
    genes = gene_indices[~expression.names.duplicated(keep=False)[gene_indices]]
    genes = genes[:: len(genes) // _MAX_PROBE_GENES + 1]
    values = np.empty((len(indices), 0), np.float32)
    if len(genes):
        values = np.nan_to_num(take_columns(matrix, indices, genes).astype(np.float32))
    return Fingerprint(
        "expression",
        expression.source,
        *_describe_probes(adata, indices),
        values=values,
        tolerance=_MAGNITUDE_TOLERANCE * float(np.abs(values).max(initial=0)),
        gene_names=expression.names[genes].to_numpy(object),
    )


def fingerprint_upstream(adata: AnnData, path: str) -> Fingerprint:
    """Fingerprint the array of an upstream result at a "/"-separated path in `uns`."""
    indices = np.zeros(1, int)
    probes = _describe_probes(adata, indices)
    return Fingerprint("uns", path, *probes, np.zeros((1, 1)), checksum=hash_uns_array(adata, path))


def digest_rows(points: np.ndarray) -> np.ndarray:
    """Project rows on two fixed directions that involve every column; shape (n_rows, 2)."""
    directions = np.cos(np.outer(np.arange(1, points.shape[1] + 1) ** 2, [1, 2]))
    return np.nan_to_num(points.astype(float)) @ (directions / np.linalg.norm(directions, axis=0))


def hash_column(adata: AnnData, key: str, slot: Slot) -> np.ndarray:
    """Return a uint64 per cell that is independent of the dtype and the order of categories."""
    column = read_column(adata, key)
    if slot == "numbers":
        numbers = pd.to_numeric(column, errors="coerce").to_numpy(np.float32, na_value=np.nan)
        return pd.util.hash_array(numbers)
    codes, distinct = pd.factorize(column)
    # The last entry is selected by the code -1 of missing values.
    labels = np.array([*map(format_label, np.asarray(distinct)), ""], object)
    return pd.util.hash_array(labels, categorize=False)[codes]


def truncate_hashes(hashes: np.ndarray) -> np.ndarray:
    """Return the upper 32 bits of each hash as an exact float; shape (n_hashes, 1)."""
    return (hashes >> np.uint64(32)).astype(float)[:, None]


def compute_checksum(hashes: np.ndarray, cell_hashes: np.ndarray | None = None) -> str:
    """Return the dot product modulo 2**64 with `cell_hashes`, by default hashes of the indices."""
    if cell_hashes is None:
        cell_hashes = pd.util.hash_array(np.arange(1, len(hashes) + 1))
    return f"{int(hashes @ cell_hashes):016x}"


def hash_uns_array(adata: AnnData, path: str) -> str | None:
    """Return the hash of the array at a "/"-separated path in `uns`, or None if it is absent."""
    value: Matrix = adata.uns
    for key in path.split("/"):
        if not isinstance(value, Mapping) or key not in value:
            return None
        value = value[key]
    return hash_arrays([to_memory(value)])


def hash_arrays(arrays: Iterable[np.ndarray]) -> str:
    """Return a short hash of the bytes of numeric arrays."""
    return sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()[:16]


def _sample_probes(adata: AnnData, strata: np.ndarray | None, n_probes: int) -> np.ndarray:
    """Return about `n_probes` indices, at least one per stratum, and all cells with their names."""
    order = np.random.default_rng(0).permutation(adata.n_obs)
    if strata is None:
        indices = order[:n_probes]
    else:
        groups = pd.Series(order).groupby(strata[order], sort=False)
        indices = groups.head(n_probes // groups.ngroups + 1).to_numpy()
    same_name = np.flatnonzero(adata.obs_names.isin(adata.obs_names[indices]))
    return pd.unique(np.r_[indices, same_name])[:_MAX_PROBES]


def _describe_probes(adata: AnnData, indices: np.ndarray) -> tuple[int, np.ndarray, np.ndarray]:
    return adata.n_obs, adata.obs_names[indices].to_numpy(object), indices

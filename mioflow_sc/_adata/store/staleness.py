"""Verification that the inputs of a stored result are unchanged.

A result is current if all its fingerprints match with cells paired by index (the cells may have
been renamed), or all match with cells paired by name (they may have been reordered or subset).
An input that has been deleted contradicts nothing, and is skipped.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Protocol, TypeVar

import numpy as np
import pandas as pd

from mioflow_sc._adata.inputs.cells import hash_cell_names
from mioflow_sc._adata.inputs.expression import find_expression
from mioflow_sc._adata.inputs.matrices import format_slot, read_matrix
from mioflow_sc._adata.inputs.obs import has_column
from mioflow_sc._adata.store.fingerprint import (
    N_PROBES,
    Fingerprint,
    compute_checksum,
    digest_rows,
    hash_column,
    hash_uns_array,
    truncate_hashes,
)
from mioflow_sc._adata.store.serialization import format_record_path, read_record
from mioflow_sc.core.arrays.chunks import take_columns, take_rows

if TYPE_CHECKING:
    from anndata import AnnData


class _HasDependencies(Protocol):
    @property
    def dependencies(self) -> list[Fingerprint]: ...


Record = TypeVar("Record", bound=_HasDependencies)

_CHANGED = "has changed since the computation"


def read_current_record(
    adata: AnnData, key: str, record_type: type[Record], *, call: str, part: str | None = None
) -> Record:
    """Return a stored record, or raise ValueError if one of its inputs has changed."""
    record = read_record(adata, key, record_type, call=call, part=part)
    check_dependencies(adata, record.dependencies, format_record_path(key, part), f"`{call}`")
    return record


def check_dependencies(
    adata: AnnData, fingerprints: Sequence[Fingerprint], path: str, calls: str
) -> None:
    """Raise ValueError if the result at `path` is stale. `calls` names what to run again."""
    if mismatch := find_mismatch(adata, fingerprints):
        raise ValueError(f"{path} is stale: {mismatch}. Run {calls} again, or restore the data.")


def find_mismatch(adata: AnnData, fingerprints: Sequence[Fingerprint]) -> str | None:
    """Describe an input that differs from its fingerprint, or return None if none does."""
    verifier = _Verifier(adata)
    if all(verifier.matches_by_index(fingerprint) for fingerprint in fingerprints):
        return None
    problems = [
        (f, problem) for f in fingerprints if (problem := verifier.find_mismatch_by_name(f))
    ]
    if not problems:
        return None
    # After renaming cells everything fails by name, so report an input that also fails by index.
    fingerprint, problem = min(problems, key=lambda pair: verifier.matches_by_index(pair[0]))
    return f"{_format_input(fingerprint)} {problem}"


class _Verifier:
    """Compares fingerprints with one AnnData, and hashes its cell names at most once."""

    def __init__(self, adata: AnnData) -> None:
        self.adata = adata

    @cached_property
    def name_hashes(self) -> np.ndarray:
        return hash_cell_names(self.adata.obs_names)

    def matches_by_index(self, fingerprint: Fingerprint) -> bool:
        if not self._is_present(fingerprint):
            return True
        if fingerprint.slot == "uns":
            return hash_uns_array(self.adata, fingerprint.key) == fingerprint.checksum
        if self.adata.n_obs != fingerprint.n_cells:
            return False
        if fingerprint.checksum is not None:
            return compute_checksum(self._hash_column(fingerprint)) == fingerprint.checksum
        probes = np.arange(len(fingerprint.cell_indices))
        return bool(self._compare_cells(fingerprint, fingerprint.cell_indices, probes).all())

    def find_mismatch_by_name(self, fingerprint: Fingerprint) -> str | None:
        if not self._is_present(fingerprint) or fingerprint.slot == "uns":
            return None if self.matches_by_index(fingerprint) else _CHANGED
        names = self.adata.obs_names
        if len(names) > fingerprint.n_cells:
            return f"has {len(names):,} cells, and had {fingerprint.n_cells:,}"
        is_subset = len(names) < fingerprint.n_cells
        if fingerprint.checksum_by_name is not None and not is_subset:
            checksum = compute_checksum(self._hash_column(fingerprint), self.name_hashes)
            return None if checksum == fingerprint.checksum_by_name else _CHANGED
        indices = np.flatnonzero(names.isin(fingerprint.cell_names))
        if not len(indices):
            if is_subset and not fingerprint.required:
                return None
            return (
                f"has changed or cannot be verified: none of the {len(fingerprint.cell_names):,} "
                "fingerprinted cell names is in adata.obs_names"
            )
        # The stride exceeds 1 only if names are heavily duplicated, and bounds the join below.
        indices = indices[:: len(indices) // (4 * N_PROBES) + 1]
        cells = pd.DataFrame({"name": names[indices].to_numpy(object), "cell": indices})
        pairs = cells.merge(pd.DataFrame({"name": fingerprint.cell_names}).reset_index(), on="name")
        is_equal = self._compare_cells(fingerprint, *pairs[["cell", "index"]].to_numpy().T)
        # A cell with a duplicated name has to match one of the probes with that name.
        return None if np.isin(indices, pairs["cell"][is_equal]).all() else _CHANGED

    def _is_present(self, fingerprint: Fingerprint) -> bool:
        key = fingerprint.key
        match fingerprint.slot:
            case "matrix":
                return self.adata.X is not None if key == "X" else key in self.adata.obsm
            case "expression":
                return find_expression(self.adata, key) is not None
            case "uns":
                return hash_uns_array(self.adata, key) is not None
        return has_column(self.adata, key)

    def _hash_column(self, fingerprint: Fingerprint) -> np.ndarray:
        return hash_column(self.adata, fingerprint.key, fingerprint.slot)

    def _compare_cells(
        self, fingerprint: Fingerprint, indices: np.ndarray, probes: np.ndarray
    ) -> np.ndarray:
        """Return whether cell `indices[i]` has the values of probe `probes[i]`, for each i."""
        expected = fingerprint.values
        distinct, inverse = np.unique(indices, return_inverse=True)
        if fingerprint.slot == "matrix":
            actual = digest_rows(take_rows(read_matrix(self.adata, fingerprint.key), distinct))
        elif fingerprint.slot == "expression":
            actual, expected = self._read_expression_probes(fingerprint, distinct)
        else:
            actual = truncate_hashes(self._hash_column(fingerprint)[distinct])
        return (np.abs(actual[inverse] - expected[probes]) <= fingerprint.tolerance).all(axis=1)

    def _read_expression_probes(
        self, fingerprint: Fingerprint, indices: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the current and the stored values of the probe genes that are still present."""
        expression = find_expression(self.adata, fingerprint.key)
        assert expression is not None
        names = expression.names
        genes = np.flatnonzero(names.isin(fingerprint.gene_names) & ~names.duplicated(keep=False))
        expected = fingerprint.values[:, pd.Index(fingerprint.gene_names).get_indexer(names[genes])]
        if not len(genes):
            return np.empty((len(indices), 0)), expected
        actual = take_columns(expression.matrix, indices, genes).astype(np.float32)
        return np.nan_to_num(actual), expected


def _format_input(fingerprint: Fingerprint) -> str:
    match fingerprint.slot:
        case "matrix":
            return format_slot(fingerprint.key)
        case "expression":
            return f"the expression matrix ({fingerprint.key})"
        case "uns":
            return format_record_path(*fingerprint.key.split("/")[:2])
    return f"adata.obs[{fingerprint.key!r}]"

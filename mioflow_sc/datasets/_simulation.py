"""Shared parts of the simulators: sample assignment, gene programs and the count model."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Annotated

import numpy as np
import pandas as pd
from scipy import sparse

from mioflow_sc._validation import Bounds

CellCount = Annotated[int, Bounds(1, 10_000_000)]
# The smallest count that includes every gene program.
GeneCount = Annotated[int, Bounds(40, 100_000)]

_MAX_ENTRIES = 1_000_000_000
_CHUNK_ENTRIES = 1_000_000
# Standard deviations of log-normal noise: per cell, and per cell and gene.
_DEPTH_SD = 0.25
_OVERDISPERSION_SD = 0.2


@dataclass(frozen=True)
class GeneProgram:
    """A group of genes whose mean counts are `base_mean * fold_change(state)`.

    `base_mean` has shape (n_genes,). `fold_change` maps states, shape (n_cells, n_state_dims), to
    a value that broadcasts to (n_cells, n_genes). `var` holds the genes' annotation columns.
    """

    name: str
    base_mean: np.ndarray
    fold_change: Callable[[np.ndarray], np.ndarray | float]
    var: dict[str, object] = field(default_factory=dict)


def format_source(function: str) -> str:
    """Return the text for `uns["source"]`."""
    return f"Simulated by mioflow_sc.datasets.{function}(); these are not real cells."


def assign_samples(n_cells: int, n_samples: int) -> np.ndarray:
    """Return each cell's sample index, shape (n_cells,). Sample sizes differ by at most 1."""
    if n_cells < n_samples:
        raise ValueError(
            f"Expected at least one cell for each of {n_samples} samples, found n_cells={n_cells}."
        )
    return np.arange(n_cells) * n_samples // n_cells


def make_cell_names(n_cells: int) -> pd.Index:
    """Return `cell0`, `cell1` and so on."""
    return pd.Index([f"cell{i}" for i in range(n_cells)])


def check_matrix_size(n_cells: int, column_parameter: str, column_count: int) -> None:
    """Raise ValueError, before any allocation, if `X` would have too many entries."""
    if n_cells * column_count > _MAX_ENTRIES:
        raise ValueError(
            f"Expected n_cells * {column_parameter} to be at most {_MAX_ENTRIES:,}, found "
            f"{n_cells:,} * {column_count:,}. Reduce one of them."
        )


def build_background_program(n_genes: int, rng: np.random.Generator) -> GeneProgram:
    """Return genes that are independent of the state, with log-normally distributed means."""
    base_mean = rng.lognormal(0.7, 1.3, n_genes).clip(max=60)
    return GeneProgram("Background", base_mean, lambda _: 1.0, {"role": "background"})


def build_gene_table(programs: Sequence[GeneProgram]) -> pd.DataFrame:
    """Return `var`, with each gene named after its program."""
    tables = [
        pd.DataFrame(p.var, index=[f"{p.name}{i + 1}" for i in range(len(p.base_mean))])
        for p in programs
    ]
    var = pd.concat(tables)
    return var.astype(dict.fromkeys(var.select_dtypes(exclude="number"), "category"))


def sample_counts(
    programs: Sequence[GeneProgram],
    state: np.ndarray,
    rng: np.random.Generator,
    *,
    batch: np.ndarray | None = None,
    batch_sd: float = 0.0,
) -> sparse.csr_matrix:
    """Sample Poisson log-normal counts, shape (n_cells, n_genes), with depth and batch effects."""
    n_genes = sum(len(program.base_mean) for program in programs)
    batch = np.zeros(len(state), dtype=int) if batch is None else batch
    batch_effect = rng.normal(0, batch_sd, (batch.max() + 1, n_genes)).astype(np.float32)
    count_chunks = []
    chunk_size = max(1, _CHUNK_ENTRIES // n_genes)
    for start in range(0, len(state), chunk_size):
        chunk = state[start : start + chunk_size]
        mean = np.hstack(
            [
                np.broadcast_to(p.base_mean * p.fold_change(chunk), (len(chunk), len(p.base_mean)))
                for p in programs
            ]
        )
        noise = _OVERDISPERSION_SD * rng.standard_normal(mean.shape, dtype=np.float32)
        noise += _DEPTH_SD * rng.standard_normal((len(chunk), 1), dtype=np.float32)
        noise += batch_effect[batch[start : start + chunk_size]]
        count_chunks.append(sparse.csr_matrix(rng.poisson(mean * np.exp(noise)).astype(np.float32)))
    return sparse.vstack(count_chunks, format="csr")

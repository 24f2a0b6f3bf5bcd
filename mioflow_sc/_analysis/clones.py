"""Lineage barcodes: reading them, and fitting their evidence for each condition."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from mioflow_sc._adata.inputs.cells import compute_canonical_order
from mioflow_sc._adata.inputs.obs import read_column
from mioflow_sc.core.arrays.chunks import Matrix, take_rows
from mioflow_sc.core.transitions.clones import MIN_CLONES, BarcodedCells, CloneEvidence
from mioflow_sc.core.transitions.markov_chain import MarkovChain

if TYPE_CHECKING:
    from anndata import AnnData

    from mioflow_sc._adata.inputs.design import Design
    from mioflow_sc._analysis.training_data import ConditionData

_MAX_CELLS = 50_000  #: barcoded cells of one condition; whole clones are dropped beyond it
#: Text that barcode pipelines and spreadsheets write for a missing value, in lower case.
_MISSING_LABELS = ("", "nan", "na", "n/a", "<na>", "none", "null", "-1", "-1.0")
_MAX_CLONE_FRACTION = 0.5


def add_clone_evidence(
    adata: AnnData, design: Design, points: Matrix, conditions: list[ConditionData], key: str
) -> list[ConditionData]:
    """Return `conditions` with the evidence of the barcodes in `obs[key]`."""
    clones = _read_clones(adata, key)
    snapshots = design.index_snapshots(adata, compute_canonical_order(adata.obs_names))
    selected = [_select_barcoded(snapshots[each.arm.name], clones) for each in conditions]
    n_shared = max(
        len(np.intersect1d(clones[rows[step]], clones[rows[step + 1]]))
        for rows in selected
        for step in range(len(rows) - 1)
    )
    if n_shared < MIN_CLONES:
        raise ValueError(
            f"Expected at least {MIN_CLONES} clones of obs[{key!r}] at two consecutive time "
            f"points, found at most {n_shared}. A clone needs one label at all time points."
        )
    results = []
    for condition, rows in zip(conditions, selected, strict=True):
        chain = MarkovChain.fit(condition.time_course, np.random.default_rng(0))
        cells = [
            BarcodedCells(_denoise_rows(chain, points, indices), clones[indices])
            for indices in rows
        ]
        time_course = replace(chain.data, clones=_fit_intervals(chain, cells))
        results.append(replace(condition, time_course=time_course))
    return results


def _read_clones(adata: AnnData, key: str) -> np.ndarray:
    """Return a code for each cell, or -1. The order of the codes is pseudorandom."""
    labels = pd.Categorical(read_column(adata, key))
    names = labels.categories.astype(str).str.strip()
    codes = pd.factorize(pd.util.hash_array(names.to_numpy(object)), sort=True)[0]
    codes[names.str.lower().isin(_MISSING_LABELS)] = -1
    clones = np.append(codes, -1)[labels.codes]
    counts = np.bincount(clones + 1, minlength=2)[1:]
    if counts.max() > _MAX_CLONE_FRACTION * counts.sum():
        raise ValueError(
            f"{names[codes == counts.argmax()][0]!r} labels {counts.max() / counts.sum():.0%} of "
            f"the barcoded cells in obs[{key!r}]. If it stands for cells without a barcode, "
            "or for one clone that would dominate the regression, replace it by NaN."
        )
    return clones


def _select_barcoded(snapshots: list[np.ndarray], clones: np.ndarray) -> list[np.ndarray]:
    codes = np.sort(clones[np.concatenate(snapshots)])
    limit = codes[codes >= 0][:_MAX_CELLS].max(initial=-1)
    return [rows[(clones[rows] >= 0) & (clones[rows] <= limit)] for rows in snapshots]


def _denoise_rows(chain: MarkovChain, points: Matrix, rows: np.ndarray) -> np.ndarray:
    values = take_rows(points, rows).astype(float)
    return chain.denoise(values) if len(rows) else values


def _fit_intervals(chain: MarkovChain, cells: list[BarcodedCells]) -> list[CloneEvidence]:
    """Fit from the last interval to the first, pulling later cells back through `chain`."""
    evidence: list[CloneEvidence] = []
    later = BarcodedCells(cells[-1].points[:0], cells[-1].clones[:0])
    for step in reversed(range(len(cells) - 1)):
        target = cells[step + 1]
        evidence.insert(0, CloneEvidence.fit(cells[step], target, later))
        points = np.vstack([target.points, later.points])
        if step and len(points):
            backward = chain.couplings[step].backward
            points = backward.compute_expectation(points, chain.data.denoised[step])
        later = BarcodedCells(points, np.concatenate([target.clones, later.clones]))
    return evidence

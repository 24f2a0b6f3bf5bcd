"""Simulated counts of progenitors that differentiate into three cell types."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.special import expit

from mioflow_sc._api import public_function
from mioflow_sc.datasets import _lineage
from mioflow_sc.datasets._simulation import (
    CellCount,
    GeneCount,
    GeneProgram,
    assign_samples,
    build_background_program,
    build_gene_table,
    check_matrix_size,
    format_source,
    make_cell_names,
    sample_counts,
)

if TYPE_CHECKING:
    from mioflow_sc.core.runtime.context import Seed

_DAYS = np.array([0.0, 1.0, 3.0, 4.0, 6.0, 9.0])
_FATES = ["neuron", "muscle", "endoderm"]
_COLORS = ["#999999", "#0072B2", "#D55E00", "#009E73"]  # Okabe and Ito


@public_function
def simulate_differentiation(
    *, n_cells: CellCount = 3000, n_genes: GeneCount = 300, rng: Seed = 0
) -> AnnData:
    """Simulate raw counts from progenitors that become neurons, muscle or endoderm.

    Each cell has an age and a fate bias. The bias follows an SDE with one attractor for each fate,
    whose drift increases with age, so an early cell's state predicts its fate only in part.
    There is no proliferation or cell death.

    Parameters
    ----------
    n_cells
        The number of cells, divided equally between days 0, 1, 3, 4, 6 and 9.
    n_genes
        The number of genes, at least 40.
    rng
        A seed or a generator.

    Returns
    -------
    Simulated data with

    `X`
        Sparse raw counts.
    `obs["day"]`, `obs["cell_type"]`, `uns["cell_type_colors"]`
        The day of sampling, and `progenitor` or a fate. The last day has no progenitors.
    `obs["true_fate"]`, `uns["true_fate_colors"]`
        The fate that the cell's simulated trajectory reaches.
    `obsm["true_fates"]`
        The true model's probability of each fate given the cell's state. This is the
        Bayes-optimal prediction of `true_fate`.
    `obsm["true_state"]`
        That state: the cell's age, and its bias towards each fate.
    `var["role"]`
        `stem` (`Stem1`...) falls. `transient` (`Wave1`...) rises and falls. `early_fate`
        (`NeuronEarly1`...) tracks the fate bias. `late_marker`
        (`NeuronLate1`...) rises after commitment; the highest-numbered ones are sparse.
        `background` (`Background1`...) is constant.
    `var["fate"]`, `var["peak_day"]`
        The fate that a gene marks and the day on which it peaks, where it has one.

    Examples
    --------
    >>> import mioflow_sc as mf
    >>> adata = mf.datasets.simulate_differentiation(n_cells=600)
    >>> adata.shape
    (600, 300)
    >>> list(adata.obs.columns)
    ['day', 'cell_type', 'true_fate']
    """
    check_matrix_size(n_cells, "n_genes", n_genes)
    rng = np.random.default_rng(rng)
    day = _DAYS[assign_samples(n_cells, len(_DAYS))]
    # Cells of one day differ in age, so consecutive time points overlap as in real data.
    age_offset = rng.normal(0, 0.45, n_cells).clip(-_lineage.BURN_IN_DAYS, _lineage.BURN_IN_DAYS)
    steps = np.rint((day + age_offset + _lineage.BURN_IN_DAYS) / _lineage.DT).astype(int)
    positions, fate = _lineage.simulate_cells(steps, rng)
    fate_bias = _lineage.compute_fate_bias(positions)
    age = steps * _lineage.DT - _lineage.BURN_IN_DAYS
    state = np.column_stack([age, fate_bias])

    cell_type = np.where((fate_bias.max(axis=1) > 1.2) & (age > 3.5), fate_bias.argmax(axis=1), -1)
    cell_type = np.where(steps >= _lineage.COMMITMENT_STEP, fate, cell_type)
    obs_names = make_cell_names(n_cells)
    obs = {
        "day": day,
        "cell_type": pd.Categorical.from_codes(cell_type + 1, ["progenitor", *_FATES]),
        "true_fate": pd.Categorical.from_codes(fate, _FATES),
    }
    probabilities = _lineage.compute_fate_probabilities(positions, steps, fate)
    programs = _build_programs(n_genes, rng)
    return AnnData(
        sample_counts(programs, state, rng),
        obs=pd.DataFrame(obs, index=obs_names),
        var=build_gene_table(programs),
        obsm={
            "true_fates": pd.DataFrame(probabilities, index=obs_names, columns=_FATES),
            "true_state": pd.DataFrame(state, index=obs_names, columns=["age", *_FATES]),
        },
        uns={
            "cell_type_colors": np.array(_COLORS, dtype=object),
            "true_fate_colors": np.array(_COLORS[1:], dtype=object),
            "source": format_source("simulate_differentiation"),
        },
    )


def _build_programs(n_genes: int, rng: np.random.Generator) -> list[GeneProgram]:
    """Return the gene programs. The state columns are the age and the bias towards each fate."""
    half_time = rng.uniform(1.0, 4.0, n_genes // 15)
    peak = np.linspace(1.5, 6.0, n_genes // 10).round(2)
    programs = [
        GeneProgram(
            "Stem",
            rng.uniform(4, 12, len(half_time)),
            lambda state: 0.02 + expit((half_time - state[:, :1]) / 1.1),
            {"role": "stem", "peak_day": _DAYS[0]},
        ),
        GeneProgram(
            "Wave",
            rng.uniform(3, 8, len(peak)),
            lambda state: 0.04 + np.exp(-0.5 * ((state[:, :1] - peak) / 1.3) ** 2),
            {"role": "transient", "peak_day": peak},
        ),
    ]
    for column, fate in enumerate(_FATES, start=1):
        programs += _build_fate_programs(fate, column, n_genes, rng)
    return [
        *programs,
        build_background_program(n_genes - sum(len(p.base_mean) for p in programs), rng),
    ]


def _build_fate_programs(
    fate: str, column: int, n_genes: int, rng: np.random.Generator
) -> list[GeneProgram]:
    n_early = max(2, n_genes // 50)
    n_late = max(3, n_genes // 20)
    onset = rng.uniform(4.5, 7.0, n_late)

    def compute_early_fold_change(state: np.ndarray) -> np.ndarray:
        return np.exp(1.8 * np.tanh(state[:, [column]] / 1.2))

    def compute_late_fold_change(state: np.ndarray) -> np.ndarray:
        return 0.003 + expit((state[:, [column]] - 1.2) / 0.25) * expit(state[:, :1] - onset)

    return [
        GeneProgram(
            f"{fate.title()}Early",
            rng.uniform(3, 6, n_early),
            compute_early_fold_change,
            {"role": "early_fate", "fate": fate},
        ),
        GeneProgram(
            f"{fate.title()}Late",
            np.geomspace(15, 0.3, n_late),
            compute_late_fold_change,
            {"role": "late_marker", "fate": fate, "peak_day": _DAYS[-1]},
        ),
    ]

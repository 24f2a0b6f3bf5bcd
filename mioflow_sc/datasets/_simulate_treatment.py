"""Simulated counts of a population in which a drug selects a rare resistant state."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

import numpy as np
import pandas as pd
from anndata import AnnData

from mioflow_sc._api import public_function
from mioflow_sc._validation import Bounds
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

_CONDITIONS = ["baseline", "control", "drug"]
_DESIGN = [("baseline", 0.0), *((arm, day) for arm in _CONDITIONS[1:] for day in (2.0, 5.0, 7.0))]
_STATES = ["sensitive", "resistant"]
# Resistance is a mixture of two normals, and is inherited unchanged.
_INITIAL_FRACTIONS = np.array([0.95, 0.05])
_RESISTANCE_MEANS = np.array([0.0, 3.5])
_RESISTANCE_SD = 0.6
# The growth rate per day is intercept + slope * resistance. The slope is negative without the drug.
_GROWTH = {"baseline": (0.25, -0.01), "control": (0.25, -0.01), "drug": (-0.4, 0.17)}


@public_function
def simulate_treatment(
    *,
    n_cells: CellCount = 4200,
    n_genes: GeneCount = 300,
    n_replicates: Annotated[int, Bounds(1)] = 3,
    rng: Seed = 0,
) -> AnnData:
    """Simulate raw counts from a drug arm and a control arm that share one baseline.

    At day 0, 5% of cells are resistant. The drug kills the others, so that fraction rises to about
    77% by day 7 although no cell changes state. The drug also shifts the expression of every
    cell, and both arms drift a little with time in culture.

    Parameters
    ----------
    n_cells
        The number of cells, divided equally between the baseline and days 2, 5 and 7 of each arm.
    n_genes
        The number of genes, at least 40.
    n_replicates
        The number of samples of each arm and day. Each has a small batch effect.
    rng
        A seed or a generator.

    Returns
    -------
    Simulated data with

    `X`
        Sparse raw counts.
    `obs["day"]`, `obs["condition"]`, `obs["sample"]`
        The design. The conditions are `baseline` (day 0 only), `control` and `drug`.
    `obs["state"]`, `obs["true_resistance"]`
        `sensitive` or `resistant`, and the underlying continuous, heritable trait.
    `obs["true_growth"]`
        The net growth rate per day in the cell's condition; the baseline is untreated.
    `obsm["true_growth_by_arm"]`
        The rate that each cell would have under `control` and under `drug`.
    `var["role"]`
        `resistance` (`Resist1`...), `drug_induced`, `drug_repressed`, `culture`, `cycle`
        (unrelated to growth) or `background`.
    `uns["true_population"]`
        For each `condition` and `day`, the `size` relative to day 0 and the `resistant_share`.
    `uns["condition_colors"]`, `uns["state_colors"]`
        Color-blind-safe colors.

    Examples
    --------
    >>> import mioflow_sc as mf
    >>> adata = mf.datasets.simulate_treatment(n_cells=420)
    >>> list(adata.obs["condition"].cat.categories)
    ['baseline', 'control', 'drug']
    """
    check_matrix_size(n_cells, "n_genes", n_genes)
    rng = np.random.default_rng(rng)
    sample = assign_samples(n_cells, len(_DESIGN) * n_replicates)
    group = sample // n_replicates
    population = _compute_population_sizes()
    arm = population["condition"].array[group]
    day = population["day"].to_numpy()[group]
    intercept, slope = np.array([_GROWTH[name] for name, _ in _DESIGN])[group].T

    resistant = rng.uniform(size=n_cells) < population["resistant_share"].to_numpy()[group]
    # A growth rate that is linear in a normal trait shifts its mean and preserves its variance.
    resistance = rng.normal(
        _RESISTANCE_MEANS[resistant.astype(int)] + slope * day * _RESISTANCE_SD**2, _RESISTANCE_SD
    )
    response = (arm == "drug") * -np.expm1(-day / 2.5) + rng.normal(0, 0.08, n_cells)
    culture = day / day.max() + rng.normal(0, 0.1, n_cells)
    state = np.column_stack([resistance, response, culture, rng.normal(size=n_cells)])

    obs_names = make_cell_names(n_cells)
    samples = [f"{a}_d{d:g}_r{r + 1}" for a, d in _DESIGN for r in range(n_replicates)]
    obs = {
        "day": day,
        "condition": arm,
        "sample": pd.Categorical.from_codes(sample, samples),
        "state": pd.Categorical.from_codes(resistant.astype(int), _STATES),
        "true_resistance": resistance,
        "true_growth": intercept + slope * resistance,
    }
    growth_by_condition = {
        name: _GROWTH[name][0] + _GROWTH[name][1] * resistance for name in _CONDITIONS[1:]
    }
    programs = _build_programs(n_genes, rng)
    return AnnData(
        sample_counts(programs, state, rng, batch=sample, batch_sd=0.04),
        obs=pd.DataFrame(obs, index=obs_names),
        var=build_gene_table(programs),
        obsm={"true_growth_by_arm": pd.DataFrame(growth_by_condition, index=obs_names)},
        uns={
            "true_population": population,
            "condition_colors": np.array(["#999999", "#0072B2", "#D55E00"], dtype=object),
            "state_colors": np.array(["#56B4E9", "#E69F00"], dtype=object),
            "source": format_source("simulate_treatment"),
        },
    )


def _compute_population_sizes() -> pd.DataFrame:
    """Return each population's size, the closed-form expectation of exp(rate * day)."""
    rows = []
    for arm, day in _DESIGN:
        intercept, slope = _GROWTH[arm]
        log_fold = (intercept + slope * _RESISTANCE_MEANS) * day + (
            slope * day * _RESISTANCE_SD
        ) ** 2 / 2
        sizes = _INITIAL_FRACTIONS * np.exp(log_fold)
        rows.append((arm, day, sizes.sum(), sizes[1] / sizes.sum()))
    table = pd.DataFrame(rows, columns=["condition", "day", "size", "resistant_share"])
    return table.astype({"condition": pd.CategoricalDtype(_CONDITIONS)})


def _build_programs(n_genes: int, rng: np.random.Generator) -> list[GeneProgram]:
    """Return the gene programs. The state columns are resistance, response, culture and cycle."""

    def build_program(
        name: str, role: str, gene_count: int, column: int, effect: float
    ) -> GeneProgram:
        effects = effect * rng.uniform(0.8, 1.2, gene_count)
        base_mean = rng.uniform(3, 7, gene_count)
        return GeneProgram(
            name, base_mean, lambda s: np.exp(s[:, [column]] * effects), {"role": role}
        )

    programs = [
        build_program("Resist", "resistance", max(4, n_genes // 25), 0, 0.55),
        build_program("Induced", "drug_induced", n_genes // 20, 1, 1.0),
        build_program("Repressed", "drug_repressed", n_genes // 20, 1, -1.0),
        build_program("Culture", "culture", n_genes // 30, 2, 0.5),
        build_program("Cycle", "cycle", n_genes // 30, 3, 0.3),
    ]
    return [
        *programs,
        build_background_program(n_genes - sum(len(p.base_mean) for p in programs), rng),
    ]

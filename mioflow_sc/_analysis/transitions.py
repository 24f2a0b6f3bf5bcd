"""The Markov chain of each condition, its options and its terminal states."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import reduce
from typing import TYPE_CHECKING, Annotated

import numpy as np
import torch

from mioflow_sc._adata.inputs.design import Condition, Design
from mioflow_sc._adata.inputs.obs import Groups, read_groups, read_numbers
from mioflow_sc._adata.lookup import make_key_error
from mioflow_sc._adata.store.fates import find_unverified_fates
from mioflow_sc._analysis.cell_batches import resolve_conditions
from mioflow_sc._analysis.fitted_model import FittedModel
from mioflow_sc._analysis.training_data import gather_condition
from mioflow_sc._validation import Bounds, Label
from mioflow_sc.core.ot.sampling import MAX_CELLS
from mioflow_sc.core.runtime.context import Seed
from mioflow_sc.core.runtime.device import CPU
from mioflow_sc.core.transitions.fates import AncestorProbabilities, FateProbabilities
from mioflow_sc.core.transitions.markov_chain import MarkovChain
from mioflow_sc.core.transitions.time_course import TimeCourseData

if TYPE_CHECKING:
    from collections.abc import Sequence

    from anndata import AnnData

OTHER = "other"
DEFAULT_BLUR = 1.0
Blur = Annotated[float, Bounds(0.01, 100)]


@dataclass(frozen=True)
class ChainOptions:
    """The arguments that, together with the flow, determine a Markov chain."""

    blur: float
    seed: int
    device: torch.device = CPU


@dataclass(frozen=True)
class ConditionChain:
    """The Markov chain of one condition."""

    arm: Condition
    chain: MarkovChain
    rows: list[np.ndarray]  #: per time point, the AnnData indices of the chain's cells

    def encode_groups(self, groups: Groups, step: int) -> np.ndarray:
        """Return the one-hot groups of a step's cells, shape (n_cells, n_groups)."""
        return np.eye(len(groups.names))[groups.codes[self.rows[step]]]

    def pull_back(self, states: Groups, step: int = -1) -> FateProbabilities:
        """Return the fate probabilities for the `states` of time point `step`."""
        step %= len(self.rows)
        return FateProbabilities.pull_back(self.chain, self.encode_groups(states, step), step)

    def push_forward(self, states: Groups, step: int = 0) -> AncestorProbabilities:
        """Return the origins among the `states` of time point `step`, which becomes step 0."""
        chain = self.chain
        data = reduce(TimeCourseData.drop_time_point, chain.data.time_points[:step], chain.data)
        remainder = replace(
            chain,
            data=data.denoise(chain.data.denoiser),
            partitions=chain.partitions[step:],
            blocks=chain.blocks[step:],
            couplings=chain.couplings[step:],
            growth=chain.growth[step:],
        )
        return AncestorProbabilities.push_forward(remainder, self.encode_groups(states, step))


def derive_seed(rng: Seed) -> int:
    """Draw an integer seed, which unlike a generator can be stored and reused."""
    return int(np.random.default_rng(rng).integers(2**63))


def resolve_chain_options(
    adata: AnnData, key: str, blur: float | None, rng: Seed | None, *, device: torch.device = CPU
) -> ChainOptions:
    """Replace None by the value that `tl.fates` stored, or else by the default of `tl.fates`."""
    stored = find_unverified_fates(adata, key)
    if blur is None:
        blur = DEFAULT_BLUR if stored is None or stored.blur is None else stored.blur
    if rng is None and stored is not None and stored.seed is not None:
        return ChainOptions(blur, stored.seed, device)
    return ChainOptions(blur, derive_seed(0 if rng is None else rng), device)


def build_chain(fit: FittedModel, arm: Condition, options: ChainOptions) -> ConditionChain:
    """Couple the training cells of one condition, as in the fit."""
    rows = [indices[:MAX_CELLS] for indices in fit.snapshots[arm.name]]
    points = fit.encode_cells(np.concatenate(rows))
    data = gather_condition(arm, rows, points, fit.record.params["growth"], read_growth_prior(fit))
    rng = np.random.default_rng(options.seed)
    time_course = replace(data.time_course, clones=fit.get_models(arm).clones)
    chain = MarkovChain.fit(time_course, rng, blur=options.blur, device=options.device)
    return ConditionChain(arm, chain, data.rows)


def read_growth_prior(fit: FittedModel) -> np.ndarray | None:
    """Return the `growth_prior` column of the fit, if it had one."""
    key = fit.record.params.get("growth_prior")
    return None if key is None else read_numbers(fit.adata, key)


def find_terminal_steps(design: Design, time: float | None, *, backward: bool) -> list[int]:
    """Return the index of `time` in each condition; None is the last (first if `backward`)."""
    if time is None:
        return [0 if backward else len(arm.time_points) - 1 for arm in design.arms]
    for arm in design.arms:
        valid_times = arm.time_points[:-1] if backward else arm.time_points[1:]
        if time not in valid_times:
            position = "before the last" if backward else "after the first"
            scope = f" of each arm; for {arm.name!r}, one" if design.condition_key else ", one"
            raise ValueError(
                f"Expected `time` to be an observed time {position}"
                f"{scope} of {valid_times.tolist()}. Found {time:g}."
            )
    return [int(np.searchsorted(arm.time_points, time)) for arm in design.arms]


def get_terminal_states(
    fit: FittedModel,
    groupby: str,
    step: int | Sequence[int],
    states: Label | Sequence[Label] | None = None,
) -> Groups:
    """Return the groups present in any condition at `step`, which may be given for each condition.

    Groups not in `states` are merged into one. The codes are valid only for cells at that step.
    """
    groups = read_groups(fit.adata, groupby)
    steps = list(zip(fit.design.arms, np.broadcast_to(step, len(fit.design.arms)), strict=True))
    rows = np.concatenate([fit.snapshots[arm.name][index] for arm, index in steps])
    names = present = [groups.names[code] for code in np.unique(groups.codes[rows])]
    if states is not None:
        names = list(dict.fromkeys(map(str, np.atleast_1d(np.asarray(states, object)))))
        if absent := [name for name in names if name not in present]:
            times = dict.fromkeys(f"{arm.time_points[index]:g}" for arm, index in steps)
            location = f"obs[{groupby!r}] at time {' or '.join(times)}"
            raise make_key_error(absent[0], present, location)
    codes = np.array([names.index(name) if name in names else len(names) for name in groups.names])
    other = OTHER
    while other in names:
        other += "_"
    return Groups(codes[groups.codes], [*names, other] if len(names) < len(present) else names)


def assign_conditions(fit: FittedModel, arm: object) -> np.ndarray:
    """Return the index of the condition that each cell follows; baseline cells follow `arm`."""
    times = fit.design.axis.get_cell_times(fit.adata)
    return resolve_conditions(fit.design, fit.adata, times, np.arange(len(times)), arm)

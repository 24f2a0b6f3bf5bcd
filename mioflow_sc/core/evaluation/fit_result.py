"""The complete fit of several conditions: flows, validation scores, trajectories and ensembles."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from mioflow_sc.core.dynamics.model import Flow
from mioflow_sc.core.evaluation.validation import (
    ValidationScore,
    evaluate_marginals,
    split_train_validation,
)
from mioflow_sc.core.runtime.context import TrainingContext
from mioflow_sc.core.runtime.parallel import map_in_threads
from mioflow_sc.core.training.batching import map_batches
from mioflow_sc.core.training.ensemble import EnsembleMember, sample_bootstrap_weights
from mioflow_sc.core.training.fit import FlowFit, History, fit_flows
from mioflow_sc.core.training.settings import FlowSettings
from mioflow_sc.core.training.trajectories import TrajectorySample, sample_trajectories
from mioflow_sc.core.transitions.markov_chain import MarkovChain, fit_partitions
from mioflow_sc.core.transitions.populations import Partition
from mioflow_sc.core.transitions.time_course import TimeCourseData


@dataclass(frozen=True)
class FitResult:
    """Everything that is fitted for one condition."""

    flow: Flow
    history: History
    scores: list[ValidationScore]
    trajectories: TrajectorySample
    ensemble: list[EnsembleMember]


def fit_and_validate(
    conditions: Sequence[TimeCourseData],
    replicates: Sequence[Sequence[np.ndarray]],
    settings: FlowSettings,
    context: TrainingContext,
    *,
    times: np.ndarray,
    n_paths: int,
    n_refits: int,
) -> list[FitResult]:
    """Fit each condition and `n_refits` bootstrap members; sample trajectories at `times`.

    `replicates` holds each cell's replicate, by condition and time point.
    """
    conditions = [data.denoise() for data in conditions]
    partitions = [fit_partitions(data) for data in conditions]
    splits = [split_train_validation(data) for data in conditions]
    # Separate generators keep the main fit independent of `n_refits`.
    training, bootstrap, *summaries = context.spawn(2 + len(conditions))
    bootstrap_weights = [
        [
            [sample_bootstrap_weights(each, bootstrap.rng) for each in labels]
            for _ in range(n_refits)
        ]
        for labels in replicates
    ]
    problems = [(train, each) for (train, _), each in zip(splits, partitions, strict=True)]
    keys = [("main", data.n_intervals) for data in conditions]
    for data, each, members in zip(conditions, partitions, bootstrap_weights, strict=True):
        problems += [(data.reweight(weights), each) for weights in members]
        keys += [("member", data.n_intervals)] * n_refits
    training = TrainingContext(
        training.rng, context.device, context.progress_bar, context.cuda_graphs
    )
    fits = map_batches(partial(_fit_batch, settings), problems, keys, training)

    def summarize(index: int) -> FitResult:
        fit = fits[index]
        rng = summaries[index].rng
        chain = MarkovChain.fit(
            conditions[index], rng, partitions=partitions[index], device=context.device
        )
        sample = sample_trajectories(chain, fit.flow, times, n_paths, rng)
        members = fits[len(conditions) + index * n_refits :][:n_refits]
        ensemble = [
            EnsembleMember(member.flow, weights[0][sample.start_indices])
            for member, weights in zip(members, bootstrap_weights[index], strict=True)
        ]
        scores = evaluate_marginals(fit.flow, *splits[index], rng)
        return FitResult(fit.flow, fit.history, scores, sample, ensemble)

    return map_in_threads(summarize, range(len(conditions)))


def _fit_batch(
    settings: FlowSettings,
    problems: list[tuple[TimeCourseData, list[Partition]]],
    context: TrainingContext,
) -> list[FlowFit]:
    chains = [
        MarkovChain.fit(data, context.rng, partitions=partitions, device=context.device)
        for data, partitions in problems
    ]
    return fit_flows(chains, settings, context)

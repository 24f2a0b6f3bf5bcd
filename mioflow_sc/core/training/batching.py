"""Grouping of independent fits into batches, which run on threads, joblib workers or a GPU."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from math import ceil
from typing import TypeVar

import numpy as np
from joblib import delayed, effective_n_jobs

from mioflow_sc.core.runtime.context import TrainingContext
from mioflow_sc.core.runtime.parallel import map_in_threads, run_jobs

Item = TypeVar("Item")
Result = TypeVar("Result")

#: On a CPU, larger batches leave the cache and gain nothing. The batches depend on neither the
#: number of cores nor the joblib backend, so neither changes a result.
_MAX_BATCH_SIZES = {"cpu": 4, "cuda": 64}


def map_batches(
    function: Callable[[list[Item], TrainingContext], Sequence[Result]],
    items: Sequence[Item],
    keys: Sequence[Hashable],
    context: TrainingContext,
) -> list[Result]:
    """Apply `function` to batches of `items` that have equal `keys`; return a result per item."""
    groups = defaultdict(list)
    for index, key in enumerate(keys):
        groups[key].append(index)
    min_batches = 2 if context.device.type == "cpu" else 1  # one for each core of a laptop
    batches = []
    for indices in groups.values():
        n_batches = max(ceil(len(indices) / _MAX_BATCH_SIZES[context.device.type]), min_batches)
        batches += np.array_split(indices, min(n_batches, len(indices)))

    jobs = list(
        zip(
            [[items[i] for i in batch] for batch in batches],
            context.spawn(len(batches)),
            strict=True,
        )
    )
    if effective_n_jobs(None) > 1 and len(jobs) > 1:
        show_progress = context.progress_bar is not None and not context.progress_bar.disable
        outputs = run_jobs(
            [delayed(function)(*job) for job in jobs], "Batches", progress=show_progress
        )
    else:
        outputs = map_in_threads(
            lambda job: function(job[0], replace(job[1], progress_bar=context.progress_bar)), jobs
        )
    results = dict(
        zip(np.concatenate(batches), (r for output in outputs for r in output), strict=True)
    )
    return [results[index] for index in range(len(items))]

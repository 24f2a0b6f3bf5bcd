"""Thread limits, thread pools and joblib jobs."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, partial
from typing import Any, TypeVar

import torch
from joblib import Parallel, delayed
from joblib.parallel import get_active_backend
from threadpoolctl import ThreadpoolController

from mioflow_sc._logging import create_progress_bar
from mioflow_sc.core.runtime.shared_context import SharedContext
from mioflow_sc.core.runtime.threads import get_thread_count
from mioflow_sc.core.runtime.torch_state import call_isolated

Item = TypeVar("Item")
Result = TypeVar("Result")


def run_jobs(jobs: Sequence[Any], description: str, *, progress: bool) -> list[Any]:
    """Run `joblib.delayed` calls on the active joblib backend, and return the results in order."""
    # Arguments are bound in a partial, because the Dask backend scatters a large argument to one
    # worker and fails if that worker is lost.
    bound_jobs = [
        delayed(partial(call_isolated, function, *args, **kwargs))()
        for function, args, kwargs in jobs
    ]
    backend, _ = get_active_backend()
    return_as = "generator" if backend.supports_return_generator else "list"
    results = []
    with create_progress_bar(len(jobs), description, show=progress) as progress_bar:
        for result in Parallel(return_as=return_as)(bound_jobs):
            results.append(result)
            progress_bar.update()
    return results


@cache
def _get_blas_controller() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


_single_blas_thread = SharedContext(lambda: _get_blas_controller().limit(limits=1))


@contextmanager
def limit_threads() -> Iterator[None]:
    """Limit torch and BLAS to one thread inside the context.

    The matrices of a training step are too small to gain from threads, and a fixed summation
    order gives the same result in the main process as in a worker process.
    """
    previous = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with _single_blas_thread:
            yield
    finally:
        torch.set_num_threads(previous)


@contextmanager
def open_thread_pool() -> Iterator[Executor]:
    """Yield a pool of `get_thread_count()` threads for independent tasks.

    Each task runs single-threaded, so the size of the pool changes no result.
    """
    initializer = partial(torch.set_num_threads, 1)
    with limit_threads(), ThreadPoolExecutor(get_thread_count(), initializer=initializer) as pool:
        yield pool


def map_in_threads(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Map `function` over `items` in a thread pool.

    For code that alternates between NumPy and torch, this is several times as fast as their own
    thread pools, which compete for the cores by busy-waiting.
    """
    with open_thread_pool() as pool:
        return list(pool.map(function, items))

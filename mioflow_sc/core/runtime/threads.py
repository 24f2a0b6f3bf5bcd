"""The number of threads that a computation may use."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from joblib import cpu_count

MAX_THREADS = 8  #: bounds memory, since each thread holds one chunk of cells

_n_jobs: ContextVar[int | None] = ContextVar("n_jobs", default=None)


@contextmanager
def use_n_jobs(n_jobs: int | None) -> Iterator[None]:
    """Cap `get_thread_count` inside the context. As in joblib, -1 is all CPUs, -2 all but one."""
    token = _n_jobs.set(n_jobs)
    try:
        yield
    finally:
        _n_jobs.reset(token)


def get_thread_count() -> int:
    """Return the minimum of the CPU count, `MAX_THREADS`, `OMP_NUM_THREADS` and `n_jobs`."""
    n_cpus = cpu_count()
    limits = [n_cpus, MAX_THREADS]
    # OpenMP takes a comma-separated list, with one entry for each level of nesting.
    omp_threads = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    if omp_threads.isdecimal() and int(omp_threads) > 0:
        limits.append(int(omp_threads))
    if n_jobs := _n_jobs.get():
        limits.append(n_jobs if n_jobs > 0 else max(n_cpus + 1 + n_jobs, 1))
    return min(limits)

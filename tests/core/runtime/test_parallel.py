import threading
import time

import pytest
import torch
from joblib import delayed, parallel_config
from threadpoolctl import threadpool_info, threadpool_limits

from mioflow_sc.core.runtime.parallel import limit_threads, map_in_threads, run_jobs
from mioflow_sc.core.runtime.threads import get_thread_count, use_n_jobs


def get_blas_thread_counts():
    # Other builds, such as MKL, follow torch's limit, which each thread sets for itself.
    pools = [pool for pool in threadpool_info() if pool.get("threading_layer") == "pthreads"]
    return {pool["num_threads"] for pool in pools}


@pytest.mark.skipif(
    not get_blas_thread_counts(), reason="needs a BLAS with one limit for the process"
)
def test_overlapping_fits_keep_one_thread_and_then_restore_the_limit():
    first, second = limit_threads(), limit_threads()
    before = torch.get_num_threads()
    with threadpool_limits(2, "blas"):
        # The contexts overlap without nesting, as those of two threads would.
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        during = get_blas_thread_counts()
        second.__exit__(None, None, None)
        after = get_blas_thread_counts()
    torch.set_num_threads(before)
    assert (during, after) == ({1}, {2})


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("backend", ["sequential", "threading", "multiprocessing"])
def test_jobs_return_in_order(backend):
    jobs = [delayed(int)(digits, base=2) for digits in ("11", "1", "10")]
    with parallel_config(backend=backend, n_jobs=2):
        assert run_jobs(jobs, "Jobs", progress=False) == [3, 1, 2]


@pytest.fixture
def _six_cpus(monkeypatch):
    monkeypatch.setattr("mioflow_sc.core.runtime.threads.cpu_count", lambda: 6)


@pytest.mark.usefixtures("_six_cpus")
@pytest.mark.parametrize(
    ("omp_threads", "n_jobs", "expected"),
    [("", None, 6), ("1", 4, 1), ("3,1", None, 3), ("0", 2, 2), ("64", -2, 5), ("many", -99, 1)],
)
def test_thread_count_is_the_lowest_limit(omp_threads, n_jobs, expected, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", omp_threads)
    with use_n_jobs(n_jobs):
        assert get_thread_count() == expected


@pytest.mark.usefixtures("_six_cpus")
@pytest.mark.parametrize("n_threads", [1, 2])
def test_thread_pool_respects_omp_num_threads(n_threads, monkeypatch):
    def get_thread_id(_):
        time.sleep(0.02)
        return threading.get_ident()

    monkeypatch.setenv("OMP_NUM_THREADS", str(n_threads))
    assert len(set(map_in_threads(get_thread_id, range(6)))) == n_threads

"""A cluster of worker processes gives the local results, also when one of them dies."""

import os
import signal
from functools import partial

import dask
import numpy as np
import pytest
from distributed import Client, LocalCluster, WorkerPlugin, get_task_stream
from joblib import parallel_config

import mioflow_sc as mf
from mioflow_sc.core.arrays import chunks

pytestmark = pytest.mark.slow
ROUNDING = 1e-5


@pytest.fixture
def cluster():
    """A new cluster for each test, because a killed worker does not always restart."""
    # Without a dashboard, the scheduler would still claim port 8787 for its status page.
    scheduler = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": scheduler}
    with (
        # A busy machine must not be taken for a dead one.
        dask.config.set({"distributed.scheduler.worker-ttl": None}),
        LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **options) as running,
    ):
        yield running


@pytest.fixture
def client(cluster):
    """A client that is not yet the default, so that the local results can be made beside it."""
    with Client(cluster, set_as_default=False) as connected:
        connected.wait_for_workers(2, timeout=120)
        yield connected


@pytest.fixture
def kill_one(client, tmp_path):
    """A function that has a worker killed as it starts its `nth` task named like `prefix`."""

    class Killer(WorkerPlugin):
        def __init__(self, prefix, nth, mark):
            self.prefix, self.left, self.mark = prefix, nth, mark

        def transition(self, key, start, finish, **_):
            if finish == "executing" and self.prefix in str(key):
                self.left -= 1
                if not self.left:
                    try:
                        self.mark.touch(exist_ok=False)
                    except FileExistsError:
                        return
                    os.kill(os.getpid(), signal.SIGKILL)

    def arrange(prefix, nth):
        before = set(client.run(os.getpid).values())
        client.register_plugin(Killer(prefix, nth, tmp_path / "killed"), name="killer")
        return lambda: len(before - set(client.run(os.getpid).values()))

    yield arrange
    client.unregister_worker_plugin("killer")


@pytest.fixture(scope="module")
def many_cells(make_two_lineages, run_gae_embed, run_mioflow):
    """Enough cells for several tasks in each pass, and their results in memory."""

    def run_analysis(adata):
        run_gae_embed(adata)
        mf.tl.decode_genes(run_mioflow(adata, use_rep="X_gae", growth=True))
        mf.tl.fates(adata, "lane")
        return {
            "latent": chunks.to_dense(adata.obsm["X_gae"]),
            "growth": adata.obs["mioflow_growth"],
            "fates": adata.obsm["mioflow_fates"],
            "trends": mf.get.gene_trends(adata, "Rise"),
            "means": mf.get.observed_means(adata, "Rise"),
            "moved": mf.tl.predict(adata, 1),
        }

    adata = make_two_lineages(times=(0, 2), n_cells=3 * chunks.CHUNK_ROWS)
    return adata, run_analysis, run_analysis(adata.copy())


def test_chunked_computation_runs_on_workers(client, many_cells, in_blocks, assert_same):
    adata, run_analysis, local = many_cells
    with dask.config.set(scheduler=client), get_task_stream(client) as stream:
        actual = run_analysis(in_blocks(adata, 5000))
    assert_same(actual, local, atol=ROUNDING)
    assert len({task["worker"] for task in stream.data if "call" in str(task["key"])}) == 2


def test_chunked_computation_tolerates_worker_failure(
    client, kill_one, many_cells, in_blocks, assert_same
):
    adata, run_analysis, local = many_cells
    n_dead = kill_one("call", 2)
    with dask.config.set(scheduler=client):
        actual = run_analysis(in_blocks(adata, 5000))
    assert n_dead() == 1
    assert_same(actual, local, atol=ROUNDING)


@pytest.fixture(scope="module", params=["holdout", "refits"])
def independent_fits(request, make_two_lineages, fast_settings):
    """A call that makes several fits, and its local result."""
    adata = make_two_lineages(times=(0, 1, 2, 3, 4), n_cells=200)
    options = {"use_rep": "X_pca", "growth": False, "settings": fast_settings, "copy": True}
    if request.param == "holdout":
        call = partial(mf.tl.holdout, adata, "time", **options)
    else:
        # So many paths that joblib would place their rows on one worker, and lose them with it.
        options["settings"] = mf.tl.FlowSettings(**vars(fast_settings) | {"n_paths": 200})
        call = partial(mf.tl.mioflow, adata, "time", n_refits=4, **options)
    return call, call()


def test_independent_fits_run_on_the_workers(client, independent_fits, assert_same):
    call, local = independent_fits
    with parallel_config(backend="dask", client=client), get_task_stream(client) as stream:
        actual = call()
    assert_same(actual, local)
    assert len(np.unique([task["worker"] for task in stream.data])) == 2


def test_independent_fits_tolerate_worker_failure(client, kill_one, independent_fits, assert_same):
    call, local = independent_fits
    n_dead = kill_one("batch_of", 1)
    with parallel_config(backend="dask", client=client):
        actual = call()
    assert n_dead() == 1
    assert_same(actual, local)

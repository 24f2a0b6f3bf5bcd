import numpy as np
import pytest
from joblib import parallel_config

from mioflow_sc.core.runtime.context import TrainingContext
from mioflow_sc.core.training.batching import map_batches

ITEMS = list(range(14))
KEYS = [item % 3 == 0 for item in ITEMS]


def map_items():
    def describe_batch(items, context):
        return [(item, items, context.sample_normal(1).item()) for item in items]

    return map_batches(describe_batch, ITEMS, KEYS, TrainingContext(np.random.default_rng(0)))


def test_results_keep_their_order_and_batches_share_a_key():
    items, batches, draws = zip(*map_items(), strict=True)
    assert list(items) == ITEMS
    assert max(map(len, batches)) > 1
    assert all(len({KEYS[item] for item in batch}) == 1 for batch in batches)
    assert len(set(draws)) == len(ITEMS)


@pytest.mark.parametrize("backend", ["threading", pytest.param("loky", marks=pytest.mark.slow)])
def test_results_are_equal_under_threads_and_joblib(backend, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    expected = map_items()
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    assert map_items() == expected
    with parallel_config(backend=backend, n_jobs=2):
        assert map_items() == expected

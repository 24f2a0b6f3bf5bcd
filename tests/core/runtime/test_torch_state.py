from contextlib import contextmanager
from functools import partial

import dask.array
import numpy as np
import pytest
import torch
from joblib import delayed

from mioflow_sc._api import public_function
from mioflow_sc.core.arrays.chunks import map_rows
from mioflow_sc.core.runtime.parallel import map_in_threads, run_jobs
from mioflow_sc.core.runtime.torch_state import isolate_torch_state

HAS_BACKEND_PRECISION = hasattr(torch.backends, "fp32_precision")


def get_torch_state(_=None):
    product = torch.ones(2, 2, requires_grad=True) @ torch.ones(2, 2)
    try:
        precision = torch.get_float32_matmul_precision()
    except RuntimeError:
        precision = None
    return (
        product.dtype,
        product.device,
        product.requires_grad,
        torch.is_inference_mode_enabled(),
        precision,
        torch.backends.cuda.matmul.fp32_precision == "tf32" if HAS_BACKEND_PRECISION else None,
    )


@contextmanager
def change_setting(setter, value, default):
    setter(value)
    try:
        yield
    finally:
        setter(default)


def set_backend_precision(precision):
    if not HAS_BACKEND_PRECISION:
        pytest.skip("requires torch 2.9")
    torch.backends.cuda.matmul.fp32_precision = precision


DEFAULT_STATE = get_torch_state()
USER_SETTINGS = {
    "dtype": partial(change_setting, torch.set_default_dtype, torch.float64, torch.float32),
    "device": partial(change_setting, torch.set_default_device, "meta", None),
    "device context": partial(torch.device, "meta"),
    "inference_mode": torch.inference_mode,
    "no_grad": torch.no_grad,
    "autocast": partial(torch.autocast, "cpu"),
    "precision": partial(change_setting, torch.set_float32_matmul_precision, "medium", "highest"),
    "backend precision": partial(change_setting, set_backend_precision, "tf32", "none"),
}


@pytest.fixture(params=USER_SETTINGS)
def _user_setting(request):
    with USER_SETTINGS[request.param]():
        user_state = get_torch_state()
        assert user_state != DEFAULT_STATE
        yield
        assert get_torch_state() == user_state


@pytest.mark.usefixtures("_user_setting")
def test_public_function_and_its_threads_see_default_state():
    @public_function
    def collect_states():
        return {get_torch_state(), *map_in_threads(get_torch_state, range(2))}

    assert collect_states() == {DEFAULT_STATE}


@pytest.mark.usefixtures("_user_setting")
def test_state_is_restored_after_an_exception():
    with pytest.raises(KeyboardInterrupt), isolate_torch_state():
        raise KeyboardInterrupt


@pytest.mark.usefixtures("_user_setting")
def test_joblib_and_dask_tasks_see_default_state():
    def compare_state(chunk):
        return np.full_like(chunk, get_torch_state() == DEFAULT_STATE)

    assert run_jobs([delayed(get_torch_state)()], "Jobs", progress=False) == [DEFAULT_STATE]
    lazy_result = map_rows(compare_state, dask.array.zeros((2, 1)), width=1)
    assert lazy_result.compute(scheduler="synchronous").all()

"""Isolation from the global torch settings of the calling program."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, TypeVar

import torch

from mioflow_sc.core.runtime.shared_context import SharedContext

Result = TypeVar("Result")


@contextmanager
def isolate_torch_state() -> Iterator[None]:
    """Apply torch's default settings inside the context, and restore the caller's afterwards.

    The default dtype and the matmul precision are process-wide. The default device, inference
    mode, gradient mode and autocast are thread-local, and a new thread starts with their defaults.
    """
    with ExitStack() as stack:
        stack.enter_context(_default_dtype)
        stack.enter_context(_full_matmul_precision)
        if torch.is_inference_mode_enabled():
            stack.enter_context(torch.inference_mode(False))
        stack.enter_context(torch.enable_grad())
        for device_type in ("cpu", "cuda"):
            if torch.is_autocast_enabled(device_type):
                stack.enter_context(torch.autocast(device_type, enabled=False))
        # A device context adds Python overhead to every operation, so it is entered only if needed.
        if torch.empty(0).device.type != "cpu":
            stack.enter_context(torch.device("cpu"))
        yield


def call_isolated(function: Callable[..., Result], /, *args: Any, **kwargs: Any) -> Result:
    """Call `function` under `isolate_torch_state`; the entry point of joblib and Dask tasks."""
    with isolate_torch_state():
        return function(*args, **kwargs)


@contextmanager
def _use_float32() -> Iterator[None]:
    previous = torch.get_default_dtype()
    torch.set_default_dtype(torch.float32)
    try:
        yield
    finally:
        torch.set_default_dtype(previous)


@contextmanager
def _use_full_matmul_precision() -> Iterator[None]:
    # torch 2.9 added one setting for each backend, which the global setter overwrites.
    backends: list[Any] = [
        torch.backends.cuda.matmul,
        getattr(torch.backends.mkldnn, "matmul", None),
    ]
    by_backend = [(b, b.fp32_precision) for b in backends if hasattr(b, "fp32_precision")]
    try:
        previous = torch.get_float32_matmul_precision()
    except RuntimeError:  # the getter raises if only the backend settings were changed
        previous = "highest"
    torch.set_float32_matmul_precision("highest")
    try:
        yield
    finally:
        torch.set_float32_matmul_precision(previous)
        for backend, precision in by_backend:
            backend.fp32_precision = "none"  # inherits from `torch.backends.fp32_precision`
            if backend.fp32_precision != precision:
                backend.fp32_precision = precision


_default_dtype = SharedContext(_use_float32)
_full_matmul_precision = SharedContext(_use_full_matmul_precision)

"""The decorator that every public function carries."""

from __future__ import annotations

import inspect
import logging
import sys
from collections.abc import Callable
from contextlib import ExitStack
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from mioflow_sc._logging import log_to_stream
from mioflow_sc._validation import resolve_annotations, validate_value
from mioflow_sc.core.runtime.threads import use_n_jobs

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


def public_function(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Validate the arguments of `function`, and run it independently of global torch settings.

    Each argument is checked against its annotation (see `validate_value`) before the body runs.
    The call follows `scanpy.settings.verbosity` and `scanpy.settings.n_jobs`. Neither scanpy nor
    torch is imported here: a library that has not been imported still has its default settings.
    """
    signature = inspect.signature(function)

    @wraps(function)
    def wrapper(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
        try:
            bound = signature.bind(*args, **kwargs)
        except TypeError as error:
            raise TypeError(f"{function.__name__}(): {error}") from None
        _validate_arguments(bound, resolve_annotations(function))
        with ExitStack() as stack:
            if settings := getattr(sys.modules.get("scanpy"), "settings", None):
                stack.enter_context(use_n_jobs(_get_explicit_n_jobs(settings)))
                if settings.verbosity.level != logging.WARNING:  # scanpy's default
                    stack.enter_context(log_to_stream(settings.verbosity.level, settings.logfile))
            if "torch" in sys.modules:
                from mioflow_sc.core.runtime.torch_state import isolate_torch_state

                stack.enter_context(isolate_torch_state())
            return function(*bound.args, **bound.kwargs)

    return wrapper


def _validate_arguments(bound: inspect.BoundArguments, annotations: dict[str, Any]) -> None:
    for name, value in bound.arguments.items():
        parameter = bound.signature.parameters[name]
        if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            bound.arguments[name] = validate_value(name, value, annotations[name])


def _get_explicit_n_jobs(settings: Any) -> int | None:
    """Return `scanpy.settings.n_jobs`, or None if it is scanpy's default.

    scanpy 1.13 records which settings were assigned. Earlier versions do not, and there the
    default of 1 cannot be distinguished from an assigned 1.
    """
    if hasattr(settings, "model_fields_set"):
        return settings.n_jobs if "n_jobs" in settings.model_fields_set else None
    return None if settings.n_jobs == 1 else settings.n_jobs

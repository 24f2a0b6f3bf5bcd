"""Continuous trajectories from single-cell time courses."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from types import ModuleType

    from mioflow_sc import datasets, get, pl, pp, tl

__all__ = ["datasets", "get", "pl", "pp", "tl"]
__version__ = "0.1.0"


def __getattr__(name: str) -> ModuleType:
    # Loading on first use keeps the import instant, and lets `core` run without anndata.
    if name in __all__:
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__

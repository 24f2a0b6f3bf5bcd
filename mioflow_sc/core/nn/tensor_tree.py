"""Operations on all tensors of a nested dataclass."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import fields, is_dataclass, replace
from typing import Any, TypeVar

import torch
from torch import Tensor

Model = TypeVar("Model")


def move_to_device(model: Model, device: torch.device) -> Model:
    """Return `model` with every tensor on `device`."""
    return _map_tensors(lambda tensor: tensor.to(device), model)


def select_member(model: Model, index: int) -> Model:
    """Return member `index` of a batch of models, on the CPU."""
    return _map_tensors(lambda tensor: tensor[index].cpu().clone(), model)


def _map_tensors(function: Callable[[Tensor], Tensor], value: Any) -> Any:
    if isinstance(value, Tensor):
        return function(value)
    if isinstance(value, list):
        return [_map_tensors(function, item) for item in value]
    if is_dataclass(value) and not isinstance(value, type):
        mapped = {f.name: _map_tensors(function, getattr(value, f.name)) for f in fields(value)}
        return replace(value, **mapped)
    return value

"""Selection of the torch device."""

from __future__ import annotations

import re
from functools import cache

import torch

from mioflow_sc._logging import logger

Device = str | torch.device
CPU = torch.device("cpu")


def resolve_device(device: Device) -> torch.device:
    """Return the torch device for `"auto"`, `"cpu"`, `"cuda"` or `"cuda:<index>"`.

    `"auto"` selects CUDA if a test kernel runs there, and otherwise the CPU. An explicit CUDA
    device that cannot run the kernel raises ValueError.
    """
    name = str(device)
    if not re.fullmatch(r"auto|(cpu|cuda)(:\d+)?", name):
        raise ValueError(
            f"Expected `device` to be 'auto', 'cpu', 'cuda' or 'cuda:<index>', found {device!r}."
        )
    if name.startswith("cpu") or (name == "auto" and not torch.cuda.is_available()):
        return CPU
    if not torch.cuda.is_available():
        raise ValueError(
            f"device={name!r} requires a CUDA device, but torch.cuda.is_available() is False. "
            "Pass device='cpu'."
        )
    cuda_device = torch.device("cuda" if name == "auto" else name)
    error = _probe_device(cuda_device)
    if error is None:
        return cuda_device
    if name == "auto":
        logger.warning("Using the CPU, because a test kernel failed on the CUDA device: %s", error)
        return CPU
    raise ValueError(f"device={name!r} failed to run a test kernel ({error}). Pass device='cpu'.")


@cache
def _probe_device(device: torch.device) -> str | None:
    """Run one kernel on `device`, and return the first line of its error, or None on success.

    `torch.cuda.is_available()` is also True for a GPU whose architecture this build lacks.
    """
    try:
        torch.ones(2, device=device).sum().item()
    except RuntimeError as error:
        return str(error).partition("\n")[0]
    return None

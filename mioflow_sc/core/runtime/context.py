"""The random state, device and progress bar of a fit."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from tqdm.auto import tqdm

from mioflow_sc.core.runtime.device import CPU

Seed = int | np.random.Generator | None


@dataclass(frozen=True)
class TrainingContext:
    """The random generator, device and progress bar of one job."""

    rng: np.random.Generator
    device: torch.device = CPU
    progress_bar: tqdm | None = None
    cuda_graphs: bool = False

    def spawn(self, n_jobs: int) -> list[TrainingContext]:
        """Return contexts with independent generators and no progress bar."""
        seeds = self.rng.integers(2**63, size=n_jobs)
        return [replace(self, rng=np.random.default_rng(s), progress_bar=None) for s in seeds]

    def to_tensor(self, values: np.ndarray) -> torch.Tensor:
        """Copy an array to the device as float32."""
        return torch.tensor(np.ascontiguousarray(values), dtype=torch.float32, device=self.device)

    def sample_normal(self, *shape: int) -> torch.Tensor:
        """Draw standard normal numbers on the device."""
        return torch.randn(shape, generator=self._generator, device=self.device)

    def sample_uniform(self, *shape: int) -> torch.Tensor:
        """Draw numbers in [0, 1) on the device."""
        return torch.rand(shape, generator=self._generator, device=self.device)

    def sample_integers(self, high: int, *shape: int) -> torch.Tensor:
        """Draw integers in [0, high) on the device."""
        return torch.randint(high, shape, generator=self._generator, device=self.device)

    @cached_property
    def _generator(self) -> torch.Generator:
        return torch.Generator(self.device).manual_seed(int(self.rng.integers(2**63)))

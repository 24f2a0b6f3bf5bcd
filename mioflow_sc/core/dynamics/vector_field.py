"""The networks of the neural SDE."""

from __future__ import annotations

from dataclasses import dataclass

import torch
from torch import Tensor

from mioflow_sc.core.nn.mlp import MLP
from mioflow_sc.core.runtime.context import TrainingContext

_GROWTH_HIDDEN_SIZES = (32, 32)
_INITIAL_GAIN = 0.1  #: of a random field; the losses are slow to remove large initial detours


@dataclass(frozen=True)
class VectorField:
    """Rates per interval, as functions of the state and of the time features of `encode_time`.

    The outputs are the velocity `v` of the probability-flow ODE and the scaled score
    `s = sigma**2 / 2 * grad log p`. The drift of the SDE is `v + s` forward in time and `v - s`
    backward. During training, every tensor has a leading axis of members.
    """

    network: MLP  #: (state, time features) -> (v, s)
    #: A time-dependent bias and diagonal linear term that are added to the network's output;
    #: each has shape (n_time_features, 2 * n_dims).
    biases: Tensor
    gains: Tensor
    growth: MLP | None  #: (state, time features) -> growth rate of the log mass
    log_noise: Tensor  #: log sigma of each interval, shape (n_intervals,)
    has_score: bool  #: False if `s` was not trained, which leaves the backward SDE undefined

    @classmethod
    def initialize(
        cls,
        n_dims: int,
        noise: Tensor,
        hidden_size: int,
        context: TrainingContext,
        *,
        growth: bool,
        has_score: bool,
    ) -> VectorField:
        """Return fields with the `noise` of shape (n_members, n_intervals).

        They are zero if `has_score`, for the warm start; otherwise their velocity is random.
        """
        n_members, n_intervals = noise.shape
        n_features = 2 * n_intervals + 1
        n_inputs = n_dims + n_features
        network = MLP.initialize(n_members, [n_inputs, *[hidden_size] * 3, 2 * n_dims], context)
        if not has_score:
            weights = context.sample_normal(n_members, hidden_size, n_dims)
            network.weights[-1][..., :n_dims] = _INITIAL_GAIN * weights / hidden_size**0.5
        rates = MLP.initialize(n_members, [n_inputs, *_GROWTH_HIDDEN_SIZES, 1], context)
        biases, gains = (noise.new_zeros(n_members, n_features, 2 * n_dims) for _ in range(2))
        return cls(network, biases, gains, rates if growth else None, noise.log(), has_score)

    @property
    def n_intervals(self) -> int:
        """The number of time points minus 1."""
        return self.log_noise.shape[-1]

    @property
    def drift_parameters(self) -> list[Tensor]:
        """The trainable tensors of the velocity and the score."""
        return [*self.network.parameters, self.biases, self.gains]

    def encode_time(self, intervals: Tensor) -> tuple[Tensor, Tensor]:
        """Return the time features at the start and at the end of each of `intervals`.

        Features are linear within an interval. Each interval has two of its own, so the field can
        change at a time point; the last feature spans the course and is shared.
        """
        indices = torch.arange(self.n_intervals, device=intervals.device)
        one_hot = (intervals[..., None] == indices).float()
        zeros = torch.zeros_like(one_hot)
        elapsed = intervals[..., None] / self.n_intervals
        start = torch.cat([one_hot, zeros, elapsed], dim=-1)
        return start, torch.cat([zeros, one_hot, elapsed + 1 / self.n_intervals], dim=-1)

    def compute_outputs(self, points: Tensor, features: Tensor) -> Tensor:
        """Return `v` and `s`, concatenated on the last axis."""
        affine = torch.addcmul(features @ self.biases, features @ self.gains, points.tile(2))
        return self.network(torch.cat([points, features], dim=-1)) + affine

    def compute_growth(self, points: Tensor, features: Tensor) -> Tensor:
        """Return the growth rate, shape (..., n_points, 1)."""
        if self.growth is None:
            return torch.zeros_like(points[..., :1])
        return self.growth(torch.cat([points, features], dim=-1))

"""The multilayer perceptron."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor
from torch.nn.functional import silu

from mioflow_sc.core.runtime.context import TrainingContext


@dataclass(frozen=True)
class MLP:
    """Linear layers with SiLU activations.

    During training every tensor has a leading axis of independent members, which share each
    operation. It is not a `torch.nn.Module`, whose layers draw from the global random generator.
    """

    weights: list[Tensor]  #: each of shape ([n_members,] n_inputs, n_outputs)
    biases: list[Tensor]  #: each of shape ([n_members,] n_outputs)

    @classmethod
    def initialize(
        cls,
        n_members: int,
        sizes: Sequence[int],
        context: TrainingContext,
        *,
        input_gain: float = 1.0,
    ) -> MLP:
        """Return networks with layers of the given `sizes` that start as the zero function."""
        weights = [context.sample_normal(n_members, n, m) / n**0.5 for n, m in pairwise(sizes)]
        biases = [weights[0].new_zeros(n_members, size) for size in sizes[1:]]
        weights[0] *= input_gain
        biases[0] += 0.5 * input_gain * context.sample_normal(n_members, sizes[1])
        weights[-1].zero_()
        return cls(weights, biases)

    @property
    def parameters(self) -> list[Tensor]:
        """The trainable tensors."""
        return [*self.weights, *self.biases]

    def __call__(self, x: Tensor) -> Tensor:
        """Map `x` of shape ([n_members,] n_points, n_inputs) to the outputs."""
        for weight, bias in zip(self.weights[:-1], self.biases[:-1], strict=True):
            x = silu(_apply_layer(x, weight, bias))
        return _apply_layer(x, self.weights[-1], self.biases[-1])


def _apply_layer(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return torch.addmm(bias, x, weight) if x.ndim == 2 else torch.baddbmm(bias[:, None], x, weight)

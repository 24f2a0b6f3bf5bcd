"""Entropic couplings between blocks of cells from two consecutive time points."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad, scaled_dot_product_attention

from mioflow_sc._logging import logger
from mioflow_sc.core.ot.sinkhorn import compute_cost, solve_sinkhorn

_MAX_SILENT_ERROR = 0.03  # below the sampling error of a block
_MIN_LOG_WEIGHT = -1e30  # marks padding; finite, because it enters a matrix product


@dataclass(frozen=True)
class Blocks:
    """Weighted subsamples of one time point. A weight of zero marks padding."""

    indices: np.ndarray  #: cell indices in the time point, shape (n_blocks, block_size)
    weights: np.ndarray  #: shape (n_blocks, block_size); each row sums to 1

    @classmethod
    def from_indices(cls, indices: np.ndarray) -> Blocks:
        """Return blocks with uniform weights."""
        return cls(indices, np.full(indices.shape, 1 / indices.shape[1]))


@dataclass(frozen=True)
class TransitionKernel:
    """The conditional distribution of one side of a coupling, for any cell of the other side.

    In each block, `P(y | x)` is the softmax over the cells `y` of `(x - origin) @ key_y + bias_y`.
    For the squared Euclidean cost this extends the dual potentials to cells outside the block.
    """

    indices: Tensor  #: the cell index of each `y`, shape (n_blocks, block_size)
    keys: Tensor  #: shape (n_blocks, block_size, n_dims)
    biases: Tensor  #: shape (n_blocks, block_size)
    origin: np.ndarray  #: shape (n_dims,)

    def center(self, points: np.ndarray) -> Tensor:
        """Return `points - origin` as a tensor on the device of the kernel."""
        return self.keys.new_tensor(points - self.origin)

    def compute_probabilities(self, queries: Tensor) -> Tensor:
        """Return `P(y | x)` for centered `queries`, shape (n_blocks, n_queries, block_size)."""
        return (queries @ self.keys.mT).add_(self.biases[:, None]).softmax(dim=-1)

    def compute_expectation(self, points: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Return the mean over blocks of `E[values[y] | x]`, shape (n_points, n_values)."""
        n_blocks, _, n_dims = self.keys.shape
        # The fused attention kernels need equal widths; the bias is one more key dimension.
        width = -(-max(n_dims + 1, values.shape[1]) // 8) * 8
        queries = pad(self.center(points), (0, 1), value=1).expand(n_blocks, -1, -1)
        keys = torch.cat([self.keys, self.biases[..., None]], dim=-1)
        operands = queries, keys, self.keys.new_tensor(values)[self.indices]
        query, key, value = (pad(each, (0, width - each.shape[-1]))[None] for each in operands)
        expectations = scaled_dot_product_attention(query, key, value, scale=1.0)
        return expectations[0, :, :, : values.shape[1]].mean(dim=0).cpu().numpy()


@dataclass(frozen=True)
class EntropicCoupling:
    """Entropic OT plans between the blocks of two time points."""

    forward: TransitionKernel  #: from an earlier cell to the later cells
    backward: TransitionKernel  #: from a later cell to the earlier cells
    epsilon: float
    source_map: np.ndarray | None

    @classmethod
    def solve(
        cls,
        points: tuple[np.ndarray, np.ndarray],
        blocks: tuple[Blocks, Blocks],
        epsilon: float,
        device: torch.device,
        source_map: np.ndarray | None = None,
    ) -> EntropicCoupling:
        """Couple block `i` of the source with block `i` of the target, for the squared cost.

        `points` and `blocks` are (source, target) pairs. With a `source_map` of shape
        (n_dims, n_dims), the cost is `|x @ source_map - y|**2`.
        """
        # Translating a marginal leaves its plan unchanged; centering preserves float32 precision.
        origins = [
            p[b.indices[0]].mean(axis=0, dtype=float) for p, b in zip(points, blocks, strict=True)
        ]
        centered = [
            torch.tensor(p[b.indices] - origin, dtype=torch.float32, device=device)
            for p, b, origin in zip(points, blocks, origins, strict=True)
        ]
        n_dims = centered[0].shape[-1]
        mapping = centered[0].new_tensor(np.eye(n_dims) if source_map is None else source_map)
        centered[0] = centered[0] @ mapping
        weights = [centered[0].new_tensor(each.weights) for each in blocks]
        solution = solve_sinkhorn(
            compute_cost(*centered), weights[0], weights[1], centered[0].new_full((1,), epsilon)
        )
        if not solution.converged and solution.marginal_error.max() > _MAX_SILENT_ERROR:
            logger.warning(
                "Sinkhorn did not converge for epsilon=%.3g: the marginals are off by %.1f%%. "
                "A larger `blur` converges faster.",
                epsilon,
                50 * float(solution.marginal_error.max()),
            )

        def build_kernel(side: int, potential: Tensor) -> TransitionKernel:
            biases = weights[side].log() + (potential - centered[side].square().sum(-1)) / epsilon
            return TransitionKernel(
                torch.tensor(blocks[side].indices, device=device),
                2 * (centered[1] @ mapping.T if side else centered[0]) / epsilon,
                biases.clamp(min=_MIN_LOG_WEIGHT),
                origins[1 - side],
            )

        forward = build_kernel(1, solution.target_potential)
        return cls(forward, build_kernel(0, solution.source_potential), epsilon, source_map)

"""The optimization loop that every network uses."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from itertools import islice

import numpy as np
import torch
from torch import Tensor
from torch.optim.adam import adam

from mioflow_sc.core.nn.cuda_graph import CudaGraphStep
from mioflow_sc.core.runtime.context import TrainingContext

Step = Callable[..., Tensor]
#: Tensors to train, with their peak learning rate.
ParameterGroup = tuple[Sequence[Tensor], float]

_WARMUP_STEPS = 20


class _Adam:
    """The state of torch's functional Adam update.

    Constructing a `torch.optim.Optimizer` imports `torch._dynamo`, which takes as long as a fit.
    """

    def __init__(self, parameters: Sequence[Tensor], peak_learning_rate: float) -> None:
        self.parameters = list(parameters)
        self.peak_learning_rate = peak_learning_rate
        self.learning_rate = parameters[0].new_zeros(())
        self.first_moments = [torch.zeros_like(p) for p in parameters]
        self.second_moments = [torch.zeros_like(p) for p in parameters]
        self.step_counts = [p.new_zeros(()) for p in parameters]

    @torch.no_grad()
    def update(self, gradients: list[Tensor]) -> None:
        adam(
            self.parameters, gradients, self.first_moments, self.second_moments, [],
            self.step_counts, fused=True, amsgrad=False, maximize=False,
            lr=self.learning_rate, beta1=0.9, beta2=0.99, eps=1e-8, weight_decay=0.0,
        )  # fmt: skip


def minimize_loss(
    compute_loss: Step,
    groups: Sequence[ParameterGroup],
    batches: Iterable[Sequence[Tensor]],
    n_steps: int,
    context: TrainingContext,
    *,
    phase: str,
    capturable: bool = True,
) -> np.ndarray:
    """Train the parameters in place; return the loss, shape (n_members, n_steps, n_terms).

    `compute_loss` maps a batch to terms of shape (n_members, [n_terms]), whose sum is minimized.
    The loop reads no value on the host. If `capturable`, batches keep their shapes and
    `compute_loss` reads none either, so a CUDA graph may replay the step.
    """
    optimizers = [_Adam(*group) for group in groups]
    parameters = [p for optimizer in optimizers for p in optimizer.parameters]

    def take_step(*batch: Tensor) -> Tensor:
        with torch.enable_grad():
            terms = compute_loss(*batch)
            gradients = iter(torch.autograd.grad(terms.sum(), parameters))
        for optimizer in optimizers:
            optimizer.update([g.contiguous() for g in islice(gradients, len(optimizer.parameters))])
        return terms.detach()

    use_graph = capturable and context.cuda_graphs and context.device.type == "cuda"
    run_step: Step = CudaGraphStep(take_step, context.device) if use_graph else take_step
    history = []
    for parameter in parameters:
        parameter.requires_grad_(True)
    for step, batch in enumerate(islice(batches, n_steps), start=1):
        factor = _compute_learning_rate_factor(step, n_steps)
        for optimizer in optimizers:
            optimizer.learning_rate.fill_(optimizer.peak_learning_rate * factor)
        history.append(run_step(*batch))
        if context.progress_bar is not None:
            context.progress_bar.update(len(parameters[0]))
    for parameter in parameters:
        parameter.requires_grad_(False)

    losses = torch.stack(history, dim=1).reshape(len(parameters[0]), n_steps, -1).cpu().numpy()
    if not (np.isfinite(losses).all() and all(p.isfinite().all() for p in parameters)):
        raise FloatingPointError(
            f"Training diverged in phase {phase!r}: the loss or the parameters are not finite at "
            f"a learning rate of {groups[0][1]:g}. Pass `settings` with a smaller `learning_rate`."
        )
    return losses


def fit_least_squares(
    function: Step,
    group: ParameterGroup,
    batches: Iterable[Sequence[Tensor]],
    n_steps: int,
    context: TrainingContext,
    *,
    phase: str,
) -> np.ndarray:
    """Fit batches of (*inputs, targets); return the squared error, shape (n_members, n_steps)."""

    def compute_loss(*batch: Tensor) -> Tensor:
        *inputs, targets = batch
        return (function(*inputs) - targets).square().sum(dim=(1, 2)) / targets.shape[1]

    return minimize_loss(compute_loss, [group], batches, n_steps, context, phase=phase)[..., 0]


def _compute_learning_rate_factor(step: int, n_steps: int) -> float:
    """Return a linear warm-up, a plateau, and a linear decay over the second half."""
    return min(step / min(_WARMUP_STEPS, n_steps / 4), 1.0, 2 * (n_steps + 1 - step) / n_steps)

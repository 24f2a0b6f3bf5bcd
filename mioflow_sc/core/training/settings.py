"""Training settings of the neural SDE."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from mioflow_sc._validation import Bounds, validate_fields
from mioflow_sc.core.dynamics.solver import AdaptiveSolver

_StepCount = Annotated[int, Bounds(0, 10**6)]
_PAPER_PRESET: dict[str, Any] = {
    "warm_start_steps": 0,
    "local_steps": 200,
    "global_steps": 30,
    "batch_size": 128,
    "marginal_loss": "exact",
    "learning_rate": 6e-3,
    "energy_weight": 0.1,
    "density_weight": 0.3,
    "density_neighbors": 5,
    "density_margin": 0.1,
    "diffusion": 0.1,
    "conserve_mass": True,
    "width": 80,
}


@dataclass(frozen=True, kw_only=True)
class FlowSettings:
    """Training settings for :func:`~mioflow_sc.tl.mioflow`. The defaults serve all data.

    Parameters
    ----------
    warm_start_steps
        Steps of bridge matching for up to four intervals; longer courses get more. With 0, training
        starts from a random field, the other phases need hundreds of steps, and the stored
        trajectories are samples of the SDE.
    local_steps
        Steps in which the SDE is integrated from each time point to the next.
    global_steps
        Steps in which the SDE is integrated from the first time point through all the others, for
        up to four intervals; longer courses get fewer.
    batch_size
        The cells of each time point in a local or global step; even, and at most 2,048.
    marginal_loss
        `"exact"` is the W2 distance between two batches, which favors a prediction that is too
        narrow. `"debiased"` removes that bias, and uses entropic plans.
    learning_rate
        The peak learning rate. After a warm start, the other phases use a fraction of it.
    energy_weight
        The weight of the kinetic energy loss, which straightens trajectories.
    density_weight
        The weight of the density loss, on cells that arrive far from the observed cells.
    density_neighbors
        The number of nearest observed cells in the density loss (k in the paper).
    density_margin
        The distance below which the density loss is zero (h), after scaling the cells to a total
        variance of `min(n_dims, 8)`. None takes the 95th percentile among the observed cells.
    diffusion
        The standard deviation of the noise over one interval, as a fraction of the standard
        deviation of the cells. None takes the value that agrees with the couplings, and 0 gives a
        deterministic flow. Without a warm start it is an initial value, which is then trained.
    conserve_mass
        Fit without growth. It sets the default of `growth`, and rejects `growth=True`.
    solver
        An adaptive solver of torchdiffeq for a stiff field, such as `"dopri5"`, in training and in
        every later call. None takes the midpoint rule with fixed steps, which is much faster.
    width
        The size of the three hidden layers, at most 2,048.
    n_paths
        The number of trajectories to store, at most 100,000.
    cuda_graphs
        On a GPU, capture the step of the warm start as a CUDA graph.

    Examples
    --------
    >>> mf.tl.mioflow(adata, "day", settings=mf.tl.FlowSettings(n_paths=200))
    """

    warm_start_steps: _StepCount = 800
    local_steps: _StepCount = 4
    global_steps: _StepCount = 12
    batch_size: Annotated[int, Bounds(4, 2048)] = 256
    marginal_loss: Literal["debiased", "exact"] = "debiased"
    learning_rate: Annotated[float, Bounds(0, exclude_lower=True)] = 6e-3
    energy_weight: Annotated[float, Bounds(0)] = 0.003
    density_weight: Annotated[float, Bounds(0)] = 0.1
    density_neighbors: Annotated[int, Bounds(1, 2047)] = 5
    density_margin: Annotated[float, Bounds(0)] | None = None
    diffusion: Annotated[float, Bounds(0, 10)] | None = None
    conserve_mass: bool = False
    solver: AdaptiveSolver | None = None
    width: Annotated[int, Bounds(1, 2048)] = 80
    n_paths: Annotated[int, Bounds(1, 100_000)] = 1000
    cuda_graphs: bool = False

    def __post_init__(self) -> None:
        validate_fields(self)
        if not self.warm_start_steps + self.local_steps + self.global_steps:
            raise ValueError(
                "Expected `warm_start_steps`, `local_steps` or `global_steps` to be above 0, "
                "found 0 for all three."
            )
        if self.batch_size % 2 or self.batch_size <= self.density_neighbors:
            raise ValueError(
                "Expected `batch_size` to be even and above "
                f"`density_neighbors={self.density_neighbors}`, found {self.batch_size}."
            )

    @classmethod
    def paper(cls, **overrides: Any) -> FlowSettings:
        """Return the settings of the algorithm of Huguet et al. (2022); see :doc:`/paper`.

        Training is local and then global, from a random field, with the exact W2 loss, a learned
        noise and no growth.

        Parameters
        ----------
        **overrides
            Fields that replace those of the preset.

        Examples
        --------
        >>> settings = mf.tl.FlowSettings.paper(batch_size=64)
        >>> settings.warm_start_steps, settings.marginal_loss, settings.batch_size
        (0, 'exact', 64)
        """
        return cls(**_PAPER_PRESET | overrides)


def resolve_growth(growth: bool | None, settings: FlowSettings) -> bool:
    """Return whether a fit models growth; None follows `settings.conserve_mass`."""
    if growth and settings.conserve_mass:
        raise ValueError(
            "`growth=True` contradicts `settings.conserve_mass=True`. Omit `growth`, or pass "
            "`settings` with `conserve_mass=False`."
        )
    return not settings.conserve_mass if growth is None else growth

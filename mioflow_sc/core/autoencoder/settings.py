"""Training settings of the autoencoder."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from mioflow_sc._validation import Bounds, validate_fields
from mioflow_sc.core.geometry.geodesic import N_NEIGHBORS

_PAPER_PRESET: dict[str, Any] = {
    "target": "diffusion_geodesic",
    "n_steps": 1000,
    "batch_size": 100,
    "alpha": 0.49,
    "max_scale": 5,
    "noise_scale": 0.05,
}


@dataclass(frozen=True, kw_only=True)
class AutoencoderSettings:
    """Training settings for :func:`~mioflow_sc.pp.gae_embed`. The defaults serve all data.

    `bandwidth` and `noise_scale` apply after scaling the input to a total variance of
    `min(n_dims, 8)`.

    Parameters
    ----------
    target
        What the latent distances match. `"diffusion_geodesic"` is the diffusion geodesic distance
        G of each batch. `"path_length"` is the shortest-path length that has the same rank as G.
    n_steps
        Optimizer steps for the encoder, and as many for the decoder.
    batch_size
        The cells in each step, at most 1,000.
    learning_rate
        The peak learning rate.
    alpha
        The exponent of the weights of G, up to 0.5. Smaller values give short walks more weight.
    max_scale
        K: the longest walk of G has `2**K` steps. None takes it from the spectral gap.
    n_neighbors
        The neighbor whose distance is the kernel's bandwidth, among the cells of a subsample or,
        for `target="diffusion_geodesic"`, of a batch.
    bandwidth
        A fixed bandwidth, which replaces `n_neighbors`.
    noise_scale
        The standard deviation of the noise on the encoder's inputs. None takes it from the
        distance between neighbors.
    cuda_graphs
        On a GPU, capture each training step as a CUDA graph.

    Examples
    --------
    >>> mf.pp.gae_embed(adata, settings=mf.pp.AutoencoderSettings(n_steps=100))
    """

    target: Literal["path_length", "diffusion_geodesic"] = "path_length"
    n_steps: Annotated[int, Bounds(5, 10**6)] = 500
    batch_size: Annotated[int, Bounds(10, 1000)] = 200
    learning_rate: Annotated[float, Bounds(0, exclude_lower=True)] = 1e-2
    alpha: Annotated[float, Bounds(0, 0.5, exclude_lower=True)] = 0.5
    max_scale: Annotated[int, Bounds(0, 16)] | None = None
    n_neighbors: Annotated[int, Bounds(1, 399)] = N_NEIGHBORS
    bandwidth: Annotated[float, Bounds(0, exclude_lower=True)] | None = None
    noise_scale: Annotated[float, Bounds(0, 10)] | None = None
    cuda_graphs: bool = False

    def __post_init__(self) -> None:
        validate_fields(self)
        if self.n_neighbors >= self.batch_size:
            raise ValueError(
                f"Expected `n_neighbors` to be below `batch_size={self.batch_size}`, "
                f"found {self.n_neighbors}."
            )

    @classmethod
    def paper(cls, **overrides: Any) -> AutoencoderSettings:
        """Return the settings of the algorithm of Huguet et al. (2022); see :doc:`/paper`.

        The encoder matches the diffusion geodesic distance of a new random batch at each step.

        Parameters
        ----------
        **overrides
            Fields that replace those of the preset.

        Examples
        --------
        >>> settings = mf.pp.AutoencoderSettings.paper(n_neighbors=30)
        >>> settings.target, settings.n_neighbors
        ('diffusion_geodesic', 30)
        """
        return cls(**_PAPER_PRESET | overrides)

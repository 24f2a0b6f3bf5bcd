"""The geodesic autoencoder."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from torch import Tensor

from mioflow_sc.core.arrays.pca import ScaledPCA
from mioflow_sc.core.nn.mlp import MLP


@dataclass(frozen=True)
class ResidualMLP:
    """A fixed linear map plus a trained network."""

    linear: Tensor  #: shape ([n_members,] n_inputs, n_outputs)
    network: MLP

    def __call__(self, x: Tensor) -> Tensor:
        """Map `x` of shape ([n_members,] n_points, n_inputs) to the outputs."""
        return self.network(x) + x @ self.linear

    def forward_numpy(self, x: np.ndarray) -> np.ndarray:
        """Apply one member to the last axis of `x`, on the device of the weights."""
        outputs = self(self.linear.new_tensor(x.reshape(-1, x.shape[-1])))
        return outputs.cpu().numpy().reshape(*x.shape[:-1], outputs.shape[1])


@dataclass(frozen=True)
class Autoencoder:
    """Maps between the input space and a latent space whose distances are geodesic."""

    pca: ScaledPCA
    encoder: ResidualMLP
    decoder: ResidualMLP

    @property
    def n_comps(self) -> int:
        """The dimension of the latent space."""
        return self.encoder.linear.shape[1]

    def encode(self, points: np.ndarray) -> np.ndarray:
        """Map input coordinates (..., n_dims) to latent coordinates (..., n_comps)."""
        return self.encoder.forward_numpy(self.pca.transform(points))

    def decode(self, latent: np.ndarray) -> np.ndarray:
        """Map latent coordinates (..., n_comps) to input coordinates (..., n_dims)."""
        offsets = self.pca.inverse_transform_tangent(self.decoder.forward_numpy(latent))
        return self.pca.center + offsets

    def decode_with_residual(self, points: np.ndarray, latent: np.ndarray) -> np.ndarray:
        """Decode `latent`, and add the reconstruction error of the cells' original `points`.

        Decoding alone would reduce the variance, and would displace a cell that has not moved.
        """
        return points + (self.decode(latent) - self.decode(self.encode(points)))


@dataclass(frozen=True)
class AutoencoderReport:
    """Scores of the autoencoder on validation cells."""

    n_cells: int
    distance_correlation: float  #: Spearman correlation of latent and target distances
    reconstruction_r2: float

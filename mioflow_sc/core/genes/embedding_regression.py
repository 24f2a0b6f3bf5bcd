"""Regression of an embedding on the latent space."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from sklearn.linear_model import Ridge

from mioflow_sc.core.dynamics.velocity import estimate_directional_derivative
from mioflow_sc.core.genes.regression import RBFFeatures

_RIDGE_PENALTY = 1.0


@dataclass(frozen=True)
class EmbeddingRegression:
    """A differentiable approximation of a nonparametric embedding, such as a UMAP."""

    basis: RBFFeatures
    coefficients: np.ndarray  #: shape (n_features, n_embedding_dims)

    @classmethod
    def fit(cls, points: np.ndarray, embedding: np.ndarray) -> EmbeddingRegression:
        """Regress `embedding`, shape (n_cells, n_embedding_dims), on RBF features of `points`."""
        basis = RBFFeatures.fit(points)
        ridge = Ridge(_RIDGE_PENALTY).fit(basis(points), embedding)
        return cls(basis, ridge.coef_.reshape(embedding.shape[1], -1).T)

    def __call__(self, points: np.ndarray, velocities: np.ndarray) -> np.ndarray:
        """Return the Jacobian-vector product at `points`: the velocities in the embedding."""
        feature_rates = estimate_directional_derivative(
            self.basis, points, velocities, self.basis.pca.scale
        )
        return feature_rates @ self.coefficients

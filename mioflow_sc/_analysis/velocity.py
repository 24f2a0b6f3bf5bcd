"""Per-cell velocities in the latent space, the input space and an embedding."""

from __future__ import annotations

from itertools import pairwise

import numpy as np

from mioflow_sc._adata.inputs.cells import compute_canonical_order
from mioflow_sc._adata.inputs.matrices import format_slot, read_matrix
from mioflow_sc._analysis.cell_batches import map_cells
from mioflow_sc._analysis.fitted_model import FittedModel
from mioflow_sc.core.arrays.chunks import Matrix, take_rows
from mioflow_sc.core.autoencoder.training import MIN_CELLS
from mioflow_sc.core.dynamics.velocity import Drift
from mioflow_sc.core.genes.embedding_regression import EmbeddingRegression
from mioflow_sc.core.genes.regression import BASIS_CELLS


def compute_velocities(
    fit: FittedModel, arms: np.ndarray, embedding_key: str | None
) -> list[Matrix]:
    """Return the velocity in the latent space, in the input space if distinct, and in an embedding.

    `arms` holds each cell's condition index. Each matrix has shape (n_cells, n_dims of its space).
    """
    dimensions = [fit.record.trajectories.shape[2]]
    if fit.autoencoder is not None:
        dimensions.append(fit.record.start_inputs.shape[1])
    n_model_spaces = len(dimensions)
    regression = None
    if embedding_key is not None:
        regression = _fit_embedding_regression(fit, embedding_key)
        dimensions.append(regression.coefficients.shape[1])
    drifts = [Drift(models.flow, fit.autoencoder) for models in fit.record.models]

    def evaluate(latent: np.ndarray, arm: int, time: float) -> np.ndarray:
        velocities = list(drifts[arm].compute_velocity(latent, time)[:n_model_spaces])
        if regression is not None:
            velocities.append(regression(latent, velocities[0]))
        return np.hstack(velocities)

    values = map_cells(fit, arms, evaluate, sum(dimensions))
    return [values[:, start:stop] for start, stop in pairwise(np.cumsum([0, *dimensions]))]


def _fit_embedding_regression(fit: FittedModel, key: str) -> EmbeddingRegression:
    rows = compute_canonical_order(fit.adata.obs_names)[:BASIS_CELLS]
    embedding = take_rows(read_matrix(fit.adata, key), rows).astype(float)
    is_finite = np.isfinite(embedding).all(axis=1)
    if is_finite.sum() < MIN_CELLS:
        raise ValueError(
            f"Expected at least {MIN_CELLS} cells with finite coordinates in {format_slot(key)}, "
            f"found {is_finite.sum()}."
        )
    return EmbeddingRegression.fit(
        fit.encode_cells(rows[is_finite]).astype(float), embedding[is_finite]
    )

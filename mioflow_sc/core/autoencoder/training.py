"""Training of a batch of geodesic autoencoders."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np
import torch
from scipy.spatial.distance import pdist, squareform
from scipy.stats import spearmanr
from torch import Tensor

from mioflow_sc._logging import logger
from mioflow_sc.core.arrays.pca import ScaledPCA, find_inliers
from mioflow_sc.core.autoencoder.encoder import (
    HIDDEN_SIZES,
    MIN_NOISE,
    DistanceFunction,
    fit_encoder_to_random_batches,
    fit_encoder_to_subsamples,
    sample_evenly,
)
from mioflow_sc.core.autoencoder.model import Autoencoder, AutoencoderReport, ResidualMLP
from mioflow_sc.core.autoencoder.settings import AutoencoderSettings
from mioflow_sc.core.geometry.geodesic import (
    GeodesicParameters,
    compute_diffusion_geodesic_matrix,
    compute_geodesic_distances,
)
from mioflow_sc.core.geometry.kernels import Kernel
from mioflow_sc.core.geometry.potential import compute_potential_distances
from mioflow_sc.core.nn.mlp import MLP
from mioflow_sc.core.nn.optimize import fit_least_squares
from mioflow_sc.core.nn.tensor_tree import select_member
from mioflow_sc.core.runtime.context import TrainingContext
from mioflow_sc.core.runtime.parallel import limit_threads, map_in_threads

Distance = Literal["geodesic", "potential"]

DEFAULT_SETTINGS = AutoencoderSettings()
MIN_CELLS = 10
MAX_CELLS = 8192  #: the number of cells that a fit uses
MAX_COMPS = 128  #: also the number of principal axes that the networks see
_DEFAULT_COMPS_RANGE = (8, 32)
_SUBSAMPLE_SIZE = 400


@dataclass(frozen=True)
class AutoencoderFit:
    """A trained autoencoder, its validation scores and its loss history."""

    model: Autoencoder
    report: AutoencoderReport
    distance_loss: np.ndarray
    reconstruction_loss: np.ndarray


def fit_autoencoders(
    datasets: Sequence[np.ndarray],
    context: TrainingContext,
    *,
    settings: AutoencoderSettings = DEFAULT_SETTINGS,
    n_comps: int | None = None,
    kernel: Kernel = "alpha_decay",
    distance: Distance = "geodesic",
) -> list[AutoencoderFit]:
    """Fit one autoencoder to each of `datasets`, as one batch.

    Each has shape (n_cells, n_dims), in random order; its first cells are the validation set.
    """
    datasets = [points[find_inliers(points)] for points in datasets]
    n_cells = min(map(len, datasets))
    if n_cells < MIN_CELLS:
        raise ValueError(f"Expected at least {MIN_CELLS} cells, found {n_cells}.")
    compute_distances = _make_distance_function(distance, kernel, settings)
    n_validation = int(np.clip(n_cells // 20, 3, _SUBSAMPLE_SIZE // 2))
    with limit_threads():
        pcas = [ScaledPCA.fit(points[n_validation:], MAX_COMPS) for points in datasets]
        n_axes = min(pca.axes.shape[1] for pca in pcas)
        pcas = [replace(pca, axes=pca.axes[:, :n_axes]) for pca in pcas]
        projected = [pca.transform(points) for pca, points in zip(pcas, datasets, strict=True)]
        train = [points[n_validation:] for points in projected]
        n_comps = n_comps or int(np.clip(n_axes, *_DEFAULT_COMPS_RANGE))

        logger.info("Fitting %d autoencoder(s) on %s.", len(datasets), context.device)
        # The training cells after the validation cells fill in the manifold between them.
        point_sets = [points[:_SUBSAMPLE_SIZE] for points in projected]
        if settings.target == "diffusion_geodesic":
            distances = map_in_threads(compute_distances, point_sets)
            encoder, distance_loss = fit_encoder_to_random_batches(
                train, compute_distances, n_comps, settings, context
            )
        else:
            size = min(max(_SUBSAMPLE_SIZE, settings.batch_size), n_cells - n_validation)
            subsamples = np.stack([sample_evenly(points, size, context.rng) for points in train])
            distances = map_in_threads(
                compute_distances, [*np.concatenate(subsamples), *point_sets]
            )
            targets = np.reshape(distances[: -len(datasets)], (*subsamples.shape[:3], size))
            encoder, distance_loss = fit_encoder_to_subsamples(
                subsamples, targets, n_comps, settings, context
            )
        inputs = context.to_tensor(np.stack([p[: n_cells - n_validation] for p in train]))
        decoder, reconstruction_loss = _fit_decoder(encoder(inputs), inputs, settings, context)

        fits = []
        for i, target in enumerate(distances[-len(datasets) :]):
            model = Autoencoder(pcas[i], select_member(encoder, i), select_member(decoder, i))
            report = _evaluate_autoencoder(
                model, datasets[i][:n_validation], target[:n_validation, :n_validation]
            )
            fits.append(AutoencoderFit(model, report, distance_loss[i], reconstruction_loss[i]))
        return fits


def _make_distance_function(
    distance: Distance, kernel: Kernel, settings: AutoencoderSettings
) -> DistanceFunction:
    parameters = GeodesicParameters(
        settings.alpha, settings.max_scale, settings.n_neighbors, settings.bandwidth
    )
    if distance == "potential":
        if settings.target != "path_length" or parameters != GeodesicParameters():
            raise ValueError(
                "`target`, `alpha`, `max_scale`, `n_neighbors` and `bandwidth` of `settings` apply "
                "to `distance='geodesic'`. Keep their defaults with `distance='potential'`."
            )
        return partial(compute_potential_distances, kernel=kernel)
    if settings.target == "diffusion_geodesic":
        return partial(compute_diffusion_geodesic_matrix, kernel=kernel, parameters=parameters)
    return partial(compute_geodesic_distances, kernel=kernel, parameters=parameters)


def _fit_decoder(
    latent: Tensor, points: Tensor, settings: AutoencoderSettings, context: TrainingContext
) -> tuple[ResidualMLP, np.ndarray]:
    """Invert the trained encoder; joint training would hide the input in low-variance axes."""
    n_members, n_cells, n_comps = latent.shape
    mean = latent.mean(dim=1, keepdim=True)
    centered = (latent - mean).double()
    ridge = n_cells * MIN_NOISE**2 * torch.eye(n_comps, device=latent.device)
    linear = torch.linalg.solve(
        centered.mT @ centered + ridge, centered.mT @ points.double()
    ).float()
    network = MLP.initialize(n_members, [n_comps, *HIDDEN_SIZES, points.shape[-1]], context)
    network.biases[-1] -= (mean @ linear)[:, 0]
    decoder = ResidualMLP(linear.contiguous(), network)

    def iter_batches() -> Iterator[tuple[Tensor, Tensor]]:
        while True:
            indices = context.sample_integers(n_cells, settings.batch_size)
            noise = MIN_NOISE * context.sample_normal(n_members, settings.batch_size, n_comps)
            yield latent.index_select(1, indices) + noise, points.index_select(1, indices)

    group = network.parameters, settings.learning_rate
    return decoder, fit_least_squares(
        decoder, group, iter_batches(), settings.n_steps, context, phase="decoder"
    )


def _evaluate_autoencoder(
    model: Autoencoder, points: np.ndarray, distances: np.ndarray
) -> AutoencoderReport:
    targets = squareform(distances, checks=False)
    latent = model.encode(points)
    correlation = spearmanr(pdist(latent), targets).statistic if np.ptp(targets) > 0 else np.nan
    squared_error = np.square(model.decode(latent) - points).sum()
    r2 = 1 - squared_error / np.square(points - model.pca.center).sum()
    return AutoencoderReport(len(points), float(correlation), float(r2))

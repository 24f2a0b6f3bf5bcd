"""Training of a batch of encoders, whose latent distances match target distances."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import cycle

import numpy as np
import torch
from scipy.linalg import eigh, orthogonal_procrustes
from scipy.spatial import KDTree
from torch import Tensor

from mioflow_sc.core.arrays.neighbors import find_nearest_neighbors
from mioflow_sc.core.autoencoder.model import ResidualMLP
from mioflow_sc.core.autoencoder.settings import AutoencoderSettings
from mioflow_sc.core.nn.mlp import MLP
from mioflow_sc.core.nn.optimize import fit_least_squares, minimize_loss
from mioflow_sc.core.runtime.context import TrainingContext
from mioflow_sc.core.runtime.parallel import map_in_threads

#: Maps points (n_points, n_dims) to their target distances (n_points, n_points).
DistanceFunction = Callable[[np.ndarray], np.ndarray]

HIDDEN_SIZES = (64, 64)
MIN_NOISE = 0.025
_N_SUBSAMPLES = 8
_MDS_FRACTION = 0.4  #: of the encoder's steps
_RELATIVE_NOISE = 0.5  #: of the nearest-neighbor distance


def sample_evenly(points: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """Return subsamples with one point from each of `size` k-d tree regions.

    A simple random sample leaves holes, which would appear as geodesic excess.
    """
    order = KDTree(points[:, :8], leafsize=2).indices
    edges = np.arange(size + 1) * len(points) // size
    indices = order[rng.integers(edges[:-1], edges[1:], (_N_SUBSAMPLES, size))]
    return points[rng.permuted(indices, axis=1)]


def fit_encoder_to_subsamples(
    subsamples: np.ndarray,
    targets: np.ndarray,
    n_comps: int,
    settings: AutoencoderSettings,
    context: TrainingContext,
) -> tuple[ResidualMLP, np.ndarray]:
    """Match the `targets` distances; return the encoder and the loss (n_members, n_steps).

    `subsamples` has shape (n_members, n_subsamples, size, n_dims).
    """
    n_members, n_subsamples, size, n_dims = subsamples.shape
    references = np.concatenate(subsamples) @ np.eye(n_dims, n_comps)
    pairs = zip(np.concatenate(targets), references, strict=True)
    mds = np.reshape(
        map_in_threads(lambda pair: _compute_classical_mds(*pair), pairs),
        (n_members, n_subsamples, size, n_comps),
    )
    inputs, distances, embeddings = map(context.to_tensor, (subsamples, targets, mds))
    # Trajectories consist of short steps, so near pairs get more weight.
    weights = 1 / (distances + 0.1 * distances.mean(dim=(1, 2, 3), keepdim=True))
    encoder = _initialize_encoder(n_members, n_dims, n_comps, context)
    noise = context.to_tensor(_compute_noise_scales(subsamples[:, 0], settings))

    def iter_batches() -> Iterator[tuple[Tensor, int, slice]]:
        batch_size = min(settings.batch_size, size)
        for index in cycle(range(n_subsamples)):
            first = context.rng.integers(size - batch_size + 1)
            span = slice(first, first + batch_size)
            yield (
                inputs[:, index, span]
                + noise * context.sample_normal(n_members, batch_size, n_dims),
                index,
                span,
            )

    # The stress has local minima on a curled manifold; classical MDS has already unrolled it.
    n_mds_steps = round(_MDS_FRACTION * settings.n_steps)
    group = encoder.network.parameters, settings.learning_rate
    coordinates = ((x, embeddings[:, i, span]) for x, i, span in iter_batches())
    fit_least_squares(encoder, group, coordinates, n_mds_steps, context, phase="encoder")
    batches = ((x, distances[:, i, s, s], weights[:, i, s, s]) for x, i, s in iter_batches())
    losses = minimize_loss(
        partial(_compute_stress, encoder),
        [group],
        batches,
        settings.n_steps - n_mds_steps,
        context,
        phase="encoder",
    )
    return encoder, losses[..., 0]


def fit_encoder_to_random_batches(
    datasets: Sequence[np.ndarray],
    compute_distances: DistanceFunction,
    n_comps: int,
    settings: AutoencoderSettings,
    context: TrainingContext,
) -> tuple[ResidualMLP, np.ndarray]:
    """Match the distances within a new random batch at each step, with equal weights.

    Each of `datasets` has shape (n_cells, n_dims). The loss has shape (n_members, n_steps).
    """
    size = min(settings.batch_size, *map(len, datasets))
    encoder = _initialize_encoder(len(datasets), datasets[0].shape[1], n_comps, context)
    samples = np.stack([points[:size] for points in datasets])
    noise = context.to_tensor(_compute_noise_scales(samples, settings))

    def iter_batches() -> Iterator[tuple[Tensor, Tensor, Tensor]]:
        while True:
            batch = np.stack([context.rng.choice(each, size, replace=False) for each in datasets])
            targets = context.to_tensor(np.stack([compute_distances(each) for each in batch]))
            inputs = context.to_tensor(batch) + noise * context.sample_normal(*batch.shape)
            yield inputs, targets, torch.ones_like(targets)

    groups = [(encoder.network.parameters, settings.learning_rate)]
    compute_loss = partial(_compute_stress, encoder)
    losses = minimize_loss(
        compute_loss, groups, iter_batches(), settings.n_steps, context, phase="encoder"
    )
    return encoder, losses[..., 0]


def _initialize_encoder(
    n_members: int, n_dims: int, n_comps: int, context: TrainingContext
) -> ResidualMLP:
    """Return encoders that start as the projection on the leading principal components."""
    network = MLP.initialize(n_members, [n_dims, *HIDDEN_SIZES, n_comps], context, input_gain=2)
    # An output that starts at exactly zero gets no gradient from the stress.
    extra_outputs = network.weights[-1][..., n_dims:]
    extra_outputs += 0.01 * context.sample_normal(*extra_outputs.shape)
    linear = context.to_tensor(np.eye(n_dims, n_comps))
    return ResidualMLP(linear.expand(n_members, -1, -1), network)


def _compute_noise_scales(samples: np.ndarray, settings: AutoencoderSettings) -> np.ndarray:
    """Return the input noise (n_members, 1, 1) for `samples` (n_members, size, n_dims)."""
    if settings.noise_scale is not None:
        return np.full((len(samples), 1, 1), settings.noise_scale)
    # Noise at the scale of the sampling makes the encoder smooth between the training cells.
    nn_distances = [find_nearest_neighbors(each, each, 2)[0][:, 1] for each in samples]
    scales = _RELATIVE_NOISE * np.median(nn_distances, axis=1) / np.sqrt(samples.shape[-1])
    return np.maximum(scales, MIN_NOISE)[:, None, None]


def _compute_stress(
    encoder: ResidualMLP, points: Tensor, targets: Tensor, weights: Tensor
) -> Tensor:
    """Return the weighted mean squared error of the latent distances, shape (n_members,)."""
    latent = encoder(points)
    norms = latent.square().sum(dim=-1, keepdim=True)
    squared = torch.baddbmm(norms + norms.mT, latent, latent.mT, alpha=-2)
    return (weights * (squared.clamp(min=1e-4).sqrt() - targets).square()).mean(dim=(1, 2))


def _compute_classical_mds(distances: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Return the classical MDS of `distances`, aligned to `reference` (n_points, n_comps)."""
    gram = -0.5 * distances**2
    gram -= gram.mean(axis=0)
    gram -= gram.mean(axis=1, keepdims=True)
    n_axes = min(reference.shape)
    values, vectors = eigh(gram, subset_by_index=[len(gram) - n_axes, len(gram) - 1])
    embedding = np.zeros_like(reference)
    embedding[:, :n_axes] = vectors * np.sqrt(np.maximum(values, 0))
    center = reference.mean(axis=0)
    return center + embedding @ orthogonal_procrustes(embedding, reference - center)[0]

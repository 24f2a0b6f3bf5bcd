"""Selection between the separated populations of a snapshot.

Mass may change between populations, and transport stays balanced within each. The target snapshot
is modeled as a mixture of the source populations after one common translation; the mixture
proportions give the growth.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import rel_entr, softmax

from mioflow_sc.core.arrays.distances import compute_squared_distances
from mioflow_sc.core.ot.measure import EmpiricalMeasure
from mioflow_sc.core.transitions.couplings import Blocks
from mioflow_sc.core.transitions.populations import Partition
from mioflow_sc.core.transitions.time_course import TimeCourseData

#: Weight of the KL divergence of the proportions, in within-population variances. It prefers a
#: translation of all cells to a takeover by a few if both explain the target equally well.
_KL_WEIGHT = 0.5
#: A population that does not recur in the target is weak evidence of selection. The squared
#: distance of its nearest target cells beyond `_RESIDUAL_TOLERANCE` times that of its own cells,
#: times `_EXCESS_WEIGHT`, is added to the temperature of their assignment.
_RESIDUAL_TOLERANCE = 1.2
_EXCESS_WEIGHT = 4.0
_N_ITERATIONS = 8
_MAX_ALIGNED_CELLS = 1000


@dataclass(frozen=True)
class Growth:
    """The change in mass of the source cells over one interval."""

    factors: np.ndarray  #: for each source cell, with a weighted mean of 1
    populations: np.ndarray  #: the population index of each source cell
    #: The probability that each target cell descends from each population,
    #: shape (n_target, n_populations).
    ancestry: np.ndarray

    @classmethod
    def estimate(cls, data: TimeCourseData, step: int, partition: Partition) -> Growth:
        """Estimate the growth between populations; the prior of `data` applies within each."""
        source, target = map(data.get_denoised_marginal, (step, step + 1))
        prior = data.compute_prior_factors(step)
        expected = EmpiricalMeasure.from_points(source.points, source.weights * prior)
        populations = np.zeros(len(source), int)
        ancestry = np.ones((len(target), 1))
        if data.growth and partition.n_populations > 1:
            clusters = partition.assign_clusters(source.points)
            populations = partition.populations[clusters]
            ancestry = _attribute_to_populations(expected, clusters, partition, target)
        weights = _rescale_populations(expected.weights, populations, target.weights @ ancestry)
        return cls(weights / source.weights, populations, ancestry)

    def reweight(self, source: Blocks, target: Blocks) -> Blocks:
        """Return the `source` blocks after growth.

        Each population gets exactly the mass of its descendants in the matching `target` block,
        so that balanced transport moves no mass between populations.
        """
        masses = np.einsum("bn,bnp->bp", target.weights, self.ancestry[target.indices])
        weights = source.weights * self.factors[source.indices]
        rescaled = map(_rescale_populations, weights, self.populations[source.indices], masses)
        return Blocks(source.indices, np.stack(list(rescaled)))


def _rescale_populations(
    weights: np.ndarray, populations: np.ndarray, masses: np.ndarray
) -> np.ndarray:
    """Return normalized `weights` whose sums by population are proportional to `masses`."""
    totals = np.bincount(populations, weights, len(masses))
    weights = weights * (masses / np.where(totals > 0, totals, 1))[populations]
    return weights / weights.sum()


def _attribute_to_populations(
    source: EmpiricalMeasure, clusters: np.ndarray, partition: Partition, target: EmpiricalMeasure
) -> np.ndarray:
    """Return the probability that each target cell descends from each source population.

    The result has shape (n_target, n_populations). The points of `target` are in random order.
    """
    populations = partition.populations[clusters]
    membership = np.eye(partition.n_populations)[populations] * source.weights[:, None]
    proportions = np.maximum(membership.sum(axis=0), 1e-12)
    means = membership.T @ source.points / proportions[:, None]
    variance = _estimate_dominant_variance(
        (source.points - means[populations])[:_MAX_ALIGNED_CELLS]
    )
    shift = _estimate_shift(means, proportions, target[:_MAX_ALIGNED_CELLS], _KL_WEIGHT * variance)

    distances = compute_squared_distances(target.points - shift, partition.centers)
    costs = np.column_stack(
        [distances[:, partition.populations == p].min(axis=1) for p in range(len(means))]
    )
    residuals = np.square(source.points - partition.centers[clusters]).sum(axis=1)
    expected_costs = _RESIDUAL_TOLERANCE * residuals @ membership / proportions
    nearest = costs.argmin(axis=1)
    temperatures = np.full((len(target), 1), variance)
    for population in np.unique(nearest):
        mask = nearest == population
        excess = np.median(costs[mask, population]) - expected_costs[population]
        temperatures[mask] += _EXCESS_WEIGHT * max(excess, 0)

    # Expectation-maximization. Cells with a high temperature keep the source proportions as prior.
    confidence = variance / temperatures
    estimate = proportions
    for _ in range(_N_ITERATIONS):
        log_priors = confidence * np.log(estimate) + (1 - confidence) * np.log(proportions)
        responsibilities = softmax(log_priors - costs / temperatures, axis=1)
        estimate = target.weights @ responsibilities + proportions / len(target)

    # At each threshold, merged populations share their descendants in proportion to their mass.
    sharing = partition.compute_merge_masks() * proportions
    responsibilities = responsibilities @ (sharing / sharing.sum(axis=2, keepdims=True)).mean(
        axis=0
    )
    # One pseudo-cell keeps the growth of a population that has disappeared finite.
    return (len(target) * responsibilities + proportions) / (len(target) + 1)


def _estimate_dominant_variance(residuals: np.ndarray) -> float:
    """Return the eigenvalue-weighted mean eigenvalue, to which low-variance axes add little."""
    covariance = residuals.T @ residuals / len(residuals)
    return float(max(np.square(covariance).sum() / max(np.trace(covariance), 1e-12), 1e-12))


def _estimate_shift(
    means: np.ndarray, proportions: np.ndarray, target: EmpiricalMeasure, kl_weight: float
) -> np.ndarray:
    """Return the translation of the population `means` that fits `target` best, shape (n_dims,).

    This is k-means with rigidly linked centers. It has local minima, so it starts from no
    translation, from the difference of the overall means, and from each population in turn.
    """
    starts = np.vstack([target.mean, proportions @ means, means])
    origin = proportions @ means
    points, means = target.points - origin, means - origin
    shifts = (target.mean - starts)[:, None]  # (n_starts, 1, n_dims)
    for _ in range(_N_ITERATIONS):
        centers = means + shifts
        costs = np.square(centers).sum(axis=-1)[:, None] - 2 * points @ centers.mT
        labels = costs.argmin(axis=-1)
        fitted = np.stack([np.bincount(row, target.weights, len(means)) for row in labels])
        shifts = (target.weights @ points - fitted @ means)[:, None]
    divergences = rel_entr(fitted, proportions).sum(axis=1)
    return shifts[np.argmin(costs.min(axis=-1) @ target.weights + kl_weight * divergences), 0]

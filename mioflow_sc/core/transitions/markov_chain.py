"""The transition model: a Markov chain of entropic couplings between consecutive time points.

Fates, origins, transition tables, stored trajectories and the training pairs of the neural SDE
are all read from this chain.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from mioflow_sc.core.arrays.neighbors import find_nearest_neighbors
from mioflow_sc.core.ot.measure import EmpiricalMeasure
from mioflow_sc.core.ot.sampling import sample_stratified
from mioflow_sc.core.runtime.device import CPU
from mioflow_sc.core.runtime.parallel import map_in_threads
from mioflow_sc.core.transitions.couplings import Blocks, EntropicCoupling
from mioflow_sc.core.transitions.growth import Growth
from mioflow_sc.core.transitions.populations import Partition
from mioflow_sc.core.transitions.time_course import TimeCourseData

_RESOLUTION_FACTOR = 0.5
_MIN_RELATIVE_EPSILON = 0.01  #: of the summed total variance of the two time points
_MAX_RELATIVE_EPSILON = 0.017  #: of the mean squared distance between their cells
N_BLOCKS = 8
BLOCK_SIZE = 384


@dataclass(frozen=True)
class MarkovChain:
    """Couplings and growth for each interval. Step `i` is the `i`-th time point."""

    data: TimeCourseData
    partitions: Sequence[Partition]  #: one for each time point
    blocks: Sequence[Blocks]  #: one for each time point
    couplings: Sequence[EntropicCoupling]  #: one for each interval
    #: For each interval, the factor by which the mass of each source cell changes; the mean is 1.
    growth: Sequence[np.ndarray]

    @classmethod
    def fit(
        cls,
        data: TimeCourseData,
        rng: np.random.Generator,
        *,
        blur: float = 1.0,
        partitions: Sequence[Partition] | None = None,
        device: torch.device = CPU,
    ) -> MarkovChain:
        """Couple consecutive time points; `blur` multiplies the entropic regularization."""
        data = data.denoise()
        partitions = partitions or fit_partitions(data)
        blocks = [
            sample_blocks(data.get_denoised_marginal(step), partition, N_BLOCKS, rng)
            for step, partition in enumerate(partitions)
        ]

        def solve_step(step: int) -> tuple[EntropicCoupling, np.ndarray]:
            source, target = data.marginals[step : step + 2]
            growth = Growth.estimate(data, step, partitions[step])
            epsilon = compute_epsilon(source, target)
            source_map = None
            if data.clones is not None:
                source_map, epsilon = data.clones[step].combine(epsilon)
            points = data.denoised[step], data.denoised[step + 1]
            pair = growth.reweight(*blocks[step : step + 2]), blocks[step + 1]
            coupling = EntropicCoupling.solve(points, pair, blur * epsilon, device, source_map)
            return coupling, growth.factors

        couplings, growth = zip(*map_in_threads(solve_step, range(data.n_intervals)), strict=True)
        return cls(data, partitions, blocks, couplings, growth)

    def denoise(self, points: np.ndarray) -> np.ndarray:
        """Return `points` in the coordinates that the couplings take."""
        assert self.data.denoiser is not None
        return self.data.denoiser(points)

    def assign_clusters(self, step: int) -> np.ndarray:
        """Return the cluster index of each cell of time point `step`."""
        return self.partitions[step].assign_clusters(self.data.denoised[step])


def fit_partitions(data: TimeCourseData) -> list[Partition]:
    """Return the clusters and populations of each time point."""
    return map_in_threads(Partition.fit, data.denoised)


def compute_epsilon(source: EmpiricalMeasure, target: EmpiricalMeasure) -> float:
    """Return the entropic regularization for two time points.

    It follows the squared nearest-neighbor distance, below which a sample resolves nothing.
    """
    variance = source.total_variance + target.total_variance
    mean_cost = variance + np.square(target.mean - source.mean).sum()
    cells = target.points[: N_BLOCKS * BLOCK_SIZE]
    resolution = np.median(find_nearest_neighbors(cells[:BLOCK_SIZE], cells, 2)[0][:, -1]) ** 2
    bounds = _MIN_RELATIVE_EPSILON * variance, _MAX_RELATIVE_EPSILON * mean_cost
    # Snapshots without variance have one plan for every epsilon.
    return float(np.clip(_RESOLUTION_FACTOR * resolution, *bounds) or 1e-6 * (mean_cost or 1))


def sample_blocks(
    marginal: EmpiricalMeasure, partition: Partition, n_blocks: int, rng: np.random.Generator
) -> Blocks:
    """Return stratified subsamples of a time point, which include its rare clusters."""
    size = min(len(marginal), BLOCK_SIZE)
    clusters = partition.assign_clusters(marginal.points)
    return Blocks(*sample_stratified(marginal.weights, clusters, size, rng, n_samples=n_blocks))

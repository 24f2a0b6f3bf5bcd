"""Sparse couplings between all cells of two time points, at a cost linear in their number."""

from __future__ import annotations

from math import ceil

import numpy as np
import torch
from scipy import sparse

from mioflow_sc.core.ot.sampling import sample_categorical
from mioflow_sc.core.runtime.parallel import map_in_threads
from mioflow_sc.core.transitions.couplings import Blocks, EntropicCoupling
from mioflow_sc.core.transitions.growth import Growth
from mioflow_sc.core.transitions.markov_chain import BLOCK_SIZE, N_BLOCKS, MarkovChain
from mioflow_sc.core.transitions.time_course import TimeCourseData


def compute_sparse_coupling(
    chain: MarkovChain, data: TimeCourseData, step: int, n_draws: int, rng: np.random.Generator
) -> sparse.csr_array:
    """Return the coupling of interval `step` for the cells of `data`; it sums to 1.

    `data` has been denoised by the denoiser of `chain`.

    The cells are covered by blocks, which are coupled as in `chain`, and each source cell draws
    about `n_draws` successors. Few cells are covered several times, as the chain averages blocks.
    """
    source, target = map(data.get_denoised_marginal, (step, step + 1))
    growth = Growth.estimate(data, step, chain.partitions[step])
    clusters = [chain.partitions[k].assign_clusters(data.denoised[k]) for k in (step, step + 1)]
    n_blocks = ceil(max(len(source), len(target)) / BLOCK_SIZE)
    n_covers = int(np.clip(N_BLOCKS**2 // n_blocks, 1, min(N_BLOCKS, n_draws)))
    rows, columns = (
        np.vstack([_cover(each, n_blocks, rng) for _ in range(n_covers)]) for each in clusters
    )
    device = chain.couplings[step].forward.keys.device
    n_draws //= n_covers

    def draw_successors(job: tuple[int, int]) -> np.ndarray:
        first, seed = job
        blocks = [Blocks.from_indices(each[first : first + N_BLOCKS]) for each in (rows, columns)]
        kernel = EntropicCoupling.solve(
            (source.points, target.points),
            (growth.reweight(*blocks), blocks[1]),
            chain.couplings[step].epsilon,
            device,
            chain.couplings[step].source_map,
        ).forward
        queries = kernel.center(source.points[blocks[0].indices])
        # Systematic sampling is unbiased; keeping the likeliest would remove the regularization.
        offsets = queries.new_tensor(np.random.default_rng(seed).random((*queries.shape[:2], 1)))
        quantiles = (torch.arange(n_draws, device=device) + offsets) / n_draws
        choices = sample_categorical(kernel.compute_probabilities(queries), quantiles)
        return kernel.indices.gather(1, choices.flatten(1)).flatten().int().cpu().numpy()

    firsts = range(0, len(rows), N_BLOCKS)
    jobs = zip(firsts, rng.integers(2**63, size=len(firsts)), strict=True)
    successors = np.concatenate(map_in_threads(draw_successors, jobs))
    masses = (growth.factors / np.bincount(rows.ravel()))[rows.ravel()]
    entries = np.repeat(masses / masses.sum() / n_draws, n_draws)
    coordinates = np.repeat(rows.ravel().astype(np.int32), n_draws), successors
    return sparse.csr_array((entries, coordinates), shape=(len(source), len(target)))


def _cover(clusters: np.ndarray, n_blocks: int, rng: np.random.Generator) -> np.ndarray:
    """Return stratified blocks that together hold every cell, shape (n_blocks, block_size)."""
    order = np.argsort(clusters + rng.random(len(clusters)))
    size = min(len(order), BLOCK_SIZE)
    return order[(np.arange(size) * len(order) // size + np.arange(n_blocks)[:, None]) % len(order)]

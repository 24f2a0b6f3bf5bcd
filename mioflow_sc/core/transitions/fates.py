"""Fate and origin probabilities of any cell, from the Markov chain."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mioflow_sc.core.arrays.neighbors import find_nearest_neighbors
from mioflow_sc.core.transitions.markov_chain import MarkovChain


@dataclass(frozen=True)
class FateProbabilities:
    """The descendants in each terminal state, pulled back through the chain."""

    chain: MarkovChain
    #: For steps 1 to the terminal step, each cell's descendants, shape (n_cells, n_states).
    descendants: Sequence[np.ndarray]

    @classmethod
    def pull_back(cls, chain: MarkovChain, indicators: np.ndarray, step: int) -> FateProbabilities:
        """Pull back `indicators` (n_cells, n_states) of the cells of time point `step`."""
        descendants = [indicators]
        for source in range(step - 1, 0, -1):
            points = chain.data.denoised[source]
            expected = chain.couplings[source].forward.compute_expectation(points, descendants[0])
            descendants.insert(0, chain.growth[source][:, None] * expected)
        return cls(chain, descendants)

    def compute_probabilities(self, points: np.ndarray, step: int) -> np.ndarray:
        """Return the fraction of descendants in each state, shape (n_points, n_states)."""
        expected = self._compute_expectation(points, step)
        return expected / expected.sum(axis=1, keepdims=True)

    def count_descendants(self, points: np.ndarray, step: int) -> np.ndarray:
        """Return each cell's number of descendants relative to the mean, shape (n_points,)."""
        nearest = find_nearest_neighbors(points, self.chain.data.marginals[step].points, 1)[1][:, 0]
        return self.chain.growth[step][nearest] * self._compute_expectation(points, step).sum(
            axis=1
        )

    def _compute_expectation(self, points: np.ndarray, step: int) -> np.ndarray:
        kernel = self.chain.couplings[step].forward
        expected = kernel.compute_expectation(self.chain.denoise(points), self.descendants[step])
        return expected + np.finfo(np.float32).tiny


@dataclass(frozen=True)
class AncestorProbabilities:
    """The initial states, pushed forward through the chain."""

    chain: MarkovChain
    #: For each step but the last, each cell's probabilities, shape (n_cells, n_states).
    probabilities: Sequence[np.ndarray]

    @classmethod
    def push_forward(cls, chain: MarkovChain, indicators: np.ndarray) -> AncestorProbabilities:
        """Push forward `indicators` (n_cells, n_states) of the cells of the first time point."""
        probabilities = [indicators]
        for coupling, target in zip(chain.couplings[:-1], chain.data.denoised[1:-1], strict=True):
            probabilities.append(coupling.backward.compute_expectation(target, probabilities[-1]))
        return cls(chain, probabilities)

    def compute_probabilities(self, points: np.ndarray, step: int) -> np.ndarray:
        """Return the probability of each initial state, shape (n_points, n_states)."""
        kernel = self.chain.couplings[step - 1].backward
        return kernel.compute_expectation(self.chain.denoise(points), self.probabilities[step - 1])


def compute_transition_masses(
    chain: MarkovChain, step: int, source_indicators: np.ndarray, target_indicators: np.ndarray
) -> np.ndarray:
    """Return the fraction of step `step + 1` by (ancestor group, own group); it sums to 1."""
    source = chain.data.get_denoised_marginal(step)
    expected = chain.couplings[step].forward.compute_expectation(source.points, target_indicators)
    return source_indicators.T @ ((source.weights * chain.growth[step])[:, None] * expected)

import numpy as np
import pytest
import torch
from scipy.stats import norm

from mioflow_sc.core.runtime.device import CPU
from mioflow_sc.core.transitions.couplings import Blocks, EntropicCoupling

N_POINTS = 400
QUANTILES = norm.ppf((np.arange(N_POINTS) + 0.5) / N_POINTS)[:, None]
BLOCKS = Blocks.from_indices(np.arange(N_POINTS)[None])


@pytest.mark.parametrize("offset", [0, 1e4])
@pytest.mark.parametrize("epsilon", [0.2, 1, 5])
def test_gaussian_coupling_matches_the_closed_form(epsilon, offset):
    """The covariance of the plan is that of Janati et al. (2020), for deviations of 1 and 2."""
    covariance = np.sqrt(4 + (epsilon / 4) ** 2) - epsilon / 4
    points = QUANTILES + offset, 2 * QUANTILES + 3 * offset
    coupling = EntropicCoupling.solve(points, (BLOCKS, BLOCKS), epsilon, CPU)
    queries = np.array([[-1.0], [0.1], [0.9]])

    values = np.hstack([2 * QUANTILES, 4 * QUANTILES**2])
    mean, square = coupling.forward.compute_expectation(queries + offset, values).T
    np.testing.assert_allclose(mean, covariance * queries[:, 0], atol=0.02)
    np.testing.assert_allclose(square - mean**2, 4 - covariance**2, rtol=0.03)
    backward = coupling.backward.compute_expectation(queries + 3 * offset, QUANTILES)
    np.testing.assert_allclose(backward, covariance / 4 * queries, atol=0.02)


def test_expectation_averages_the_block_probabilities_and_ignores_padding(rng):
    points = tuple(rng.normal(size=(2, 40, 3)))
    weights = np.tile(np.r_[np.full(16, 1 / 16), np.zeros(4)], (2, 1))
    blocks = Blocks(np.arange(40).reshape(2, 20), weights)
    kernel = EntropicCoupling.solve(points, (blocks, blocks), 1.0, CPU).forward
    probabilities = kernel.compute_probabilities(kernel.center(points[0]))
    assert not probabilities[..., 16:].any()
    expected = torch.cat(list(probabilities), dim=1) / 2
    np.testing.assert_allclose(
        kernel.compute_expectation(points[0], np.eye(40)), expected, atol=1e-5
    )


@pytest.mark.parametrize(("epsilon", "should_warn"), [(1e-5, True), (1, False)])
def test_unconverged_coupling_logs_a_warning(epsilon, should_warn, caplog):
    EntropicCoupling.solve((QUANTILES, QUANTILES**3), (BLOCKS, BLOCKS), epsilon, CPU)
    assert ("Sinkhorn did not converge" in caplog.text) is should_warn

import numpy as np
import pytest

from mioflow_sc.core.transitions.fates import FateProbabilities
from mioflow_sc.core.transitions.sparse_coupling import compute_sparse_coupling


@pytest.mark.parametrize("scenario", ["selection", "drift"])
def test_sparse_coupling_has_the_marginals_and_fates_of_the_chain(scenario, request, rng):
    chain, indicators = request.getfixturevalue(scenario)
    coupling = compute_sparse_coupling(chain, chain.data, 1, 64, rng)
    row_sums = coupling.sum(axis=1)
    np.testing.assert_allclose(row_sums, chain.growth[1] / len(row_sums), rtol=1e-5)
    terminal_masses = coupling @ indicators[2]
    np.testing.assert_allclose(terminal_masses.sum(axis=0), indicators[2].mean(axis=0), atol=0.02)
    fates = FateProbabilities.pull_back(chain, indicators[2], 2)
    expected = fates.compute_probabilities(chain.data.marginals[1].points, 1)
    assert np.abs(terminal_masses / row_sums[:, None] - expected).mean() < 0.03

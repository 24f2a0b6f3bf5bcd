import numpy as np
import pytest

from mioflow_sc.core.transitions.fates import FateProbabilities
from mioflow_sc.core.transitions.markov_chain import MarkovChain


@pytest.mark.parametrize("unit", [1e-4, 1e4])
def test_fates_do_not_depend_on_the_unit(make_data, rng, unit):
    snapshots = rng.normal(size=(2, 100, 3))
    indicators = np.eye(2)[(snapshots[1, :, 0] > 0).astype(int)]

    def compute_fates(points):
        chain = MarkovChain.fit(make_data(points), np.random.default_rng(0))
        fates = FateProbabilities.pull_back(chain, indicators, 1)
        return fates.compute_probabilities(points[0], 0)

    np.testing.assert_allclose(compute_fates(unit * snapshots), compute_fates(snapshots), atol=1e-3)


def test_blur_multiplies_epsilon(make_data, rng):
    data = make_data(rng.normal(size=(2, 50, 3)))
    default, blurred = (MarkovChain.fit(data, rng, blur=blur).couplings[0] for blur in (1, 3))
    assert blurred.epsilon == pytest.approx(3 * default.epsilon)

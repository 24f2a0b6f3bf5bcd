import numpy as np
import pytest

from mioflow_sc.core.transitions.fates import (
    AncestorProbabilities,
    FateProbabilities,
    compute_transition_masses,
)


@pytest.mark.parametrize("scenario", ["selection", "drift"])
@pytest.mark.parametrize("step", [0, 1])
def test_fates_sum_to_one_and_reproduce_the_terminal_proportions(scenario, step, request):
    chain, indicators = request.getfixturevalue(scenario)
    fates = FateProbabilities.pull_back(chain, indicators[2], 2)
    points = chain.data.marginals[step].points
    probabilities = fates.compute_probabilities(points, step)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, atol=1e-5)
    proportions = fates.count_descendants(points, step) @ probabilities / len(points)
    np.testing.assert_allclose(proportions, indicators[2].mean(axis=0), atol=0.02)


def test_selection_changes_descendant_counts_but_no_fate(selection):
    chain, indicators = selection
    fates = FateProbabilities.pull_back(chain, indicators[2], 2)
    points = chain.data.marginals[0].points
    np.testing.assert_allclose(fates.compute_probabilities(points, 0), indicators[0], atol=0.03)
    expected = indicators[0] @ [0.25, 4]
    np.testing.assert_allclose(fates.count_descendants(points, 0), expected, rtol=0.05)


def test_origins_under_selection_are_the_own_population(selection):
    chain, indicators = selection
    origins = AncestorProbabilities.push_forward(chain, indicators[0])
    probabilities = origins.compute_probabilities(chain.data.marginals[2].points, 2)
    np.testing.assert_allclose(probabilities, indicators[2], atol=0.03)


def test_transition_masses_have_the_observed_marginals(drift):
    chain, indicators = drift
    masses = compute_transition_masses(chain, 1, *indicators[1:])
    np.testing.assert_allclose(masses.sum(axis=1), indicators[1].mean(axis=0), atol=1e-5)
    np.testing.assert_allclose(masses.sum(axis=0), indicators[2].mean(axis=0), atol=0.02)
    assert masses[1, 0] < 0.02  # no cell moves against the drift

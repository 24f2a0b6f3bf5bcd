import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from mioflow_sc.core.ot import exact
from mioflow_sc.core.ot.measure import EmpiricalMeasure


@pytest.fixture
def measures(rng):
    return [EmpiricalMeasure.from_points(points) for points in rng.normal(size=(2, 40, 3))]


@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_plan_is_the_optimal_assignment_in_any_unit(measures, unit):
    assignment = linear_sum_assignment(cdist(*(m.points for m in measures), "sqeuclidean"))[1]
    scaled = (EmpiricalMeasure.from_points(m.points * unit) for m in measures)
    plan = exact.compute_exact_coupling(*scaled)
    np.testing.assert_allclose(plan, np.eye(40)[assignment] / 40, atol=1e-12)


@pytest.mark.parametrize("attribute", ["points", "weights"])
def test_nan_input_raises(measures, attribute):
    getattr(measures[0], attribute)[3] = np.nan
    with pytest.raises(FloatingPointError, match="non-finite"):
        exact.compute_exact_coupling(*measures)


@pytest.mark.filterwarnings("ignore:numItermax reached")
def test_iteration_limit_raises(measures, monkeypatch):
    monkeypatch.setattr(exact, "MAX_ITERATIONS", 5)
    with pytest.raises(FloatingPointError, match="did not converge"):
        exact.compute_exact_coupling(*measures)


def test_columns_are_sampled_in_proportion_to_their_row(rng):
    columns = exact.sample_from_coupling(np.tile([0.1, 0, 0.3], (4000, 1)), rng)
    np.testing.assert_allclose(np.bincount(columns) / 4000, [0.25, 0, 0.75], atol=0.02)

import numpy as np
import pytest

from mioflow_sc.core.evaluation.holdout import FLOOR, NEIGHBORS, PREVIOUS, cross_validate
from mioflow_sc.core.training.settings import FlowSettings

SETTINGS = FlowSettings(warm_start_steps=1, local_steps=0, global_steps=0, width=8)


@pytest.mark.parametrize("sizes", [(60, 2000, 2000), (2000, 60, 2000), (2000, 2000, 60)])
def test_baselines_equal_the_floor_for_one_distribution_at_unequal_sizes(make_data, context, sizes):
    """W1 falls with the sample size, so a baseline with more cells would beat the floor."""
    data = make_data([context.rng.normal(size=(size, 3)) for size in sizes])
    scores = cross_validate([data], "previous", None, SETTINGS, context)[0, 1]
    baselines = [scores[method]["w1"] for method in (PREVIOUS, NEIGHBORS)]
    np.testing.assert_allclose(baselines, scores[FLOOR]["w1"], rtol=0.12)

import numpy as np
import pytest

from mioflow_sc.core.genes.ranking import compute_change


@pytest.mark.parametrize(
    ("trend", "expected"),
    [([0, 1, 2], 2), ([2, 1, 0], -2), ([0, 3, -1], 4), ([2, 0, 2.1], -2.1), ([1, 1, 1], 0)],
)
def test_change_has_the_sign_of_the_largest_departure(trend, expected):
    assert compute_change(np.array(trend)[:, None]) == pytest.approx([expected])

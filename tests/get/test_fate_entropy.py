import numpy as np
import pytest
from scipy.stats import entropy

import mioflow_sc as mf


@pytest.fixture(scope="module")
def two_decisions(time_course, run_mioflow):
    """State `a` separates from one point at time 1, and `b` and `c` separate at time 2."""
    states = np.tile(list("aabc"), 4 * 15)
    times = np.repeat([0, 1, 2, 3], 60)
    points = np.c_[(states == "a") * (times >= 1), (states == "b") * (times >= 2)].astype(float)
    points += np.random.default_rng(0).normal(0, 1e-4, points.shape)
    adata = run_mioflow(time_course(points, times, state=states))
    mf.tl.fates(adata, "state")
    return adata


def test_entropy_falls_when_each_fate_is_decided(two_decisions):
    table = mf.get.fate_entropy(two_decisions)
    quarter = entropy([1, 3], base=2)
    expected = {
        "entropy": [[1, quarter, quarter], [0, 0.5, 0.5], [0, 0, 0], [0, 0, 0]],
        "total_entropy": [[1.5] * 3, [0.5] * 3, [0] * 3, [0] * 3],
        "commitment": [[0, 0, 0], [1, *[1 - 0.5 / quarter] * 2], [1, 1, 1], [1, 1, 1]],
    }
    for column, values in expected.items():
        actual = table.pivot(index="time", columns="state", values=column)
        np.testing.assert_allclose(actual, values, atol=0.02)


def test_entropy_by_group(two_decisions):
    table = mf.get.fate_entropy(two_decisions, "state").query("time == 1 and state == 'b'")
    np.testing.assert_allclose(table["entropy"], [0, 1, 1], atol=0.02)


@pytest.mark.parametrize("measure", ["entropy", "commitment"])
def test_plot_draws_the_table(two_decisions, measure):
    ax = mf.pl.fate_entropy(two_decisions, measure=measure, show=False)
    table = mf.get.fate_entropy(two_decisions)
    for line, state in zip(ax.lines, "abc", strict=True):
        np.testing.assert_allclose(
            line.get_xydata(), table[table["state"] == state][["time", measure]]
        )

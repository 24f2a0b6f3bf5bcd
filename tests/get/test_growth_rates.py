import numpy as np
import pytest

import mioflow_sc as mf


@pytest.mark.parametrize(("sizes", "fold_change"), [(None, 1), ({0: 100, 2: 300}, 3)])
def test_rates_of_two_clones(time_course, run_mioflow, sizes, fold_change):
    clone = np.repeat(list("abab"), [80, 20, 40, 60])
    points = np.random.default_rng(0).normal(size=(200, 2)) + 20 * (clone == "b")[:, None]
    adata = time_course(points, np.repeat([0, 2], 100), clone=clone)
    mf.tl.fates(run_mioflow(adata, growth=True, population_sizes=sizes), "clone", n_resamples=10)
    table = mf.get.growth_rates(adata)
    expected = np.log(fold_change * np.array([0.5, 3])) / 2
    for column in ("rate", "rate_min", "rate_max"):
        np.testing.assert_allclose(table[column], expected, atol=0.02)

    ax = mf.pl.growth_rates(adata, show=False)
    np.testing.assert_allclose([line.get_ydata()[0] for line in ax.lines[1:]], table["rate"])
    intervals = [lines.get_segments()[0][:, 1] for lines in ax.collections[1::2]]
    np.testing.assert_allclose(intervals, table[["ci_lower", "ci_upper"]])
    assert ax.get_ylabel().startswith("Growth rate" if sizes else "Relative enrichment")

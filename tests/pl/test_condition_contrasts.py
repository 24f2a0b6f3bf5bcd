import numpy as np
import pytest

import mioflow_sc as mf


@pytest.fixture(scope="module")
def compared(_treatment):
    return mf.tl.compare_conditions(_treatment, "control", copy=True)


def test_markers_intervals_and_bars_match_the_table(compared, get_legend_texts):
    table = mf.get.condition_contrasts(compared).set_index("gene")
    genes = ["Resist1", "Repressed1", table.index[-1]]
    rows = table.loc[genes]
    ax = mf.pl.condition_contrasts(compared, genes, show=False)
    intervals, markers = ax.collections
    assert ax.get_title() == "drug vs. control (unit: replicate)"
    assert [label.get_text() for label in ax.get_yticklabels()] == genes
    np.testing.assert_allclose(markers.get_offsets()[:, 0], rows["effect"])
    np.testing.assert_allclose(
        np.array(intervals.get_segments())[..., 0], rows[["ci_lower", "ci_upper"]]
    )
    widths = np.reshape([bar.get_width() for bar in ax.patches], (2, -1))
    np.testing.assert_allclose(widths.T, rows[["selection", "within_lineage"]])
    assert (markers.get_facecolors() == 1).all(axis=1).tolist() == [False, False, True]
    assert get_legend_texts(ax)[2:] == ["Selection", "Change within lineages"]


def test_default_genes_have_the_largest_effects(compared):
    ax = mf.pl.condition_contrasts(compared, n_genes=5, show=False)
    assert [label.get_text()[:6] for label in ax.get_yticklabels()] == ["Resist"] * 5


@pytest.mark.parametrize(
    ("options", "error", "match"),
    [
        ({"genes": "resist1"}, KeyError, "Did you mean 'Resist1'"),
        ({"genes": []}, ValueError, "1 to 200 names"),
        ({"arm": "control"}, KeyError, "the compared arms"),
    ],
)
def test_bad_input_is_rejected(compared, options, error, match):
    with pytest.raises(error, match=match):
        mf.pl.condition_contrasts(compared, show=False, **options)

import numpy as np

import mioflow_sc as mf


def test_bars_and_intervals_match_table(fitted_two_lineages, get_y_labels, get_artists):
    mf.tl.rank_genes(fitted_two_lineages, "lane")
    _, ax = mf.pl.ranked_genes(fitted_two_lineages, "fate", n_genes=3, show=False)
    table = mf.get.ranked_genes(fitted_two_lineages, "fate", group="upper", n_genes=3)
    assert (ax.get_title(), get_y_labels(ax)) == ("to upper", list(table["gene"]))
    np.testing.assert_allclose([bar.get_width() for bar in ax.patches], table["effect"])
    (intervals,) = get_artists(ax, "interval")
    np.testing.assert_allclose(
        np.array(intervals.get_segments())[..., 0], table[["ci_lower", "ci_upper"]]
    )
    is_filled = [bar.get_facecolor()[3] > 0 for bar in ax.patches]
    assert is_filled == table["significant"].tolist() == [True, False, False]

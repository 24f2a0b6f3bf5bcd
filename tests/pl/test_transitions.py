import matplotlib.pyplot as plt
import numpy as np
import pytest

import mioflow_sc as mf


def test_node_heights_equal_observed_fractions(treatment, get_legend_texts):
    mf.tl.fates(treatment, "state", arm="drug")
    control, drug = mf.pl.transitions(treatment, show=False)
    assert (control.get_title(), get_legend_texts(drug)) == ("control", ["sensitive", "resistant"])
    heights = np.array([[bar.get_height() for bar in column] for column in drug.containers])
    cells = treatment.obs.query("condition != 'control'")
    fractions = (cells["state"] == "resistant").groupby(cells["day"]).mean()
    np.testing.assert_allclose(heights[:, 1] / heights.sum(axis=1), fractions, atol=1e-6)


def test_separate_lineages_have_no_connecting_ribbon(fitted_two_lineages):
    mf.tl.fates(fitted_two_lineages, "lane")
    ax = plt.subplots()[1]
    assert mf.pl.transitions(fitted_two_lineages, ax=ax) is ax
    assert [len(artist.get_paths()) for artist in ax.collections if not artist.get_hatch()] == [
        2,
        2,
        2,
    ]


@pytest.mark.parametrize(("flagged_time", "n_hatched"), [(1, 1), (-1, 0)])
def test_ambiguous_column_hatches_ribbons(
    fitted_two_lineages, monkeypatch, get_artists, get_legend_texts, flagged_time, n_hatched
):
    mf.tl.fates(fitted_two_lineages, "lane")
    table = mf.get.transitions(fitted_two_lineages)
    table["ambiguous"] = (table["time"] == flagged_time) & (table["source"] == "upper")
    monkeypatch.setattr(mf.get, "transitions", lambda *_, **__: table)
    ax = mf.pl.transitions(fitted_two_lineages, show=False)
    ribbons = [path for artist in get_artists(ax, "ambiguous") for path in artist.get_paths()]
    assert len(ribbons) == n_hatched
    assert all(1 < x < 2 for ribbon in ribbons for x in ribbon.vertices[:, 0])
    assert get_legend_texts(ax).count("May be selection") == n_hatched

import numpy as np
import pytest

import mioflow_sc as mf


@pytest.fixture
def diverging(fitted_two_lineages):
    """The lanes differ by 3 in `Upper` throughout, and by -4 in `Noise` at the last time only."""
    obs = fitted_two_lineages.obs
    fitted_two_lineages.X[:, 3] += 4 * ((obs["lane"] == "lower") & (obs["time"] == 4))
    mf.tl.decode_genes(fitted_two_lineages)
    mf.tl.compare_lineages(fitted_two_lineages, "lane", group="upper", reference="lower")
    return fitted_two_lineages


def test_effects_and_onsets_match_truth(diverging):
    table = mf.get.lineage_contrasts(diverging).set_index("gene")
    assert list(table.index[table["significant"]]) == ["Noise", "Upper"]
    standard_error = np.sqrt(2 / 30)  # of two means of 30 cells with a variance of 1
    assert table.loc["Noise", "effect"] == pytest.approx(-4, abs=3 * standard_error)
    width = table.loc["Noise", "ci_upper"] - table.loc["Noise", "ci_lower"]
    assert width == pytest.approx(4 * standard_error, rel=0.4)
    assert table.loc["Upper", "effect"] == pytest.approx(3, abs=0.01)
    np.testing.assert_allclose(table.loc[["Noise", "Upper"], "onset_time"], [3, 0], atol=0.2)


def test_plot_shows_effects_and_onsets_in_order_of_onset(diverging):
    table = mf.get.lineage_contrasts(diverging, n_genes=2).iloc[::-1]
    effects, onsets = mf.pl.lineage_contrasts(diverging, n_genes=2, show=False)
    assert [label.get_text() for label in effects.get_yticklabels()] == ["Upper", "Noise"]
    np.testing.assert_allclose([bar.get_width() for bar in effects.patches], table["effect"])
    np.testing.assert_allclose(onsets.collections[-1].get_offsets()[:, 0], table["onset_time"])


def test_fate_genes_diverge_before_late_markers(differentiation):
    mf.tl.compare_lineages(differentiation, "cell_type", group="neuron", reference="muscle")
    table = mf.get.lineage_contrasts(differentiation).join(differentiation.var, on="gene")
    is_planted = table["fate"].isin(["neuron", "muscle"])
    assert table["significant"][is_planted].all()
    assert table["significant"][~is_planted].mean() < 0.03
    onsets = table[is_planted].groupby("role", observed=True)["onset_time"]
    assert onsets.max()["early_fate"] < onsets.min()["late_marker"]


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"groupby": "lane", "group": "upper", "reference": "upper"}, ValueError, "to differ"),
        ({"groupby": "lane", "group": "uper"}, KeyError, "Did you mean 'upper'"),
        ({"groupby": "time", "group": 4}, ValueError, "both '4' and another group"),
    ],
)
def test_invalid_groups_raise(
    options, error, message, fitted_two_lineages, assert_raises_without_mutation
):
    with assert_raises_without_mutation(fitted_two_lineages, error, message):
        mf.tl.compare_lineages(fitted_two_lineages, **options)

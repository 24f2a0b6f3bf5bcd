import numpy as np

import mioflow_sc as mf


def test_bars_and_points_match_fate_shifts(fitted_two_lineages, get_legend_texts):
    mf.tl.perturb(fitted_two_lineages, {"Upper": 3}, groupby="lane")
    left, right = mf.pl.perturbation(fitted_two_lineages, show=False)
    assert left.get_title() == "Upper = 3"
    np.testing.assert_allclose(
        [bar.get_width() for bar in left.patches], [0.5, 0.5, 0, 1], atol=0.02
    )
    np.testing.assert_allclose(right.collections[-1].get_offsets()[:, 0], [-0.5, 0.5], atol=0.02)
    assert get_legend_texts(right)[:2] == ["Unperturbed", "Perturbed"]


def test_screen_heatmap_shows_the_genes_with_the_largest_shifts(fitted_two_lineages):
    mf.tl.perturb(fitted_two_lineages, {"Noise": 0, "Upper": 3}, groupby="lane", screen=True)
    (ax,) = mf.pl.perturbation(fitted_two_lineages, n_genes=1, show=False)
    assert [label.get_text() for label in ax.get_yticklabels()] == ["Upper = 3"]
    np.testing.assert_allclose(ax.collections[0].get_array(), [[-0.5, 0.5]], atol=0.02)

import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib import colormaps

import mioflow_sc as mf


@pytest.mark.parametrize(("backward", "title"), [(False, "To upper"), (True, "From upper")])
def test_linear_scale_maps_probabilities_of_one_time_point(
    fitted_two_lineages, get_artists, backward, title
):
    mf.tl.fates(fitted_two_lineages, "lane", backward=backward)
    ax = mf.pl.fates(
        fitted_two_lineages, "upper", backward=backward, time=1, scale="linear", show=False
    )
    (cells,) = get_artists(ax, "cells")
    upper = cells.get_offsets()[:, 1] > 0
    assert (ax.get_title(), len(upper)) == (title, 60)
    np.testing.assert_allclose(cells.get_facecolors(), colormaps["viridis"](1.0 * upper), atol=0.03)


def test_arm_selects_cells_simulated_under_it(treatment, get_artists):
    mf.tl.fates(treatment, "state", arm="drug")
    for arm, n_cells in (("drug", 2400), ("control", 1800)):
        axes = mf.pl.fates(treatment, arm=arm, show=False)
        assert [len(get_artists(ax, "cells")[0].get_offsets()) for ax in axes] == [n_cells] * 2


def test_invalid_input_creates_no_figure(fitted_two_lineages):
    with pytest.raises(KeyError, match=r"Run `mf\.tl\.fates`"):
        mf.pl.transitions(fitted_two_lineages)
    mf.tl.fates(fitted_two_lineages, "lane")
    with pytest.raises(KeyError, match="backward=True"):
        mf.pl.fates(fitted_two_lineages, backward=True)
    with pytest.raises(KeyError, match="Did you mean 'upper'"):
        mf.pl.fates(fitted_two_lineages, "Upper")
    with pytest.raises(ValueError, match="found none"):
        mf.pl.fates(fitted_two_lineages, time=3)
    assert not plt.get_fignums()


@pytest.mark.parametrize(("early_bias", "colormap_offset"), [(0.06, 0.3), (0.001, 0.006)])
def test_centered_scale_expands_early_bias_but_not_noise(
    fitted_two_lineages, monkeypatch, get_artists, early_bias, colormap_offset
):
    mf.tl.fates(fitted_two_lineages, "lane")
    is_upper = (fitted_two_lineages.obs["lane"] == "upper").to_numpy()
    early = 0.2 + np.where(is_upper, early_bias, -early_bias)
    upper = np.where(fitted_two_lineages.obs["time"] == 0, early, is_upper)
    probabilities = np.c_[1 - upper, upper]
    monkeypatch.setattr("mioflow_sc.pl._fates.read_probabilities", lambda *_: probabilities)
    ax = mf.pl.fates(fitted_two_lineages, "upper", show=False)
    (cells,) = get_artists(ax, "cells")
    x, y = np.array(cells.get_offsets()).T
    is_early = np.isin(
        x, fitted_two_lineages.obsm["X_pca"][fitted_two_lineages.obs["time"] == 0, 0]
    )
    positions = np.where(is_early, 0.5 + np.sign(y) * colormap_offset, 1.0 * (y > 0))
    np.testing.assert_allclose(cells.get_facecolors(), colormaps["coolwarm"](positions), atol=0.01)
    assert np.flatnonzero(is_early).min() > np.flatnonzero(~is_early & (y < 0)).max()
    assert ax.child_axes[0].get_yticklabels()[2].get_text() == "0.2"

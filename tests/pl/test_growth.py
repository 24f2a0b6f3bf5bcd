import numpy as np
import pytest

import mioflow_sc as mf


def test_baseline_cells_use_rates_of_selected_condition(treatment, get_artists):
    treatment = treatment[::-2].copy()
    cells, times = mf.pl.growth(treatment, arm="drug", groupby="state", show=False)
    rates = treatment.obs.assign(rate=treatment.obsm["mioflow_growth"]["drug"]).dropna(
        subset="rate"
    )
    medians = rates.groupby(["day", "state"], observed=True)["rate"].median().unstack()
    assert len(medians) == 4
    np.testing.assert_allclose([line.get_ydata() for line in times.lines[1:]], medians.T, 1e-5)

    (scatter,) = get_artists(cells, "cells")
    rate_by_x = rates["rate"].set_axis(treatment[rates.index].obsm["X_pca"][:, 0].astype(float))
    values = rate_by_x[scatter.get_offsets()[:, 0]]
    red, _, blue, _ = scatter.get_facecolors().T
    is_large = np.abs(values) > 0.1 * values.abs().max()
    assert np.array_equal((red > blue)[is_large], values[is_large] > 0)


@pytest.mark.parametrize(("true_sizes", "name"), [(0, "Relative enrichment"), (1, "Growth rate")])
def test_label_depends_on_population_sizes(differentiation, true_sizes, name):
    differentiation.uns["mioflow"]["true_sizes"] = bool(true_sizes)
    cells, times = mf.pl.growth(differentiation, show=False)
    assert times.get_ylabel() == cells.child_axes[0].get_ylabel() == f"{name}\n(per day)"


def test_missing_rates_raise(differentiation):
    del differentiation.obs["mioflow_growth"]
    with pytest.raises(KeyError, match="growth=True"):
        mf.pl.growth(differentiation)

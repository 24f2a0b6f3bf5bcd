import numpy as np
import pytest

import mioflow_sc as mf
from mioflow_sc.core.evaluation.holdout import BASELINES, FLOOR, MODEL, STATIC


@pytest.fixture(scope="module")
def _validated(time_course, fast_settings):
    days = np.repeat([0, 1, 2, 10], 40)
    adata = time_course(np.random.default_rng(0).normal(days[:, None], 1, (160, 2)), days)
    mf.tl.holdout(adata, "time", use_rep="X_pca", growth=False, settings=fast_settings)
    return adata


@pytest.fixture
def validated(_validated):
    return _validated.copy()


def test_bars_and_floors_match_table(validated):
    axes = mf.pl.holdout(validated, ["energy", "w1"], show=False)
    table = validated.uns["mioflow_holdout"]["table"].set_index("method")
    for ax, metric in zip(axes, ["energy", "w1"], strict=True):
        bars = {artist.get_label(): artist.datavalues.tolist() for artist in ax.containers}
        assert bars == {name: table.loc[name, metric].tolist() for name in (MODEL, *BASELINES)}
        floors = [segment[0, 1] for segment in ax.collections[0].get_segments()]
        assert floors == table.loc[FLOOR, metric].tolist()
        assert [tick.get_text() for tick in ax.get_xticklabels()] == ["1", "2"]


@pytest.mark.parametrize(
    ("model", "expected_baseline", "expected_markers"),
    [([1, 1], "no baseline", []), ([0.5, 3], "no baseline", [1]), ([3, 3], STATIC, [0, 1])],
)
def test_title_and_markers_identify_better_baselines(
    validated, model, expected_baseline, expected_markers
):
    table = validated.uns["mioflow_holdout"]["table"]
    table["w1"] = np.where(table["method"] == STATIC, 2.0, 9.0)
    table.loc[table["method"] == MODEL, "w1"] = model
    (ax,) = mf.pl.holdout(validated, "w1", show=False)
    assert ax.get_title().endswith(f":\n{expected_baseline}")
    assert np.rint(ax.lines[0].get_xdata()).tolist() == expected_markers


def test_unknown_metric_raises(validated):
    with pytest.raises(KeyError, match="Did you mean 'w1'"):
        mf.pl.holdout(validated, "W1")

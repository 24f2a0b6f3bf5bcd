import anndata as ad
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mioflow_sc._adata.time.axis import read_time_axis
from tests._adata.time.helpers import (
    get_error_message,
    make_adata,
    read_axis,
    read_cell_times,
)

STAGES = pd.Categorical(["2cell", "zygote", "morula"], ["zygote", "2cell", "4cell", "morula"], True)


def test_rounding_errors_do_not_add_time_points():
    axis = read_axis([0.1, 0.3, 0.1 + 0.2])
    assert axis.points.tolist() == [0.1, 0.3]
    assert axis.get_cell_times(make_adata(np.float32([0.3]).astype(float))).tolist() == [0.3]
    assert axis.resolve(float(np.float32(0.1))) == 0.1
    assert read_axis([1.7e9, 1.7e9 + 60]).resolve(1.7e9 + 20) == 1.7e9 + 20


@pytest.mark.parametrize(
    ("times", "title", "names"),
    [
        (["D10", "D2", "d2 "], "Time (days)", ["D2", "D10"]),
        (["1d", "8h", "24h"], "Time (hours)", ["8h", "1d"]),
        ([0.5, 3600.0], "Time", ["0.5", "3600"]),
        (pd.to_timedelta([8, 24], unit="h"), "Time (hours)", ["8", "24"]),
        (["wild_type_embryo_E8.25", "wild_type_embryo_E9"], "Time (days)", ["8.25", "9"]),
        (STAGES, "t (order only, evenly spaced)", ["zygote", "2cell", "morula"]),
    ],
)
def test_title_and_tick_names(times, title, names):
    axis = read_axis(times)
    assert (axis.title, axis.names()) == (title, names)


def test_unit_comes_from_column_name_unless_overridden():
    adata = make_adata([0, 2], "day")
    assert read_time_axis(adata, "day").resolve("36h") == 1.5
    rescaled = read_time_axis(adata, "day", {0: 0, 2: 48})
    assert (rescaled.unit, rescaled.names()) == ("", ["0", "48"])


def test_ordered_names_are_evenly_spaced_with_warning(caplog):
    assert read_cell_times(STAGES) == [1, 0, 2]
    assert "evenly spaced" in caplog.text
    assert "zygote < 2cell < morula" in caplog.text
    assert not read_axis(STAGES, {"zygote": 0, "2cell": 1.5, "morula": 3}).ordinal


def test_numbers_override_category_order_with_warning(caplog):
    assert read_cell_times(pd.Categorical(["D10", "D2"], ordered=True)) == [10, 2]
    assert "not in the order of their numbers" in caplog.text


@pytest.mark.parametrize("times", [[3, 3], ["iPSC"], ["1d", "24h"], []])
def test_fewer_than_two_time_points_raise(times):
    assert "pd.cut" in get_error_message(make_adata(times))


def test_axis_applies_to_subsets_and_reloaded_files(tmp_path):
    adata = make_adata(["8h", "1d", "3d", "1d"])
    axis = read_time_axis(adata, "t")
    adata.write_h5ad(tmp_path / "saved.h5ad")
    assert axis.get_cell_times(ad.read_h5ad(tmp_path / "saved.h5ad")[[2, 1]]).tolist() == [72, 24]
    assert read_axis(STAGES).get_cell_times(make_adata(["Morula"])).tolist() == [2]


@pytest.mark.parametrize(
    ("times", "time_map", "label", "expected"),
    [
        (["D0", "D2"], None, "36h", 1.5),
        (["D0", "D2"], None, "3", 3),
        (["D0", "D2"], None, "D-1", -1),
        (["Day-0", "Day-2"], None, "Day-5", 5),
        (["24hpf", "2dpf"], None, "3dpf", 72),
        (["iPSC", "D2"], {"iPSC": -1}, "D3", 3),
        (["E18", "P0"], {"P0": 19}, "E17", 17),
        (["a", "b"], {"a": "0d", "b": "2d"}, "12h", 0.5),
        (["2024-01-05", "2024-01-07"], None, "2024-01-04", -1),
        (["Day 00-03", "Day 06-09"], None, "Day 03-06", 4.5),
        ([0, 2], None, "1.5", 1.5),
        ([0, 2], {0: 0, 2: 48}, "2", 48),
    ],
)
def test_new_label_is_resolved(times, time_map, label, expected):
    axis = read_axis(times, time_map)
    assert axis.resolve(label) == expected
    assert axis.get_cell_times(make_adata([label])).tolist() == [expected]


@pytest.mark.parametrize(
    ("times", "time_map", "label"),
    [
        ([0, 2], None, "36h"),
        ([0, 2], {0: 0, 2: 48}, "1"),
        (["8h", "1d"], None, "3"),
        (["E8", "E9"], None, "P0"),
        (["E9", "E10"], None, "E95"),
        (["E8", "E9"], None, "36h"),
        (["E18", "P0"], {"P0": 19}, "P2"),
        (["D1", "D5"], {"D1": 1, "D5": 2}, "D3"),
        (["0h", "8h"], None, "8h_rm"),
        (["a", "b"], {"a": 0, "b": 2}, "1"),
        (STAGES, None, "4cell"),
    ],
)
def test_ambiguous_new_label_raises(times, time_map, label):
    axis = read_axis(times, time_map)
    with pytest.raises(ValueError, match="Cannot place"):
        axis.get_cell_times(make_adata([label]))


def test_resolve_interprets_numbers_in_axis_unit():
    axis = read_axis([0, 2], {0: 0, 2: 48})
    assert axis.resolve(np.int64(2)) == 2
    with pytest.raises(ValueError, match="finite"):
        axis.resolve(np.nan)


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(
    st.lists(st.integers(-50, 50), min_size=2, max_size=9).filter(lambda x: len(set(x)) > 1),
    st.sampled_from([1e-6, 0.1, 24, 3600]),
    st.sampled_from(["{}", "{} h", "day {}"]),
    st.sampled_from(["object", "string", "category"]),
)
def test_times_are_invariant_to_row_order_scale_and_dtype(numbers, scale, form, dtype):
    labels = pd.Series([form.format(f"{n * scale:.6f}") for n in numbers], dtype=dtype)
    np.testing.assert_allclose(read_cell_times(labels), np.array(numbers) * scale, rtol=1e-9)
    forward_axis, reversed_axis = read_axis(labels), read_axis(labels[::-1])
    assert list(forward_axis.labels) == list(reversed_axis.labels)
    assert [forward_axis.resolve(name) for name in forward_axis.labels] == list(forward_axis.values)


@pytest.mark.parametrize(
    "value", [[3, 4], (3, 4), [3], ["D2"], np.array([3.0, 4.0]), pd.Series([3]), range(2), {3}]
)
def test_resolve_rejects_non_scalars(value):
    with pytest.raises(TypeError, match="single time"):
        read_axis(["D0", "D7"]).resolve(value)


@pytest.mark.parametrize("value", [pd.Timedelta(hours=36), np.timedelta64(36, "h")])
def test_resolve_converts_timedeltas(value):
    assert read_axis(["D0", "D7"]).resolve(value) == 1.5

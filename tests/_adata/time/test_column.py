import numpy as np
import pandas as pd
import pytest

from mioflow_sc._adata.time.axis import read_time_axis
from tests._adata.time.helpers import (
    get_error_message,
    make_adata,
    read_axis,
    read_cell_times,
    run_suggested_fix,
)

DAYS = [10, 0, 2, 10, 2]


@pytest.mark.parametrize(
    "column",
    [
        *(pd.Series(DAYS, dtype=d) for d in ("uint8", "int64", "float16", "float32", "object")),
        *(pd.Series(DAYS, dtype=d) for d in ("Int64", "Float32", "category", "Sparse[int]")),
        *(pd.Series(map(str, DAYS), dtype=d) for d in ("object", "str", "string", "category")),
        pd.Categorical(DAYS, [99, 10, 2, 0]),
        pd.Categorical(map(str, DAYS), ["0", "10", "2", "unused"], ordered=True),
        ["10.0", 0, 2.0, 10, b"2"],
        pd.to_timedelta(DAYS, unit="D"),
        pd.Categorical(pd.to_timedelta(DAYS, unit="D")),
        pd.Timestamp("2024-02-25") + pd.to_timedelta(DAYS, unit="D"),
        pd.Timestamp("2024-02-25 09:30", tz="Asia/Tokyo") + pd.to_timedelta(DAYS, unit="D"),
        (pd.Timestamp("2024-02-25") + pd.to_timedelta(DAYS, unit="D")).date,
    ],
)
def test_dtype_does_not_change_times(column):
    adata = make_adata(column)
    before = adata.obs.copy()
    axis = read_time_axis(adata, "t")
    assert axis.points.tolist() == [0, 2, 10]
    assert axis.get_cell_times(adata).tolist() == DAYS
    assert axis.get_cell_times(adata).dtype == np.float64
    assert not axis.ordinal
    pd.testing.assert_frame_equal(adata.obs, before)


@pytest.mark.parametrize("dtype", ["float16", "float32", "Float32", "float64"])
def test_low_precision_floats_keep_their_decimal_value(dtype):
    column = pd.Series([0.1, 0.3, 8.25], dtype=dtype)
    assert read_cell_times(column) == [0.1, 0.3, 8.25]
    assert read_cell_times(column, {0.1: -1}) == [-1, 0.3, 8.25]


@pytest.mark.parametrize(
    "times",
    [
        [0, 1, np.nan, np.inf],
        pd.array([0, 1, None, None], dtype="Int64"),
        pd.array(["D0", "D1", None, ""], dtype="string"),
        pd.Categorical(["D0", "D1", "nan", None]),
        pd.Categorical(["b", "a", None, None], ordered=True),
        pd.to_datetime(["2024-01-01", "2024-01-02", None, None]),
    ],
)
def test_missing_times_raise_and_suggested_fix_drops_them(times):
    assert "found 2 of 4" in get_error_message(make_adata(times))
    assert list(run_suggested_fix(make_adata(times))["adata"].obs_names) == ["0", "1"]


def test_pseudotime_raises_and_suggested_fix_bins_it():
    adata = run_suggested_fix(make_adata(np.linspace(0, 6, 201)))["adata"]
    axis = read_time_axis(adata, "time_bin")
    np.testing.assert_allclose(axis.points, np.arange(6) + 0.5, atol=0.01)
    assert len(read_axis(np.repeat(np.arange(200), 3)).points) == 200
    assert "more than 200" in get_error_message(make_adata(np.repeat(np.arange(201), 100)))


def test_missing_column_error_lists_columns():
    with pytest.raises(KeyError, match=r"\['day'\]"):
        read_time_axis(make_adata([0, 1], "day"), "Day")


@pytest.mark.parametrize(
    ("times", "sentinel"),
    [
        *(([0, 2, 7], value) for value in (-(2**31), -(2**63), 2**31 - 1, 65535, 255, -128)),
        *(([0, 2, 7], value) for value in (99, -99, 999, -9999, -999.9, 1e20, -1e9, 9.96921e36)),
        ([0, 240, 480], -99),
        ([-2, 0, 5], -999),
        ([np.float32(0), np.float32(2)], np.float32(-(2**31))),
        (["0", "2"], "-2147483648"),
        (["D0", "D2"], "D-2147483648"),
        ([pd.Timestamp("2024-03-01"), pd.Timestamp("2024-03-04")], pd.Timestamp(0)),
    ],
)
@pytest.mark.parametrize("as_category", [False, True])
def test_sentinel_counts_as_missing_unless_listed_in_time_map(times, sentinel, as_category):
    column = pd.Series([*times, sentinel])
    adata = make_adata(column.astype("category") if as_category else column)
    assert f"found 1 of {len(column)}" in get_error_message(adata)
    assert list(run_suggested_fix(adata)["adata"].obs_names) == list(adata.obs_names[:-1])
    time_map = {label: index for index, label in enumerate(column.to_numpy())}
    axis = read_time_axis(adata, "t", time_map)
    assert axis.get_cell_times(adata).tolist() == list(range(len(column)))


def test_sentinel_in_query_raises():
    with pytest.raises(ValueError, match="placeholders"):
        read_axis([0, 2]).get_cell_times(make_adata([-(2**31)]))


@pytest.mark.parametrize(
    "times",
    [
        [-1, 0, 2],
        [0, 33, 66, 99],
        [-256, -128, 0],
        [0, 1, 86400],
        [0, 1e9],
        [85, 170, 255],
        [99, 999],
    ],
)
def test_plausible_times_are_not_sentinels(times):
    assert read_cell_times(times) == times


@pytest.mark.parametrize(
    "times",
    [
        np.linspace(0, 6, 100),
        np.repeat(np.arange(50), 2),
        np.r_[np.zeros(500), np.linspace(1, 2, 50)],
        pd.to_timedelta(np.arange(100), unit="h"),
        pd.date_range("2024-03-01", periods=100, freq="h"),
    ],
)
def test_about_one_time_per_cell_raises_and_suggested_fix_bins_it(times):
    assert "median cell count" in get_error_message(make_adata(times))
    adata = run_suggested_fix(make_adata(times))["adata"]
    assert 2 <= len(read_time_axis(adata, "time_bin").points) <= 6


def test_time_map_can_merge_continuous_times():
    assert read_axis(np.arange(30), {time: time // 10 for time in range(30)}).points.size == 3

import numpy as np
import pandas as pd
import pytest

from mioflow_sc._adata.time.column import format_label
from tests._adata.time.helpers import (
    get_error_message,
    make_adata,
    read_axis,
    read_cell_times,
    run_suggested_fix,
)


@pytest.mark.parametrize(
    "times",
    [
        ["E16", "E18", "P0"],
        ["8h", "8h_rm", "1d"],
        ["iPSC", "D2", "D10"],
        ["E8.5a", "E8.5b"],
        ["zygote", "it's late"],
        ["0,5", "1"],
        ["E9", "E95", "E10", "E105"],
        [240228, 240301, 240315],
        [202312.0, 202401.0],
        [True, False],
        pd.array([True, False], dtype="boolean"),
        pd.Categorical(["iPSC", "D2", "D10"], ["iPSC", "D2", "D10"], ordered=True),
    ],
)
def test_suggested_time_map_resolves_ambiguous_labels(times):
    suggested = run_suggested_fix(make_adata(times))["time_map"]
    assert ... in suggested.values()
    with pytest.raises(ValueError, match="Expected a finite number"):
        read_axis(times, suggested)
    completed = {k: 100 + i if v is ... else v for i, (k, v) in enumerate(suggested.items())}
    assert read_cell_times(times, completed) == [completed[format_label(time)] for time in times]


@pytest.mark.parametrize(
    ("times", "time_map", "expected", "unit"),
    [
        (["iPSC", "D2", "D10"], {"iPSC": -1}, [-1, 2, 10], "days"),
        (["iPSC", "D2", "D10"], {"ipsc ": 0, "D2": 48, "D10": 240}, [0, 48, 240], "hours"),
        (["D1", "D5"], {"D1": 1, "D5": 2}, [1, 2], ""),
        (["E18", "P0"], {"P0": 19.5}, [18, 19.5], "days"),
        (["8h", "8h_rm", "1d"], {"8h_rm": "8h"}, [8, 8, 24], "hours"),
        (["ctrl", "8h", "1d"], {"ctrl": 0}, [0, 8, 24], "hours"),
        (["early", "late"], {"early": "12h", "late": "2d"}, [12, 48], "hours"),
        (["None", "2h"], {"None": 0}, [0, 2], "hours"),
        ([True, False], {False: 0, True: 3}, [3, 0], ""),
        ([1.0, 2.0], {"1": 5, 2: np.float32(0.1)}, [5, 0.1], ""),
    ],
)
def test_time_map_overrides_labels(times, time_map, expected, unit):
    assert read_cell_times(times, time_map) == expected
    assert read_axis(times, time_map).unit == unit


def test_ambiguous_partial_time_map_raises():
    assert "'P7': " in get_error_message(make_adata(["E18", "P0", "P7"]), {"P0": 19})
    assert "unit" in get_error_message(make_adata(["ctrl", "8h", "1d"]), {"ctrl": 2})
    assert "two time points" in get_error_message(make_adata(["a", "b"]), {"a": 1, "b": 1})


def test_unmatched_key_is_logged(caplog):
    read_axis(["D2", "D4"], {"Day2": 3})
    assert "['Day2'], which no cell has" in caplog.text


def test_time_map_can_be_a_series():
    assert read_cell_times(["a", "b"], pd.Series({"a": 0, "b": 3})) == [0, 3]


@pytest.mark.parametrize("time_map", [[0, 3], "a=0", np.array([0, 3])])
def test_time_map_of_wrong_type_raises(time_map):
    with pytest.raises(TypeError, match="`time_map`"):
        read_axis(["a", "b"], time_map)


def test_list_in_time_map_is_not_parsed_as_interval():
    with pytest.raises(ValueError, match="Expected a finite number"):
        read_axis(["a", "b"], {"a": 0, "b": [3, 4]})

import pytest

from mioflow_sc._adata.time.units import parse_column_unit


@pytest.mark.parametrize(
    ("name", "unit"),
    [("day", "days"), ("time_h", "hours"), ("Age (weeks)", "weeks"), ("hpf", "hours")],
)
def test_unit_is_parsed_from_column_name(name, unit):
    assert parse_column_unit(name) == unit


@pytest.mark.parametrize("name", ["time", "day_index", "y", "stage", "day_hour"])
def test_column_name_without_unit_gives_empty_string(name):
    assert parse_column_unit(name) == ""

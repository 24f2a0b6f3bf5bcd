from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
import pytest

from mioflow_sc._validation import Bounds, Label, validate_fields, validate_value

Count = Annotated[int, Bounds(1, 1000)]
Rate = Annotated[float, Bounds(0, exclude_lower=True)]


@pytest.mark.parametrize(
    ("annotation", "value", "expected"),
    [
        (Count, np.int64(1000), 1000),
        (Count | None, None, None),
        (Rate, 2, 2),
        (Label | None, np.int64(0), 0),
        (Label, np.False_, False),
        (bool, np.True_, True),
        (Literal["a", "b"], np.str_("a"), "a"),
        (str | Path, Path("a"), Path("a")),
        (str | Sequence[str], "ab", "ab"),
        (str | Sequence[str], pd.Index(["a", "b"]), ["a", "b"]),
        (Sequence[str], pd.Series(["a"], dtype="category"), ["a"]),
        (Sequence[str], {"a": 1}.keys(), ["a"]),
        (Sequence[int], np.arange(2), [0, 1]),
        (Iterable[str], np.array([["a"], ["b"]]), ["a", "b"]),
        (tuple[float, float], [1.0, 2.0], (1.0, 2.0)),
        (Mapping[Any, float] | None, pd.Series({"a": 1.0}), {"a": 1.0}),
    ],
)
def test_valid_value_is_converted_to_the_annotated_form(annotation, value, expected):
    result = validate_value("option", value, annotation)
    assert result == expected
    assert type(result) is type(expected)


def test_iterator_is_not_consumed_by_a_failing_union_member():
    assert validate_value("option", iter([1, 2]), Sequence[str] | Sequence[int]) == [1, 2]


def test_type_listed_in_a_union_is_not_converted():
    index = pd.CategoricalIndex(["a"])
    assert validate_value("cells", index, Sequence[str] | pd.Index) is index


@pytest.mark.parametrize(
    ("annotation", "value", "message"),
    [
        (Count, 2.5, r"int >= 1 and <= 1,000, found 2.5 \(float\)"),
        (Count, True, "found True"),
        (Count, None, "found None"),
        (bool, "proliferation", "bool, found 'proliferation'"),
        (str | None, np.zeros(3), r"str or None, found ndarray of shape \(3,\)"),
        (str | None, ["a", "b"], r"found \['a', 'b'\] \(list\)"),
        (Literal["a", "b"], np.array(["a", "b"]), "'a' or 'b'"),
        (Sequence[str], "ab", r"Sequence\[str\], found 'ab'"),
        (Sequence[str], {"a", "b"}, r"\(set\)"),
        (Sequence[str], ["a", 1], r"found \['a', 1\]"),
        (Iterable[str], pd.DataFrame({"a": [1]}), "DataFrame"),
        (Mapping[str, float], [1.0], "list"),
        (Mapping[str, float], {"a": "high"}, "high"),
    ],
)
def test_wrong_type_raises_type_error(annotation, value, message):
    with pytest.raises(TypeError, match=f"Expected `option` to be .*{message}"):
        validate_value("option", value, annotation)


@pytest.mark.parametrize(
    ("annotation", "value", "message"),
    [
        (Count | None, 10**400, "<= 1,000 or None"),
        (Count, 0, "found 0"),
        (Rate, 0.0, "finite float > 0, found 0.0"),
        (Rate, np.inf, "found inf"),
        (Rate, np.nan, "found nan"),
        (Literal["a", "b"] | None, "c", "'a' or 'b' or None, found 'c'"),
        (Sequence[Count], [1, 0], r"found \[1, 0\]"),
        (Mapping[str, float], pd.Series([1, 2], ["a", "a"]), "duplicate"),
    ],
)
def test_wrong_value_raises_value_error(annotation, value, message):
    with pytest.raises(ValueError, match=f"Expected `option` to be .*{message}"):
        validate_value("option", value, annotation)


@dataclass(frozen=True)
class Settings:
    width: Count = 96

    def __post_init__(self):
        validate_fields(self)


def test_dataclass_fields_are_validated():
    assert type(Settings(np.int32(3)).width) is int
    with pytest.raises(ValueError, match=r"`width`.*found 1000000"):
        Settings(10**6)

"""Convert the labels of one column to numbers in a common unit.

A wrong order or spacing is not visible in the results, so ambiguous labels raise an error.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from mioflow_sc._adata.time.encoded_values import are_packed_dates, find_dropped_decimal_points
from mioflow_sc._adata.time.parsing import ParsedTime, parse_valid_labels
from mioflow_sc._adata.time.units import SECONDS_PER_UNIT, convert_unit

_MAX_LABELS_SHOWN = 5


class AmbiguousLabelsError(ValueError):
    """The labels have no interpretation as times, or more than one."""


def parse_labels(labels: Sequence[str], unit: str | None = None) -> tuple[np.ndarray, str]:
    """Parse labels jointly.

    Parameters
    ----------
    labels
        The labels of one column.
    unit
        The unit to convert to. None selects the smallest unit among the labels.

    Returns
    -------
    The times, shape (n_labels,), and their unit. Dates are relative to the earliest one.

    Raises
    ------
    AmbiguousLabelsError
        If a label contains no time, or the order or spacing of the labels is ambiguous.
    """
    parsed = parse_valid_labels(labels)
    _check_all_parsed([label for label in labels if label not in parsed])
    _check_compatible(parsed)
    _check_digits(parsed)
    parsed = _resolve_separators(parsed)
    _check_ranges(parsed)

    offset = min((time.value for time in parsed.values() if time.kind == "date"), default=0.0)
    unit = _select_unit(parsed.values()) if unit is None else unit
    values = [convert_unit(parsed[text].value - offset, parsed[text].unit, unit) for text in labels]
    if not np.isfinite(values).all():
        raise AmbiguousLabelsError(f"{_format_labels(labels)} overflow in the unit {unit!r}")
    return np.array(values), unit


def _format_labels(labels: Iterable[str]) -> str:
    quoted = list(map(repr, labels))
    return ", ".join(quoted[:_MAX_LABELS_SHOWN] + ["..."] * (len(quoted) > _MAX_LABELS_SHOWN))


def _check_all_parsed(unparsed: list[str]) -> None:
    if not unparsed:
        return
    hint = ""
    if any(re.search(r"\d,\d", label) for label in unparsed):
        hint = " (a comma can separate decimals, thousands or list items)"
    elif any(re.match(r"\d\d?[-/.]\d\d?[-/.]\d\d", label) for label in unparsed):
        hint = " (convert dates with pd.to_datetime and an explicit format)"
    raise AmbiguousLabelsError(f"found no single time in {_format_labels(unparsed)}{hint}")


def _check_compatible(parsed: dict[str, ParsedTime]) -> None:
    has_dates = any(time.kind == "date" for time in parsed.values())
    examples = {
        time.compatibility_key: label
        for label, time in parsed.items()
        if has_dates or not time.is_unitless_zero
    }
    if len(examples) > 1:
        raise AmbiguousLabelsError(
            f"{_format_labels(examples.values())} differ in origin, unit or surrounding text"
        )


def _check_digits(parsed: dict[str, ParsedTime]) -> None:
    if are_packed_dates(parsed.values()):
        raise AmbiguousLabelsError(
            f"{_format_labels(parsed)} may be dates written as digits (convert dates with "
            "pd.to_datetime and an explicit format)"
        )
    if suspects := find_dropped_decimal_points(parsed):
        raise AmbiguousLabelsError(f"{_format_labels(suspects)} may lack a decimal point")


def _resolve_separators(parsed: dict[str, ParsedTime]) -> dict[str, ParsedTime]:
    """Decide whether the `-` in `Day-2` and the `.` in `Day.5` are part of the number."""
    times = parsed.values()
    dotted = [label for label, time in parsed.items() if time.separator == "."]
    if dotted and any(time.separator != "." and time.value != 0 for time in times):
        raise AmbiguousLabelsError(
            f"the '.' in {_format_labels(dotted)} may be a decimal point or a separator"
        )

    dashed = [label for label, time in parsed.items() if time.separator == "-" and time.value != 0]
    if not dashed:
        return parsed
    # "Day-0" shows that the hyphen is a separator, and "Day3" shows that it is a minus sign.
    if any(time.separator == "-" and time.start == 0 for time in times):
        if all(time.separator == "-" for time in times):
            return {
                label: replace(time, start=abs(time.start), end=abs(time.end))
                for label, time in parsed.items()
            }
    else:
        unseparated = {t.prefix for t in times if t.separator in ("", "+") and t.value > 0}
        if all(parsed[label].prefix in unseparated for label in dashed):
            return parsed
    raise AmbiguousLabelsError(
        f"the '-' in {_format_labels(dashed)} may be a minus sign or a separator"
    )


def _check_ranges(parsed: dict[str, ParsedTime]) -> None:
    """Reject overlapping ranges: `D0-1` and `D0-2` are more likely replicates of day 0."""
    ranges = {
        tuple(convert_unit(bound, time.unit, "seconds") for bound in (time.start, time.end)): label
        for label, time in parsed.items()
        if time.start != time.end
    }
    for earlier, later in pairwise(sorted(ranges)):
        if later[0] < earlier[1]:
            raise AmbiguousLabelsError(
                f"{ranges[earlier]!r} and {ranges[later]!r} may be replicates or overlapping ranges"
            )


def _select_unit(times: Collection[ParsedTime]) -> str:
    if any(time.is_date_or_duration for time in times):
        seconds = np.unique([convert_unit(time.value, time.unit, "seconds") for time in times])
        min_step = np.diff(seconds).min(initial=np.inf)
        units = [
            unit for unit in ("days", "hours", "minutes") if min_step >= SECONDS_PER_UNIT[unit]
        ]
        return units[0] if units else "seconds"
    units = [time.unit for time in times if time.value != 0] or [time.unit for time in times]
    return min(units, key=lambda unit: (SECONDS_PER_UNIT.get(unit, np.inf), not unit))

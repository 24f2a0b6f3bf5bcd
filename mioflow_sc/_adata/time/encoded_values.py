"""Detect numbers that encode something other than an elapsed time.

These are missing-value sentinels, dates written as integers, and decimals without their point.
"""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Mapping
from datetime import datetime
from itertools import pairwise

from mioflow_sc._adata.time.parsing import ParsedTime, parse_valid_labels

# The limits of the integer dtypes. R stores a missing integer as -2**31.
_INTEGER_LIMITS = [
    limit
    for bits in (8, 16, 32, 64)
    for limit in (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1, 2**bits - 1)
]
# The first and last dates of Unix, Excel and SQL.
_SENTINEL_DATES = {"1970-01-01", "1899-12-30", "1900-01-01", "0001-01-01", "9999-12-31"}
# Ratios to the largest other magnitude: for a conventional sentinel, and for any other number.
_MIN_SENTINEL_RATIO = 2
_MIN_OUTLIER_RATIO = 1e5

_PACKED_DATE_FORMATS = {
    4: ["%m%d", "%y%m"],
    6: ["%y%m%d", "%Y%m", "%d%m%y", "%m%d%y", "%m%Y"],
    8: ["%Y%m%d", "%d%m%Y", "%m%d%Y"],
    10: ["%Y%m%d%H"],
    12: ["%Y%m%d%H%M"],
    14: ["%Y%m%d%H%M%S"],
}


def find_sentinels(labels: Collection[str]) -> set[str]:
    """Return the labels that look like placeholders for a missing time, such as -999 among days."""
    parsed = parse_valid_labels(labels)
    sentinels = _SENTINEL_DATES & parsed.keys()
    numbers = {label: time for label, time in parsed.items() if not time.is_date_or_duration}
    if len({time.unit for time in numbers.values() if time.value != 0}) > 1:
        return sentinels
    candidates = {label for label, time in numbers.items() if _is_conventional_sentinel(time)}
    others = [time.value for label, time in numbers.items() if label not in candidates]
    if not others:
        return sentinels
    magnitudes = sorted(map(abs, others))
    for label in candidates:
        value = numbers[label].value
        if abs(value) > _MIN_SENTINEL_RATIO * magnitudes[-1] or value < 0 <= min(others):
            sentinels.add(label)
    if len(magnitudes) > 1 and 0 < _MIN_OUTLIER_RATIO * magnitudes[-2] < magnitudes[-1]:
        sentinels |= {label for label, time in numbers.items() if abs(time.value) == magnitudes[-1]}
    return sentinels


def _is_conventional_sentinel(time: ParsedTime) -> bool:
    # With a keyword, as in "P99", a small number is a real time.
    if time.kind != "number" and abs(time.value) < 999:
        return False
    # The tolerance covers a limit that was cast to float32.
    is_limit = any(math.isclose(time.value, limit, rel_tol=1e-7) for limit in _INTEGER_LIMITS)
    return is_limit or bool(re.fullmatch(r"9{2,}(?:\.9+)?", f"{abs(time.value):.15g}"))


def are_packed_dates(times: Collection[ParsedTime]) -> bool:
    """Return whether all `times` are valid dates in one digits-only format, such as YYMMDD."""
    if not all(time.digits.isdecimal() and time.unit in ("", "days") for time in times):
        return False
    numbers = [time.digits for time in times]
    digit_count = max(map(len, numbers))
    # Round numbers are more likely minutes or seconds.
    if digit_count <= 6 and all(n.endswith("00" if digit_count > 4 else "0") for n in numbers):
        return False
    if digit_count <= 4:
        are_years = all(re.fullmatch(r"(?:19|20)\d\d", number) for number in numbers)
        if digit_count < 4 or len(numbers) < 2 or are_years:
            return False
    width = digit_count + digit_count % 2  # an integer dtype drops a leading zero
    return any(
        all(_matches_date_format(number.zfill(width), date_format) for number in numbers)
        for date_format in _PACKED_DATE_FORMATS.get(width, [])
    )


def _matches_date_format(digits: str, date_format: str) -> bool:
    if date_format == "%m%d":  # a leap year makes February 29 valid
        return _matches_date_format(f"2000{digits}", "%Y%m%d")
    try:
        date = datetime.strptime(digits, date_format)
    except ValueError:
        return False
    return 1900 <= date.year < 2100 and date.strftime(date_format) == digits


def find_dropped_decimal_points(parsed: Mapping[str, ParsedTime]) -> list[str]:
    """Return the labels that may have lost a decimal point, such as `E95` beside `E9` and `E10`."""
    digits = {label: time.digits for label, time in parsed.items() if time.digits}
    padded = [label for label in digits if re.fullmatch("0[27]?5", digits[label])]
    if padded and any(re.fullmatch("[1-9]", number) for number in digits.values()):
        return padded

    labels = sorted(digits, key=lambda label: (parsed[label].value, label))
    embryonic = [label for label in labels if parsed[label].origin == "embryonic"]
    # Mouse stages are half days, so E65, E75 and E85 are suspect even without a whole day.
    half_day = r"(?:[2-9]|\d\d)5"
    if len(embryonic) > 1 and all(re.fullmatch(half_day, digits[label]) for label in embryonic):
        return embryonic
    # A dropped point multiplies a time by 10, so the affected labels follow a large jump.
    for index, (lower, upper) in enumerate(pairwise(labels), start=1):
        if parsed[lower].value <= 0 or parsed[lower].unit != parsed[upper].unit:
            continue
        ratio = parsed[upper].value / parsed[lower].value
        suspects = [digits[label] for label in labels[index:]]
        if embryonic:
            is_suspect = ratio > 3 and all(re.fullmatch(r"(?:[2-9]|\d\d)[05]", n) for n in suspects)
        else:
            # Days 15 and 25 are common, so require two labels whose integer parts also occur.
            halves = {f"{digits[label]}5" for label in labels[:index]}
            is_suspect = ratio > 4 and len(set(suspects)) > 1 and set(suspects) <= halves
        if is_suspect:
            return labels[index:]
    return []

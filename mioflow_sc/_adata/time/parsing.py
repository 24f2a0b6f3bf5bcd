"""Parse a single time label, such as `D2`, `E8.25`, `Day 06-09` or `2024-03-01`."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import pandas as pd

from mioflow_sc._adata.time.units import KEYWORDS, SECONDS_PER_UNIT, convert_unit, normalize_label


def _join_alternatives(words: Iterable[str]) -> str:
    return "|".join(sorted(words, key=len, reverse=True))


# Excluded: the prefix in "S1" (a sample), and the suffixes in "10x" and "8p5" (a decimal).
_PREFIX = _join_alternatives(KEYWORDS.keys() - {"s"})
_SUFFIX = _join_alternatives({word for word, (unit, _) in KEYWORDS.items() if unit} - {"e", "p"})
_UNSIGNED = r"(?:\d+(?:\.\d+)?|\.\d+)"
_FLOAT = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?"
_QUANTITY = re.compile(
    rf"""(?<![^\W_])
    (?: (?P<prefix>{_PREFIX}) (?P<separator>\.|[\s_:=]*[-+]?) | (?P<sign>[-+])? )
    (?P<number>{_UNSIGNED})
    (?: (?:(?:st|nd|rd|th)[\s_-])? [\s_-]* (?P<suffix>{_SUFFIX}) )?
    (?: # the end of a range, as in "0-2h"
        [\s_]*(?:-|~|to)[\s_]* (?:(?P=prefix)[\s_]*)?
        (?P<end>{_UNSIGNED}) (?:[\s_]*(?P<end_suffix>{_SUFFIX}))?
      | # a remainder in a smaller unit, as in "1h30min"
        \s*(?<![\d.])(?P<remainder>{_UNSIGNED})\s*(?P<remainder_suffix>{_SUFFIX}) )?
    (?![^\W_])""",
    re.VERBOSE,
)
_INTERVAL = re.compile(rf"[(\[]({_FLOAT}), ({_FLOAT})[)\]]")
_DURATION = re.compile(r"-?\d+ days \+?\d\d:\d\d:\d\d(?:\.\d+)?")
# pandas guesses the order of day and month, so it only gets dates in which that order is fixed.
_MONTH_NAME = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DAY_OF_MONTH = r"\d\d?(?:st|nd|rd|th)?"
_DATE = re.compile(
    rf"""(?: \d{{4}} [-/.] (?:0?[1-9]|1[0-2]) [-/.] \d\d?
          | (?:19|20)\d\d - (?:0[1-9]|1[0-2])
          | (?:{_DAY_OF_MONTH}[-/\ ]?)? {_MONTH_NAME} [-/\ ]? \d{{4}}
          | {_MONTH_NAME} [-/\ ] {_DAY_OF_MONTH} ,? [-/\ ] \d{{4}} )
    (?: [\ t] \d\d?:\d\d[\d:.]* (?:\ ?[ap]m)? (?:z|\ utc|\ ?[-+]\d\d(?::?\d\d)?)? )?""",
    re.VERBOSE,
)
_NEGATION = re.compile(r"(?<![a-z])(?:before|pre|prior|ago|until|minus|neg)(?![a-z])")
# Beside another time, "H9" or "P1" is the name of a cell line or a patient.
_IDENTIFIER = re.compile(r"[ehptwxy]\d+")
# Longer than gestation in any model organism: "E825" is E8.25 without its decimal point.
_MAX_EMBRYONIC_DAY = 300


@dataclass(frozen=True)
class ParsedTime:
    """The time in one label, before comparison with the other labels of its column."""

    start: float
    end: float  #: equal to `start` unless the label is a range
    unit: str = ""
    origin: str = ""  #: the event at time zero, such as "birth"
    context: tuple[str, str] = ("", "")  #: the text before and after the time
    prefix: str | None = None  #: the keyword before the number, such as "day"
    separator: str | None = None  #: the text between `prefix` and the number
    digits: str = ""  #: the number as written
    kind: Literal["number", "quantity", "duration", "date"] = "quantity"

    @property
    def value(self) -> float:
        """The number, or the midpoint of a range."""
        return self.start / 2 + self.end / 2

    @property
    def compatibility_key(self) -> tuple[str, ...]:
        """A key that is equal for labels that can share a time axis."""
        return ("time" if self.unit in SECONDS_PER_UNIT else self.unit, self.origin, *self.context)

    @property
    def is_unitless_zero(self) -> bool:
        """Whether this is a zero without unit or context, which is compatible with any unit."""
        return self.start == self.end == 0 and not any(self.compatibility_key)

    @property
    def is_date_or_duration(self) -> bool:
        """Whether pandas parsed the label, in which case the user did not choose `unit`."""
        return self.kind in ("date", "duration")


def parse_label(label: str) -> ParsedTime | None:
    """Parse one label. Return None unless it contains exactly one finite time."""
    # Normalization would turn superscripts and fractions into digits.
    if any(unicodedata.category(character) == "No" for character in label):
        return None
    parsed = _parse_normalized(normalize_label(label))
    return parsed if parsed and math.isfinite(parsed.value) else None


def parse_valid_labels(labels: Iterable[str]) -> dict[str, ParsedTime]:
    """Parse each label separately, omitting those for which `parse_label` returns None."""
    return {str(label): parsed for label in labels if (parsed := parse_label(label))}


def _parse_normalized(text: str) -> ParsedTime | None:
    if re.fullmatch(_FLOAT, text):
        return ParsedTime(float(text), float(text), digits=text, kind="number")
    if interval := _INTERVAL.fullmatch(text):
        return ParsedTime(float(interval[1]), float(interval[2]))
    try:
        if _DURATION.fullmatch(text):
            seconds = pd.Timedelta(text).total_seconds()
            return ParsedTime(seconds, seconds, "seconds", kind="duration")
        if _DATE.fullmatch(text):
            timestamp = pd.Timestamp(text.upper())
            seconds = timestamp.timestamp()
            context = ("", "utc" if timestamp.tzinfo else "")
            return ParsedTime(seconds, seconds, "seconds", "date", context, kind="date")
    except (ValueError, OverflowError):
        return None
    match = _find_quantity(re.sub(r"time[\s_-]point", "timepoint", text))
    return _parse_quantity(match) if match else None


def _find_quantity(text: str) -> re.Match[str] | None:
    """Return the only number in `text` that has a keyword, or None."""
    matches = [
        match
        for match in _QUANTITY.finditer(text)
        if any(match.group("prefix", "suffix", "end_suffix")) or match[0] == text
    ]
    if len(matches) > 1:
        matches = [match for match in matches if not _IDENTIFIER.fullmatch(match[0])]
    return matches[0] if len(matches) == 1 else None


def _has_ambiguous_context(match: re.Match[str], before: str, after: str) -> bool:
    """Return whether the text around a quantity could change its value or its sign."""
    if _NEGATION.search(f"{before} {after}") or re.fullmatch(r"\W+", before + after):
        return True
    # An adjacent number can be a decimal part or a replicate: "1,5h", "E8_5", "D2_1".
    if re.match(r"\W*\d", after):
        return True
    if match["prefix"] or not re.search(r"\d\W*$", before):
        return False
    # The digits of a name, as in "K562_24h" or "H9_24h", are not; those of "t0_5h" can be.
    name = re.search(r"([a-z]+)\d+-?$", before)
    return name is None or (name[1] in KEYWORDS and name[1] != "h")


def _parse_quantity(match: re.Match[str]) -> ParsedTime | None:
    before = match.string[: match.start()].strip(" _")
    after = match.string[match.end() :].strip(" _")
    if _has_ambiguous_context(match, before, after):
        return None
    # R's make.names turns "Day 06-09" into "Day.06.09".
    if match["separator"] == "." and "." in match["number"]:
        return None

    keywords = [KEYWORDS[word] for word in match.group("prefix", "suffix") if word]
    last_suffix = match["end_suffix"] or match["remainder_suffix"]
    last_unit, last_origin = KEYWORDS[last_suffix] if last_suffix else ("", "")
    units = {unit for unit, _ in keywords} - {""} or {last_unit}
    origins = {last_origin, *(origin for _, origin in keywords)} - {""} or {""}
    if len(units) > 1 or len(origins) > 1:
        return None
    unit = units.pop()
    origin = origins.pop()
    if last_unit not in ("", unit) and not {unit, last_unit} <= SECONDS_PER_UNIT.keys():
        return None

    is_negative = (match["separator"] or match["sign"] or "").endswith("-")
    start = end = -float(match["number"]) if is_negative else float(match["number"])
    if match["end"]:
        end = convert_unit(float(match["end"]), last_unit, unit)
        if end <= (abs(start) if match["separator"] == "-" else start):
            return None
    elif match["remainder"]:
        remainder = convert_unit(float(match["remainder"]), last_unit, unit)
        if is_negative or last_unit == unit or remainder >= 1:
            return None
        start = end = start + remainder
    if origin == "embryonic" and end > _MAX_EMBRYONIC_DAY:
        return None
    prefix, separator, digits = match.group("prefix", "separator", "number")
    return ParsedTime(start, end, unit, origin, (before, after), prefix, separator, digits)

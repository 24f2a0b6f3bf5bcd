"""Units of time: their spellings in labels and column names, and conversion between them."""

from __future__ import annotations

import re
import unicodedata

_SECONDS_PER_DAY = 86_400.0
SECONDS_PER_UNIT = {
    "seconds": 1.0,
    "minutes": 60.0,
    "hours": 3_600.0,
    "days": _SECONDS_PER_DAY,
    "weeks": 7 * _SECONDS_PER_DAY,
    "months": 365.25 / 12 * _SECONDS_PER_DAY,
    "years": 365.25 * _SECONDS_PER_DAY,
}
_SPELLINGS = {
    "seconds": "s sec secs second seconds",
    "minutes": "min mins minute minutes",
    "hours": "h hr hrs hour hours",
    "days": "d day days",
    "weeks": "w wk wks week weeks",
    "months": "mo mos mon mth mths month months",
    "years": "y yr yrs year years yo",
    # The remaining units are not convertible. "m" can mean minutes or months.
    "m": "m",
    "passages": "passage",
    "stages": "stage st",
    "": "t tp time timepoint age x",
}
#: Maps each keyword of a label to (unit, origin). The origin is the event at time zero.
KEYWORDS = {word: (unit, "") for unit, words in _SPELLINGS.items() for word in words.split()}
KEYWORDS |= {
    f"{unit[0]}p{event}": (unit, f"p{event}")
    for unit in ("hours", "days", "weeks")
    for event in "abcefhilst"  # hpf, dpi, wpa: post fertilization, infection, amputation, ...
}
KEYWORDS |= {f"mp{event}": ("m", f"p{event}") for event in "fi"}
KEYWORDS |= {word: ("days", word) for word in ("div", "gd", "dap", "dag", "das")}
KEYWORDS |= {word: ("hours", word) for word in ("zt", "ct", "apf", "hapf")}
KEYWORDS |= {word: ("stages", word) for word in ("cs", "hh", "ts", "nf")}
KEYWORDS |= {"e": ("days", "embryonic"), "p": ("days", "birth"), "pnd": ("days", "birth")}
KEYWORDS |= {"pcw": ("weeks", "pc"), "gw": ("weeks", "gestation")}


def normalize_label(label: str) -> str:
    """Normalize case, whitespace, dashes and Unicode compatibility characters."""
    text = re.sub("[\u2010-\u2015\u2212]", "-", unicodedata.normalize("NFKC", label))
    return " ".join(text.casefold().split())


def convert_unit(value: float, source_unit: str, target_unit: str) -> float:
    """Convert `value` if both units are convertible, and round it to 14 significant digits.

    The rounding makes equal times compare equal, whichever unit they were written in.
    """
    if source_unit != target_unit and {source_unit, target_unit} <= SECONDS_PER_UNIT.keys():
        value = value * SECONDS_PER_UNIT[source_unit] / SECONDS_PER_UNIT[target_unit]
    return float(f"{value:.14g}") + 0.0


def parse_column_unit(column_name: str) -> str:
    """Return the unit in a column name such as `day` or `time_h`, or `""` if there is none."""
    words = re.findall(r"[^\W_]+", normalize_label(column_name))
    units = {KEYWORDS.get(word, ("unknown", ""))[0] for word in words if word != "in"} - {""}
    has_unit = len(units) == 1 and units <= SECONDS_PER_UNIT.keys() and len(column_name) > 1
    return units.pop() if has_unit else ""

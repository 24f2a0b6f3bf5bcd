"""Match the user's `time_map` to the labels, apply it, and suggest one in error messages."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress

import numpy as np
import pandas as pd

from mioflow_sc._adata.time.column import format_label
from mioflow_sc._adata.time.labels import AmbiguousLabelsError, parse_labels
from mioflow_sc._adata.time.parsing import ParsedTime, parse_label, parse_valid_labels
from mioflow_sc._adata.time.units import SECONDS_PER_UNIT, convert_unit, normalize_label
from mioflow_sc._logging import logger

#: Maps a label to its time from `time_map`: a number, or text with a unit.
TimeOverrides = dict[str, float | str]


def normalize_time_map(time_map: object) -> dict[str, object]:
    """Return a mapping, a Series or None as a dict whose keys are formatted labels."""
    if time_map is None:
        return {}
    if not isinstance(time_map, Mapping | pd.Series):
        raise TypeError(
            "Expected `time_map` to be a mapping from label to time, such as {'iPSC': 0}, found "
            f"{type(time_map).__name__}."
        )
    return {format_label(key): value for key, value in time_map.items()}


def match_time_map(time_map: Mapping[str, object], labels: Sequence[str]) -> TimeOverrides:
    """Return the entry of each label that has one, ignoring case and spacing if necessary."""
    inexact_keys = {
        _normalize_key(key): key for key in reversed(list(time_map)) if key not in labels
    }
    overrides: TimeOverrides = {}
    matched_keys = set()
    for label in labels:
        key = label if label in time_map else inexact_keys.get(_normalize_key(label))
        if key is not None:
            matched_keys.add(key)
            overrides[label] = _parse_override(key, time_map[key])
    # Not an error, so that one `time_map` works for every subset of the cells.
    if unmatched := [key for key in time_map if key not in matched_keys]:
        logger.warning(
            "`time_map` has %s, which no cell has; the labels are %s.", unmatched, labels
        )
    return overrides


def _normalize_key(label: str) -> str | float:
    parsed = parse_label(label)
    return parsed.value if parsed and parsed.kind == "number" else normalize_label(label)


def _parse_override(key: str, value: object) -> float | str:
    text = format_label(value)
    parsed = parse_label(text) if pd.api.types.is_scalar(value) else None
    if parsed is None:
        raise ValueError(
            f"Expected a finite number, or text such as '8h', for {key!r} in `time_map`, "
            f"found {value!r}."
        )
    if parsed.kind == "number":
        return convert_unit(parsed.value, "", "")
    return text if parsed.unit else parse_labels([text])[0].item()


def apply_time_map(labels: Sequence[str], overrides: TimeOverrides) -> tuple[np.ndarray, str]:
    """Apply `overrides`, parse the other labels, and return (times, unit) like `parse_labels`."""
    entries = [overrides.get(label, label) for label in labels]
    texts = [entry for entry in entries if isinstance(entry, str)]
    if not texts:
        return np.array(entries), _infer_unit(dict(zip(labels, map(float, entries), strict=True)))
    values, unit = parse_labels(texts)
    times = parse_valid_labels(texts).values()
    has_unique_unit = len({time.unit for time in times if time.value != 0}) <= 1 and not any(
        time.is_date_or_duration for time in times
    )
    if not has_unique_unit and any(entry for entry in entries if not isinstance(entry, str)):
        raise AmbiguousLabelsError("the unit of the numbers in `time_map` is ambiguous")
    text_values = dict(zip(texts, values, strict=True))
    return np.array([text_values[e] if isinstance(e, str) else e for e in entries]), unit


def _find_largest_compatible_group(labels: Sequence[str]) -> dict[str, ParsedTime]:
    groups: dict[tuple[str, ...], dict[str, ParsedTime]] = defaultdict(dict)
    for label, time in parse_valid_labels(sorted(labels)).items():
        groups[time.compatibility_key][label] = time
    return max(groups.values(), key=len, default={})


def _infer_unit(values: dict[str, float]) -> str:
    """Return the only unit in which `values` equal their parsed labels within 2%, or `""`."""
    group = _find_largest_compatible_group(list(values))
    matching_units = [
        unit
        for unit in SECONDS_PER_UNIT
        if all(
            np.isclose(convert_unit(time.value, time.unit, unit), values[label], rtol=0.02, atol=0)
            for label, time in group.items()
            if time.unit in SECONDS_PER_UNIT
        )
    ]
    return matching_units[0] if len(matching_units) == 1 else ""


def suggest_time_map(labels: Sequence[str], overrides: TimeOverrides) -> str:
    """Return the source text of a `time_map`, with `...` for each time that cannot be parsed."""
    suggested: TimeOverrides = {}
    if group := list(_find_largest_compatible_group([x for x in labels if x not in overrides])):
        with suppress(AmbiguousLabelsError):
            suggested = dict(zip(group, parse_labels(group)[0].tolist(), strict=True))
    order = sorted(labels, key=lambda label: (suggested.get(label, -np.inf), label))
    literals = {
        label: repr(time) if isinstance(time, str) else format_label(time)
        for label, time in (suggested | overrides).items()
    }
    return "{" + ", ".join(f"{label!r}: {literals.get(label, '...')}" for label in order) + "}"

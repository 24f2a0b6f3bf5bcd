"""The time axis of an experiment: the mapping from the labels of an `obs` column to numbers."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from mioflow_sc._adata.time.column import format_label, read_time_column, suggest_binning
from mioflow_sc._adata.time.labels import AmbiguousLabelsError, parse_labels
from mioflow_sc._adata.time.mapping import (
    apply_time_map,
    match_time_map,
    normalize_time_map,
    suggest_time_map,
)
from mioflow_sc._adata.time.parsing import ParsedTime, parse_label, parse_valid_labels
from mioflow_sc._adata.time.units import SECONDS_PER_UNIT, normalize_label, parse_column_unit
from mioflow_sc._logging import logger

if TYPE_CHECKING:
    from anndata import AnnData

_MAX_NAME_LENGTH = 16
# A time that was cast to float32 must still match its time point.
_RELATIVE_TOLERANCE = float(np.finfo(np.float32).eps)
# A column is treated as continuous if it has this many time points and a smaller median size.
_MIN_CONTINUOUS_TIME_POINTS = 10
_MIN_MEDIAN_CELL_COUNT = 3


@dataclass(frozen=True)
class TimeAxis:
    """The mapping from the labels in `obs[key]` to numbers.

    Attributes
    ----------
    key
        The `obs` column.
    labels
        The distinct labels as text, sorted by time, shape (n_labels,).
    values
        The time of each label, shape (n_labels,). Several labels can have the same time.
    unit
        A unit such as `"days"`, or `""` if it is unknown.
    ordinal
        Whether the labels are ordered names, whose `values` are their ranks.
    """

    key: str
    labels: np.ndarray
    values: np.ndarray
    unit: str
    ordinal: bool

    @property
    def points(self) -> np.ndarray:
        """The distinct times in ascending order, shape (n_time_points,)."""
        return np.unique(self.values)

    @property
    def title(self) -> str:
        """The label of a plot's time axis."""
        if self.ordinal:
            return f"{self.key} (order only, evenly spaced)"
        return f"Time ({self.unit})" if self.unit else "Time"

    def names(self) -> list[str]:
        """Return a short tick or legend label for each of `points`."""
        names = ["/".join(_get_display_names(self.labels[self.values == p])) for p in self.points]
        if self.ordinal or all(0 < len(name) <= _MAX_NAME_LENGTH for name in names):
            return names
        rounded = [f"{point:.4g}" if abs(point) < 10 else f"{point:g}" for point in self.points]
        are_distinct = len(set(rounded)) == len(rounded)
        return rounded if are_distinct else list(map(format_label, self.points))

    def get_cell_times(self, adata: AnnData) -> np.ndarray:
        """Return each cell's time, shape (n_cells,). `adata` can have labels outside `labels`."""
        column = read_time_column(adata, self.key, known=set(self.labels))
        return np.array([self._resolve_label(label) for label in column.labels])[column.codes]

    def resolve(self, to: object) -> float:
        """Return the time of one label. A number is interpreted in `unit`, never as a label."""
        if not pd.api.types.is_scalar(to):
            raise TypeError(
                f"Expected a single time, as a number or a label of obs[{self.key!r}], found "
                f"{type(to).__name__} {to!r}. Make one call for each time."
            )
        is_number = isinstance(to, int | float | np.integer | np.floating)
        if not is_number or isinstance(to, bool | np.timedelta64):
            return self._resolve_label(format_label(to))
        time = float(format_label(to))
        if not np.isfinite(time):
            raise ValueError(f"Expected a finite time or a label, found {time}.")
        return self._round_to_time_point(time)

    def _resolve_label(self, label: str) -> float:
        if len(exact := self.values[self.labels == label]):
            return float(exact[0])
        is_match = [normalize_label(known) == normalize_label(label) for known in self.labels]
        if len(values := np.unique(self.values[is_match])) == 1:
            return float(values[0])
        if not self.ordinal and (parsed := parse_label(label)):
            with suppress(AmbiguousLabelsError):
                return self._round_to_time_point(self._parse_new_label(label, parsed))
        mapping = dict(zip(map(str, self.labels), self.values.tolist(), strict=True))
        raise ValueError(
            f"Cannot place {label!r} on the time axis of obs[{self.key!r}], which is {mapping}"
            f"{f' in {self.unit}' if self.unit else ''}. Use one of these labels, or fit again "
            "with a `time_map` that includes the new one."
        )

    def _parse_new_label(self, label: str, parsed: ParsedTime) -> float:
        """Parse a label outside `labels`, unless `time_map` overrode the labels of its form."""
        references = self._find_reference_labels(label, parsed)
        # Dates, the separator in "Day-2" and the digits in "E95" depend on the other labels.
        needs_context = parsed.origin in ("date", "embryonic") or parsed.separator in ("-", ".")
        if references:
            values, _ = parse_labels(references + [label] * needs_context, self.unit)
            stored = np.array([self.values[self.labels == known][0] for known in references])
            if parsed.kind == "date":
                values += stored[0] - values[0]
            if np.abs(values[: len(stored)] - stored).max() > 1e-9 * np.ptp(self.values):
                raise AmbiguousLabelsError(label)
            if needs_context:
                return float(values[-1])
        return parse_labels([label], self.unit)[0].item()

    def _find_reference_labels(self, label: str, parsed: ParsedTime) -> list[str]:
        """Return the members of `labels` that define the unit and the origin of a new label."""
        known = parse_valid_labels(self.labels)
        is_convertible = {parsed.unit, self.unit} <= SECONDS_PER_UNIT.keys()
        compatible = [
            text for text in known if known[text].compatibility_key == parsed.compatibility_key
        ]
        only_zeros = all(known[text].is_unitless_zero for text in compatible)
        if compatible and (len(compatible) == len(known) or not only_zeros):
            if is_convertible or parsed.unit in ("", self.unit):
                return compatible
        # A label without origin or context, such as "3" or "36h", inherits those of the axis.
        elif not parsed.origin and not any(parsed.context):
            times = known.values()
            if parsed.unit:
                if is_convertible and not any(t.origin in ("date", "embryonic") for t in times):
                    return list(known)
            elif {time.unit for time in times if time.value != 0} == {self.unit}:
                return list(known)
        raise AmbiguousLabelsError(label)

    def _round_to_time_point(self, time: float) -> float:
        nearest = self.values[np.abs(self.values - time).argmin()]
        min_step = np.diff(self.points).min(initial=np.inf)
        tolerance = min(_RELATIVE_TOLERANCE * abs(nearest), 1e-4 * min_step)
        return float(nearest) if abs(nearest - time) <= tolerance else time


def _get_display_names(labels: Iterable[str]) -> list[str]:
    """Return one label of each form. Numbers are omitted, as `time_map` can override them."""
    names: dict[object, str] = {}
    for label in labels:
        parsed = parse_label(label)
        if parsed is None or parsed.kind not in ("number", "duration"):
            key = parsed.compatibility_key if parsed else normalize_label(label)
            names.setdefault(key, " ".join(label.split()))
    return list(names.values())


def read_time_axis(
    adata: AnnData, time_key: str, time_map: Mapping[Any, Any] | None = None
) -> TimeAxis:
    """Parse the labels in `obs[time_key]` into a time axis.

    Parameters
    ----------
    adata
        The cells. They are not modified.
    time_key
        A column of numbers, labels such as `D2`, durations, dates or ordered names.
    time_map
        Times for some or all labels: numbers, or text with a unit such as `"8h"`.

    Returns
    -------
    The axis, with at least two time points.
    """
    entries = normalize_time_map(time_map)
    column = read_time_column(adata, time_key, known=entries.keys())
    labels = column.labels
    overrides = match_time_map(entries, labels)
    uses_category_order = column.ordered and not overrides
    # One parsable label among names is treated as a name; two have a spacing that ranks would lose.
    ordinal = uses_category_order and len(parse_valid_labels(labels)) < min(2, len(labels))
    if ordinal or len(labels) <= 1:
        values = np.arange(len(labels), dtype=np.float64)
        unit = ""
    else:
        try:
            values, unit = apply_time_map(labels, overrides)
        except AmbiguousLabelsError as error:
            raise ValueError(
                f"Cannot read obs[{time_key!r}] as times: {error}. Give each label its time, as "
                "a number or as text such as '8h', and check the suggested numbers:\n"
                f"    time_map={suggest_time_map(labels, overrides)}"
            ) from None
    if len(np.unique(values)) < 2:
        raise ValueError(
            f"Expected at least two time points in obs[{time_key!r}], found only {labels}. "
            "Pass the column of sampling times as `time_key`, or bin a pseudotime with "
            "`adata.obs['time_bin'] = pd.cut(adata.obs['pseudotime'], 6)`."
        )
    _check_discrete(adata, time_key, values, column.codes)
    if not (unit or ordinal or parse_valid_labels(overrides) or len(overrides) == len(labels)):
        unit = parse_column_unit(time_key)

    order = np.lexsort((np.array(labels), values))
    axis = TimeAxis(time_key, np.array(labels, dtype=object)[order], values[order], unit, ordinal)
    _log_axis(axis, is_reordered=uses_category_order and bool((np.diff(values) < 0).any()))
    return axis


def _check_discrete(adata: AnnData, time_key: str, values: np.ndarray, codes: np.ndarray) -> None:
    """Reject a column with about one time per cell. `values[codes]` are the cells' times."""
    time_points, point_indices = np.unique(values, return_inverse=True)
    if len(time_points) < _MIN_CONTINUOUS_TIME_POINTS:
        return
    median_count = np.median(np.bincount(point_indices, np.bincount(codes)))
    if median_count < _MIN_MEDIAN_CELL_COUNT:
        raise ValueError(
            f"Expected discrete sampling times in obs[{time_key!r}], found {len(time_points)} "
            f"distinct times among {len(codes):,} cells (median cell count {median_count:g}, "
            f"minimum {_MIN_MEDIAN_CELL_COUNT}). {suggest_binning(adata, time_key)}"
        )


def _log_axis(axis: TimeAxis, *, is_reordered: bool) -> None:
    if axis.ordinal:
        logger.warning(
            "obs[%r] holds names, so they are evenly spaced in the order of its categories: %s. "
            "Pass `time_map` to give their real times.",
            axis.key,
            " < ".join(axis.labels),
        )
        return
    pairs = zip(axis.labels, axis.values, strict=True)
    mapping = ", ".join(f"{label} = {value:g}" for label, value in pairs)
    logger.info("Read obs[%r] as %s: %s.", axis.key, axis.unit or "times", mapping)
    if is_reordered:
        logger.warning(
            "The categories of obs[%r] are not in the order of their numbers, which were used: "
            "%s. Pass `time_map` if that is wrong.",
            axis.key,
            mapping,
        )

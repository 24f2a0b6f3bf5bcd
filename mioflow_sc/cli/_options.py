"""The analysis options of `mioflow-sc run`."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class RunOptions:
    """One field for each flag that affects the result. `_app.run_command` documents them."""

    time_key: str
    time_map: dict[str, str] | None
    use_rep: str | None
    layer: str | None
    condition_key: str | None
    baseline: str | None
    sample_key: str | None
    groupby: str | None
    arm: str | None
    growth: bool
    growth_prior: str | None
    n_refits: int
    seed: int
    device: str


def format_flag(field_name: str) -> str:
    """Return the flag of a field of `RunOptions`, such as `--time-key` for `time_key`."""
    return "--" + field_name.replace("_", "-")


def parse_time_map(entries: Iterable[str]) -> dict[str, str]:
    """Parse `LABEL=TIME` entries. A label can contain `=`; `tl.mioflow` parses the times."""
    time_map: dict[str, str] = {}
    for entry in entries:
        label, separator, time = entry.rpartition("=")
        if not separator or not time:
            raise ValueError(f"Expected --time-map LABEL=TIME, such as iPSC=0, found {entry!r}.")
        if time_map.setdefault(label, time) != time:
            raise ValueError(
                f"Expected one --time-map entry for {label!r}, found {time_map[label]!r} and "
                f"{time!r}."
            )
    return time_map

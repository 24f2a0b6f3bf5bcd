"""Look-ups by name, with errors that show what is there."""

from __future__ import annotations

from collections.abc import Iterable
from difflib import get_close_matches

import numpy as np
import pandas as pd

MAX_LISTED = 12


def format_names(names: Iterable[object]) -> str:
    """Return a few names, quoted, for a message."""
    quoted = [repr(str(name)) for name in names]
    more = f" and {len(quoted) - MAX_LISTED:,} more" if len(quoted) > MAX_LISTED else ""
    return ", ".join(quoted[:MAX_LISTED]) + more if quoted else "nothing"


def make_key_error(
    name: object, present: Iterable[object], location: str, hint: str = ""
) -> KeyError:
    """Return a KeyError that lists the names in `location` and suggests the nearest match."""
    folded = {str(item).casefold(): str(item) for item in present}
    near = get_close_matches(str(name).casefold(), folded, n=1, cutoff=0.75)
    suggestion = f" Did you mean {folded[near[0]]!r}?" if near else ""
    listed = format_names(folded.values())
    return KeyError(
        f"{name!r} is not in {location}, which holds {listed}.{suggestion} {hint}".strip()
    )


def get_indices(
    names: Iterable[str],
    index: pd.Index,
    location: str,
    duplicate_hint: str,
    missing_hint: str = "",
) -> np.ndarray:
    """Return the position of each name in `index`. Only a requested duplicate is an error."""
    requested = pd.Index(list(names))
    indices = np.flatnonzero(index.isin(requested))
    matches = index[indices]
    if len(absent := requested[~requested.isin(matches)]):
        # Near matches among millions of barcodes are slow to find and uninformative.
        raise make_key_error(absent[0], index[:100_000], location, missing_hint)
    if matches.has_duplicates:
        duplicate = matches[matches.duplicated()][0]
        raise ValueError(f"{duplicate!r} is in {location} more than once. {duplicate_hint}")
    return indices[matches.get_indexer(requested)]

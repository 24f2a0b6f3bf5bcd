"""The package's logger and progress bars."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TextIO

from tqdm.auto import tqdm

logger = logging.getLogger("scverse.mioflow_sc")


@contextmanager
def log_to_stream(level: int, stream: TextIO) -> Iterator[None]:
    """Log at `level` to `stream` inside the context.

    The user's `logging` configuration takes precedence: a level set on `logger` is kept, and
    `stream` is not used if a handler would already receive the records.
    """
    if logger.level != logging.NOTSET:
        yield
        return
    handler = logging.NullHandler() if logger.hasHandlers() else logging.StreamHandler(stream)
    logger.setLevel(level)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(logging.NOTSET)


def create_progress_bar(total: int, description: str, *, show: bool) -> tqdm:
    """Return a progress bar that is displayed after a delay of 0.5 s."""
    return tqdm(total=total, desc=description, disable=not show, delay=0.5, leave=False)

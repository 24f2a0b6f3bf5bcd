"""One-line errors and warnings for stderr and the report."""

from __future__ import annotations

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import typer

from mioflow_sc._logging import logger


def format_error(error: Exception) -> str:
    """Return the message on one line, with the exception type unless it is an input error."""
    # str() of a KeyError adds quotes and escapes.
    message = error.args[0] if isinstance(error, KeyError) and error.args else error
    is_input_error = isinstance(error, ValueError | KeyError | TypeError | OSError)
    text = _join_lines(message if is_input_error else f"{type(error).__name__}: {message}")
    if "time_map" in text:
        text += " (Pass each entry of time_map as --time-map LABEL=TIME.)"
    return text


def _join_lines(message: object) -> str:
    return " ".join(line.strip() for line in str(message).splitlines())


class _WarningCollector(logging.Handler):
    """Prints each distinct warning once, and keeps it in `messages`."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.messages: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        self.add_message(record.getMessage())

    def add_message(self, message: object, *_: object) -> None:
        text = _join_lines(message)
        if text not in self.messages:
            self.messages.append(text)
            typer.echo(f"Warning: {text}", err=True)


@contextmanager
def collect_warnings() -> Iterator[list[str]]:
    """Yield a list that receives Python warnings and the warnings of the package's logger."""
    collector = _WarningCollector()
    with warnings.catch_warnings():
        warnings.simplefilter("default", UserWarning)
        # API changes in the libraries do not concern the user of a command.
        warnings.simplefilter("ignore", FutureWarning)
        warnings.showwarning = collector.add_message  # type: ignore[assignment]
        logger.addHandler(collector)
        try:
            yield collector.messages
        finally:
            logger.removeHandler(collector)

"""Reference counting for context managers that change process-wide settings."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from threading import Lock


class SharedContext:
    """Enter `create_context()` for the first of overlapping users, and exit it after the last.

    Without the count, a thread that finishes would restore a process-wide setting on which
    another thread still depends.
    """

    def __init__(self, create_context: Callable[[], AbstractContextManager]) -> None:
        self._create_context = create_context
        self._lock = Lock()
        self._stack = ExitStack()
        self._user_count = 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._user_count:
                self._stack.enter_context(self._create_context())
            self._user_count += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._user_count -= 1
            if not self._user_count:
                self._stack.close()

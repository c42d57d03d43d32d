"""Timing the parts of a batch in the very code that makes it."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar

Part = tuple[str, str]  # a kind, such as "encoder", and a name

_UNTIMED = nullcontext()
_running: ContextVar[Stopwatch | None] = ContextVar("stopwatch", default=None)


class Stopwatch:
    """One thread's seconds by part. A part's time leaves out that of the parts within it."""

    def __init__(self) -> None:
        self.seconds: defaultdict[Part, float] = defaultdict(float)
        self._open: list[Part] = []
        self._since = 0.0

    @contextmanager
    def running(self) -> Iterator[None]:
        token = _running.set(self)
        try:
            yield
        finally:
            _running.reset(token)

    @contextmanager
    def lap(self, part: Part) -> Iterator[None]:
        self._charge()
        self._open.append(part)
        try:
            yield
        finally:
            self._charge()
            self._open.pop()

    def _charge(self) -> None:
        now = time.perf_counter()
        if self._open:
            self.seconds[self._open[-1]] += now - self._since
        self._since = now


def timed(kind: str, name: str) -> AbstractContextManager[None]:
    """Count a block towards that part, if a stopwatch runs in this thread."""
    stopwatch = _running.get()
    return _UNTIMED if stopwatch is None else stopwatch.lap((kind, name))

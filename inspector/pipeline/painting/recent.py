"""Pictures that were decoded lately, so that a mosaic or a tile need not decode them again."""

from __future__ import annotations

import threading
from collections.abc import Callable, Hashable

from inspector.structures.arrays import Array

MAX_BYTES = 1 << 30


class _Entry:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.picture: Array | None = None


class RecentPictures:
    """A cache of pictures. Each is a pure function of its key, so caching never changes a sample.

    The oldest picture goes first, even if it was just used, since a mosaic can borrow only the most
    recent images.
    """

    def __init__(self, count: int) -> None:
        self._count, self._bytes = count, 0
        self._entries: dict[Hashable, _Entry] = {}
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[type[RecentPictures], tuple[int]]:
        return RecentPictures, (self._count,)  # each process has its own

    def get(self, key: Hashable, make: Callable[[], Array]) -> Array:
        """The read-only picture for `key`. If another thread is making it, this one waits."""
        with self._lock:
            entry = self._entries.setdefault(key, _Entry())
        with entry.lock:
            if entry.picture is None:
                picture = make().view()
                picture.flags.writeable = False
                self._keep(key, entry, picture)
                return picture
            return entry.picture

    def clear(self) -> None:
        with self._lock:
            self._entries, self._bytes = {}, 0

    def _keep(self, key: Hashable, entry: _Entry, picture: Array) -> None:
        with self._lock:
            entry.picture = picture
            self._bytes += picture.nbytes * (self._entries.get(key) is entry)
            while len(self._entries) > (1 if self._bytes > MAX_BYTES else self._count):
                oldest = self._entries.pop(next(iter(self._entries))).picture
                self._bytes -= 0 if oldest is None else oldest.nbytes

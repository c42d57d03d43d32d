"""Files in the user's cache folder. Losing one, or failing to write one, costs only time."""

from __future__ import annotations

import math
import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import platformdirs

_ABANDONED_AFTER_S = 3600  # a draft that is so old was left by a killed process


def cache_home() -> Path:
    """Inspector's cache folder: `$INSPECTOR_CACHE`, or else the system's usual place."""
    chosen = os.environ.get("INSPECTOR_CACHE")
    return Path(chosen or platformdirs.user_cache_path("inspector")).absolute()


@dataclass(frozen=True)
class DiskCache:
    """One folder of entries. Past either limit, those that were used longest ago are removed."""

    name: str
    suffix: str
    max_entries: int
    max_bytes: float = math.inf

    @property
    def folder(self) -> Path:
        return cache_home() / self.name

    def path(self, key: str) -> Path:
        """Where the entry of this key is, if it exists."""
        return self.folder / f"{key}{self.suffix}"

    def mark_used(self, key: str) -> None:
        with suppress(OSError):
            os.utime(self.path(key))

    @contextmanager
    def storing(self, key: str) -> Iterator[BinaryIO]:
        """A file that becomes the entry once all of it is written. Raises OSError if it cannot."""
        self.folder.mkdir(parents=True, exist_ok=True)
        handle, draft = tempfile.mkstemp(".draft", dir=self.folder)
        try:
            os.close(handle)
            with Path(draft).open("wb") as stream:
                yield stream
            Path(draft).replace(self.path(key))
        finally:
            Path(draft).unlink(missing_ok=True)
        with suppress(OSError):  # another process may be pruning too
            self._prune()

    def _prune(self) -> None:
        for draft in self.folder.glob("*.draft"):
            if time.time() - draft.stat().st_mtime > _ABANDONED_AFTER_S:
                draft.unlink()
        entries = [(path.stat(), path) for path in self.folder.glob(f"*{self.suffix}")]
        entries.sort(key=lambda entry: -entry[0].st_mtime)
        total = 0
        for rank, (status, path) in enumerate(entries):
            total += status.st_size
            if rank and (rank >= self.max_entries or total > self.max_bytes):
                path.unlink()

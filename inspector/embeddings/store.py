"""The disk cache of one model's features, in which everything belongs to some picture."""

from __future__ import annotations

import hashlib
import sqlite3
import time
from collections.abc import Iterable, Mapping
from pathlib import Path

from inspector.common.disk_cache import cache_home

MOST_PICTURES = 30_000  # about 10 GB with the default model

_VERSION = 1  # rises whenever the same picture would get other features
_IN_USE_S = 24 * 3600  # a picture that was used since may belong to a run that is still going
_LOCK_PATIENCE_S = 60  # another process may be writing to the same cache
_SCHEMA = """
PRAGMA auto_vacuum = FULL;
CREATE TABLE IF NOT EXISTS features (picture BLOB, name BLOB, value BLOB, UNIQUE (picture, name));
CREATE TABLE IF NOT EXISTS uses (picture BLOB PRIMARY KEY, time REAL);
"""

Key = tuple[bytes, bytes]  # a picture's digest, and the name of one of its features


def store_folder() -> Path:
    return cache_home() / "features"


class FeatureStore:
    """The cache for a model's identity or, where that cannot be written, a temporary file."""

    def __init__(self, model: str) -> None:
        name = hashlib.sha256(f"{_VERSION} {model}".encode()).hexdigest()[:16]
        try:
            store_folder().mkdir(parents=True, exist_ok=True)
            self._database = sqlite3.connect(store_folder() / f"{name}.db", _LOCK_PATIENCE_S)
            self._database.executescript(_SCHEMA)
        except (OSError, sqlite3.Error):
            self._database = sqlite3.connect("")
            self._database.executescript(_SCHEMA)

    def close(self) -> None:
        self._database.close()

    def __contains__(self, key: Key) -> bool:
        query = "SELECT 1 FROM features WHERE picture = ? AND name = ?"
        return self._database.execute(query, key).fetchone() is not None

    def __getitem__(self, key: Key) -> bytes:
        query = "SELECT value FROM features WHERE picture = ? AND name = ?"
        return bytes(self._database.execute(query, key).fetchone()[0])

    def update(self, entries: Mapping[Key, bytes]) -> None:
        """Store all the entries, or none of them if the process is stopped."""
        rows = ((*key, value) for key, value in entries.items())
        with self._database:
            self._database.executemany("REPLACE INTO features VALUES (?, ?, ?)", rows)

    def reserve(self, pictures: Iterable[bytes]) -> None:
        """Mark these pictures as in use, and make room by removing those that were idle longest."""
        now = time.time()
        beyond_the_limit = "SELECT * FROM uses ORDER BY time DESC LIMIT -1 OFFSET ?"
        idle = f"SELECT picture FROM ({beyond_the_limit}) WHERE time < ?"
        with self._database as database:
            database.executemany("REPLACE INTO uses VALUES (?, ?)", ((p, now) for p in pictures))
            removed = database.execute(idle, (MOST_PICTURES, now - _IN_USE_S)).fetchall()
            database.executemany("DELETE FROM features WHERE picture = ?", removed)
            database.executemany("DELETE FROM uses WHERE picture = ?", removed)

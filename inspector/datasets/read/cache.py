"""Datasets that were read before, as memory-mapped files in the user's cache folder.

An entry is four Arrow streams, a MessagePack summary, and a trailer with a checksum of it all.
It is written under another name and then renamed, so a reader never sees half of one.
"""

from __future__ import annotations

import hashlib
import os
import struct
import tempfile
import time
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib import resources
from pathlib import Path

import msgspec
import platformdirs
import pyarrow as pa

from inspector.common.errors import DatasetError
from inspector.datasets.files import Facts, Files
from inspector.datasets.read.reading import Request
from inspector.datasets.schema import DOCUMENTS, FINDINGS, IMAGES, OBJECTS, Schema
from inspector.datasets.tables import Tables
from inspector.structures.skeleton import Skeleton

MAX_ENTRIES = 200
MAX_BYTES = 10 * 2**30

_TRAILER = struct.Struct("<QI")  # where the summary starts, and the CRC-32 of all before this
_ABANDONED_AFTER_S = 3600

Reader = Callable[[Request, Files], Tables]


_TABLES = {"images": IMAGES, "objects": OBJECTS, "findings": FINDINGS, "documents": DOCUMENTS}


class _Contents(msgspec.Struct):
    format: str
    class_names: tuple[str, ...]
    class_ids: dict[str, str]
    strays: tuple[str, ...]
    other_files: tuple[str, ...]
    skeletons: dict[str, Skeleton]
    background: str
    streams: dict[str, tuple[int, int]]  # where each table starts, and its number of rows
    facts: Facts


_PLAIN = [name for name in _Contents.__struct_fields__ if name not in ("streams", "facts")]


@dataclass(frozen=True)
class Entry:
    """A dataset's place in the cache. It pickles small, and another process maps the same file."""

    path: Path
    trailer: bytes
    request: Request
    read: Reader
    facts_digest: bytes

    def is_stored(self) -> bool:
        with suppress(OSError), self.path.open("rb") as stream:
            stream.seek(-_TRAILER.size, os.SEEK_END)
            return stream.read() == self.trailer
        return False

    def reload(self) -> Tables:
        """The very same tables: from the cache or, if they have left it, from unchanged files."""
        if (stored := _load(self.path)) and _digest(stored[1]) == self.facts_digest:
            return stored[0]
        files = Files(self.request.root)
        tables = self.read(self.request, files)
        if _digest(files.facts) != self.facts_digest:
            raise DatasetError(
                f"{self.request.path} has changed since it was opened; open it again"
            )
        return tables


def cache_folder() -> Path:
    chosen = os.environ.get("INSPECTOR_CACHE")
    return Path(chosen or platformdirs.user_cache_path("inspector")).absolute() / "datasets"


def fetch(request: Request, read: Reader) -> tuple[Tables, Entry | None, Facts]:
    """The cached tables if no file has changed, or else what `read` gives, stored if possible."""
    name = hashlib.sha256(ascii((request, _code_version())).encode()).hexdigest()
    path = cache_folder() / f"{name[:32]}.dataset"
    stored = _load(path)
    if stored and Files(request.root).confirm(stored[1]):
        tables, facts, trailer = stored
        with suppress(OSError):
            os.utime(path)  # so that `_prune` sees it as recently used
    else:
        files = Files(request.root)
        tables, facts = read(request, files), files.facts
        try:
            trailer = _store(path, tables, facts)
        except (OSError, UnicodeError):  # a full or read-only cache only costs time
            return tables, None, facts
    return tables, Entry(path, trailer, request, read, _digest(facts)), facts


@cache
def _code_version() -> int:
    """Changes with the package's source, so that no entry outlives the code that wrote it."""
    package = Path(str(resources.files(__name__.partition(".")[0])))
    return sum(path.stat().st_mtime_ns for path in package.rglob("*.py"))


def _digest(facts: Facts) -> bytes:
    """Stands for the files that were read, as they were then."""
    written = [(path, *stamp[:2]) for path, stamp in facts.stamps.items()]
    names = [(folder, digest) for folder, _, _, digest in facts.listings]
    return hashlib.sha256(msgspec.msgpack.encode((written, names))).digest()


def _load(path: Path) -> tuple[Tables, Facts, bytes] | None:
    try:
        with pa.memory_map(str(path)) as mapped:
            content = mapped.read_buffer()
        body, trailer = content[: -_TRAILER.size], content[-_TRAILER.size :].to_pybytes()
        summary_start, checksum = _TRAILER.unpack(trailer)
        if zlib.crc32(body) != checksum:
            return None
        summary = msgspec.msgpack.decode(body[summary_start:], type=_Contents)
        parts = {
            name: _TABLES[name].table(rows, **_read_columns(body[start:]))
            for name, (start, rows) in summary.streams.items()
        }
    except (OSError, ValueError, IndexError, OverflowError, struct.error, pa.ArrowException):
        return None
    tables = Tables(**parts, **{name: getattr(summary, name) for name in _PLAIN})
    return tables, summary.facts, trailer


def _read_columns(stream: pa.Buffer) -> dict[str, pa.ChunkedArray]:
    table = pa.ipc.open_stream(stream).read_all()
    return dict(zip(table.column_names, table.columns, strict=True))


def _without_blank_columns(table: pa.Table, schema: Schema) -> pa.Table:
    """So that a field costs nothing in the datasets that do not use it."""
    optional = [name for name, field in schema.items() if field.default in ("", b"", None)]
    return table.drop_columns([name for name in optional if not schema.is_set(table, name).any()])


def _store(path: Path, tables: Tables, facts: Facts) -> bytes:
    """Write an entry and return its trailer."""
    path.parent.mkdir(parents=True, exist_ok=True)
    handle, draft = tempfile.mkstemp(".draft", dir=path.parent)
    try:
        with os.fdopen(handle, "wb") as stream:
            streams = {}
            for name, schema in _TABLES.items():
                table = _without_blank_columns(getattr(tables, name), schema)
                streams[name] = stream.tell(), len(getattr(tables, name))
                with pa.ipc.new_stream(stream, table.schema) as writer:
                    writer.write_table(table.combine_chunks())
            summary_start = stream.tell()
            plain = {name: getattr(tables, name) for name in _PLAIN}
            summary = _Contents(**plain, streams=streams, facts=facts)
            stream.write(msgspec.msgpack.encode(summary))
            stream.flush()
            with pa.memory_map(draft) as written:
                trailer = _TRAILER.pack(summary_start, zlib.crc32(written.read_buffer()))
            stream.write(trailer)
        Path(draft).replace(path)
    finally:
        Path(draft).unlink(missing_ok=True)
    with suppress(OSError):  # another process may be pruning too
        _prune(path.parent)
    return trailer


def _prune(folder: Path) -> None:
    """Remove drafts that a killed process left, and the entries used longest ago."""
    for draft in folder.glob("*.draft"):
        if time.time() - draft.stat().st_mtime > _ABANDONED_AFTER_S:
            draft.unlink()
    entries = [(path.stat(), path) for path in folder.glob("*.dataset")]
    total = 0
    for rank, (status, path) in enumerate(sorted(entries, key=lambda entry: -entry[0].st_mtime)):
        total += status.st_size
        if rank and (rank >= MAX_ENTRIES or total > MAX_BYTES):
            path.unlink()

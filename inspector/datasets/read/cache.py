"""Datasets that were read before, as memory-mapped files in the user's cache folder.

An entry is four Arrow streams, a MessagePack summary, and a trailer with a checksum of it all.
"""

from __future__ import annotations

import hashlib
import os
import struct
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib import resources
from pathlib import Path

import msgspec
import pyarrow as pa

from inspector.common.disk_cache import DiskCache
from inspector.common.errors import DatasetError
from inspector.datasets.files import Facts, Files
from inspector.datasets.read.reading import Request
from inspector.datasets.schema import DOCUMENTS, FINDINGS, IMAGES, OBJECTS, Schema
from inspector.datasets.tables import Tables
from inspector.structures.skeleton import Skeleton

DATASETS = DiskCache("datasets", ".dataset", max_entries=200, max_bytes=10 * 2**30)

_TRAILER = struct.Struct("<QI")  # where the summary starts, and the CRC-32 of all before this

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


def fetch(request: Request, read: Reader) -> tuple[Tables, Entry | None, Facts]:
    """The cached tables if no file has changed, or else what `read` gives, stored if possible."""
    key = hashlib.sha256(ascii((request, _code_version())).encode()).hexdigest()[:32]
    path = DATASETS.path(key)
    stored = _load(path)
    if stored and Files(request.root).confirm(stored[1]):
        tables, facts, trailer = stored
        DATASETS.mark_used(key)
    else:
        files = Files(request.root)
        tables, facts = read(request, files), files.facts
        try:
            trailer = _store(key, tables, facts)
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
    """Drop the columns that no row sets, so that an unused field costs nothing."""
    optional = [name for name, field in schema.items() if field.default in ("", b"", None)]
    return table.drop_columns([name for name in optional if not schema.is_set(table, name).any()])


def _store(key: str, tables: Tables, facts: Facts) -> bytes:
    """Write an entry and return its trailer."""
    with DATASETS.storing(key) as stream:
        streams = {}
        for name, schema in _TABLES.items():
            table = _without_blank_columns(getattr(tables, name), schema)
            streams[name] = stream.tell(), len(getattr(tables, name))
            with pa.ipc.new_stream(stream, table.schema) as writer:
                writer.write_table(table.combine_chunks())
        summary_start = stream.tell()
        plain = {name: getattr(tables, name) for name in _PLAIN}
        stream.write(msgspec.msgpack.encode(_Contents(**plain, streams=streams, facts=facts)))
        stream.flush()
        with pa.memory_map(stream.name) as written:
            trailer = _TRAILER.pack(summary_start, zlib.crc32(written.read_buffer()))
        stream.write(trailer)
    return trailer

"""Reads MindRecord's labels once through MindSpore, and its images later by their offsets."""

from __future__ import annotations

import importlib
import mmap
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from inspector.common.errors import DatasetError, ImageError
from inspector.datasets.files import Files
from inspector.datasets.read.reading import Reading
from inspector.datasets.tables import Tables
from inspector.structures.images import read_header

SCHEMA = {"image": {"type": "bytes"}, "annotation": {"type": "int32", "shape": [-1, 5]}}
CLASSES_FILE = "classes.json"  # ours, since the format has no place for names
# The first shard of a set, under each width of numbering, and any shard's index.
SUFFIXES = (".mindrecord", ".mindrecord0", ".mindrecord00", ".mindrecord000", ".db")

_NAME = re.compile(r".*\.mindrecord\d*(\.db)?")
_PREFIX = 8  # bytes of the length that stands before the header, and before each image
_LARGEST_PART = 2**28


class _ShardHeader(msgspec.Struct):
    shard_addresses: list[str]


def mindrecord_module() -> Any:
    try:
        return importlib.import_module("mindspore.mindrecord")
    except ImportError as error:
        raise DatasetError("MindRecord needs MindSpore; install the `mindspore` extra") from error


def recognises(path: Path, head: str) -> bool:
    return bool(_NAME.fullmatch(path.name))


def read(reading: Reading, labels: list[Path]) -> Tables:
    """Read all the shards of each set.

    As in MindSpore, opening any one file opens its whole set.
    """
    files = reading.files
    shards: dict[Path, None] = {}
    for path in labels:
        if (shard := path.with_name(path.name.removesuffix(".db"))) not in shards:
            shards |= dict.fromkeys(_members(files, shard))
    names = _class_names(reading, labels[0].with_name(CLASSES_FILE))
    reading.classes.update({name: n for n, name in enumerate(dict.fromkeys(names.values()))})
    for shard in shards:
        _members(files, shard)  # MindSpore gets no file whose header is damaged
        for number, (offset, record) in enumerate(_records(files, shard)):
            try:
                size = read_header(record["image"])[:2]
            except ImageError:
                size = 0, 0
            image = reading.add_image(
                f"{shard}/{number}.jpg",
                *size,
                split=reading.split_of(shard),
                label_file=shard,
                key=offset,
            )
            for *box, label in record["annotation"].reshape(-1, 5).tolist():
                with reading.record(shard, number, image):
                    reading.add_object(image, names.get(label, str(label)), box, place=number)
    return reading.tables()


def fetch(files: Files, shard: str, key: int, part: str) -> bytes:
    """Read one image without MindSpore.

    `key` is the offset of the length that precedes the image.
    """
    with files.open(shard) as stream:
        stream.seek(key)
        length = int.from_bytes(stream.read(_PREFIX), "big")
        if len(content := stream.read(min(length, _LARGEST_PART))) != length:
            raise DatasetError(f"{shard} is cut off or has changed since it was opened")
    return content


def _members(files: Files, shard: Path) -> list[Path]:
    """The shards of the set that this shard belongs to, from its header."""
    with files.open(shard) as stream:
        length = int.from_bytes(stream.read(_PREFIX), "little")
        try:
            header = msgspec.json.decode(stream.read(min(length, _LARGEST_PART)), type=_ShardHeader)
        except ValueError as error:
            raise DatasetError(f"{shard} is not MindRecord, or its header is damaged") from error
    return [shard.parent / Path(address).name for address in header.shard_addresses]


def _class_names(reading: Reading, file: Path) -> dict[int, str]:
    """The class names by number. Class 0 is the background, even if the list lacks it."""
    names = list(reading.request.class_names or ())
    if not names and reading.files.is_file(file):
        try:
            names = msgspec.json.decode(reading.files.text(file), type=list[str])
        except ValueError as error:
            raise DatasetError(f"{file} is not a JSON list of names: {error}") from error
    return dict(enumerate(names[1:] if names[:1] == ["background"] else names, 1))


def _records(files: Files, shard: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yield the offset of each record's image, and the record. MindSpore cannot seek to one later.

    This uses `FileReader`, since `MindDataset` makes up numbers for an empty annotation.
    """
    files.open(f"{shard}.db").close()
    with files.open(shard) as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as raw:
        try:
            reader = mindrecord_module().FileReader([str(shard)], num_consumer=1)
            try:
                if any(reader.schema().get(field) != kind for field, kind in SCHEMA.items()):
                    raise DatasetError(f"{shard} does not have the fields {SCHEMA}")
                offset = count = 0
                for count, record in enumerate(reader.get_next(), 1):
                    stored = len(record["image"]).to_bytes(_PREFIX, "big") + record["image"]
                    if (offset := raw.find(stored, offset)) < 0:
                        raise DatasetError(f"{shard} is cut off or encrypted at record {count - 1}")
                    yield offset, record
                if count != reader.len():
                    raise DatasetError(f"{shard} is cut off at record {count} of {reader.len()}")
            finally:
                reader.close()
        except RuntimeError as error:
            cause = " ".join(str(error).split())
            raise DatasetError(f"{shard} is cut off or damaged: {cause}") from error

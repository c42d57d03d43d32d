"""Create ML: a JSON list of images, in which each box is given by its centre and its sides."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

import msgspec

from inspector.datasets.errors import RecordError
from inspector.datasets.read.reading import Reading
from inspector.datasets.read.records import ImageRecord, Size, other_keys, read_listed, typed_record
from inspector.datasets.tables import Tables

_IMAGE = re.compile(r'"(?:image|imagefilename|imageFilename)"\s*:\s*"')
_OBJECTS = re.compile(r'"annotations?"\s*:\s*\[\s*(?:\]|\{[^\[\]]{0,400}?"coordinates")')
_NAME_KEYS = ("image", "imagefilename", "imageFilename")
_OBJECT_KEYS = ("annotations", "annotation")


class _Box(msgspec.Struct):
    x: float
    y: float
    width: float
    height: float


class _Object(msgspec.Struct):
    label: str | int
    coordinates: _Box


def recognises(path: Path, head: str) -> bool:
    return head.lstrip().startswith("[") and bool(_IMAGE.search(head) and _OBJECTS.search(head))


def read(reading: Reading, labels: list[Path]) -> Tables:
    return read_listed(reading, labels, _image, _object)


def _image(record: Any) -> ImageRecord:
    record = typed_record(record, dict[str, Any])
    name, objects = (
        next(filter(None, map(record.get, keys)), None) for keys in (_NAME_KEYS, _OBJECT_KEYS)
    )
    if not isinstance(name, str):
        raise RecordError("it names no image")
    extra = other_keys(record, *_NAME_KEYS, *_OBJECT_KEYS)
    return ImageRecord(name, typed_record(objects or [], list[Any]), extra=extra)


def _object(record: Any, size: Size) -> dict[str, Any]:
    written = typed_record(record, _Object)
    x, y, width, height = msgspec.structs.astuple(written.coordinates)
    return {
        "label": str(written.label),
        "box": (x - width / 2, y - height / 2, x + width / 2, y + height / 2),
        "attributes": other_keys(record, "label", "coordinates"),
    }

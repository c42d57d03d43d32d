"""COCO's records, and how a chunk of annotations becomes columns."""

from __future__ import annotations

import json
import math
import re
import struct
from collections.abc import Callable
from contextlib import suppress
from operator import attrgetter
from typing import Any, NamedTuple, TypeVar

import msgspec
import numpy as np
import pyarrow as pa

from inspector.core.arrays import Array
from inspector.core.outlines import ShapeKind
from inspector.datasets.builder import RecordError
from inspector.datasets.formats.coco_ids import Id, id_column
from inspector.datasets.jsonstream import Chunk
from inspector.datasets.reading import number, quoted
from inspector.datasets.shapes import measure

_NO_SHAPE = msgspec.Raw(b"")
_SHORT_SHAPE = 48  # bytes; an empty list is shorter than this, however it is indented
_DIGIT = re.compile(rb"\d")
_NO_BOX = (math.nan,) * 4
# Four floats in MessagePack have a fixed layout, and encoding is the fastest way out of tuples.
_PACKED_BOX = np.dtype([("mark", "u1"), ("sides", [("mark", "u1"), ("value", ">f8")], 4)])


class Image(msgspec.Struct, gc=False):
    id: Id = None
    file_name: str | None = None
    coco_url: str | None = None  # LVIS names its images by this alone
    width: Any = None
    height: Any = None


class Category(msgspec.Struct):
    id: Id = None
    name: Id = None


class Annotation(msgspec.Struct, gc=False):
    id: Id = None
    image_id: Id = None
    category_id: Id = None
    bbox: tuple[float, float, float, float] = _NO_BOX
    area: float = math.nan
    score: float = math.nan
    iscrowd: bool = False
    ignore: bool = False
    difficult: bool = False
    text: str = ""
    segmentation: msgspec.Raw = _NO_SHAPE


class Columns(NamedTuple):
    """A chunk of annotations. `numbers` and `ids` are keyed by name."""

    length: int
    ids: dict[str, pa.Array]
    numbers: dict[str, Array]
    texts: list[str]  # this and the next are empty if no record has one
    shapes: list[bytes]


Record = TypeVar("Record", Image, Category, Annotation)


def decoder(kind: type[Record]) -> Callable[[bytearray], list[Record]]:
    return msgspec.json.Decoder(list[kind], strict=False).decode  # type: ignore[valid-type]


def decode_alone(text: bytes, kind: type[Record]) -> Record:
    """One record of a chunk that was refused, for a NaN, a null or a value of an odd type."""
    with suppress(ValueError, RecursionError):
        return msgspec.json.decode(text, type=kind, strict=False)
    try:
        fields = json.loads(text.decode(errors="replace"))
    except (ValueError, RecursionError) as error:
        raise RecordError(f"it is not valid JSON ({error})") from error
    if not isinstance(fields, dict):
        raise RecordError(f"{quoted(fields)} is not a record")
    fields = {key: value for key, value in fields.items() if value not in (None, "", [])}
    shape = fields.pop("segmentation", None)
    if isinstance(box := fields.get("bbox"), list) and len(box) == 4:
        fields["bbox"] = [number(value) for value in box]
    if not isinstance(fields.get("text", ""), str):
        fields["text"] = str(fields["text"])
    for flag in {"iscrowd", "ignore", "difficult"} & fields.keys():
        if isinstance(fields[flag], int | float):
            fields[flag] = fields[flag] != 0
    try:
        record = msgspec.convert(fields, kind, strict=False)
    except (ValueError, OverflowError) as error:
        raise RecordError(str(error).replace("`", "").replace("- at $.", "in ")) from error
    if isinstance(record, Annotation) and shape is not None:
        record.segmentation = msgspec.Raw(json.dumps(shape).encode())
    return record


def columns_of(records: list[Annotation], source: Chunk[Annotation] | None) -> Columns:
    """With the `source` that the records were decoded from, shapes stay in the file as spans."""
    shapes = [record.segmentation for record in records]
    kinds, spans = _locate(shapes, source)
    packed = msgspec.msgpack.encode([record.bbox for record in records])
    boxes = np.frombuffer(
        packed, _PACKED_BOX, offset=len(packed) - len(records) * _PACKED_BOX.itemsize
    )
    numbers = {
        "box": boxes["sides"]["value"].astype(np.float64),
        "area": _array("d", [record.area for record in records]).copy(),
        "crowd": np.frombuffer(bytes([record.iscrowd for record in records]), np.uint8),
        "score": np.full(len(records), np.nan),
        "ignore": np.zeros(len(records), np.uint8),
        "difficult": np.zeros(len(records), np.uint8),
        "kind": kinds,
        "span": spans,
    }
    _complete(numbers["box"], numbers["area"], shapes, kinds)
    ids = {
        "id": id_column([record.id for record in records]),
        "image_id": id_column([record.image_id for record in records]),
        "category_id": id_column([record.category_id for record in records]),
    }
    texts = []
    # Most files have none of these four, which one pass shows.
    if [r for r in records if r.text or r.ignore or r.difficult or r.score is not math.nan]:
        texts = [record.text for record in records]
        for name in "score", "ignore", "difficult":
            numbers[name][:] = list(map(attrgetter(name), records))
    copies = (
        [] if source else [bytes(s) if kind else b"" for s, kind in zip(shapes, kinds, strict=True)]
    )
    return Columns(len(records), ids, numbers, texts, copies)


def _array(code: str, values: list[Any]) -> Array:
    return np.frombuffer(struct.pack(f"{len(values)}{code}", *values), code)


def _locate(shapes: list[msgspec.Raw], source: Chunk[Annotation] | None) -> tuple[Array, Array]:
    """Each shape's kind, told without parsing it, and its (N, 2) span in the file if any."""
    lengths = _array("q", list(map(len, shapes)))
    spans = np.zeros((len(shapes), 2), np.int64)
    if source:
        # A `Raw` is a view of the decoded text, so its address tells where in the file it lies.
        addresses = _array("q", [buffer.address for buffer in map(pa.py_buffer, shapes)])
        starts = np.where(lengths > 0, addresses - pa.py_buffer(source.text).address, 0)
        openers = np.frombuffer(source.text, np.uint8)[starts]
        spans = source.offset + np.column_stack([starts, starts + lengths])
    else:
        openers = _array("B", [memoryview(shape)[0] if shape else 0 for shape in shapes])
    kinds = np.where(openers == ord("{"), ShapeKind.MASK, ShapeKind.POLYGON).astype(np.int8)
    kinds[lengths <= len("null")] = ShapeKind.BOX
    short = np.flatnonzero((lengths < _SHORT_SHAPE) & (kinds != ShapeKind.BOX)).tolist()
    kinds[[position for position in short if not _DIGIT.search(shapes[position])]] = ShapeKind.BOX
    spans[kinds == ShapeKind.BOX] = 0
    return kinds, spans


def _complete(boxes: Array, areas: Array, shapes: list[msgspec.Raw], kinds: Array) -> None:
    """Turn x, y, w, h into corners, and take absent boxes and areas from the shapes. In place."""
    with np.errstate(over="ignore", invalid="ignore"):
        box_areas = np.maximum(boxes[:, 2], 0) * np.maximum(boxes[:, 3], 0)
        boxes[:, 2] += boxes[:, 0]
        boxes[:, 3] += boxes[:, 1]
    no_box, no_area = np.isnan(boxes[:, 0]), ~np.isfinite(areas)
    areas[no_area] = box_areas[no_area]
    if len(rows := np.flatnonzero((no_box | no_area) & (kinds != ShapeKind.BOX))):
        extents, measured = measure([bytes(shapes[row]) for row in rows], kinds[rows])
        boxes[rows] = np.where(no_box[rows, None], extents, boxes[rows])
        areas[rows] = np.where(no_area[rows] & ~np.isnan(measured), measured, areas[rows])

"""COCO's records, and how a chunk of annotations becomes columns."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Callable
from itertools import chain
from typing import Any, NamedTuple, TypeAlias, TypeVar

import msgspec
import numpy as np
import pyarrow as pa

from inspector.core.arrays import Array
from inspector.core.outlines import ShapeKind
from inspector.datasets.builder import RecordError
from inspector.datasets.jsonstream import Chunk
from inspector.datasets.reading import number, quoted
from inspector.datasets.shapes import measure

Id: TypeAlias = int | float | str | None

_NO_SHAPE = msgspec.Raw(b"")
_SHORT_SHAPE = 64  # bytes; an empty list is shorter than this, however it is indented
_DIGIT = re.compile(rb"\d")
_NO_BOX = (math.nan,) * 4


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

    ids: dict[str, pa.Array]
    numbers: dict[str, Array]
    texts: pa.Array
    shapes: pa.Array


Record = TypeVar("Record", Image, Category, Annotation)


def decoder(kind: type[Record]) -> Callable[[bytearray], list[Record]]:
    return msgspec.json.Decoder(list[kind], strict=False).decode  # type: ignore[valid-type]


def decode_alone(text: bytes, kind: type[Record]) -> Record:
    """One record that the fast decoder refused, for a NaN, a null or a value of an odd type."""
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


def id_text(value: Id) -> str | None:
    """One spelling for 7, 7.0 and "7"."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return None if value is None else str(value).encode(errors="replace").decode()


def id_column(values: list[Id]) -> pa.Array:
    """Whole numbers as they are, since they match faster, and anything else as text."""
    try:
        if (array := pa.array(values)).type == pa.int64():
            return array
    except (pa.ArrowException, OverflowError, UnicodeError):
        pass
    return pa.array(map(id_text, values), pa.large_string())


def columns_of(records: list[Annotation], source: Chunk[Annotation] | None) -> Columns:
    """With the `source` that the records were decoded from, shapes stay in the file as spans."""
    count = len(records)
    raw = [record.segmentation for record in records]
    lengths = np.fromiter(map(len, raw), np.int64, count)
    spans = np.zeros((count, 2), np.int64)
    if source:
        # A `Raw` is a view of the decoded text, so its address tells where in the file it lies.
        addresses = np.array([buffer.address for buffer in map(pa.py_buffer, raw)], np.int64)
        starts = np.where(lengths > 0, addresses - pa.py_buffer(source.text).address, 0)
        openers = np.frombuffer(source.text, np.uint8)[starts]
        spans = source.offset + np.column_stack([starts, starts + lengths])
    else:
        openers = np.array([memoryview(shape)[0] if shape else 0 for shape in raw], np.uint8)
    kinds = np.where(openers == ord("{"), ShapeKind.MASK, ShapeKind.POLYGON).astype(np.int8)
    kinds[lengths <= len("null")] = ShapeKind.BOX
    for position in np.flatnonzero((lengths < _SHORT_SHAPE) & (kinds != ShapeKind.BOX)).tolist():
        if not _DIGIT.search(raw[position]):
            kinds[position] = ShapeKind.BOX
    spans[kinds == ShapeKind.BOX] = 0

    boxes = np.fromiter(chain.from_iterable([r.bbox for r in records]), np.float64, 4 * count)
    numbers = {
        "box": boxes.reshape(-1, 4),
        "area": np.array([record.area for record in records], np.float64),
        "score": np.array([record.score for record in records], np.float64),
        "crowd": np.frombuffer(bytes([record.iscrowd for record in records]), np.uint8),
        "ignore": np.frombuffer(bytes([record.ignore for record in records]), np.uint8),
        "difficult": np.frombuffer(bytes([record.difficult for record in records]), np.uint8),
        "kind": kinds,
        "span": spans,
    }
    _complete(numbers["box"], numbers["area"], raw, kinds)
    ids = {
        "id": id_column([record.id for record in records]),
        "image_id": id_column([record.image_id for record in records]),
        "category_id": id_column([record.category_id for record in records]),
    }
    inline = (
        [b""] * count
        if source
        else [bytes(s) if k else b"" for s, k in zip(raw, kinds, strict=True)]
    )
    texts = pa.array([record.text for record in records], pa.large_string())
    return Columns(ids, numbers, texts, pa.array(inline, pa.large_binary()))


def _complete(boxes: Array, areas: Array, shapes: list[msgspec.Raw], kinds: Array) -> None:
    """Turn x, y, w, h into corners, and take absent boxes and areas from the shapes. In place."""
    with np.errstate(over="ignore", invalid="ignore"):
        box_areas = boxes[:, 2:].clip(0).prod(axis=1)
        boxes[:, 2:] += boxes[:, :2]
    no_box, no_area = np.isnan(boxes[:, 0]), ~np.isfinite(areas)
    areas[no_area] = box_areas[no_area]
    if len(rows := np.flatnonzero((no_box | no_area) & (kinds != ShapeKind.BOX))):
        extents, measured = measure([bytes(shapes[row]) for row in rows], kinds[rows])
        boxes[rows] = np.where(no_box[rows, None], extents, boxes[rows])
        areas[rows] = np.where(no_area[rows] & ~np.isnan(measured), measured, areas[rows])

"""COCO's records, and how a batch of annotations becomes columns."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Callable
from contextlib import suppress
from itertools import chain
from operator import attrgetter
from typing import Any, NamedTuple, TypeVar

import msgspec
import numpy as np
import pyarrow as pa

from inspector.datasets import keypoints
from inspector.datasets.documents import whole_number
from inspector.datasets.errors import RecordError
from inspector.datasets.formats.coco.ids import Id, id_column
from inspector.datasets.read.fastjson import JsonBatch, as_array, to_json
from inspector.datasets.read.reading import is_number, is_true, number, quoted
from inspector.datasets.shapes import measure, turned_box
from inspector.structures.arrays import Array, Ints
from inspector.structures.polygons import ShapeKind

FIVE_NUMBERS = "its bbox has five numbers"

_NO_SHAPE = msgspec.Raw(b"")
_SHAPE_KEYS = ("segmentation", "polylines", "point_sets")
_NO_DIGIT = re.compile(rb"\D*")
_LONGEST_BLANK = 48  # bytes of an empty list, however it is indented
_NO_BOX = (math.nan,) * 4
# What `box_outline` writes. No drawing tool starts an outline with the same corner twice.
_BOX_OUTLINE = re.compile(rb"\[\[([^,]++),([^,]++),\1,\2,([^,]++),\2,\3,([^,]++),\1,\4\]\]")
_LONGEST_BOX_OUTLINE = 128
_decode_corners = msgspec.json.Decoder(list[list[float]]).decode
_BOX_KEYS = [
    *(
        (x, y, w, h)
        for x, y in (("x", "y"), ("left", "top"), ("cx", "cy"))
        for w, h in ("wh", ("width", "height"))
    ),
    ("xmin", "ymin", "xmax", "ymax"),
    ("x1", "y1", "x2", "y2"),
    ("left", "top", "right", "bottom"),
]


class ImageRecord(msgspec.Struct, gc=False):
    id: Id = None
    file_name: str | None = None
    coco_url: str | None = None  # LVIS names its images by this alone
    width: Any = None
    height: Any = None


class Category(msgspec.Struct):
    id: Id = None
    name: Id = None
    keypoints: Any = None
    skeleton: Any = None
    flip_idx: Any = None


class _Attributes(msgspec.Struct, gc=False):
    """An annotation's `attributes` as CVAT writes them. CVAT gives every shape an `occluded`."""

    track_id: Any = None
    rotation: Any = None
    occluded: Any = None
    is_crowd: Any = None
    iscrowd: Any = None


class _PlainAnnotation(msgspec.Struct, gc=False, forbid_unknown_fields=True):
    """An annotation with COCO's own keys alone, as most files have it. It is quicker to read."""

    id: Id = None
    image_id: Id = None
    category_id: Id = None
    bbox: tuple[float, float, float, float] = _NO_BOX
    area: float = math.nan
    iscrowd: bool = False
    segmentation: msgspec.Raw = _NO_SHAPE


class Annotation(_PlainAnnotation, forbid_unknown_fields=False):
    score: float = math.nan
    ignore: bool = False
    difficult: bool = False
    text: str = ""
    track_id: Any = None
    keypoints: Any = None
    is_rotated_box: Any = None  # Inspector's own mark on an outline of four corners
    # Inspector's own keys for lines and loose points, in the form of an outline's rings.
    polylines: msgspec.Raw = _NO_SHAPE
    point_sets: msgspec.Raw = _NO_SHAPE
    attributes: _Attributes | list[Any] | str | float | bool | None = None

    def track(self) -> int | None:
        top_level = whole_number(self.track_id)
        return (
            whole_number(getattr(self.attributes, "track_id", None))
            if top_level is None
            else top_level
        )


class Columns(NamedTuple):
    """A batch of annotations. `numbers` and `ids` are keyed by name."""

    length: int
    ids: dict[str, pa.Array]
    numbers: dict[str, Array]
    rare: dict[str, list[Any]]  # only the fields that some record of the batch has
    faults: list[tuple[int, str]]  # of keypoints: the record's position in its file, and the cause


Record = TypeVar("Record", ImageRecord, Category, Annotation)
_decode_plain = msgspec.json.Decoder(list[_PlainAnnotation], strict=False).decode


def decoder(kind: type[Record]) -> Callable[[bytearray], list[Record]]:
    """A function that decodes a list of records. Annotations come as plain ones if they can."""
    decode = msgspec.json.Decoder(list[kind], strict=False).decode  # type: ignore[valid-type]

    def plain_first(text: bytearray) -> Any:
        with suppress(msgspec.ValidationError):
            return _decode_plain(text)
        return decode(text)

    return plain_first if kind is Annotation else decode


def decode_alone(text: bytes, kind: type[Record]) -> Record:
    """One record of a batch that was refused, for a NaN, a null or a value of an odd type."""
    with suppress(ValueError, RecursionError):
        return msgspec.json.decode(text, type=kind, strict=False)
    try:
        fields = json.loads(text.decode(errors="replace"))
    except (ValueError, RecursionError) as error:
        raise RecordError(f"it is not valid JSON ({error})") from error
    if not isinstance(fields, dict):
        raise RecordError(f"{quoted(fields)} is not a record")
    fields = {key: value for key, value in fields.items() if value not in (None, "", [])}
    shapes = {key: fields.pop(key) for key in _SHAPE_KEYS if key in fields}
    if "bbox" in fields and kind is Annotation:
        fields["bbox"] = _box_numbers(fields["bbox"])
    if not isinstance(fields.get("text", ""), str):
        fields["text"] = str(fields["text"])
    for flag in {"iscrowd", "ignore", "difficult"} & fields.keys():
        if isinstance(fields[flag], int | float):
            fields[flag] = fields[flag] != 0
    try:
        record = msgspec.convert(fields, kind, strict=False)
    except (ValueError, OverflowError) as error:
        raise RecordError(str(error).replace("`", "").replace("- at $.", "in ")) from error
    for key, shape in shapes.items() if isinstance(record, Annotation) else ():
        setattr(record, key, msgspec.Raw(json.dumps(shape).encode()))
    return record


def _box_numbers(box: Any) -> Any:
    """x, y, width and height from a list, or from an object that names them."""
    if isinstance(box, dict):
        keys = {key.lower().replace("_", ""): value for key, value in box.items()}
        for names in _BOX_KEYS:
            if keys.keys() >= set(names):
                a, b, c, d = (number(keys[name]) for name in names)
                if names[0] == "cx":
                    return [a - c / 2, b - d / 2, c, d]
                return [a, b, c, d] if names[2][0] == "w" else [a, b, c - a, d - b]
    if isinstance(box, list) and len(box) == 5:
        raise RecordError(FIVE_NUMBERS)
    return [number(value) for value in box] if isinstance(box, list) and len(box) == 4 else box


def box_outline(*corners: float) -> list[list[float]]:
    """A plain box's "segmentation": pycocotools can fill it, and it reads back as a box."""
    x1, y1, x2, y2 = (round(value, 3) for value in corners)
    return [[x1, y1, x1, y1, x2, y1, x2, y2, x1, y2]]


def columns_of(
    records: list[Annotation], positions: Ints, source: JsonBatch[Annotation] | None
) -> Columns:
    """Turn annotations into columns. Given their `source`, shapes stay in the file as spans."""
    shapes = [record.segmentation for record in records]
    kinds, spans = _locate(shapes, source)
    sides = as_array("d", list(chain.from_iterable([record.bbox for record in records])))
    numbers = {
        "box": sides.reshape(-1, 4).copy(),
        "record": positions.astype(np.int32),
        "area": as_array("d", [record.area for record in records]).copy(),
        "crowd": np.frombuffer(bytes([record.iscrowd for record in records]), np.uint8),
        "kind": kinds,
        "span": spans,
    }
    _complete(numbers["box"], numbers["area"], shapes, kinds)
    ids = {
        "id": id_column([record.id for record in records]),
        "image_id": id_column([record.image_id for record in records]),
        "category_id": id_column([record.category_id for record in records]),
    }
    rare: dict[str, list[Any]] = {}
    faults: list[tuple[int, str]] = []
    if records and not source:
        rare["shape"] = [bytes(s) if kind else b"" for s, kind in zip(shapes, kinds, strict=True)]
    # Other keys are seldom these, which one pass shows.
    if [
        r
        for r in (records if records and type(records[0]) is Annotation else ())
        if r.text
        or r.ignore
        or r.difficult
        or r.attributes
        or r.keypoints
        or r.is_rotated_box
        or r.polylines
        or r.point_sets
        or r.track_id is not None
        or r.score is not math.nan
    ]:
        for name in "text", "score", "ignore", "difficult":
            rare[name] = list(map(attrgetter(name), records))
        rare["track"] = [record.track() for record in records]
        rare["keypoints"] = [None] * len(records)
        for at, record in enumerate(records):
            try:
                if record.keypoints:
                    rare["keypoints"][at] = keypoints.checked(record.keypoints).ravel()
            except RecordError as error:
                faults.append((int(positions[at]), str(error)))
        _turn_boxes(records, numbers, rare.setdefault("shape", [b""] * len(records)))
        _take_open_shapes(records, numbers["kind"], rare["shape"])
        numbers["crowd"] = numbers["crowd"] & ~_are_brush_masks(records, kinds)
    return Columns(len(records), ids, numbers, rare, faults)


def _turn_boxes(records: list[Annotation], numbers: dict[str, Array], shapes: list[bytes]) -> None:
    """Make rotated boxes of those that CVAT's `rotation` turns or Inspector marked. In place."""
    for at, record in enumerate(records):
        degrees, corners = getattr(record.attributes, "rotation", None), None
        if record.is_rotated_box is True:
            with suppress(ValueError):
                corners = np.array(_decode_corners(record.segmentation)).reshape(4, 2)
        elif degrees and is_number(str(degrees)) and _NO_DIGIT.fullmatch(record.segmentation):
            x1, y1, x2, y2 = numbers["box"][at]
            corners = turned_box(x1, y1, x2, y2, turn) if (turn := float(degrees) % 360) else None
        if corners is not None:
            numbers["box"][at] = *corners.min(axis=0), *corners.max(axis=0)
            numbers["kind"][at], numbers["span"][at] = ShapeKind.ROTATED, 0
            shapes[at] = to_json([corners.ravel().tolist()])


def _take_open_shapes(records: list[Annotation], kinds: Array, shapes: list[bytes]) -> None:
    """Give their lines or points to the objects that have no outline but their box's. In place."""
    for at, record in enumerate(records):
        for kind, text in (ShapeKind.LINE, record.polylines), (ShapeKind.POINTS, record.point_sets):
            if kinds[at] == ShapeKind.BOX and not _NO_DIGIT.fullmatch(text):
                kinds[at], shapes[at] = kind, bytes(text)


def _are_brush_masks(records: list[Annotation], kinds: Array) -> Array:
    """CVAT sets `iscrowd` on whatever it stores as run lengths. A true crowd says so again."""
    by_cvat = [
        isinstance(attributes := record.attributes, _Attributes)
        and attributes.occluded is not None
        and not is_true(attributes.is_crowd or attributes.iscrowd)
        for record in records
    ]
    brushed: Array = np.array(by_cvat, bool) & (kinds == ShapeKind.MASK)
    return brushed


def _locate(shapes: list[msgspec.Raw], source: JsonBatch[Annotation] | None) -> tuple[Array, Array]:
    """Each shape's kind, told without parsing it, and its (N, 2) span in the file if any."""
    if source:
        spans, text = source.spans(shapes), source.text
    else:
        ends = np.cumsum(list(map(len, shapes)), dtype=np.int64)
        spans = np.column_stack([ends - list(map(len, shapes)), ends])
        text = bytearray().join(shapes)
    starts, lengths = spans[:, 0].astype(np.int64), spans[:, 1] - spans[:, 0]
    openers = np.frombuffer(text or b" ", np.uint8).take(starts, mode="clip")
    kinds = np.where(openers == ord("{"), ShapeKind.MASK, ShapeKind.POLYGON).astype(np.int8)
    kinds[lengths <= len("null")] = ShapeKind.BOX
    for longest, is_box in (
        (_LONGEST_BOX_OUTLINE, _BOX_OUTLINE.fullmatch),
        (_LONGEST_BLANK, _NO_DIGIT.fullmatch),
    ):
        short = np.flatnonzero((lengths <= longest) & (kinds != ShapeKind.BOX)).tolist()
        kinds[[position for position in short if is_box(shapes[position])]] = ShapeKind.BOX
    spans = (spans + source.offset) * (kinds != ShapeKind.BOX)[:, None] if source else spans * 0
    return kinds, spans.astype(np.int64)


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

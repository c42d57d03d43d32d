"""BDD100K and its labelling tool Scalabel: a JSON list of frames, each with its labels."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from inspector.datasets.documents import whole_number
from inspector.datasets.errors import RecordError
from inspector.datasets.read.reading import Reading, is_true
from inspector.datasets.read.records import (
    ImageRecord,
    Size,
    json_records,
    other_keys,
    read_listed,
    typed_record,
)
from inspector.datasets.tables import Tables
from inspector.structures.polygons import ShapeKind

_SHAPE = re.compile(r'"(?:box2d|poly2d)"\s*:')
_STEPS = np.linspace(0, 1, 9)[1:, None]  # the positions at which a Bézier curve is sampled
_CURVE = np.hstack([math.comb(3, n) * _STEPS**n * (1 - _STEPS) ** (3 - n) for n in range(4)])


class _Frame(msgspec.Struct, rename="camel"):
    name: str
    labels: list[Any] | None = None
    video_name: str | None = None
    attributes: dict[str, Any] | None = None
    size: dict[str, Any] | None = None


class _Box(msgspec.Struct):
    x1: float
    y1: float
    x2: float
    y2: float


class _Path(msgspec.Struct):
    vertices: list[tuple[float, float]]
    types: str = ""  # one letter per vertex: L is on the path, C is a curve's control point
    closed: bool = False


class _Label(msgspec.Struct):
    category: str
    id: int | str | None = None
    box2d: _Box | None = None
    poly2d: list[_Path] | None = None
    rle: dict[str, Any] | None = None
    score: float | None = None
    attributes: dict[str, Any] | None = None


def recognises(path: Path, head: str) -> bool:
    return '"category"' in head and '"name"' in head and bool(_SHAPE.search(head))


def read(reading: Reading, labels: list[Path]) -> Tables:
    return read_listed(reading, labels, _image, _object, _frames)


def _frames(reading: Reading, file: Path) -> Iterator[tuple[int, Any]]:
    """Yield each frame's record, also from Scalabel's `frames` wrapper and 2018's file per
    image.
    """
    for number, record in json_records(reading, file):
        match record:
            case {"name": _, "frames": [{"objects": objects}]}:
                yield number, other_keys(record, "frames") | {"labels": objects}
            case {"frames": list(frames)}:
                yield from enumerate(frames, 1)
            case _:
                yield number, record


def _image(record: Any) -> ImageRecord:
    frame = typed_record(record, _Frame)
    size, name = frame.size or {}, "/".join(filter(None, (frame.video_name, frame.name)))
    # In a video, an id follows one object from frame to frame.
    labels = [(label, bool(frame.video_name)) for label in frame.labels or ()]
    extra = other_keys(record, "name", "labels", "size", "attributes") | (frame.attributes or {})
    return ImageRecord(name, labels, (size.get("width"), size.get("height")), extra=extra)


def _object(pair: tuple[Any, bool], size: Size) -> dict[str, Any]:
    record, is_tracked = pair
    label = typed_record(record, _Label)
    attributes = other_keys(record, *_Label.__struct_fields__) | (label.attributes or {})
    keywords: dict[str, Any] = {
        "label": label.category,
        "track" if is_tracked else "id": whole_number(label.id) if is_tracked else label.id,
        "crowd": is_true(attributes.pop("crowd", None)),
        "ignore": is_true(attributes.pop("ignored", None)),
        "score": math.nan if label.score is None else label.score,
        "attributes": attributes,
        "mask": label.rle,
    }
    if box := label.box2d:
        keywords["box"] = box.x1, box.y1, box.x2 + 1, box.y2 + 1  # both ends are included
    if paths := label.poly2d:
        kind = ShapeKind.POLYGON if paths[0].closed else ShapeKind.LINE
        keywords |= {"rings": list(map(_points, paths)), "kind": kind}
    return keywords


def _points(path: _Path) -> list[Any]:
    """A path's vertices, with points along each curve in place of its two control points."""
    vertices = [*path.vertices, *path.vertices[: path.closed]]
    points, at = vertices[:1], 1
    while at < len(vertices):
        if path.types[at : at + 1] != "C":
            points.append(vertices[at])
            at += 1
        elif len(controls := vertices[at - 1 : at + 3]) < 4:
            raise RecordError("a curve lacks a control point or its end", "bad-polygon")
        else:
            with np.errstate(all="ignore"):  # the builder refuses what is not finite
                points += (_CURVE @ controls).round(3).tolist()
            at += 3
    return points[:-1] if path.closed else points

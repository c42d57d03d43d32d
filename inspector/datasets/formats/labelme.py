"""LabelMe: one JSON file an image, which may hold the image too. Each shape is an object."""

from __future__ import annotations

import base64
import json
import math
from functools import cache
from pathlib import Path
from typing import Any

from inspector.core.errors import DatasetError
from inspector.core.images import decode_grey, read_header
from inspector.core.masks import encode_patch
from inspector.core.outlines import ShapeKind
from inspector.datasets.builder import RecordError
from inspector.datasets.documents import read_json
from inspector.datasets.figures import ellipse
from inspector.datasets.files import Files
from inspector.datasets.pairing import Pairing, documents
from inspector.datasets.reading import Reading, is_true, number, quoted
from inspector.datasets.tables import NO_ROW, Tables

_KINDS = {
    "polygon": ShapeKind.POLYGON,
    "oriented_rectangle": ShapeKind.POLYGON,
    "rotation": ShapeKind.POLYGON,  # X-AnyLabeling's name for it
    "line": ShapeKind.LINE,
    "linestrip": ShapeKind.LINE,
    "point": ShapeKind.POINTS,
    "points": ShapeKind.POINTS,
}


def recognises(path: Path, head: str) -> bool:
    return any(key in head for key in ('"imagePath"', '"imageData"', '"shape_type"')) or (
        '"shapes"' in head and '"points"' in head
    )


def read(reading: Reading, labels: list[Path]) -> Tables:
    pairing = Pairing(reading, labels)
    locator = cache(lambda folder: reading.locator(folder / "_"))
    for label, document in documents(reading, labels, _parse):
        written = str(document.get("imagePath") or "")
        found = locator(label.parent).find(written) or pairing.find(label)
        path = found or (
            locator(label.parent).path(written) if written else pairing.expected(label)
        )
        key = 0 if not found and document.get("imageData") else NO_ROW
        declared = document.get("imageWidth"), document.get("imageHeight")
        if key != NO_ROW:
            with reading.record(label, image=reading.next_image):
                declared = read_header(_decoded(document["imageData"]), "its imageData")[:2]
        size = reading.settle_size(path, *declared, reading.next_image)
        split = pairing.take(label, path)
        image = reading.add_image(path, *size, split=split, label_file=label, key=key)
        for place, shape in enumerate(document["shapes"], 1):
            with reading.record(label, place, image):
                _add_shape(reading, image, size, shape, place)
    pairing.add_unlabelled()
    tables = reading.tables()
    return tables.with_classes(sorted(tables.class_names))


def fetch(files: Files, label: str, key: int, part: str) -> bytes:
    try:
        return _decoded(json.loads(files.read(label))["imageData"])
    except (ValueError, LookupError, TypeError, RecursionError, RecordError) as error:
        raise DatasetError(f"{label} holds no usable imageData") from error


def _parse(reading: Reading, label: Path) -> dict[str, Any]:
    document = read_json(reading, label)
    if not isinstance(document, dict) or not isinstance(document.get("shapes"), list):
        raise DatasetError(f'{label} is JSON but not LabelMe: it has no "shapes" list')
    return document


def _decoded(text: Any) -> bytes:
    try:
        return base64.b64decode(text)
    except (ValueError, TypeError) as error:
        raise RecordError("its embedded picture is not base64") from error


def _add_shape(reading: Reading, image: int, size: tuple[int, int], shape: Any, place: int) -> None:
    if (
        not isinstance(shape, dict)
        or not isinstance(shape.get("label"), str | int)
        or shape["label"] == ""
    ):
        raise RecordError("it has no label")
    label, kind = str(shape["label"]), str(shape.get("shape_type") or "polygon").lower()
    try:
        points = [(number(x), number(y)) for x, y in shape.get("points") or ()]
    except (TypeError, ValueError) as error:
        raise RecordError("its points are not x, y pairs") from error
    figure: dict[str, Any]
    if kind in _KINDS:
        figure = {"rings": [points], "kind": _KINDS[kind]}
    elif kind not in ("rectangle", "circle", "mask"):
        raise RecordError(f"the shape type {quoted(kind)} is unknown")
    elif len(points) < 2:
        raise RecordError(f"a {kind} needs 2 points, not {len(points)}")
    elif kind == "circle":
        radius = math.dist(*points[:2])
        figure = {"rings": [ellipse(*points[0], radius, radius)]}
    else:
        xs, ys = zip(*points, strict=True)
        figure = {"box": (min(xs), min(ys), max(xs), max(ys))}
        if kind == "mask":
            patch = decode_grey(_decoded(shape.get("mask")), "its mask")
            figure = {"mask": encode_patch(patch, int(min(xs)), int(min(ys)), *size)}
    score = math.nan if shape.get("score") is None else number(shape["score"])
    figure |= {"ignore": label == "__ignore__", "difficult": is_true(shape.get("difficult"))}
    reading.add_object(image, label, score=score, place=place, **figure)

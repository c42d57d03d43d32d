"""The VGG Image Annotator, 1 and 2: a JSON mapping of images, each with its regions."""

from __future__ import annotations

import math
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from inspector.common.errors import DatasetError
from inspector.datasets.errors import RecordError
from inspector.datasets.read.markup import read_json
from inspector.datasets.read.reading import Reading, number, quoted, some_of
from inspector.datasets.read.records import ImageRecord, Size, read_listed, typed_record
from inspector.datasets.read.tabular.columns import CLASS_NAMES, DEFAULT_CLASS, plain_name
from inspector.datasets.shapes import ellipse
from inspector.datasets.tables import Tables
from inspector.structures.polygons import ShapeKind


class _Image(msgspec.Struct):
    filename: str
    regions: list[Any] | dict[str, Any] | None = None  # a mapping in version 1
    file_attributes: dict[str, Any] | None = None


class _Region(msgspec.Struct):
    shape_attributes: dict[str, Any]
    region_attributes: dict[str, Any] | None = None


def recognises(path: Path, head: str) -> bool:
    has_images = '"filename"' in head and '"regions"' in head
    is_via = '"shape_attributes"' in head or '"file_attributes"' in head
    return '"_via_img_metadata"' in head or '"base64_img_data"' in head or (has_images and is_via)


def read(reading: Reading, labels: list[Path]) -> Tables:
    records = {file: _records(reading, file) for file in labels}
    values: dict[str, list[Any]] = defaultdict(list)
    for record in (record for listed in records.values() for record in listed):
        for region in _regions(record.get("regions") if isinstance(record, dict) else None):
            for key, value in _attributes(region).items():
                values[key].append(value)
    read_object = partial(_object, _class_key(labels[0], values))
    return read_listed(
        reading, labels, _image, read_object, lambda _, file: enumerate(records[file], 1)
    )


def _records(reading: Reading, file: Path) -> list[Any]:
    document = read_json(reading, file)
    if isinstance(document, dict) and "filename" not in document:
        document = document.get("_via_img_metadata", document)  # a project has more around it
        document = list(document.values()) if isinstance(document, dict) else document
    return document if isinstance(document, list) else [document]


def _regions(written: Any) -> list[Any]:
    regions = list(written.values()) if isinstance(written, dict) else written
    return [region for region in regions if region] if isinstance(regions, list) else []


def _attributes(region: Any) -> dict[str, Any]:
    """The attributes that a region sets. Ticked checkboxes become their names."""
    written = region.get("region_attributes") if isinstance(region, dict) else None
    attributes = {}
    for key, value in written.items() if isinstance(written, dict) else ():
        if isinstance(value, dict):
            value = ", ".join(option for option, is_ticked in value.items() if is_ticked)
        if (value := value.strip() if isinstance(value, str) else value) not in ("", None):
            attributes[key] = value
    return attributes


def _class_key(file: Path, values: dict[str, list[Any]]) -> str | None:
    """Choose the region attribute that is the class: the only one, or one with a name like
    "class".
    """
    if len(values) < 2:
        return next(iter(values), None)
    for names in CLASS_NAMES:
        if len(keys := [key for key in values if plain_name(key) in names]) == 1:
            return keys[0]
    raise DatasetError(
        f"{file}: any of the region attributes {some_of(list(values))} could be the class;"
        ' rename the right one to "class"'
    )


def _image(record: Any) -> ImageRecord:
    image = typed_record(record, _Image)
    return ImageRecord(image.filename, _regions(image.regions), extra=image.file_attributes or {})


def _object(class_key: str | None, record: Any, size: Size) -> dict[str, Any]:
    shape, attributes = typed_record(record, _Region).shape_attributes, _attributes(record)
    label = str(attributes.pop(class_key or "", DEFAULT_CLASS))
    return {"label": label, "attributes": attributes, **_figure(shape)}


def _figure(shape: dict[str, Any]) -> dict[str, Any]:
    """The keywords for `add_object` that give a shape's geometry."""

    def values(*keys: str) -> list[float]:
        return [number(shape.get(key)) for key in keys]

    match shape.get("name"):
        case "rect":
            x, y, width, height = values("x", "y", "width", "height")
            return {"box": (x, y, x + width, y + height)}
        case "circle":
            return {"rings": [ellipse(*values("cx", "cy", "r", "r"))]}
        case "ellipse":
            x, y, half_width, half_height = values("cx", "cy", "rx", "ry")
            degrees = math.degrees(number(shape.get("theta") or 0) % math.tau)
            return {"rings": [ellipse(x, y, half_width, half_height, degrees)]}
        case "point":
            return {"rings": [values("cx", "cy")], "kind": ShapeKind.POINTS}
        case "polygon" | "polyline" as name:
            xs, ys = (typed_record(shape.get(f"all_points_{axis}"), list[float]) for axis in "xy")
            if len(xs) != len(ys):
                raise RecordError(f"it has {len(xs)} x and {len(ys)} y values", "bad-polygon")
            kind = ShapeKind.POLYGON if name == "polygon" else ShapeKind.LINE
            return {"rings": [list(zip(xs, ys, strict=True))], "kind": kind}
    raise RecordError(f"the shape {quoted(shape.get('name'))} is unknown")

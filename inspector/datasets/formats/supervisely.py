"""Supervisely: `meta.json`, and in each folder `img/a.jpg` with `ann/a.jpg.json`."""

from __future__ import annotations

import base64
import zlib
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from inspector.datasets.documents import records_in
from inspector.datasets.errors import RecordError
from inspector.datasets.keypoints import skeleton_of
from inspector.datasets.read.markup import read_json
from inspector.datasets.read.reading import Reading, quoted
from inspector.datasets.read.records import ImageRecord, Size, other_keys, read_paired, typed_record
from inspector.datasets.tables import Tables
from inspector.structures.arrays import Array
from inspector.structures.images import MAX_PIXELS, decode_bands
from inspector.structures.masks import encode_patch, rasterize
from inspector.structures.polygons import ShapeKind
from inspector.structures.skeleton import Mark

_KINDS = {"polygon": ShapeKind.POLYGON, "line": ShapeKind.LINE, "point": ShapeKind.POINTS}
_READ = ("classTitle", "classId", "geometryType", "id", "tags", "points", "bitmap", "nodes")


class _Image(msgspec.Struct):
    objects: list[Any]
    size: dict[str, Any] = {}


class _Points(msgspec.Struct):
    exterior: list[tuple[float, float]]
    interior: list[list[tuple[float, float]]] = []


class _Bitmap(msgspec.Struct):
    data: str
    origin: tuple[int, int]


class _Node(msgspec.Struct):
    loc: tuple[float, float]
    disabled: bool = False


class _Object(msgspec.Struct, rename="camel"):
    class_title: str
    geometry_type: str = ""  # early releases left it to `meta.json`
    id: int | str | None = None
    points: _Points | None = None
    bitmap: _Bitmap | None = None
    nodes: dict[str, _Node] | None = None


def recognises(path: Path, head: str) -> bool:
    is_in_place = path.parent.name.lower() == "ann" and '"objects"' in head and '"size"' in head
    return is_in_place or ('"classTitle"' in head and '"figures"' not in head)  # not a video's


def read(reading: Reading, labels: list[Path]) -> Tables:
    folders = labels[0].parents[:4]  # a project's datasets may lie inside one another
    metas = (
        folder / name for folder in folders for name in reading.files.names(folder, ("meta.json",))
    )
    meta = read_json(reading, file) if (file := next(metas, None)) else {}
    listed = records_in(meta.get("classes") if isinstance(meta, dict) else None)
    classes = {str(record.get("title")): record for record in listed}
    reading.list_classes(classes)
    for name, record in classes.items():
        names = [node.get("label") or key for key, node in _nodes_of(record).items()]
        if skeleton := skeleton_of({"keypoints": names}):
            reading.skeletons[name] = skeleton
    return read_paired(reading, labels, _image, partial(_object, classes))


def _nodes_of(record: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """The keypoints of a class in `meta.json`, by the keys that its objects use."""
    nodes = typed_record(record.get("geometry_config") or {}, dict[str, Any]).get("nodes")
    return typed_record(nodes or {}, dict[str, dict[str, Any]])


def _tags(record: dict[str, Any]) -> dict[str, Any]:
    """Each tag's value by its name. A tag without a value is a flag."""
    tags = records_in(record.get("tags"))
    return {
        str(tag.get("name")): True if tag.get("value") is None else tag["value"] for tag in tags
    }


def _image(record: Any) -> ImageRecord:
    image = typed_record(record, _Image)
    extra = other_keys(record, "objects", "size", "tags") | _tags(record)
    size = image.size.get("width"), image.size.get("height")
    return ImageRecord("", image.objects, size, extra=extra)


def _object(classes: dict[str, dict[str, Any]], record: Any, size: Size) -> dict[str, Any]:
    written = typed_record(record, _Object)
    attributes = other_keys(record, *_READ) | _tags(record)
    keywords = {"label": written.class_title, "id": written.id, "attributes": attributes}
    return keywords | _figure(written, classes.get(written.class_title, {}), size)


def _decode_bitmap(text: str) -> Array:
    """Decode an (h, w) mask from the alpha of a PNG that is in base64, and usually
    zlib-compressed.
    """
    try:
        content = base64.b64decode(text)
    except ValueError as error:
        raise RecordError("its bitmap is not base64") from error
    with suppress(zlib.error):
        content = zlib.decompressobj().decompress(content, MAX_PIXELS)
    return decode_bands(content, "its bitmap")[..., -1]


def _figure(written: _Object, listed: dict[str, Any], size: Size) -> dict[str, Any]:
    """The keywords for `add_object` that give an object's geometry.

    `listed` is its class in `meta.json`.
    """
    kind, points = written.geometry_type or str(listed.get("shape")), written.points
    if bitmap := written.bitmap:
        return {"mask": encode_patch(_decode_bitmap(bitmap.data), *bitmap.origin, *size)}
    if nodes := written.nodes:
        keypoints = [
            (*node.loc, Mark.HIDDEN if node.disabled else Mark.VISIBLE) if node else (0, 0, 0)
            for node in map(nodes.get, _nodes_of(listed) or nodes)
        ]
        ring = [node.loc for node in nodes.values()]
        return {"rings": [ring], "kind": ShapeKind.POINTS, "keypoints": keypoints}
    if points and kind == "rectangle" and len(points.exterior) == 2:
        xs, ys = zip(*points.exterior, strict=True)
        return {"box": (min(xs), min(ys), max(xs) + 1, max(ys) + 1)}  # both ends are included
    if points and kind == "polygon" and points.interior:  # only a mask can have holes
        return {"mask": rasterize([points.exterior], *size) & ~rasterize(points.interior, *size)}
    if points and kind in _KINDS:
        return {"rings": [points.exterior], "kind": _KINDS[kind]}
    raise RecordError(f"it has no shape that is read as a {quoted(kind)}")

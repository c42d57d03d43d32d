"""Cityscapes: a JSON file of polygons for each image. Later polygons cover earlier ones."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import msgspec

from inspector.datasets.read.reading import Reading, is_true
from inspector.datasets.read.records import ImageRecord, Size, other_keys, read_paired, typed_record
from inspector.datasets.tables import Tables


class _Image(msgspec.Struct, rename="camel"):
    objects: list[Any]
    img_width: Any = None
    img_height: Any = None


class _Object(msgspec.Struct):
    label: str
    polygon: list[tuple[float, float]]
    id: int | None = None


def recognises(path: Path, head: str) -> bool:
    """Whether a file has Cityscapes' polygons. Its files of 3-D boxes have the same outer keys."""
    has_polygons = '"polygon"' in head or path.name.lower().endswith("_polygons.json")
    return has_polygons and '"imgHeight"' in head and '"objects"' in head


def read(reading: Reading, labels: list[Path]) -> Tables:
    return read_paired(reading, labels, _image, _object)


def _image(record: Any) -> ImageRecord:
    image = typed_record(record, _Image)
    extra = other_keys(record, "objects", "imgWidth", "imgHeight")
    objects = list(enumerate(image.objects))
    return ImageRecord("", objects, (image.img_width, image.img_height), extra=extra)


def _object(pair: tuple[int, Any], size: Size) -> dict[str, Any] | None:
    layer, record = pair
    if isinstance(record, dict) and is_true(record.get("deleted")):
        return None
    written = typed_record(record, _Object)
    # `polegroup` is a class of its own.
    is_crowd = written.label.endswith("group") and written.label not in ("group", "polegroup")
    return {
        "label": written.label.removesuffix("group") if is_crowd else written.label,
        "rings": [written.polygon],
        "crowd": is_crowd,
        "layer": layer,
        "id": written.id,
        "attributes": other_keys(record, *_Object.__struct_fields__, "deleted"),
    }

"""COCO panoptic: an annotation lists an image's segments, and a PNG holds each pixel's id."""

from __future__ import annotations

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from inspector.common.errors import DatasetError
from inspector.datasets.documents import records_in
from inspector.datasets.errors import RecordError
from inspector.datasets.formats.coco.ids import id_text
from inspector.datasets.read.fastjson import to_json
from inspector.datasets.read.locating import Locator
from inspector.datasets.read.markup import read_json
from inspector.datasets.read.numbering import kept_apart, name_for
from inspector.datasets.read.reading import Reading, is_number, is_true, quoted
from inspector.datasets.tables import Tables, join
from inspector.structures.images import decode_colours
from inspector.structures.masks import encode_regions

MOST_SEGMENTS = 10_000  # on one image

_SEGMENT_KEYS = ("id", "category_id", "iscrowd", "bbox", "area")


def recognises(path: Path, head: str) -> bool:
    """Whether a file is panoptic. In COCO's own, the images fill the head, so the name decides."""
    is_named = "panoptic" in path.name.lower() and '"images"' in head and '"bbox"' not in head
    return '"segments_info"' in head or is_named


def read(reading: Reading, labels: list[Path]) -> Tables:
    reading.format = "coco-panoptic"
    return join([_read_file(reading.fresh(), path) for path in reading.one_per_split(labels)])


def _read_file(reading: Reading, path: Path) -> Tables:
    document = read_json(reading, path)
    if not isinstance(document, dict) or not isinstance(document.get("images"), list):
        raise DatasetError(f'{path} is JSON but not COCO: it has no "images" list')
    images = [one for one in records_in(document.pop("images")) if one.get("file_name")]
    annotations = {
        id_text(one.get("image_id")): one for one in records_in(document.pop("annotations", 0))
    }
    names = _category_names(reading, path, records_in(document.get("categories")))
    listed, header = len(names), reading.add_document(document)
    # Without the word in its name, the search for images passes over the folder of the PNGs.
    plain = path.with_name(re.sub("(?i)panoptic", "instances", path.name))
    locator = reading.locator(plain, [str(one["file_name"]) for one in images[:8]])
    homes = [path.parent, path.parent.parent, path.parent / path.stem]
    maps = Locator(reading.files, [home / path.stem for home in homes])
    for record in images:
        file = locator.path(str(record.pop("file_name")))
        declared = record.pop("width", None), record.pop("height", None)
        size = reading.resolve_size(file, *declared, reading.next_image)
        image_id, void, segments = id_text(record.pop("id", None)), b"", []
        regions: dict[int, dict[str, Any]] = {}
        if annotation := annotations.pop(image_id, None):
            with reading.record(path, f"of image {image_id}", reading.next_image):
                regions = _regions(reading, maps.path(str(annotation.get("file_name"))))
                void = to_json(regions.pop(0)) if 0 in regions else b""
                segments = records_in(annotation.get("segments_info"))
        fields: dict[str, Any] = {"id": image_id, "extra": record, "document": header, "void": void}
        image = reading.add_image(
            file, *size, split=reading.split_of(path), label_file=path, **fields
        )
        for segment in segments:
            place = f"{segment.get('id')} of image {image_id}"
            with reading.record(path, place, image):
                row = _add_segment(reading, image, segment, regions, names, place)
                if reading.classes[names[id_text(segment.get("category_id"))]] >= listed:
                    cause = f"no category has the id {quoted(segment.get('category_id'))}"
                    reading.report(
                        "unknown-class", f"{reading.where(path, place)}: {cause}", image, row
                    )
        if regions:
            cause = f"{len(regions):,} ids in its PNG are not among its segments, and are left out"
            reading.report("bad-record", f"{path}, image {image_id}: {cause}", image)
    for image_id in annotations:
        cause = f"no image has the id {quoted(image_id)}, so its segments are left out"
        reading.report("orphan-annotation", f"{path}: {cause}")
    ids = {name: class_id or "" for class_id, name in names.items()}
    return replace(
        reading.tables(), class_ids=ids, strays=tuple(names.values())[listed:] if listed else ()
    )


def _category_names(
    reading: Reading, path: Path, categories: list[dict[str, Any]]
) -> dict[str | None, str]:
    """The name of each category by its id, in order of id."""
    names = {id_text(one.get("id")): str(one.get("name") or one.get("id")) for one in categories}
    order = sorted(
        names, key=lambda class_id: float(class_id) if class_id and is_number(class_id) else np.inf
    )
    names = kept_apart(reading, {class_id: names[class_id] for class_id in order}, path)
    reading.classes.update({name: number for number, name in enumerate(names.values())})
    return names


def _regions(reading: Reading, file: str) -> dict[int, dict[str, Any]]:
    ids = decode_colours(reading.files.read(file), file).astype(np.int32) @ [1, 256, 256**2]
    return encode_regions(ids, MOST_SEGMENTS, file)


def _add_segment(
    reading: Reading,
    image: int,
    segment: dict[str, Any],
    regions: dict[int, dict[str, Any]],
    names: dict[str | None, str],
    place: str,
) -> int:
    segment_id, category = id_text(segment.get("id")) or "", id_text(segment.get("category_id"))
    if not is_number(segment_id) or (mask := regions.pop(int(float(segment_id)), None)) is None:
        raise RecordError("no pixel of its PNG has its id")
    if category not in names:
        names[category] = name_for(category or "unlabelled", names.values())
    extra = {key: value for key, value in segment.items() if key not in _SEGMENT_KEYS}
    crowd = is_true(segment.get("iscrowd"))
    return reading.add_object(
        image, names[category], mask=mask, crowd=crowd, id=segment_id, extra=extra, place=place
    )

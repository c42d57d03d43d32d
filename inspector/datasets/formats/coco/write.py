"""Writes `annotations.json`, or with splits `annotations/instances_<split>.json`.

A record that was read from COCO is written as it was. Only a value that no longer agrees with the
dataset, or that pycocotools cannot take, is replaced, and each such change is listed.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from inspector.datasets import keypoints
from inspector.datasets.documents import OBJECT_KEYS, whole_number
from inspector.datasets.errors import RecordError
from inspector.datasets.formats.coco.header import CocoHeader
from inspector.datasets.formats.coco.records import box_outline
from inspector.datasets.read.fastjson import to_json
from inspector.datasets.schema import TEXT, column, id_columns
from inspector.datasets.shapes import turned_box
from inspector.datasets.write.geometry import Region, regions
from inspector.datasets.write.layout import Slot
from inspector.datasets.write.writing import Writing
from inspector.structures.arrays import Array, Floats, Ints

_UNFILLED = {"line": "polylines", "points": "point_sets"}  # the key for each kind of shape
_CAUSES = {
    "segmentation": "to match the dataset, or to a form that annToMask takes",
    "file_name": "to where the image now is",
    "license": "as two files give one id to different licences",
}


class _Ids(NamedTuple):
    """The id to write for each image, each object and each class."""

    images: list[int]
    annotations: list[int]
    categories: list[int]


def prepare(writing: Writing) -> None:
    """Leave out the objects that COCO cannot hold, and list what is lost of the others."""
    data = writing.data
    unwritable = [name for name in data.tables.strays if not data.tables.class_ids.get(name)]
    unlisted = data.objects["label"].isin(unwritable).to_numpy()
    writing.leave_out(unlisted, "its class is not in the list")
    data = writing.data
    held = {*OBJECT_KEYS, "crowd", "track", "text_id", "extra"}
    writing.note_losses("COCO", held, {})
    if ignored := np.count_nonzero(data.ignore & ~data.crowd):
        cause = "as COCOeval reads no other mark"
        writing.note("changed", f"iscrowd is 1 for {ignored:,} ignored objects, {cause}")


def write(writing: Writing, slots: list[Slot]) -> None:
    data = writing.data
    splits = np.array([slot.split for slot in slots])
    ids, changes = _ids(writing, pd.factorize(splits)[0]), Counter[tuple[str, str]]()
    for split in dict.fromkeys(splits.tolist()):
        indices = np.flatnonzero(splits == split)
        header = CocoHeader(writing, indices, ids.categories)
        images = _revised("images", _images(writing, indices, slots, ids, header), changes)
        rows = np.flatnonzero((splits == split)[data.image_of])
        name = f"annotations/instances_{split}.json" if split else "annotations.json"
        (writing.folder / name).parent.mkdir(exist_ok=True)
        with (writing.folder / name).open("wb") as stream:
            stream.write(to_json({"images": list(images)} | header.keys)[:-1] + b',"annotations":[')
            annotations = _revised("annotations", _annotations(writing, rows, ids), changes)
            for position, annotation in enumerate(annotations):
                stream.write((b",\n" if position else b"\n") + to_json(annotation))
            stream.write(b"\n]}\n")
    for (what, key), count in changes.items():
        cause = _CAUSES.get(key, "to match the dataset, as a value that pycocotools takes")
        writing.note("changed", f"the {key} of {count:,} of the {what} is changed {cause}")


def _ids(writing: Writing, file_of: Ints) -> _Ids:
    """The source's ids where they are distinct whole numbers in their file, and else new ones."""
    data = writing.data

    def distinct(
        what: str, table: pa.Table, files: Array | int, least: float = -math.inf
    ) -> list[int]:
        ids, has_id = table["id"].fill_null(0).to_numpy().copy(), table["id"].is_valid().to_numpy()
        sound = has_id & (ids != least)
        sound[sound] = ~pd.DataFrame({"id": ids, "file": files})[sound].duplicated().to_numpy()
        first = ids[sound & (ids < 2**62)].max(initial=0) + 1
        had_one = has_id | (table["text_id"].to_numpy() != "")
        ids[~sound] = first + np.arange(np.count_nonzero(~sound))
        if count := np.count_nonzero(had_one & ~sound):
            zero = ", 0 (which COCOeval takes for no match)" if least == 0 else ""
            cause = f"they were repeated{zero} or not whole numbers"
            writing.note("renamed", f"{count:,} ids of {what} are new, from {first} on: {cause}")
        return list(ids.tolist())

    known = data.tables.class_ids  # "" where two files disagree, which counts as a repeat
    written = [known[name] or "several" if name in known else None for name in data.class_names]
    return _Ids(
        distinct("images", data.tables.images, file_of),
        distinct("annotations", data.tables.objects, file_of[data.image_of], 0),
        distinct("categories", pa.table(id_columns(pa.array(written, TEXT))), 0),
    )


def _revised(
    what: str,
    pairs: Iterator[tuple[dict[str, Any], dict[str, Any]]],
    changes: Counter[tuple[str, str]],
) -> Iterator[dict[str, Any]]:
    """Each record with the given values put in. Counts those that replace another value."""
    for record, values in pairs:
        for key, value in values.items():
            if key not in record:
                record[key] = value
            elif (old := record[key]) != value:
                record[key] = value
                if not key.endswith("id") or whole_number(old) == value or key == "category_id":
                    changes[what, key] += 1  # `_ids` has listed the others
        yield record


def _images(
    writing: Writing, indices: Ints, slots: list[Slot], ids: _Ids, header: CocoHeader
) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
    data = writing.data
    documents = column(data.tables.images, "document")
    for index, record in zip(
        indices.tolist(), data.documents.records("images", indices), strict=True
    ):
        width, height = data.sizes[index].tolist()
        values = {
            "id": ids.images[index],
            "file_name": slots[index].name,
            "width": width,
            "height": height,
        }
        if moved := header.moved_licences.get(
            (documents[index], whole_number(record.get("license")))
        ):
            values["license"] = moved
        yield record, values


def _annotations(
    writing: Writing, rows: Ints, ids: _Ids
) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
    data = writing.data
    objects = data.objects.iloc[rows].assign(number=data.classes[rows]).itertuples()
    records = data.documents.records("objects", rows)
    for one, record, region in zip(objects, records, regions(writing, rows), strict=True):
        row: Any = one
        box = row.x1, row.y1, row.x2, row.y2
        is_rotated = row.kind == "rotated" and len(region) == 1
        values = {
            "id": ids.annotations[row.Index],
            "image_id": ids.images[row.image],
            "category_id": ids.categories[row.number],
            "bbox": _bbox(record, box, is_rotated),
            "area": row.area if record.get("area") == row.area else round(row.area, 6),
            "iscrowd": int(row.crowd or row.ignore),
        }
        if len(region) or "segmentation" in record or "image_id" not in record:
            values["segmentation"] = _segmentation(region, box)
        for key, value in (
            ("ignore", int(row.ignore)),
            ("difficult", int(row.difficult)),
            ("text", row.text),
        ):
            if value or record.get(key):
                values[key] = value
        if math.isfinite(row.score) or _is_finite(record.get("score")):
            values["score"] = row.score if math.isfinite(row.score) else None
        for kind, key in _UNFILLED.items():  # beside a box, since pycocotools would fill them
            if row.kind == kind and not data.keypoint_counts[row.Index]:
                rings = data.polygons(np.array([row.Index])).rings(0)
                values[key] = [ring.ravel().tolist() for ring in rings]
            else:
                record.pop(key, None)
        if is_rotated or record.get("is_rotated_box"):
            values["is_rotated_box"] = is_rotated
        values |= _track(record, None if row.track is pd.NA else int(row.track))
        nested: Any = values.get("attributes", record.get("attributes"))
        is_cvat_mask = row.kind == "mask" and isinstance(nested, dict) and "occluded" in nested
        if values["iscrowd"] and is_cvat_mask:  # or it would be read as a brush mask
            values["attributes"] = nested | {"is_crowd": True}
        if data.keypoint_counts[row.Index]:
            values |= _keypoints(record, data.keypoints(row.Index))
        yield record, values


def _keypoints(record: dict[str, Any], points: Floats) -> dict[str, Any]:
    """The values to put in, unless the record's own still say the same."""
    with suppress(RecordError):
        if np.array_equal(keypoints.checked(record.get("keypoints", ())), points):
            return {}
    flat = [n for x, y, mark in points.round(6).tolist() for n in (x, y, int(mark))]
    return {"keypoints": flat, "num_keypoints": int(np.count_nonzero(points[:, 2]))}


def _bbox(record: dict[str, Any], box: tuple[float, ...], is_rotated: bool) -> Any:
    """The `bbox` to write. The record's own stays if it still fits, as x + w - x is seldom w."""
    written, nested = record.get("bbox"), record.get("attributes")
    degrees = nested.get("rotation") if is_rotated and isinstance(nested, dict) else None
    x1, y1, x2, y2 = box
    if isinstance(written, list) and len(written) == 4 and all(map(_is_finite, written)):
        x, y, width, height = written
        extent = x, y, x + width, y + height
        if degrees and _is_finite(degrees):
            corners = turned_box(*extent, degrees % 360)
            extent = *corners.min(axis=0), *corners.max(axis=0)
        if extent == box:
            return written
    return [round(value, 6) for value in (x1, y1, x2 - x1, y2 - y1)]


def _segmentation(region: Region, box: tuple[float, ...]) -> Any:
    if isinstance(region, dict):
        return region
    return [ring.ravel().tolist() for ring in region] or box_outline(*box)


def _track(record: dict[str, Any], track: int | None) -> dict[str, Any]:
    """The value to put in: under `attributes` if CVAT wrote it there, and else as `track_id`."""
    nested = record.get("attributes")
    written = whole_number(record.get("track_id"))
    if written is None and isinstance(nested, dict) and "track_id" in nested:
        is_same = whole_number(nested["track_id"]) == track
        return {} if is_same else {"attributes": nested | {"track_id": track}}
    return {} if written == track else {"track_id": track}


def _is_finite(value: object) -> bool:
    return isinstance(value, int | float) and abs(value) < math.inf

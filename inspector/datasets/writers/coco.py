"""Writes COCO: `annotations.json`, or with splits `annotations/instances_<split>.json`."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator
from typing import Any

import msgspec
import numpy as np

from inspector.core.arrays import Ints
from inspector.core.masks import encode_rle
from inspector.core.outlines import ShapeKind
from inspector.datasets.writers.geometry import regions
from inspector.datasets.writers.job import Job
from inspector.datasets.writers.layout import Slot


def write(job: Job, slots: list[Slot]) -> None:
    """Ids count from 1 in the order of the rows, so they are distinct across splits."""
    data = job.data
    unfilled = np.isin(data.kinds, [ShapeKind.LINE, ShapeKind.POINTS])
    job.note_losses("COCO", {"lines and points, which become boxes": unfilled})
    if "coco" in data.format.split("+"):
        job.note("renamed", "the ids of images, annotations and categories count from 1 afresh")
    splits, sizes = np.array([slot.split for slot in slots]), data.sizes.tolist()
    for split in dict.fromkeys(splits.tolist()):
        images = [
            {"id": index + 1, "file_name": slots[index].stem + slots[index].suffix}
            | dict(zip(("width", "height"), sizes[index], strict=True))
            for index in np.flatnonzero(splits == split).tolist()
        ]
        categories = [{"id": n, "name": name} for n, name in enumerate(data.class_names, 1)]
        head = {"images": images, "categories": categories, "info": {}, "licenses": []}
        path = job.folder / (f"annotations/instances_{split}.json" if split else "annotations.json")
        path.parent.mkdir(exist_ok=True)
        with path.open("wb") as stream:
            stream.write(_json(head)[:-1] + b',"annotations":[')
            rows = np.flatnonzero((splits == split)[data.image_of])
            for position, annotation in enumerate(_annotations(job, rows)):
                stream.write((b",\n" if position else b"\n") + _json(annotation))
            stream.write(b"\n]}\n")


def _annotations(job: Job, rows: Ints) -> Iterator[dict[str, Any]]:
    objects = job.data.objects.assign(number=job.data.classes).iloc[rows]
    for one, region in zip(objects.itertuples(), regions(job, rows), strict=True):
        row: Any = one
        optional = {
            "ignore": int(row.ignore),
            "difficult": int(row.difficult),
            "text": row.text,
        }
        yield {
            "id": row.Index + 1,
            "image_id": row.image + 1,
            "category_id": row.number + 1,
            "bbox": [round(n, 6) for n in (row.x1, row.y1, row.x2 - row.x1, row.y2 - row.y1)],
            "area": round(row.area, 6),
            "iscrowd": int(row.crowd),
            "segmentation": encode_rle(region)
            if isinstance(region, np.ndarray)
            else [ring.ravel().tolist() for ring in region],
            **{key: value for key, value in optional.items() if value},
            **({"score": row.score} if math.isfinite(row.score) else {}),
        }


def _json(record: dict[str, Any]) -> bytes:
    """pycocotools reads in the system's encoding, so anything but ASCII is escaped."""
    text = msgspec.json.encode(record)
    return text if text.isascii() else json.dumps(record, separators=(",", ":")).encode()

"""Writes COCO: `annotations.json`, or with splits `annotations/instances_<split>.json`."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec
import numpy as np
import pandas as pd

from inspector.core.arrays import Array, Ints
from inspector.core.masks import encode_rle
from inspector.core.outlines import ShapeKind
from inspector.datasets.writers.geometry import regions
from inspector.datasets.writers.job import Job
from inspector.datasets.writers.layout import Slot


class _Ids(NamedTuple):
    """Of each row of the dataset's images and objects, and of each class."""

    images: Ints
    annotations: Ints
    categories: Ints


def write(job: Job, slots: list[Slot], renumber: bool) -> None:
    data = job.data
    unfilled = np.isin(data.kinds, [ShapeKind.LINE, ShapeKind.POINTS])
    job.note_losses("COCO", {"lines and points, which become boxes": unfilled})
    splits, sizes = np.array([slot.split for slot in slots]), data.sizes.tolist()
    ids = _ids(job, splits, renumber)
    for split in dict.fromkeys(splits.tolist()):
        images = [
            {"id": int(ids.images[index]), "file_name": slots[index].stem + slots[index].suffix}
            | dict(zip(("width", "height"), sizes[index], strict=True))
            for index in np.flatnonzero(splits == split).tolist()
        ]
        categories = [
            {"id": n, "name": name}
            for n, name in zip(ids.categories.tolist(), data.class_names, strict=True)
        ]
        head = {"images": images, "categories": categories, "info": {}, "licenses": []}
        path = job.folder / (f"annotations/instances_{split}.json" if split else "annotations.json")
        path.parent.mkdir(exist_ok=True)
        with path.open("wb") as stream:
            stream.write(_json(head)[:-1] + b',"annotations":[')
            rows = np.flatnonzero((splits == split)[data.image_of])
            for position, annotation in enumerate(_annotations(job, rows, ids)):
                stream.write((b",\n" if position else b"\n") + _json(annotation))
            stream.write(b"\n]}\n")


def _ids(job: Job, splits: Array, renumber: bool) -> _Ids:
    """A COCO source's ids where they are distinct whole numbers in each file; else from 1."""
    data = job.data
    tables, formats = data.tables, data.format.split("+")
    may_keep = "coco" in formats and not renumber

    def settled(what: str, written: pd.Series[str], files: Array | int) -> Ints:
        if may_keep and written.str.fullmatch(r"0|-?[1-9]\d{0,17}").all():
            own = pd.DataFrame({"id": written.astype(np.int64), "file": files})
            if not own.duplicated().any():
                return own["id"].to_numpy()
        afresh = np.arange(1, len(written) + 1)
        if "coco" in formats and (written != afresh.astype(str)).any():
            cause = "" if renumber else ", as some are missing, repeated or not whole numbers"
            job.note("renamed", f"the ids of {what} count from 1 afresh{cause}")
        return afresh

    file_of = pd.factorize(splits)[0]
    categories = pd.Series([tables.class_ids.get(name, "") for name in data.class_names], dtype=str)
    # Only in COCO is an object's place its id.
    from_coco = (tables.images["format"].to_numpy() == "coco")[data.image_of]
    return _Ids(
        settled("images", tables.images["id"].to_pandas(), file_of),
        settled(
            "annotations",
            tables.objects["place"].to_pandas().where(from_coco, ""),
            file_of[data.image_of],
        ),
        settled("categories", categories, 0),
    )


def _annotations(job: Job, rows: Ints, ids: _Ids) -> Iterator[dict[str, Any]]:
    data = job.data
    objects = data.objects.assign(
        id=ids.annotations,
        image_id=ids.images[data.image_of],
        category_id=ids.categories[data.classes],
    ).iloc[rows]
    for one, region in zip(objects.itertuples(), regions(job, rows), strict=True):
        row: Any = one
        optional = {
            "ignore": int(row.ignore),
            "difficult": int(row.difficult),
            "text": row.text,
        }
        yield {
            "id": row.id,
            "image_id": row.image_id,
            "category_id": row.category_id,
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

"""The two ways out: `export` for label files beside images, and `pack` for record shards."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Literal, get_args

import pandas as pd

from inspector.common.errors import DatasetError
from inspector.datasets.dataset import Dataset
from inspector.datasets.editing import repairs
from inspector.datasets.files import AnyPath
from inspector.datasets.formats.coco import write as coco
from inspector.datasets.formats.masks import write as masks
from inspector.datasets.formats.mindrecord import write as mindrecord
from inspector.datasets.formats.shards import write as shards
from inspector.datasets.formats.yolo import write as yolo
from inspector.datasets.writers.layout import copied_images, images_in_place
from inspector.datasets.writers.writing import Writing, new_folder

LabelFormat = Literal["coco", "yolo", "yolo-seg", "yolo-obb", "yolo-pose", "masks"]
RecordFormat = Literal["parquet", "mindrecord"]

MAX_SHARDS = 1000
_IMAGES_A_SHARD = 4096


def export(
    data: Dataset,
    folder: AnyPath,
    to: LabelFormat = "coco",
    *,
    repair: bool = False,
    images: bool = True,
    progress: Callable[[int, int], None] | None = None,
) -> pd.DataFrame:
    """Write `data` to a new folder, and return each change and loss: action, message.

    The table's `attrs` hold the number of `images` written, and of image files `copied`.

    Args:
        to: "yolo" holds boxes, "yolo-seg" outlines, "yolo-obb" rotated boxes, "yolo-pose" boxes
            with keypoints, and "masks" a class for each pixel.
        repair: Clip objects to their images, and drop those that are empty, exact repeats or
            of a class that is not in the list.
        images: Copy the image files too. Without this, the labels name them as they are.
        progress: Called with the number of images copied and their total.
    """
    _require(to, get_args(LabelFormat), data)
    with new_folder(folder) as draft:
        writing = Writing(data, draft, progress)
        writing.drop_unknown_images()
        if repair:
            repairs.repair(writing)
        slots = (copied_images if images else images_in_place)(writing, for_yolo=to != "coco")
        if to == "coco":
            coco.write(writing, slots)
        elif to == "masks":
            masks.write(writing, slots)
        else:
            yolo.write(writing, slots, to)
        changes = writing.finish()
    copied = (len(writing.data) - writing.unread_images) * images
    changes.attrs = {"images": len(writing.data), "copied": copied}
    return changes


def pack(
    data: Dataset,
    folder: AnyPath,
    to: RecordFormat = "parquet",
    *,
    count: int | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> pd.DataFrame:
    """Write images and labels as `count` shards in a new folder. Returns what `export` does."""
    _require(to, get_args(RecordFormat), data)
    most = min(len(data), MAX_SHARDS)
    if count is None:
        count = min(math.ceil(len(data) / _IMAGES_A_SHARD), most)
    if not 1 <= count <= most:
        raise DatasetError(f"{len(data):,} images make 1 to {most:,} shards, not {count:,}")
    with new_folder(folder) as draft:
        writing = Writing(data, draft, progress)
        (shards if to == "parquet" else mindrecord).write(writing, count)
        if writing.unread_images == len(writing.data):
            raise DatasetError(f"no image can be read, so there is nothing to pack: {data.path(0)}")
        return writing.finish()


def _require(to: str, known: tuple[str, ...], data: Dataset) -> None:
    if to not in known:
        raise DatasetError(f"cannot write {to!r}; choose from {', '.join(known)}")
    if not len(data):
        raise DatasetError("there are no images to write")

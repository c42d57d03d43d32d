"""The two ways out: `export` for label files beside images, and `pack` for record shards."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Literal, get_args

import pandas as pd

from inspector.core.errors import DatasetError
from inspector.datasets.dataset import Dataset
from inspector.datasets.files import AnyPath
from inspector.datasets.writers import coco, mindrecord, shards, yolo
from inspector.datasets.writers.job import Job, new_folder
from inspector.datasets.writers.layout import copy_images, lay_out
from inspector.datasets.writers.repairs import repaired

LabelFormat = Literal["coco", "yolo", "yolo-seg"]
RecordFormat = Literal["parquet", "mindrecord"]

MAX_SHARDS = 1000
_IMAGES_A_SHARD = 4096


def export(
    data: Dataset,
    folder: AnyPath,
    format: LabelFormat = "coco",
    *,
    repair: bool = False,
    images: bool = True,
    progress: Callable[[int, int], None] | None = None,
) -> pd.DataFrame:
    """Write `data` to a new folder, and return each change and loss: action, message.

    Args:
        format: "yolo" holds boxes, and "yolo-seg" outlines.
        repair: Clip objects to their images, drop those that are empty or exact repeats, and
            number COCO's ids afresh.
        images: Copy the image files too.
        progress: Called with the number of images copied and their total.
    """
    _require(format, get_args(LabelFormat), data)
    with new_folder(folder) as draft:
        job = Job(data, draft, progress)
        if repair:
            job.data = repaired(job)
        slots = lay_out(job)
        if images:
            copy_images(job, slots)
        if format == "coco":
            coco.write(job, slots, renumber=repair)
        else:
            yolo.write(job, slots, outlines=format == "yolo-seg")
        return job.finish()


def pack(
    data: Dataset,
    folder: AnyPath,
    format: RecordFormat = "parquet",
    *,
    count: int | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> pd.DataFrame:
    """Write images and labels as `count` shards in a new folder. Returns what `export` does."""
    _require(format, get_args(RecordFormat), data)
    most = min(len(data), MAX_SHARDS)
    if count is None:
        count = min(math.ceil(len(data) / _IMAGES_A_SHARD), most)
    if not 1 <= count <= most:
        raise DatasetError(f"{len(data):,} images make 1 to {most:,} shards, not {count:,}")
    with new_folder(folder) as draft:
        job = Job(data, draft, progress)
        (shards if format == "parquet" else mindrecord).write(job, count)
        if job.unread_images == len(data):
            raise DatasetError(f"no image can be read, so there is nothing to pack: {data.path(0)}")
        return job.finish()


def _require(format: str, known: tuple[str, ...], data: Dataset) -> None:
    if format not in known:
        raise DatasetError(f"cannot write {format!r}; choose from {', '.join(known)}")
    if not len(data):
        raise DatasetError("there are no images to write")

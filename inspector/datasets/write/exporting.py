"""Defines `export`, which writes label files beside images, and `pack`, which writes shards."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Literal, cast, get_args

import numpy as np
import pandas as pd

from inspector.common.errors import DatasetError
from inspector.common.text import counted
from inspector.datasets.dataset import Dataset, unedited
from inspector.datasets.editing import repairs
from inspector.datasets.files import AnyPath
from inspector.datasets.formats.coco import write as coco
from inspector.datasets.formats.masks import write as masks
from inspector.datasets.formats.mindrecord import write as mindrecord
from inspector.datasets.formats.shards import write as shards
from inspector.datasets.formats.yolo import write as yolo
from inspector.datasets.write import lanes
from inspector.datasets.write.layout import Slot, copied_images, images_in_place
from inspector.datasets.write.writing import Writing, new_folder
from inspector.structures.polygons import ShapeKind

LabelFormat = Literal[
    "coco", "yolo", "yolo-seg", "yolo-obb", "yolo-pose", "masks", "tusimple", "culane"
]
RecordFormat = Literal["parquet", "mindrecord"]

MAX_SHARDS = 1000
_IMAGES_A_SHARD = 4096


def export(
    data: Dataset,
    folder: AnyPath,
    to: LabelFormat | None = "coco",
    *,
    repair: bool = False,
    images: bool = True,
    source: Dataset | None = None,
    keep_unknown: bool = False,
    progress: Callable[[int, int], None] | None = None,
) -> pd.DataFrame:
    """Write `data` to a new folder, and return each change and loss: action, message.

    The table's `attrs` hold the number of `images` written, and of image files `copied`.

    Args:
        folder: It must not exist yet, or be empty.
        to: "yolo" holds boxes, "yolo-seg" outlines, "yolo-obb" rotated boxes, "yolo-pose" boxes
            with keypoints, "masks" a class for each pixel, and "tusimple" and "culane" lanes.
            None keeps the source's format if it is one of these, and otherwise writes COCO.
        repair: Clip objects to their images, and drop those that are empty, exact repeats or
            of a class that is not in the list.
        images: Copy the image files too. Without this, the labels name them as they are.
        source: The dataset that `data` was selected or cut from. Its format is the one that None
            keeps, and classes that have another number than in its files are listed.
        keep_unknown: From YOLO to YOLO, keep the rows whose class is not in the list.
        progress: Called with the number of images written and their total.

    Example:
        changes = inspector.export(data, "as-yolo", "yolo", repair=True)
    """
    _require(to or "coco", get_args(LabelFormat), data)
    as_read = unedited(data if source is None else source)
    format: str = to or kept_format(as_read)
    if to is None and format == "yolo" and (as_read.kinds != ShapeKind.BOX).any():
        format = yolo.AS_DRAWN
    prepare, write = _writer(format)
    with new_folder(folder) as draft:
        writing = Writing(data, as_read, draft, progress)
        writing.keeps_unknown = keep_unknown and as_read.format == "yolo"
        if format != "coco" or not data.tables.class_ids:  # COCO's categories keep their ids
            writing.note_renumbering()
        writing.drop_unknown_images()
        if repair:
            repairs.repair(writing)
        prepare(writing)
        writing.passes += images and format == "masks"  # the masks are drawn after the copying
        place = copied_images if images else images_in_place
        write(writing, place(writing, for_yolo=format not in ("coco", "tusimple")))
        changes = writing.finish()
    copied = (len(writing.data) - writing.unread_images) * images
    changes.attrs = {"images": len(writing.data), "copied": copied}
    return changes


def what_was_written(changes: pd.DataFrame, to: str, folder: AnyPath, noun: str = "image") -> str:
    """One sentence on the result of `export`, from the table that it returned."""
    written, copied = changes.attrs["images"], changes.attrs["copied"]
    where = f"{counted(written, noun)} as {to} to {folder}"
    if copied == written:
        return f"Wrote {where}"
    return f"Wrote the labels of {where}, and copied {counted(copied, 'image file')}"


def kept_format(data: Dataset) -> LabelFormat:
    """The format that `export` writes for `to=None`: the one that changes least of the source."""
    data = unedited(data)
    if data.format != "yolo":
        return cast(LabelFormat, data.format) if data.format in get_args(LabelFormat) else "coco"
    if data.max_keypoints:
        return "yolo-pose"
    kinds = set(np.unique(data.kinds).tolist())
    if kinds == {ShapeKind.POLYGON}:
        return "yolo-seg"
    return "yolo-obb" if kinds == {ShapeKind.ROTATED} else "yolo"


def _writer(
    format: str,
) -> tuple[Callable[[Writing], None], Callable[[Writing, list[Slot]], None]]:
    """The functions that prepare the labels before the images are copied, and then write them."""
    match format:
        case "coco":
            return coco.prepare, coco.write
        case "masks":
            return masks.prepare, masks.write
        case "tusimple":
            return partial(lanes.prepare, to=format), lanes.write_tusimple
        case "culane":
            return partial(lanes.prepare, to=format), lanes.write_culane
    return partial(yolo.prepare, to=format), partial(yolo.write, to=format)


def pack(
    data: Dataset,
    folder: AnyPath,
    to: RecordFormat = "parquet",
    *,
    count: int | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> pd.DataFrame:
    """Write images and labels as `count` shards in a new folder, and return what `export` does.

    Args:
        folder: It must not exist yet, or be empty.
        to: "mindrecord" needs the extra `mindspore`.
        count: By default, there is one shard for every 4,096 images.
        progress: Called with the number of images packed and their total.

    Example:
        inspector.pack(data, "shards", count=4)
    """
    _require(to, get_args(RecordFormat), data)
    most = min(len(data), MAX_SHARDS)
    if count is None:
        count = min(math.ceil(len(data) / _IMAGES_A_SHARD), most)
    if not 1 <= count <= most:
        raise DatasetError(f"{len(data):,} images make 1 to {most:,} shards, not {count:,}")
    with new_folder(folder) as draft:
        writing = Writing(data, unedited(data), draft, progress)
        writing.note_renumbering()
        (shards if to == "parquet" else mindrecord).write(writing, count)
        if writing.unread_images == len(writing.data):
            raise DatasetError(f"no image can be read, so there is nothing to pack: {data.path(0)}")
        return writing.finish()


def _require(to: str, known: tuple[str, ...], data: Dataset) -> None:
    if to not in known:
        raise DatasetError(f"cannot write {to!r}; choose from {', '.join(known)}")
    if not len(data):
        raise DatasetError("there are no images to write")

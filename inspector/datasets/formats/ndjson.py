"""Ultralytics' NDJSON: a line for the set, then a line for each image with its YOLO rows."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

import msgspec

from inspector.common.errors import DatasetError
from inspector.datasets.errors import RecordError
from inspector.datasets.formats.yolo.layout import YoloConfig
from inspector.datasets.formats.yolo.read import add_row, with_geometry
from inspector.datasets.formats.yolo.rows import RowLayout
from inspector.datasets.read.listing import ListedImages
from inspector.datasets.read.numbering import Numbering, numbered
from inspector.datasets.read.reading import Reading
from inspector.datasets.read.records import (
    ImageRecord,
    json_records,
    listed_images,
    other_keys,
    typed_record,
)
from inspector.datasets.tables import Tables, join

_HEADER = re.compile(r'"type"\s*:\s*"dataset"')
_TASKS = ("detect", "segment", "obb", "pose")


class _Header(msgspec.Struct):
    task: str = "detect"
    path: str | None = None
    class_names: dict[int, str] = {}


class _Image(msgspec.Struct):
    file: str
    split: str = ""
    width: Any = None
    height: Any = None
    annotations: dict[str, list[Any]] | None = None


def recognises(path: Path, head: str) -> bool:
    return bool(_HEADER.search(head)) and ('"class_names"' in head or '"task"' in head)


def read(reading: Reading, labels: list[Path]) -> Tables:
    return join([_read_file(reading.fresh(), file) for file in reading.one_per_split(labels)])


def _read_file(reading: Reading, file: Path) -> Tables:
    records = list(json_records(reading, file))
    first: Any = records.pop(0)[1] if records else None
    try:
        header = typed_record(first, _Header)
    except RecordError as error:
        raise DatasetError(f"{file}, line 1: {error}") from error
    if header.task not in _TASKS:
        raise DatasetError(f"{file}: its task is {header.task!r:.40}, which has no objects to read")
    config = YoloConfig(reading, file, other_keys(first, "type", "class_names"))
    numbering, images = Numbering(reading, header.class_names), ListedImages(reading, [file])

    def read_image(record: Any) -> ImageRecord:
        image = typed_record(record, _Image)
        rows = next(iter((image.annotations or {}).values()), [])  # Ultralytics takes the first
        return ImageRecord(
            f"{header.path or '.'}/images/{image.split}/{image.file}",
            [list(map(str, row)) if isinstance(row, list) else [] for row in rows],
            (image.width, image.height),
            image.split,
            extra=other_keys(record, "type", *_Image.__struct_fields__),
        )

    listed = list(listed_images(reading, images, file, records, read_image))
    layout = config.row_layout() or RowLayout(None, False)
    if header.task == "pose" and not layout.keypoints:
        layout = _pose_layout(file, [row for *_, image in listed for row in image.objects])
    for row, size, image in listed:
        for position, fields in enumerate(image.objects, 1):
            place = f"{position} of {Path(image.name).name}"
            add_row(reading, numbering, layout, fields, file, place, row, size)
    document = reading.add_document(config.other_keys())
    tables = numbered(images.tables(), [numbering]).with_images(document=document)
    return with_geometry(tables, layout, config)


def _pose_layout(file: Path, rows: list[list[str]]) -> RowLayout:
    """Infer the keypoints' layout as Ultralytics does: they have marks if every third number is 0,
    1 or 2.
    """
    counts = {len(row) - 5 for row in rows}
    marks = {mark.removesuffix(".0") for row in rows for mark in row[7::3]}
    if len(counts) == 1 and (count := counts.pop()) > 0:
        if count % 3 == 0 and marks <= {"0", "1", "2"}:
            return RowLayout(count, False)
        if count % 3 and count % 2 == 0:
            return RowLayout(count, False, marked=False)
    raise DatasetError(f"{file}: its first line needs a kpt_shape, which its rows do not show")

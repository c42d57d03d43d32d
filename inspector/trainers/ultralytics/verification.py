"""What Ultralytics throws away as it reads a dataset, with no more than a line in its log."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from functools import partial
from pathlib import PurePath
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from inspector.common.errors import DatasetError
from inspector.datasets import Dataset
from inspector.datasets.files import Files
from inspector.datasets.formats.yolo.settings import numbers_a_keypoint
from inspector.structures import boxes
from inspector.structures.arrays import Ints
from inspector.structures.dice import mix
from inspector.structures.polygons import ShapeKind
from inspector.trainers.ultralytics.arguments import NEWEST, OVERHANG_ALLOWED, Version

LEAST_SIDE = 10  # px

_SUFFIXES = tuple(
    f".{end}"
    for end in "avif bmp dng heic heif jp2 jpeg jpg mpo png tif tiff webp".split()  # noqa: SIM905
)
_NOT_NUMBERS = {"#": "a comment", ",": "a comma"}
_FLOAT32 = 6e-8  # it compares in float32, to which values this near an end are rounded

_known: WeakKeyDictionary[Dataset, dict[tuple[float, ...], Verification]] = WeakKeyDictionary()


@dataclass(frozen=True)
class Verification:
    """The rows of the images and objects that Ultralytics does not take as written, with causes."""

    images: dict[int, str] = field(default_factory=dict)
    unlabelled: dict[int, str] = field(default_factory=dict)  # images that it takes as background
    repeats: dict[int, int] = field(default_factory=dict)  # an object, and the one that it repeats


def verify(data: Dataset, pose: bool, single_cls: bool, release: Version = NEWEST) -> Verification:
    """Our readers mend much that Ultralytics refuses, so a YOLO set's label files are read again.

    Any other dataset, a selection and a dataset under edits are judged as they would be exported.
    """
    known, overhang = _known.setdefault(data, {}), 0.01 if release >= OVERHANG_ALLOWED else 0
    if (key := (pose, single_cls, overhang)) not in known:
        found = Verification(repeats=_repeats(data, pose))
        for index in np.flatnonzero(data.sizes.min(axis=1) < LEAST_SIDE).tolist():
            small = f"it has a side under {LEAST_SIDE} px"
            found.images[index] = small if data.sizes[index].all() else "it cannot be read"
        if is_as_written(data):
            _verify_files(data, found, pose, single_cls, overhang)
        known[key] = found
    return known[key]


def is_as_written(data: Dataset) -> bool:
    """Whether Ultralytics would train on the dataset's own files, and not on an export."""
    return data.format == "yolo" and data.opened_with is not None and not has_edits(data)


def has_edits(data: Dataset) -> bool:
    """Whether there are edits. If so, Ultralytics can train only on an export, which is mended."""
    return bool(data.edited and data.edited.edits)


def first_box(data: Dataset, images: Ints) -> int | None:
    """The row of an object of these images that is a plain box, if there is one."""
    rows = data.rows_of(images)[0]
    plain = rows[data.kinds[rows] == ShapeKind.BOX]
    return int(plain[0]) if len(plain) else None


def fault_in(
    content: bytes, classes: int | None, points: tuple[int, int], pose: bool, overhang: float
) -> str:
    """Why a label file is refused, or "".

    `points` is `kpt_shape`, or zeros without one. A coordinate may lie `overhang` outside 0 to 1.
    """
    try:
        lines = content.decode("utf-8-sig").splitlines()
    except UnicodeDecodeError:
        return "it is not UTF-8"
    with_points = 5 + points[0] * points[1]
    rows = [(number, fields) for number, line in enumerate(lines, 1) if (fields := line.split())]
    if not pose and points[0]:
        rows = [
            (number, fields[:5] if len(fields) == with_points else fields)
            for number, fields in rows
        ]
    outlined = not pose and any(len(fields) > 6 for _, fields in rows)
    wanted = with_points if pose else 5
    for number, fields in rows:
        try:
            label, *values = map(float, fields)
        except ValueError:
            odd = (name for sign, name in _NOT_NUMBERS.items() if sign in "".join(fields))
            return f"line {number} holds {next(odd, 'something other than numbers')}"
        if outlined and len(fields) == 5:
            cause = "is a box in a file of polygons"
        elif outlined and (len(values) % 2 or not values):
            cause = "has an odd number of coordinates"
        elif not outlined and len(fields) != wanted:
            cause = f"has {len(fields)} fields, and not {wanted}"
        elif not label.is_integer() or label < 0 or (classes is not None and label >= classes):
            cause = f"has the class {fields[0]:.20}, which is not in the class list"
        else:
            cause = _fault_in_values(values, outlined, points[1] if pose else 0, overhang)
        if cause:
            return f"line {number} {cause}"
    return ""


def _fault_in_values(
    values: list[float], outlined: bool, point_fields: int, overhang: float
) -> str:
    if (total := sum(values)) != total:
        return "holds a NaN"
    if outlined:
        (x1, x2), (y1, y2) = (
            (min(along_axis), max(along_axis)) for along_axis in (values[::2], values[1::2])
        )
        values = [(x1 + x2) / 2, (y1 + y2) / 2, x2 - x1, y2 - y1]
    # Of a pose it tests the points against the upper end, even unlabelled ones, and not the box.
    upper = [*values[4::point_fields], *values[5::point_fields]] if point_fields else values
    if not (highest := max(upper, default=0)) <= float(np.float32(1 + overhang)) + _FLOAT32:
        return f"has a coordinate of {highest:.8g}, above {1 + overhang:g}"
    if (lowest := min(values)) < -float(np.float32(overhang)) - _FLOAT32 / 64:
        return f"has a coordinate of {lowest:g}, below {-overhang:g}"
    return "has a negative width or height" if min(values[2:4]) < 0 else ""


def _verify_files(
    data: Dataset, found: Verification, pose: bool, single_cls: bool, overhang: float
) -> None:
    columns = (data.tables.images[name].to_pylist() for name in ("path", "label_file", "root"))
    classes = None if single_cls else data.num_classes
    points = data.max_keypoints, numbers_a_keypoint(data)
    fault = partial(fault_in, classes=classes, points=points, pose=pose, overhang=overhang)
    moved = bool((data.opened_with or {}).get("images"))
    for index, (path, label, root) in enumerate(zip(*columns, strict=True)):
        if not path.lower().endswith(_SUFFIXES):
            found.images[index] = f"it does not read {PurePath(path).suffix} files"
        elif not label or index in found.images:
            continue
        elif not moved and (expected := _label_path(path)) != label and not _same(expected, label):
            found.unlabelled[index] = f"it looks for the labels only at {expected}"
        else:
            try:
                cause = fault(Files(root).read(label))
            except DatasetError:
                cause = "it cannot be read"
            if cause:
                found.images[index] = f"in {PurePath(label).name}, {cause}"


def _label_path(image: str) -> str:
    above, images, below = image.rpartition(f"{os.sep}images{os.sep}")
    mirrored = f"{above}{os.sep}labels{os.sep}{below}" if images else image
    return mirrored.rpartition(".")[0] + ".txt"


def _same(path: str, other: str) -> bool:
    """Whether two paths name one file, as they may where letter case is ignored."""
    return os.path.exists(path) and os.path.samefile(path, other)  # noqa: PTH110, PTH121


def _repeats(data: Dataset, pose: bool) -> dict[int, int]:
    """Rows are equal if they are so in float32. Polygons and poses are compared point by point."""
    sizes = np.tile(np.maximum(data.sizes[data.image_of], 1), 2)
    written = np.hstack([boxes.centers(data.boxes), boxes.sides(data.boxes)]) / sizes
    keys = np.zeros(len(written), np.uint64)
    for column in data.image_of, data.classes, *written.astype(np.float32).view(np.uint32).T:
        keys = mix(keys, column)
    rows = np.flatnonzero(pd.Series(keys).duplicated(keep=False) & ~(data.crowd | data.ignore))
    points = data.keypoints_of(rows) if pose else np.zeros((len(rows), 0))
    first: dict[tuple[int, bytes, bytes], int] = {}
    repeats = {}
    for row, shape, triples in zip(rows.tolist(), data.shape_texts(rows), points, strict=True):
        if (earlier := first.setdefault((int(keys[row]), shape, triples.tobytes()), row)) != row:
            repeats[row] = earlier
    return repeats

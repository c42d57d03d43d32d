"""Converts between rows and `Target`s, which identify images and objects in an edit file."""

from __future__ import annotations

import os
import zlib
from collections.abc import Iterable, Sequence
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from msgspec.structs import replace
from numpy.typing import ArrayLike

from inspector.datasets.dataset import Dataset
from inspector.datasets.documents import other_keys
from inspector.datasets.editing.edits import Box, Edit, Target
from inspector.datasets.files import folded
from inspector.datasets.naming import ImageNames
from inspector.structures.arrays import Floats

SAME_BOX = 0.02  # px; a box is written with two decimals


class StaleError(Exception):
    """A target is missing, or fits several rows. The message says which."""


def image_targets(data: Dataset, indices: Iterable[int]) -> list[Target]:
    """The targets of these images. They are the same by whichever path the dataset was opened."""
    if data.edited:
        return image_targets(data.edited.source, data.edited.images[list(indices)])
    table, folder = data.tables.images, _images_of(data).folder
    targets = []
    for index in map(int, indices):
        width, height = data.sizes[index].tolist()
        name = _with_slashes(data.path(index)).removeprefix(folder)
        split = table["split"][index].as_py()
        targets.append(Target(name, (width, height), split, id_in(table, index)))
    return targets


def object_targets(data: Dataset, rows: Iterable[int]) -> list[Target]:
    """The targets of these objects, which describe them as they were before any edit."""
    rows = [int(row) for row in rows]
    if edited := data.edited:
        source_rows, count = edited.objects[rows].tolist(), len(edited.source.boxes)
        read = iter(object_targets(edited.source, (row for row in source_rows if row < count)))
        return [next(read) if row < count else edited.added[row - count] for row in source_rows]
    indices = np.unique(data.image_of[rows]).tolist()
    images = dict(zip(indices, image_targets(data, indices), strict=True))
    siblings = dict(zip(indices, _rows_by_image(data, indices), strict=True))
    targets = []
    for row in rows:
        index, label = int(data.image_of[row]), data.class_names[data.classes[row]]
        target = replace(images[index], label=label, box=rounded(data.boxes[row]))
        same_class = siblings[index][data.classes[siblings[index]] == data.classes[row]]
        alike = same_class[is_at(data.boxes[same_class], target)].tolist()
        if len(alike) > 1:
            rests = {n: rest_of(data, n, data.crowd[n], data.ignore[n]) for n in alike}
            twins = [other for other in alike if rests[other] == rests[row]]
            target = replace(target, id=id_in(data.tables.objects, row), rest=rests[row])
            target = replace(target, twins=len(twins), twin=twins.index(row))
        targets.append(target)
    return targets


def with_first_names(edit: Edit, data: Dataset) -> Edit:
    """Add the original names of an edit's classes to it, so that it survives their renaming."""
    first_names = data.edited.first_names if data.edited else {n: n for n in data.class_names}
    label, was = (first_names.get(name or "") for name in (edit.label, edit.was))
    return replace(edit, first_label=label, first_was=was)


def placed(
    target: Target,
    box: ArrayLike,
    corners: ArrayLike | None = None,
    shape: list[list[float]] | dict[str, Any] | None = None,
    keypoints: ArrayLike | None = None,
) -> Target:
    """Return the target with the new box and shape that a "move" or an "add" gives it.

    Args:
        box: (4,) x1, y1, x2, y2 in pixels.
        corners: (4, 2) in pixels, which make it a rotated box.
        shape: Rings or run lengths, as in COCO's "segmentation".
        keypoints: (K, 3) x, y and mark.
    """
    target = replace(target, to=rounded(box), shape=shape)
    return replace(target, corners=_flat(corners), keypoints=_flat(keypoints))


def _flat(numbers: ArrayLike | None) -> tuple[float, ...] | None:
    return None if numbers is None else tuple(np.asarray(numbers, float).round(2).ravel().tolist())


def rounded(box: ArrayLike) -> Box:
    x1, y1, x2, y2 = np.round(np.asarray(box, float), 2).tolist()
    return x1, y1, x2, y2


def is_at(boxes: Floats, target: Target) -> Any:
    """(N,) which of `boxes` (N, 4) equal the target's box, within rounding."""
    return np.abs(boxes - np.array(target.box)).max(axis=1, initial=0) <= SAME_BOX


def rest_of(data: Dataset, row: int | None, crowd: object, ignore: object) -> str:
    """A checksum of an object's shape, keypoints, flags and attributes.

    It tells apart two objects with the same label and box. `row` is None for an added object.
    """
    known: list[object] = [[], [], "", None, False, []]
    if row is not None:
        rows = np.array([row])
        outline = data.polygons(rows).points.round(1).tolist()
        keys = other_keys(next(data.documents.records("objects", rows)))
        known = [
            outline or (data.shape_texts(rows) if data.kinds[row] else []),
            data.keypoints(row).round(1).tolist(),
            data.texts(rows)[0],
            data.tables.objects["track"][row].as_py(),
            bool(data.difficult[row]),
            sorted(keys.items()),
        ]
    return f"{zlib.crc32(ascii([*known, bool(crowd), bool(ignore)]).encode()):08x}"


def id_in(table: Any, row: int) -> int | str | None:
    number: int | None = table["id"][row].as_py()
    return table["text_id"][row].as_py() or number


def find_image(data: Dataset, target: Target, dropped: set[int]) -> int:
    """The row of a target's image, among those that are not `dropped`. Raises `StaleError`."""
    table, tail = data.tables.images, f"/{folded(_with_slashes(target.image))}"
    rows = [
        index
        for index in _images_of(data).names.namesakes(tail)
        if index not in dropped and _ends_with(data.path(index), tail)
    ]
    if not rows:
        raise StaleError("there is no such image")
    if target.split:  # two splits may use the same file names
        rows = [index for index in rows if table["split"][index].as_py() in (target.split, "")]
    if target.size:
        rows = [index for index in rows if tuple(data.sizes[index]) == target.size]
    if not rows:
        raise StaleError("the image of that name has another split or size")
    if len(rows) > 1:  # prefer `a.jpg` to `old/a.jpg`
        named = zip(rows, image_targets(data, rows), strict=True)
        rows = [index for index, other in named if other.image == target.image] or rows
    if len(rows) > 1:
        rows = [index for index in rows if id_in(table, index) == target.image_id] or rows
    if len(rows) > 1 and not _are_one_listing(data, rows):
        raise StaleError(f"{len(rows):,} images have that name")
    return rows[-1]


def _are_one_listing(data: Dataset, rows: Sequence[int]) -> bool:
    """Whether these rows all list the same image file with the same labels."""
    labels = (
        (data.path(index), data.boxes[objects].tobytes(), data.classes[objects].tobytes())
        for index, objects in zip(rows, _rows_by_image(data, rows), strict=True)
    )
    return len(set(labels)) == 1


def _rows_by_image(data: Dataset, indices: Sequence[int]) -> list[Any]:
    rows, counts = data.rows_of(np.array(indices, np.int64))
    return np.split(rows, np.cumsum(counts)[:-1]) if len(counts) else []


def _ends_with(path: str, tail: str) -> bool:
    """Whether a path ends in `tail`, as it is or with its symlinks resolved.

    A version 1 file names images by the path that was open then, which may have been another one.
    """
    spellings = (spell(path) for spell in (str, os.path.realpath))
    return any(f"/{folded(_with_slashes(spelling))}".endswith(tail) for spelling in spellings)


def _with_slashes(path: str) -> str:
    return path.replace("\\", "/")


class _Images:
    """A dataset's image paths, indexed once for all its edits."""

    def __init__(self, data: Dataset) -> None:
        paths = [_with_slashes(path) for path in data.tables.images["path"].to_pylist()]
        shared = os.path.commonprefix(paths)  # noqa: RUF071
        # Images are named from here, so that the dataset may be moved or opened by another path.
        self.folder = shared[: shared.rfind("/") + 1]
        self.names = ImageNames(paths)


_indexed: WeakKeyDictionary[Dataset, _Images] = WeakKeyDictionary()


def _images_of(data: Dataset) -> _Images:
    if data not in _indexed:
        _indexed[data] = _Images(data)
    return _indexed[data]

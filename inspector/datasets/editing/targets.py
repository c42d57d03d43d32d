"""From rows to the `Target` that names each by what it is, and from a target back to its row."""

from __future__ import annotations

import os
import zlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from msgspec.structs import replace
from numpy.typing import ArrayLike

from inspector.datasets.dataset import Dataset
from inspector.datasets.documents import other_keys
from inspector.datasets.editing.edits import Box, Target
from inspector.datasets.files import base_name, folded
from inspector.structures.arrays import Floats

SAME_BOX = 0.02  # px; a box is written with two decimals


class StaleError(Exception):
    """A target is not there, or cannot be told from another. The message says which."""


def image_targets(data: Dataset, indices: Iterable[int]) -> list[Target]:
    table, top = data.tables.images, _top_of(data)
    targets = []
    for index in map(int, indices):
        path = data.path(index).replace("\\", "/")
        shared = os.path.commonprefix([top, path])  # noqa: RUF071
        width, height = data.sizes[index].tolist()
        name, split = path[shared.rfind("/") + 1 :], table["split"][index].as_py()
        targets.append(Target(name, (width, height), split, id_in(table, index)))
    return targets


def object_targets(data: Dataset, rows: Iterable[int]) -> list[Target]:
    rows = [int(row) for row in rows]
    indices = np.unique(data.image_of[rows]).tolist()
    images = dict(zip(indices, image_targets(data, indices), strict=True))
    siblings = dict(zip(indices, _rows_by_image(data, indices), strict=True))
    targets = []
    for row in rows:
        index, label = int(data.image_of[row]), data.class_names[data.classes[row]]
        target = replace(images[index], label=label, box=rounded(data.boxes[row]))
        own = siblings[index]
        alike = own[(data.classes[own] == data.classes[row]) & is_at(data.boxes[own], target)]
        if len(alike) > 1:
            rests = {n: rest_of(data, n, data.crowd[n], data.ignore[n]) for n in alike.tolist()}
            twins = list(rests.values()).count(rests[row])
            own_id = id_in(data.tables.objects, row)
            target = replace(target, id=own_id, rest=rests[row], twins=twins)
        targets.append(target)
    return targets


def placed(target: Target, box: ArrayLike, corners: ArrayLike | None = None) -> Target:
    """For "move" and "add". `corners` (4, 2) make it a rotated box."""
    flat = None if corners is None else tuple(np.asarray(corners, float).round(2).ravel().tolist())
    return replace(target, to=rounded(box), corners=flat)


def rounded(box: ArrayLike) -> Box:
    x1, y1, x2, y2 = np.round(np.asarray(box, float), 2).tolist()
    return x1, y1, x2, y2


def is_at(boxes: Floats, target: Target) -> Any:
    """(N,) which of `boxes` (N, 4) are the target's."""
    return np.abs(boxes - np.array(target.box)).max(axis=1, initial=0) <= SAME_BOX


def rest_of(data: Dataset, row: int | None, crowd: object, ignore: object) -> str:
    """Tells apart two objects of one label and box. `row` is None for one that an edit added."""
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
    own: int | None = table["id"][row].as_py()
    return table["text_id"][row].as_py() or own


def find_image(data: Dataset, target: Target, dropped: set[int]) -> int:
    """Its row, among those that are not `dropped`. Raises `StaleError`."""
    table, tail = data.tables.images, "/" + folded(target.image.replace("\\", "/"))
    rows = [
        index
        for index in _by_name(data).get(base_name(tail), ())
        if index not in dropped and f"/{folded(data.path(index))}".replace("\\", "/").endswith(tail)
    ]
    if not rows:
        raise StaleError("there is no such image")
    if target.split:  # names restart in each split
        rows = [index for index in rows if table["split"][index].as_py() in (target.split, "")]
    if target.size:
        rows = [index for index in rows if tuple(data.sizes[index]) == target.size]
    if not rows:
        raise StaleError("the image of that name has another split or size")
    if len(rows) > 1:  # of `a.jpg` and `old/a.jpg`, the former
        own = zip(rows, image_targets(data, rows), strict=True)
        rows = [index for index, named in own if named.image == target.image] or rows
    if len(rows) > 1:
        rows = [index for index in rows if id_in(table, index) == target.image_id] or rows
    if len(rows) > 1 and not _are_one_listing(data, rows):
        raise StaleError(f"{len(rows):,} images have that name")
    return rows[-1]


def _are_one_listing(data: Dataset, rows: Sequence[int]) -> bool:
    """Whether one file is listed several times, each time with the same labels."""
    labels = (
        (data.path(index), data.boxes[own].tobytes(), data.classes[own].tobytes())
        for index, own in zip(rows, _rows_by_image(data, rows), strict=True)
    )
    return len(set(labels)) == 1


def _rows_by_image(data: Dataset, indices: Sequence[int]) -> list[Any]:
    rows, counts = data.rows_of(np.array(indices, np.int64))
    return np.split(rows, np.cumsum(counts)[:-1]) if len(counts) else []


def _top_of(data: Dataset) -> str:
    """Images are named from here, so that the dataset's folder may be moved or renamed."""
    paths = (data.opened_with or {}).get("path") or data.tables.images["path"].to_pylist()
    return os.path.commonprefix([f"{path}/".replace("\\", "/") for path in paths])  # noqa: RUF071


_names: WeakKeyDictionary[Dataset, dict[str, list[int]]] = WeakKeyDictionary()


def _by_name(data: Dataset) -> dict[str, list[int]]:
    if data not in _names:
        rows = defaultdict(list)
        for index, path in enumerate(data.tables.images["path"].to_pylist()):
            rows[folded(base_name(path))].append(index)
        _names[data] = dict(rows)
    return _names[data]

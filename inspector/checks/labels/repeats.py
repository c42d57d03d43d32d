"""Objects that were labelled twice, under one class or two."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from inspector.checks.finding import Finding
from inspector.common.errors import DatasetError
from inspector.datasets import Dataset
from inspector.structures import boxes, rectangles
from inspector.structures.arrays import Bools, Floats, Ints
from inspector.structures.polygons import ShapeKind

SAME_BOX_IOU = 0.95
SAME_SHAPE = 0.85
MAX_RIVALS = 32  # each box meets this many at most, so that a pile of copies is not quadratic
_PAIRS_AT_ONCE = 20_000
# Boxes are sorted along a slant, on which those in a row or a column of a grid do not tie.
_SLANT = np.array([1, 0.618])


def repeat_findings(data: Dataset) -> Iterator[Finding]:
    earlier, later = _coinciding_boxes(data)
    alike = data.crowd[earlier] == data.crowd[later]
    for start in range(0, len(alike), _PAIRS_AT_ONCE):
        part = slice(start, start + _PAIRS_AT_ONCE)
        alike[part] &= _shapes_agree(data, earlier[part], later[part])
    earlier, later = earlier[alike], later[alike]
    # One finding an object: against its own class if it can be, and the earliest such.
    order = np.lexsort((earlier, data.classes[earlier] != data.classes[later], later))
    chosen = order[np.unique(later[order], return_index=True)[1]]
    for first, row in zip(earlier[chosen].tolist(), later[chosen].tolist(), strict=True):
        label, rival = (data.class_names[data.classes[n]] for n in (row, first))
        where = data.place(first).rpartition(", ")[2]
        if label == rival:
            code, cause = "duplicate-object", f"this {label!r} repeats {where}"
        else:
            code, cause = "conflicting-classes", f"this {label!r} is a {rival!r} in {where}"
        yield Finding.on_object(code, data, row, cause, first)


def _coinciding_boxes(data: Dataset) -> tuple[Ints, Ints]:
    """The earlier and later rows of pairs on one image with nearly the same box."""
    corner = data.boxes[:, :2] @ _SLANT
    order = np.lexsort((corner, data.image_of))
    in_order = data.boxes[order]
    corner, image = corner[order], np.append(data.image_of[order], -1)
    reach = corner + np.abs(boxes.sides(in_order)) @ _SLANT * (1 / SAME_BOX_IOU - 1)
    active, pairs = np.arange(len(order)), []
    for lag in range(1, MAX_RIVALS + 1):
        active = active[image[active + lag] == image[active]]
        active = active[corner[active + lag] <= reach[active]]
        one, other = in_order[active], in_order[active + lag]
        same = active[(boxes.iou(one, other) >= SAME_BOX_IOU) | (one == other).all(axis=1)]
        pairs.append(np.sort([order[same], order[same + lag]], axis=0))
    earlier, later = np.hstack(pairs)
    return earlier, later


def _shapes_agree(data: Dataset, earlier: Ints, later: Ints) -> Bools:
    """Whether each pair's shapes agree. Equal boxes are not enough: see the strokes of an X."""
    one, other = _diagonal_extents(data, earlier), _diagonal_extents(data, later)
    outlined = ~np.isnan(one[:, 0] + other[:, 0])
    agree: Bools = ~outlined | (boxes.iou(one, other) >= SAME_SHAPE) | (one == other).all(axis=1)
    shaped = (data.kinds[earlier] != ShapeKind.BOX) & (data.kinds[later] != ShapeKind.BOX)
    areas = np.sort([data.area[earlier], data.area[later]], axis=0)
    agree &= ~shaped | (areas[0] >= SAME_SHAPE * areas[1])
    for pair in np.flatnonzero(agree & shaped & ~outlined):
        agree[pair] = _masks_agree(data, earlier[pair], later[pair])
    kinds = data.kinds[earlier], data.kinds[later]
    boxlike = np.isin(kinds, [ShapeKind.BOX, ShapeKind.ROTATED]).all(axis=0)
    if len(turned := np.flatnonzero(boxlike & (np.array(kinds) == ShapeKind.ROTATED).any(axis=0))):
        overlaps = rectangles.iou(data.corners_of(earlier[turned]), data.corners_of(later[turned]))
        agree[turned] = overlaps >= SAME_SHAPE
    return agree


def _diagonal_extents(data: Dataset, rows: Ints) -> Floats:
    """(N, 4) the box around each outline once it is turned by 45°; NaN without one."""
    polygons = data.polygons(rows)
    return replace(polygons, points=polygons.points @ [[1, 1], [-1, 1]]).extents()


def _masks_agree(data: Dataset, first: int, second: int) -> bool:
    if len(set(data.shape_texts(np.array([first, second])))) == 1:
        return True
    try:
        one, other = data.mask(first), data.mask(second)
    except DatasetError:  # the image has no usable size, which is a finding of its own
        return False
    return bool(np.count_nonzero(one & other) >= SAME_SHAPE * np.count_nonzero(one | other))

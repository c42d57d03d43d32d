"""Checks of polygons and masks, which have to be parsed first."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from inspector.checks.finding import Finding
from inspector.checks.labels.crossings import crossings
from inspector.datasets import Dataset
from inspector.datasets.shapes import faults, measure, parse_polygons
from inspector.structures import boxes
from inspector.structures.arrays import Floats, Ints
from inspector.structures.polygons import Polygons, ShapeKind, is_outlined

MIN_AGREEMENT = 0.7  # IoU of a box with the box around its shape
_ROUNDING = np.array([-2, -2, 2, 2])  # px added to both, so that rounding a tiny box does not count


def shape_findings(data: Dataset, rows: Ints) -> Iterator[Finding]:
    rows = rows[data.kinds[rows] != ShapeKind.BOX]
    texts, kinds = data.shape_texts(rows), data.kinds[rows]
    polygons, flawed = parse_polygons(texts, kinds)
    sound = np.ones(len(rows), bool)
    doubted = np.flatnonzero(flawed | (kinds == ShapeKind.MASK))
    sizes = data.sizes[data.image_of[rows[doubted]]]
    for position, code, cause in faults([texts[n] for n in doubted], kinds[doubted], sizes):
        sound[doubted[position]] = False
        yield Finding.on_object(code, data, rows[doubted[position]], cause)

    sound &= boxes.areas(data.boxes[rows]) > 0
    is_polygon = sound & is_outlined(kinds)
    outlines = polygons if is_polygon.all() else polygons.take(np.flatnonzero(is_polygon))
    yield from _malformed(data, rows[is_polygon], outlines)
    extents = polygons.extents()
    masks = np.flatnonzero(kinds == ShapeKind.MASK)
    extents[masks] = measure([texts[n] for n in masks], kinds[masks])[0]
    yield from _off_their_boxes(data, rows[sound], extents[sound])


def _malformed(data: Dataset, rows: Ints, polygons: Polygons) -> Iterator[Finding]:
    twisted, places = crossings(polygons)
    for row, (x, y) in zip(rows[twisted], places, strict=True):
        cause = f"the outline crosses itself at ({x:.0f}, {y:.0f})"
        yield Finding.on_object("self-crossing-polygon", data, row, cause)
    flat = polygons.areas() < 1e-9 * boxes.areas(data.boxes[rows])
    for row in np.setdiff1d(rows[flat], rows[twisted]):
        yield Finding.on_object("bad-polygon", data, row, "the outline encloses nothing")


def _off_their_boxes(data: Dataset, rows: Ints, extents: Floats) -> Iterator[Finding]:
    """Find boxes that miss their outlines. Both are clipped, as tools often clip only one."""
    sizes = data.sizes[data.image_of[rows]]
    sizes = np.where(sizes > 0, sizes, np.inf)
    written, measured = (boxes.clip(box, sizes) + _ROUNDING for box in (data.boxes[rows], extents))
    for position in np.flatnonzero(boxes.iou(written, measured) < MIN_AGREEMENT):
        row, extent = rows[position], extents[position]
        shape = f"its shape spans {_corners(extent)}" if extent.any() else "its mask is blank"
        cause = f"the box spans {_corners(data.boxes[row])}, but {shape}"
        yield Finding.on_object("box-mask-mismatch", data, row, cause)


def _corners(box: Floats) -> str:
    return "({:.0f}, {:.0f}) to ({:.0f}, {:.0f})".format(*box)

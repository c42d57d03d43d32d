"""Moves and scales shapes: with a box that an edit moved, or with the size of their image."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from inspector.common.errors import DatasetError
from inspector.datasets import keypoints
from inspector.datasets.dataset import Dataset
from inspector.datasets.editing.edits import Target
from inspector.datasets.editing.targets import SAME_BOX
from inspector.datasets.labelmaps import stretched
from inspector.datasets.read.fastjson import to_json
from inspector.datasets.schema import column
from inspector.datasets.shapes import measure, parse_polygons, parse_rle, rectangles_of
from inspector.datasets.tables import Tables
from inspector.structures import boxes
from inspector.structures.arrays import Floats, Ints
from inspector.structures.masks import encode_rle
from inspector.structures.polygons import ShapeKind


class Shape(NamedTuple):
    kind: ShapeKind
    text: bytes  # JSON, as in COCO's "segmentation"
    box: Sequence[float]  # the box that it belongs to

    @classmethod
    def given_by(cls, target: Target) -> Shape | None:
        """The shape that the target of a "move" or an "add" carries, or None."""
        assert target.to
        if target.corners:
            return cls(ShapeKind.ROTATED, to_json([target.corners]), target.to)
        kind = ShapeKind.MASK if isinstance(target.shape, dict) else ShapeKind.POLYGON
        return cls(kind, to_json(target.shape), target.to) if target.shape else None

    @property
    def measures(self) -> tuple[Floats, float]:
        """The (4,) box around the shape and its area, which are NaN if the shape is malformed."""
        extents, areas = measure([self.text], np.array([self.kind]))
        return extents[0], float(areas[0])

    @property
    def corners(self) -> Floats:
        """(4, 2) the tightest rectangle around the shape."""
        kinds, box, no_size = np.array([self.kind]), np.array([self.box]), np.zeros((1, 2), int)
        corners: Floats = rectangles_of([self.text], kinds, box, no_size)[0]
        return corners

    @property
    def area(self) -> float:
        area = self.measures[1]
        return float(boxes.areas(np.array(self.box))) if np.isnan(area) else area


def shapes_after(
    source: Dataset, moved: Mapping[int, tuple[int, Sequence[float]]], given: Mapping[int, Shape]
) -> dict[int, Shape]:
    """Return the shape of each object that edits have moved or reshaped, by its row.

    Args:
        moved: The image and the new box of each object whose box has changed, by row.
        given: The shapes that edits carry, by row. They replace the source's shapes.
    """
    rows = np.array([row for row in moved if row < len(source.boxes) and row not in given], int)
    rows = rows[source.kinds[rows] != ShapeKind.BOX]
    shapes = dict(given)
    for row, text in zip(rows.tolist(), source.shape_texts(rows), strict=True):
        if text:  # a lane's pixels lie in a file of their own
            shapes[row] = Shape(ShapeKind(source.kinds[row]), text, source.boxes[row])
    for row in shapes.keys() & moved.keys():
        image, box = moved[row]
        shapes[row] = _fitted(shapes[row], np.array(box), source.sizes[image].tolist())
    return shapes


def _fitted(shape: Shape, box: Floats, size: list[int]) -> Shape:
    """Stretch a shape to fill `box`. If `box` is only the old box clipped to the image, clip the
    shape.

    The stretch starts from the shape's own extent, and not from its old box. Moving a box onto its
    outline therefore leaves the outline where it is.
    """
    old_box, extent = np.array(shape.box), shape.measures[0]
    if np.abs(old_box - box).max() <= SAME_BOX or np.isnan(extent).any():
        return shape
    is_clip = np.abs(boxes.clip(old_box, np.array(size)) - box).max() <= SAME_BOX
    if shape.kind == ShapeKind.MASK:
        text = shape.text if is_clip or not all(size) else _stretched_mask(shape.text, box, size)
        return Shape(shape.kind, text, box.tolist())
    polygons = parse_polygons([shape.text], np.array([shape.kind]))[0]
    if not is_clip:
        scale = boxes.ratio(boxes.sides(box), boxes.sides(extent))
        points = (polygons.points - boxes.centers(extent)) * scale + boxes.centers(box)
        polygons = replace(polygons, points=points)
    elif shape.kind == ShapeKind.POLYGON:  # a clipped rotated box would lose its four corners
        polygons = polygons.clipped(box[None])
    rings = polygons.rings(0)
    if not rings:
        return Shape(ShapeKind.BOX, b"", box.tolist())
    flat = [ring.round(4).ravel().tolist() for ring in rings]
    return Shape(shape.kind, to_json(flat), box.tolist())


def _stretched_mask(text: bytes, box: Floats, size: list[int]) -> bytes:
    width, height = size
    mask = stretched(parse_rle(text), (width, height)).astype(np.uint8)
    left, top, *old_sides = cv2.boundingRect(mask)
    x1, y1, x2, y2 = boxes.clip(box, np.array(size)).round().astype(int).tolist()
    moved = np.zeros_like(mask)
    if all(old_sides) and x2 > x1 and y2 > y1:
        patch = mask[top : top + old_sides[1], left : left + old_sides[0]]
        sides = x2 - x1, y2 - y1
        moved[y1:y2, x1:x2] = cv2.resize(patch, sides, interpolation=cv2.INTER_NEAREST_EXACT)
    return to_json(encode_rle(moved))


def in_pixels(tables: Tables) -> Tables:
    """Convert boxes and rings from fractions of their image to pixels. Masks are left alone."""
    data = Dataset(tables)
    scales = data.sizes[data.image_of].astype(np.float64)
    if len(unsized := data.image_of[~scales.all(axis=1)]):
        raise DatasetError(
            f"relative coordinates need a size, and {data.path(unsized[0])} has none"
        )
    scales[(data.kinds == ShapeKind.MASK) & (np.abs(data.boxes).max(axis=1, initial=0) > 2)] = 1
    areas = np.where(data.area <= 1, data.area * scales.prod(axis=1), data.area)
    return _scaled(data, scales, areas, masks=False)


def rescaled(tables: Tables, sizes: Ints) -> Tables:
    """Give the images these `sizes` (I, 2), and stretch their labels to match."""
    declared = column(tables.images, "size")
    data = Dataset(tables.with_images(size=sizes))
    scales = np.divide(sizes, declared, out=np.ones(sizes.shape), where=declared > 0)[data.image_of]
    return _scaled(data, scales, data.area * scales.prod(axis=1), masks=True)


def _scaled(data: Dataset, scales: Floats, areas: Floats, masks: bool) -> Tables:
    """Scale each object by its row of `scales` (N, 2).

    With `masks`, resize masks to their image.
    """
    rows = np.flatnonzero((scales != 1).any(axis=1) & (data.kinds != ShapeKind.BOX))
    objects, polygons = data.tables.objects, data.polygons(rows)
    shapes, spans = objects["shape"].to_pylist(), column(objects, "span").copy()
    for position, row in enumerate(rows.tolist()):
        if rings := polygons.rings(position):
            flat = [(ring * scales[row]).ravel().tolist() for ring in rings]
            shapes[row], spans[row] = to_json(flat), 0
        elif masks and data.kinds[row] == ShapeKind.MASK:
            shapes[row], spans[row] = to_json(encode_rle(data.mask(row))), 0
    corners = data.boxes * np.tile(scales, 2)
    points = keypoints.scaled(objects["keypoints"], scales)
    return data.tables.with_objects(
        box=corners, area=areas, shape=shapes, span=spans, keypoints=points
    )

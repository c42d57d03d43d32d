"""Where a sample's labels ought to be: its sources' labels, moved as their pixels were.

Sound loaders differ in how they turn and clip a box, so an object has two bounds and not one box.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields

import cv2
import numpy as np

from inspector.datasets import Dataset
from inspector.registration.alignment import look_up
from inspector.registration.locating import Part
from inspector.structures import affine, boxes
from inspector.structures.arrays import Bools, Floats, Ints
from inspector.structures.polygons import ShapeKind

_ROUND = np.linspace(0, 2 * np.pi, 48, endpoint=False)
_ELLIPSE = np.column_stack([np.cos(_ROUND), np.sin(_ROUND)]) / 2
_GRID = (np.mgrid[:9, :9].reshape(2, -1).T - 4) / 9
_NOWHERE = np.full(4, np.nan)


@dataclass(frozen=True)
class Truth:
    """N objects of the images in a sample. Boxes are (N, 4) in the sample's px."""

    rows: Ints  # of data.objects
    part: Ints  # position among the sample's parts
    outer: Floats  # around the moved corners of its box, uncut: no sound box is larger
    inner: Floats  # around what is surely seen of it: none is smaller. NaN if nothing is
    tight: Floats  # around its moved outline, uncut
    seen: Floats  # around what seems to be seen of that. NaN if nothing is
    visible: Floats  # the share of it that is surely seen
    cropped: Bools  # it lies wholly outside the part of its image that is shown
    turned: Bools  # its map does not keep upright edges upright
    slack: Floats  # px by which rounding and the map's own error may move an edge
    zoom: Floats

    def __len__(self) -> int:
        return len(self.rows)

    @classmethod
    def of(cls, data: Dataset, parts: Sequence[Part], size: Floats, rotated: bool) -> Truth:
        """`size` is the sample's W, H. With `rotated`, it serves rectangles around outlines."""
        each = [_of_part(data, part, at, size, rotated) for at, part in enumerate(parts)]
        names = (field.name for field in fields(cls))
        return cls(*(np.concatenate([getattr(one, name) for one in each]) for name in names))

    def ways(self) -> Floats:
        """(3, N, 4) the boxes that different sound loaders would give, before clipping."""
        return np.array([self.outer, self.tight, np.where(self.seen >= 0, self.seen, self.tight)])


def rings_of(data: Dataset, rows: Ints) -> list[list[Floats]]:
    """Each object's outlines in its image's px; none for a box. A mask's include its holes."""
    polygons = data.polygons(rows)
    rings = [polygons.rings(position) for position in range(len(rows))]
    for position in np.flatnonzero(data.kinds[rows] == ShapeKind.MASK).tolist():
        mask = np.ascontiguousarray(data.mask(int(rows[position]))).view(np.uint8)
        contours = cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
        rings[position] = [contour.reshape(-1, 2) + 0.5 for contour in contours]
    return rings


def window_of(part: Part, size: Floats) -> Floats:
    """(K, 2) px of the sample: the convex outline of where that image shows."""
    shown = part.alignment.shown
    contours = cv2.findContours(shown.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    hull = cv2.convexHull(np.concatenate(contours)).reshape(-1, 2)
    outline: Floats = (hull + 0.5) * size / shown.shape[::-1]
    return outline


def extent(points: Floats) -> Floats:
    """The box around (P, 2) points; NaN if there are none."""
    return np.concatenate([points.min(axis=0), points.max(axis=0)]) if len(points) else _NOWHERE


def _of_part(data: Dataset, part: Part, position: int, size: Floats, rotated: bool) -> Truth:
    rows, _ = data.rows_of(np.array([part.image]))
    rows = rows[np.isfinite(data.boxes[rows]).all(axis=1)]
    source, matrix = data.boxes[rows].astype(float), part.alignment.matrix
    outer = affine.move_boxes(matrix, source)
    tight, (inner, seen) = outer.copy(), np.full((2, len(rows), 4), np.nan)
    visible = np.zeros(len(rows))
    near = np.flatnonzero(boxes.intersection(outer, boxes.of_size(size)) > 0)
    for at, rings in zip(near.tolist(), rings_of(data, rows[near]), strict=True):
        middle, sides = boxes.centers(source[at]), boxes.sides(source[at])
        filling = affine.move_points(matrix, middle + sides * _GRID)
        oval = affine.move_points(matrix, middle + sides * np.vstack([_ELLIPSE, _GRID * 0.7]))
        inner[at] = extent(oval[look_up(part.alignment.certain, oval, size)])
        visible[at] = look_up(part.alignment.certain, filling, size).mean()
        outline = affine.move_points(matrix, _along(rings or [boxes.corners(source[[at]])[0]]))
        tight[at] = extent(outline)
        seen[at] = extent(outline[look_up(part.alignment.shown, outline, size)])
        if rings:
            sure = look_up(part.alignment.certain, outline, size)
            surely_seen = extent(outline[sure])
            inner[at] = (
                *np.maximum(inner[at], surely_seen)[:2],
                *np.minimum(inner[at], surely_seen)[2:],
            )
            outer[at] = extent(np.vstack([outline, outer[at].reshape(2, 2)]))
        elif np.isnan(seen[at, 0]) and visible[at]:  # the sample lies inside it
            seen[at] = boxes.clip(outer[at], size)
    zoom = np.linalg.norm(affine.linear_part(matrix, boxes.centers(source)), axis=-2).max(axis=-1)
    cell = size.max() / max(part.alignment.shown.shape)
    window = extent(affine.move_points(np.linalg.inv(matrix), window_of(part, size)))
    margin = 10 * cell / zoom[:, None] * [-1, -1, 1, 1]
    linear = np.abs(affine.linear_part(matrix, boxes.centers(window)))
    askew = (linear.min(axis=1) / linear.max(axis=1)).max() > 0.005 or matrix[2, :2].any()
    rounding = 1 + 1.25 * zoom + 0.01 * boxes.sides(outer).max(axis=1, initial=0).clip(0, 400)
    return Truth(
        rows,
        np.full(len(rows), position),
        outer,
        inner,
        tight,
        seen,
        visible,
        boxes.intersection(source, window + margin) == 0,
        np.full(len(rows), askew or rotated),
        rounding + 2 * part.alignment.error,
        zoom,
    )


def _along(rings: Sequence[Floats]) -> Floats:
    """(P, 2) the vertices, and enough points between them to see where an edge is cut."""
    steps = max(96 // sum(map(len, rings)), 1)
    shares = np.arange(steps)[:, None, None] / steps
    edges = (ring + shares * (np.roll(ring, -1, axis=0) - ring) for ring in rings)
    return np.concatenate([edge.reshape(-1, 2) for edge in edges])

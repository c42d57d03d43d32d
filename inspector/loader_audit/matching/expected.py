"""Works out where a sample's labels should be, by moving the true labels as the pixels moved.

Sound loaders differ in how they rotate and clip a box. Each object therefore gets an inner and an
outer bound, and not a single box.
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
_CROP_MARGIN = 10  # cells of the alignment's grid by which the edge of a crop is uncertain
_MAX_UPRIGHT_SLOPE = 0.005  # a map that tilts an edge less, about 0.3°, counts as upright
_SOURCE_ROUNDING = 1.25  # px of the source by which a loader may round a box before scaling it
# An edge may also be off by this share of the box's side, up to a side of this many px.
_SIZE_SLACK, _MAX_SLACK_SIDE = 0.01, 400


@dataclass(frozen=True)
class Truth:
    """The N objects of a sample's source images. All boxes are (N, 4), in px of the sample."""

    rows: Ints  # each object's row in `data.objects`
    part: Ints  # which of the sample's parts it lies in
    outer: Floats  # the box around its moved box, unclipped; no right box is larger
    inner: Floats  # the box around what is surely in view, or NaN; no right box is smaller
    tight: Floats  # the box around its moved outline, unclipped
    seen: Floats  # the box around the part of that outline that seems in view, or NaN
    visible: Floats  # the share of the object that is surely in view
    cropped: Bools  # whether it lies wholly outside the shown part of its image
    turned: Bools  # whether its map rotates or shears it
    slack: Floats  # px by which rounding and the map's own error may move an edge
    zoom: Floats

    def __len__(self) -> int:
        return len(self.rows)

    @classmethod
    def of(cls, data: Dataset, parts: Sequence[Part], size: Floats, rotated: bool) -> Truth:
        """Move the objects of `parts` onto a sample of `size` (W, H) px.

        `rotated` says that the loader serves rotated boxes.
        """
        each = [_of_part(data, part, at, size, rotated) for at, part in enumerate(parts)]
        names = (field.name for field in fields(cls))
        return cls(*(np.concatenate([getattr(one, name) for one in each]) for name in names))

    def variants(self) -> Floats:
        """(3, N, 4) three versions of each box that sound loaders give, before clipping."""
        return np.array([self.outer, self.tight, np.where(self.seen >= 0, self.seen, self.tight)])


def rings_of(data: Dataset, rows: Ints) -> list[list[Floats]]:
    """Each object's outlines in px of its image. A box has none, and a mask's include its holes."""
    polygons = data.polygons(rows)
    rings = [polygons.rings(position) for position in range(len(rows))]
    for position in np.flatnonzero(data.kinds[rows] == ShapeKind.MASK).tolist():
        mask = np.ascontiguousarray(data.mask(int(rows[position]))).view(np.uint8)
        contours = cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
        rings[position] = [contour.reshape(-1, 2) + 0.5 for contour in contours]
    return rings


def window_of(part: Part, size: Floats) -> Floats:
    """(K, 2) the convex outline of where a source image shows, in px of the sample."""
    shown = part.alignment.shown
    contours = cv2.findContours(shown.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    hull = cv2.convexHull(np.concatenate(contours)).reshape(-1, 2)
    outline: Floats = (hull + 0.5) * size / shown.shape[::-1]
    return outline


def extent(points: Floats) -> Floats:
    """The box around (P, 2) points, or NaN if there are none."""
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
        elif np.isnan(seen[at, 0]) and visible[at]:  # the object surrounds the whole sample
            seen[at] = boxes.clip(outer[at], size)
    zoom = np.linalg.norm(affine.linear_part(matrix, boxes.centers(source)), axis=-2).max(axis=-1)
    cell = size.max() / max(part.alignment.shown.shape)
    window = extent(affine.move_points(np.linalg.inv(matrix), window_of(part, size)))
    margin = _CROP_MARGIN * cell / zoom[:, None] * [-1, -1, 1, 1]
    linear = np.abs(affine.linear_part(matrix, boxes.centers(window)))
    askew = (linear.min(axis=1) / linear.max(axis=1)).max() > _MAX_UPRIGHT_SLOPE or matrix[
        2, :2
    ].any()
    longer_sides = boxes.sides(outer).max(axis=1, initial=0).clip(0, _MAX_SLACK_SIDE)
    rounding = 1 + _SOURCE_ROUNDING * zoom + _SIZE_SLACK * longer_sides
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
    """(P, 2) the rings' vertices, with points between them that show where an edge is cut."""
    steps = max(96 // sum(map(len, rings)), 1)
    shares = np.arange(steps)[:, None, None] / steps
    edges = (ring + shares * (np.roll(ring, -1, axis=0) - ring) for ring in rings)
    return np.concatenate([edge.reshape(-1, 2) for edge in edges])

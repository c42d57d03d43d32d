"""The objects of many images, as parallel arrays."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from inspector.structures import affine, boxes
from inspector.structures.arrays import Array, Bools, Floats, Ints
from inspector.structures.dice import Keys
from inspector.structures.keypoints import Keypoints
from inspector.structures.polygons import Polygons, ShapeKind, is_outlined
from inspector.structures.rotated import RotatedBoxes

EVERYWHERE = np.array([-np.inf, -np.inf, np.inf, np.inf])  # a window that cuts nothing
UNLISTED_CLASS = "its class is not in the class list"
_SHRUNK = 0.999  # a side that is less than this of what it was has shrunk, and not by rounding


@dataclass(frozen=True)
class Objects:
    """N objects, scene by scene.

    A step never removes a row. It marks it as not `kept`, and the row goes on moving with the
    picture, so that in the end we know whether a dropped object can still be seen. Encoders get
    the kept rows only.
    """

    scene: Ints  # position in the chunk, ascending
    row: Ints  # of data.objects
    source: Keys  # key of the scene it started in, which differs from its scene's in a mosaic
    boxes: Floats  # (N, 4) float64
    classes: Ints  # position in scenes.class_names
    kinds: Ints  # ShapeKind
    crowd: Bools
    ignore: Bools
    difficult: Bools
    area: Floats  # px², as the file has it; no step changes it
    score: Floats  # 1 where the file has none
    zoom: Floats  # the factor by which steps have scaled its lengths
    visible: Floats  # the share of its box that cuts have left
    kept: Bools
    reason: Array  # str objects: why it was dropped, or ""
    cropped: Bools  # it was dropped by a crop that, falling elsewhere, would have kept it
    # These are None unless a step or an encoder `needs_outlines`, and for `uncut` `needs_uncut`.
    polygons: Polygons | None  # every ring, cut by crops: what a mask is drawn from
    uncut: Polygons | None  # its first ring (else its box), never cut, so vertices keep order
    keypoints: Keypoints | None = None  # None unless an encoder `needs_keypoints`, or for a trace
    # None unless the dataset has rotated boxes or an encoder `needs_corners`. Without that need,
    # only the rows of that kind hold more than their upright box.
    rotated: RotatedBoxes | None = None
    # px: the least that a step has shrunk its shorter side to, or infinity if none has. None unless
    # an encoder `judges_narrowest`.
    narrowest: Floats | None = None

    def __len__(self) -> int:
        return len(self.row)

    @property
    def ignored(self) -> Bools:
        """Crowds and do-not-care regions."""
        return self.crowd | self.ignore

    @property
    def is_polygon(self) -> Bools:
        polygon: Bools = is_outlined(self.kinds)
        return polygon

    @property
    def sides(self) -> Floats:
        """(N, 2) px: width and height or, of a rotated box, its long and short side."""
        sides = boxes.sides(self.boxes)
        if self.rotated is not None:
            turned = np.flatnonzero(self.kinds == ShapeKind.ROTATED)
            sides[turned] = self.rotated.take(turned).rectangles()[:, 2:4]
        return sides

    @property
    def least_sides(self) -> Floats:
        """(N,) px: the shorter side, now or at the narrowest point if that is tracked."""
        shorter: Floats = np.minimum(*self.sides.T)
        return shorter if self.narrowest is None else np.minimum(shorter, self.narrowest)

    @classmethod
    def concat(cls, parts: Sequence[Objects]) -> Objects:
        """The objects of all the parts, sorted by scene and then by part."""
        columns: dict[str, Any] = {}
        for name, first in vars(parts[0]).items():
            join = getattr(first, "concat", np.concatenate)
            columns[name] = None if first is None else join([vars(part)[name] for part in parts])
        joined = cls(**columns)
        return joined.take(np.argsort(joined.scene, kind="stable"))

    def take(self, positions: Ints) -> Objects:
        columns: dict[str, Any] = {
            name: values[positions] if isinstance(values, np.ndarray) else values.take(positions)
            for name, values in vars(self).items()
            if values is not None
        }
        return replace(self, **columns)

    def updated(self, chosen: Bools, changed: Objects) -> Objects:
        """A copy that takes the `chosen` (N,) objects from `changed`, and keeps the others."""
        columns: dict[str, Any] = {}
        for name, new in vars(changed).items():
            if new is (old := vars(self)[name]):
                continue
            if isinstance(new, np.ndarray):
                columns[name] = np.where(chosen if new.ndim == 1 else chosen[:, None], new, old)
            else:
                columns[name] = new.concat([old, new]).take(
                    np.arange(len(self)) + chosen * len(self)
                )
        return replace(self, **columns)

    def drop(self, unwanted: Bools, reason: str, cropped: Bools | bool = False) -> Objects:
        """Mark objects as dropped. One that already is keeps its first reason.

        `cropped` marks those that would have stayed had a crop fallen elsewhere.
        """
        newly = unwanted & self.kept
        if not newly.any():
            return self
        reasons = self.reason.copy()
        reasons[newly] = reason
        cropped = self.cropped | newly & cropped
        return replace(self, kept=self.kept & ~newly, reason=reasons, cropped=cropped)

    def moved(self, matrices: Floats) -> Objects:
        """Every geometry under its scene's map: `matrices` is (S, 2, 3) or (S, 3, 3)."""
        object_maps = matrices.take(self.scene, axis=0)
        if affine.is_perspective(object_maps):
            zoom = affine.zoom_of(object_maps, boxes.centers(self.boxes))
        else:
            zoom = affine.zoom_of(matrices)[self.scene]
        shapes = self._with_points(lambda shapes: shapes.moved(object_maps).points)
        corners = affine.move_boxes(object_maps, self.boxes)
        if self.keypoints is not None:
            shapes["keypoints"] = self.keypoints.moved(object_maps)
        if self.rotated is not None:
            shapes["rotated"] = rotated = self.rotated.moved(object_maps)
            turned = (
                (object_maps[:, 0, 1] != 0)
                | (object_maps[:, 1, 0] != 0)
                | affine.is_perspective(object_maps)
            )
            corners = self._tightened(corners, rotated, turned)
        if self.narrowest is not None:
            old, new = (np.minimum(*boxes.sides(each).T) for each in (self.boxes, corners))
            shapes["narrowest"] = np.minimum(
                self.narrowest, np.where(new < _SHRUNK * old, new, np.inf)
            )
        return replace(self, boxes=corners, zoom=self.zoom * zoom, **shapes)

    def rounded(self, dtype: type[np.floating]) -> Objects:
        """The objects with every coordinate rounded as `dtype` would store it."""
        shapes = self._with_points(lambda shapes: shapes.points.astype(dtype).astype(np.float64))
        return replace(self, boxes=self.boxes.astype(dtype).astype(np.float64), **shapes)

    def refitted(self) -> Objects:
        """The objects with each box shrunk to its polygon or line, where it has one."""
        assert self.polygons is not None, "the caller must declare `needs_outlines`"
        extents = self.polygons.extents()
        low = np.maximum(extents[:, :2], self.boxes[:, :2])
        high = np.maximum(np.minimum(extents[:, 2:], self.boxes[:, 2:]), low)
        return replace(self, boxes=np.where(np.isnan(extents), self.boxes, np.hstack([low, high])))

    def clipped(self, windows: Array, polygons: bool = True) -> Objects:
        """Cut to each scene's window, `windows` (S, 4) px, which may be `EVERYWHERE`."""
        low = windows[:, [0, 1, 0, 1]].take(self.scene, axis=0)
        high = windows[:, [2, 3, 2, 3]].take(self.scene, axis=0)
        cut = np.minimum(np.maximum(self.boxes, low), high)
        share = _share_left(self.boxes, cut, axis=0) * _share_left(self.boxes, cut, axis=1)
        shapes: dict[str, Any] = {}
        if polygons and self.polygons:
            shapes["polygons"] = self.polygons.clipped(windows[self.scene])
        if self.keypoints is not None:
            shapes["keypoints"] = self.keypoints.clipped(windows[self.scene])
        if self.rotated is not None:
            shapes["rotated"], true_share = self.rotated.clipped(windows[self.scene])
            cut = self._tightened(cut, shapes["rotated"], true_share < 1)
            share = np.where(self.kinds == ShapeKind.ROTATED, true_share, share)
        return replace(self, boxes=cut, visible=self.visible * share, **shapes)

    def _tightened(self, corners: Floats, rotated: RotatedBoxes, changed: Bools) -> Floats:
        """`corners` (N, 4), with the box of each `changed` rotated one around what is shown."""
        is_turned = (changed & (self.kinds == ShapeKind.ROTATED))[:, None]
        if not is_turned.any():
            return corners
        extents = rotated.shown.extents()
        return np.where(
            is_turned, np.where(np.isnan(extents), corners[:, [0, 1, 0, 1]], extents), corners
        )

    def _with_points(self, new_points: Callable[[Polygons], Floats]) -> dict[str, Any]:
        """The columns that are made of points, each with new ones."""
        columns = (
            (name, shapes) for name, shapes in vars(self).items() if isinstance(shapes, Polygons)
        )
        return {name: replace(shapes, points=new_points(shapes)) for name, shapes in columns}


def _share_left(whole: Floats, cut: Floats, axis: int) -> Floats:
    """(N,) the share of each box's length that a cut leaves. Without length, it is 0 or 1."""
    start, end = whole[:, axis], whole[:, axis + 2]
    new_start, new_end = cut[:, axis], cut[:, axis + 2]
    inside = ((new_start == start) & (new_end == end)).astype(float)
    share: Floats = np.divide(new_end - new_start, end - start, out=inside, where=end > start)
    return share

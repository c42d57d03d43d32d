"""Decides whether two objects differ by more than a conversion between formats explains."""

from __future__ import annotations

from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np
import pyarrow.compute as pc

from inspector.common.errors import DatasetError
from inspector.curation.diff.attributes import same_attributes
from inspector.datasets import Dataset
from inspector.datasets.documents import passes
from inspector.structures import boxes
from inspector.structures.arrays import Bools, Floats, Ints, reduce_runs
from inspector.structures.polygons import ShapeKind

ROUNDING = 0.51  # px by which rounding to whole numbers can move a coordinate
WHOLE_PIXELS = 0.999  # px, if only one version was truncated to whole numbers
FROM_ONE = 1.01  # px, since tools differ on whether VOC counts from 0 or from 1
_SAME_SCORE = 1e-6  # more than float32, or writing six decimals, changes a score


class Differences(NamedTuple):
    """An (N,) mask for each kind of change, over N pairs of objects."""

    moved: Bools
    reshaped: Bools
    relabelled: Bools
    flagged: Bools
    reworded: Bools
    retracked: Bools
    rescored: Bools
    redescribed: Bools


class Comparing:
    """Compares pairs of objects, given as (N,) rows in the `old` and in the `new` version."""

    def __init__(self, before: Dataset, after: Dataset) -> None:
        self.before, self.after = before, after
        self.is_converted = before.format != after.format
        is_voc = self.is_converted and "voc" in (before.format, after.format)
        self._tolerance = FROM_ONE if is_voc else ROUNDING
        numbers = {name: number for number, name in enumerate(after.class_names)}
        self._class_after = np.array([numbers.get(name, -1) for name in before.class_names], int)

    def same_label(self, old: Ints, new: Ints) -> Bools:
        same: Bools = self._class_after[self.before.classes[old]] == self.after.classes[new]
        return same

    def same_box(self, old: Ints, new: Ints) -> Bools:
        one, other = self.before.boxes[old], self.after.boxes[new]
        gaps = np.abs(one - other).max(axis=1, initial=0)
        same: Bools = gaps <= self._tolerance
        near = np.flatnonzero(~same & (gaps <= WHOLE_PIXELS))
        same[near] = (one[near] % 1).any(axis=1) != (other[near] % 1).any(axis=1)
        return same

    def differences(self, old: Ints, new: Ints) -> Differences:
        before, after = self.before, self.after
        moved = ~self.same_box(old, new)
        shifts = boxes.centers(after.boxes[new]) - boxes.centers(before.boxes[old])
        reshaped = np.zeros(len(old), bool)
        shaped = np.flatnonzero(before.kinds[old] | after.kinds[new])
        for at in passes(shaped):
            reshaped[at] = ~self._same_shape(old[at], new[at], shifts[at] * moved[at, None])
        # YOLO derives the box from the outline, so judge by the outline.
        if self.is_converted and len(shaped):
            at = shaped[moved[shaped] & ~reshaped[shaped] & (after.kinds[new[shaped]] > 0)]
            at = at[before.kinds[old[at]] > 0]
            moved[at] = ~self._same_shape(old[at], new[at], np.zeros((len(at), 2)))
        if before.max_keypoints or after.max_keypoints:
            for at in passes(np.arange(len(old))):
                reshaped[at] |= ~self._same_keypoints(
                    old[at], new[at], shifts[at] * moved[at, None]
                )
        reshaped |= (before.kinds[old] == ShapeKind.ROTATED) & (
            after.kinds[new] != ShapeKind.ROTATED
        )
        flagged = self._flags[0][old] != self._flags[1][new]
        return Differences(
            moved=moved & ~reshaped,
            reshaped=reshaped,
            relabelled=~self.same_label(old, new),
            flagged=flagged,
            reworded=~self._same_field("text", old, new),
            retracked=~self._same_field("track", old, new),
            rescored=~np.isclose(before.score[old], after.score[new], 0, _SAME_SCORE, True),
            redescribed=~same_attributes(before, old, after, new),
        )

    def _same_field(self, name: str, old: Ints, new: Ints) -> Bools:
        """(N,) marks the pairs in which a column has the same value, or none in both."""
        one = self.before.tables.objects[name].take(old)
        other = self.after.tables.objects[name].take(new)
        both_empty = pc.and_(one.is_null(), other.is_null())
        same: Bools = pc.coalesce(pc.equal(one, other), both_empty).to_numpy()
        return same

    @cached_property
    def _flags(self) -> list[Ints]:
        """Each version's flags as one number.

        `ignore` hides `crowd`, as a COCO export sets both.
        """
        return [
            np.where(data.ignore, 2, data.crowd) + 4 * data.difficult
            for data in (self.before, self.after)
        ]

    def _same_shape(self, old: Ints, new: Ints, shifts: Floats) -> Bools:
        """(N,) marks the shapes that are unchanged, or moved with their box by `shifts` (N, 2)."""
        before, after = self.before, self.after
        texts = zip(before.shape_texts(old), after.shape_texts(new), strict=True)
        same = np.array([one == other for one, other in texts], bool)
        if len(at := np.flatnonzero(~same)):
            same[at] = self._same_vertices(old[at], new[at], shifts[at])
        for position in np.flatnonzero(~same).tolist():
            kinds = before.kinds[old[position]], after.kinds[new[position]]
            if self.is_converted or ShapeKind.BOX not in kinds:
                same[position] = self._same_pixels(old[position], new[position], shifts[position])
        return same

    def _same_vertices(self, old: Ints, new: Ints, shifts: Floats) -> Bools:
        one, other = self.before.polygons(old), self.after.polygons(new)
        counts = np.diff(one.point_offsets)
        same: Bools = (counts == np.diff(other.point_offsets)) & (counts > 0)
        at = np.flatnonzero(same)
        if len(at) < len(same):
            one, other = one.take(at), other.take(at)
        steps = other.points - one.points
        gaps = [
            reduce_runs(np.maximum, np.abs(moves).max(axis=1, initial=0), one.point_offsets, 0)
            for moves in (steps, steps - shifts[at][one.point_owners])
        ]
        same[at] = np.minimum(*gaps) <= self._tolerance
        return same

    def _same_pixels(self, old: int, new: int, shift: Floats) -> bool:
        """Whether two shapes' masks differ only by slivers, as after tracing or joining pieces."""
        with suppress(DatasetError):
            one, other = self.before.mask(old), self.after.mask(new)
            if one.shape == other.shape:
                carried = np.roll(one, np.rint(shift[::-1]).astype(int), (0, 1))
                return _slivers(one ^ other) or _slivers(carried ^ other)
        return False

    def _same_keypoints(self, old: Ints, new: Ints, shifts: Floats) -> Bools:
        both = [self.before.keypoints_of(old), self.after.keypoints_of(new)]
        width = max(points.shape[1] for points in both)
        one, other = (
            np.pad(points, ((0, 0), (0, width - points.shape[1]), (0, 0))) for points in both
        )
        steps, labelled = other[..., :2] - one[..., :2], one[..., 2:] > 0
        gaps = [
            np.abs(moves * labelled).max(axis=(1, 2), initial=0)
            for moves in (steps, steps - shifts[:, None])
        ]
        same: Bools = (one[..., 2] == other[..., 2]).all(axis=1) & (
            np.minimum(*gaps) <= self._tolerance
        )
        return same


def _slivers(pixels: Bools) -> bool:
    """Whether the (H, W) mask is nowhere two pixels wide."""
    return not cv2.erode(pixels.view(np.uint8), np.ones((2, 2), np.uint8), borderValue=(0,)).any()

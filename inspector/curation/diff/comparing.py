"""Whether two objects differ by more than a conversion from one format to another explains."""

from __future__ import annotations

from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np
import pyarrow.compute as pc

from inspector.common.errors import DatasetError
from inspector.datasets import Dataset
from inspector.datasets.documents import passes
from inspector.structures import boxes
from inspector.structures.arrays import Bools, Floats, Ints, reduce_runs
from inspector.structures.polygons import ShapeKind

ROUNDING = 0.51  # px
WHOLE_PIXELS = 0.999  # where one side was cut to whole numbers, and the other was not
FROM_ONE = 1.01  # tools differ on whether VOC counts from 0 or from 1


class Differences(NamedTuple):
    """Which of N pairs of objects show each kind of change."""

    moved: Bools
    reshaped: Bools
    relabelled: Bools
    flagged: Bools
    reworded: Bools


class Comparing:
    """Compares pairs of objects, given as rows (N,) of the `old` and of the `new` version."""

    def __init__(self, before: Dataset, after: Dataset) -> None:
        self.before, self.after = before, after
        self.is_converted = before.format != after.format
        is_voc = self.is_converted and "voc" in (before.format, after.format)
        self._least = FROM_ONE if is_voc else ROUNDING
        numbers = {name: number for number, name in enumerate(after.class_names)}
        self._class_after = np.array([numbers.get(name, -1) for name in before.class_names], int)

    def same_label(self, old: Ints, new: Ints) -> Bools:
        same: Bools = self._class_after[self.before.classes[old]] == self.after.classes[new]
        return same

    def same_box(self, old: Ints, new: Ints) -> Bools:
        one, other = self.before.boxes[old], self.after.boxes[new]
        gaps = np.abs(one - other).max(axis=1, initial=0)
        same: Bools = gaps <= self._least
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
        if self.is_converted and len(shaped):  # the box of YOLO's outline is the one around it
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
        texts = before.tables.objects["text"].take(old), after.tables.objects["text"].take(new)
        reworded = pc.not_equal(*texts).to_numpy()
        return Differences(
            moved & ~reshaped, reshaped, ~self.same_label(old, new), flagged, reworded
        )

    @cached_property
    def _flags(self) -> list[Ints]:
        """A COCO export marks an ignored object as a crowd too."""
        return [
            np.where(data.ignore, 2, data.crowd) + 4 * data.difficult
            for data in (self.before, self.after)
        ]

    def _same_shape(self, old: Ints, new: Ints, shifts: Floats) -> Bools:
        """Which shapes are as they were, or were carried along with their boxes by
        `shifts` (N, 2).
        """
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
        same[at] = np.minimum(*gaps) <= self._least
        return same

    def _same_pixels(self, old: int, new: int, shift: Floats) -> bool:
        """A mask that was traced, or pieces that were joined, differ only by slivers."""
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
            np.minimum(*gaps) <= self._least
        )
        return same


def _slivers(pixels: Bools) -> bool:
    """Whether no part of these (H, W) pixels is two wide."""
    return not cv2.erode(pixels.view(np.uint8), np.ones((2, 2), np.uint8), borderValue=(0,)).any()

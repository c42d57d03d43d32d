"""A sample whose sources were found, with each served box paired with the object that it fits."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from inspector.datasets import Dataset
from inspector.loader_audit.items.served import Served
from inspector.loader_audit.matching.expected import Truth, extent, window_of
from inspector.registration.alignment import look_up
from inspector.registration.locating import Located, Part
from inspector.structures import boxes
from inspector.structures.arrays import Bools, Floats, Ints
from inspector.structures.overlaps import greedy_pairs

NONE = -1
_SWELLING = 0.35  # of its longer side, by which each edge of a box that was turned twice may grow
_CLEAN = 0.96  # correlation of a picture that has nothing blended into it
_ALL_KNOWN = 0.97  # of a picture; the rest is the seams between its parts
_MOST_UNKNOWN = 0.4  # of a box, over which it may be for an image that was not found
_MOSTLY_VISIBLE = 0.6  # of an object; sound filters on visibility ask for about a half
_LEAST_SIDE = 4  # px, under which sound loaders drop an object
_FEW_POINTS = 0.6  # of a skeleton; COCO's pose loaders skip people with up to 10 of 17
_UNMISSABLE_SHARE, _UNMISSABLE_SIDE = 0.9, 33  # in view, and px; no sound filter drops it
_NEAR_MISS = 0.25  # IoU, from which a stray box was meant for a lost object
_MOST_OF_A_PART = 0.7  # of one image's objects in a mosaic, whose loss shows that it is misplaced
_WINDOW_ERROR = 0.01  # of the sample's side, to which the edge of an image in it is known
_PROBES = (np.mgrid[:5, :5].reshape(2, -1).T + 0.5) / 5


@dataclass(frozen=True, eq=False)
class Placed:
    data: Dataset
    number: int
    served: Served
    located: Located
    truth: Truth
    boxes: Floats  # (S, 4) as served, in px

    @classmethod
    def of(
        cls, data: Dataset, number: int, served: Served, located: Located, corners: Floats
    ) -> Placed:
        truth = Truth.of(data, located.parts, served.size, served.rotated)
        return cls(data, number, served, located, truth, corners)

    @property
    def parts(self) -> Sequence[Part]:
        return self.located.parts

    @property
    def size(self) -> Floats:
        return self.served.size

    @property
    def is_clean(self) -> bool:
        """Whether all of it is accounted for, so that no label can be an unseen image's."""
        least = min(part.alignment.correlation for part in self.parts)
        is_only = not any(part.rivals for part in self.parts)
        return is_only and self.located.known.mean() > _ALL_KNOWN and least > _CLEAN

    def among_twins(self) -> Placed:
        """Choose among images with the same pixels, by which one's labels were served."""
        best = self
        for position, part in enumerate(self.parts):
            for twin in part.twins:
                others = [one for one in (replace(part, twins=()), *part.twins) if one is not twin]
                parts = [*best.parts]
                parts[position] = replace(twin, twins=others, rivals=part.rivals)
                located = replace(self.located, parts=parts)
                trial = Placed.of(self.data, self.number, self.served, located, self.boxes)
                best = max(best, trial, key=lambda placed: placed.merit)
        return best

    @property
    def merit(self) -> float:
        return float(np.nansum(self.ious[self.box_of != NONE]) - self.lost.sum())

    @cached_property
    def fits(self) -> tuple[Ints, Ints, Floats]:
        """The pairs of a served box and a true object that it could belong to, by falling IoU.

        Returns three (P,) arrays: each pair's box index, its object index and their IoU.
        """
        truth, size = self.truth, self.size
        swelling = truth.turned * _SWELLING * boxes.sides(truth.outer).max(axis=1)
        room = (truth.slack + swelling)[:, None]
        low, high = truth.outer[:, :2] - room, truth.outer[:, 2:] + room
        x, y = boxes.centers(self.boxes).T[:, :, None]
        near = (x >= low[:, 0]) & (x <= high[:, 0]) & (y >= low[:, 1]) & (y <= high[:, 1])
        box, object = np.nonzero(near)
        served, slack = self.boxes[box], truth.slack[object, None]
        outwards = np.array([-1, -1, 1, 1])
        over = (served - truth.outer[object]) * outwards
        even = np.abs(over[:, :2] - over[:, 2:]) <= 2 * slack + 0.1 * room[object]
        cut = (truth.visible[object] < 1) | (served <= 1).any(axis=1)
        cut |= (served[:, 2:] >= size - 1).any(axis=1)
        swollen = (over <= room[object]).all(axis=1) & (even.all(axis=1) | cut)
        short = ((truth.inner[object] - served) * outwards > slack).any(axis=1)
        ious = iou_on_canvas(served, truth.ways()[:, object], size).max(axis=0, initial=0)
        # With nothing seen of an object, any box inside its own would pass.
        edges = (np.abs(served - truth.ways()[:, object]) <= slack).any(axis=0).sum(axis=1)
        likely = ~np.isnan(truth.inner[object, 0]) | (edges > 0) | (ious > 0.5)
        good = ((over <= slack).all(axis=1) | swollen) & ~short & likely
        good &= (boxes.sides(served) >= -slack).all(axis=1)
        order = np.flatnonzero(good)[np.argsort(-ious[good], kind="stable")]
        return box[order], object[order], ious[order]

    @cached_property
    def object_of(self) -> Ints:
        """(S,) each served box's position in `truth`, or NONE."""
        object_of, (box, object, _) = np.full(len(self.boxes), NONE), self.fits
        taken = greedy_pairs(box, object)
        object_of[box[taken]] = object[taken]
        return object_of

    @cached_property
    def box_of(self) -> Ints:
        """(N,) each object's served box, or NONE."""
        box_of = np.full(len(self.truth), NONE)
        paired = np.flatnonzero(self.object_of != NONE)
        box_of[self.object_of[paired]] = paired
        return box_of

    @cached_property
    def stray(self) -> Bools:
        """(S,) served boxes that fit no object."""
        return np.isin(np.arange(len(self.boxes)), self.fits[0], invert=True)

    @cached_property
    def collapsed(self) -> Bools:
        """(S,) stray boxes that were clipped to nothing or pushed back, for unseen objects."""
        sides = boxes.sides(boxes.clip(self.boxes, self.size))
        thinnest = sides.min(axis=1)
        flat = (thinnest == 0) | ((thinnest > 0) & (thinnest <= 1) & self.on_known)
        unseen = (self.truth.visible[self.box_of == NONE] < 0.5).sum()
        collapsed: Bools = flat & self.stray & (0 < (flat & self.stray).sum() <= unseen)
        return collapsed | self._pushed_back()

    def _pushed_back(self) -> Bools:
        """(S,) stray boxes that lie against the edge at which an object left, and level with it."""
        truth, pushed = self.truth, np.zeros(len(self.boxes), bool)
        gone = np.flatnonzero((truth.visible == 0) & (self.box_of == NONE))
        if not len(gone) or not self.stray.any():
            return pushed
        windows = np.array([extent(window_of(part, self.size)) for part in self.parts])
        low, high = np.split(windows[truth.part[gone]], 2, axis=1)
        start, end = np.split(truth.outer[gone], 2, axis=1)
        slack = truth.slack[gone, None] + _WINDOW_ERROR * self.size.max()
        before, beyond = end < low + slack, start > high - slack
        for position in np.flatnonzero(self.stray).tolist():
            first, last = self.boxes[position].reshape(2, 2)
            against = before & (np.abs(first - low) < slack) | beyond & (
                np.abs(last - high) < slack
            )
            off = np.abs([first - start.clip(low, high), last - end.clip(low, high)])
            is_slid = (off.min(axis=0) < slack) & (np.abs(last - first - end + start) < slack)
            level = ~before & ~beyond & ((off.max(axis=0) < slack) | is_slid)
            pushed[position] = ((against | level).all(axis=1) & against.any(axis=1)).any()
        return pushed

    @cached_property
    def on_known(self) -> Bools:
        """(S,) served boxes that do not lie on an image that was not found."""
        probes = self.boxes[:, None, :2] + boxes.sides(self.boxes)[:, None] * _PROBES
        unknown: Bools = (
            look_up(~self.located.known, probes, self.size).mean(axis=1) > _MOST_UNKNOWN
        )
        return ~unknown

    @cached_property
    def optional(self) -> Bools:
        """(N,) objects that sound loaders leave out."""
        data, rows = self.data, self.truth.rows
        optional: Bools = (data.crowd | data.ignore | data.difficult | data.stray)[rows]
        if self.served.keypoints is not None:  # pose loaders want some number of labelled points
            marks = data.keypoints_of(rows)[..., 2]
            optional |= (marks > 0).sum(axis=1) <= _FEW_POINTS * marks.shape[1]
        return optional

    @cached_property
    def expected(self) -> Bools:
        """(N,) objects of any size that are mostly in view, in a sample that serves boxes."""
        return (
            (self.truth.visible >= _MOSTLY_VISIBLE)
            & ~self.optional
            & (self.served.numbers is not None)
        )

    @cached_property
    def due(self) -> Bools:
        """(N,) objects that most loaders would serve."""
        due: Bools = self.expected & (boxes.sides(self.truth.tight).min(axis=1) >= _LEAST_SIDE)
        return due

    @cached_property
    def unserved(self) -> Bools:
        """(N,) objects that no box fits. Reflected padding shows an object more than once."""
        return np.isin(self.truth.rows, self.truth.rows[self.fits[1]], invert=True)

    @cached_property
    def lost(self) -> Bools:
        """(N,) due objects that no box fits."""
        return self.due & self.unserved

    @cached_property
    def ious(self) -> Floats:
        """(N,) with its box or, for a lost object, the nearest stray one. NaN if there is none."""
        ious, ways = np.full(len(self.truth), np.nan), self.truth.ways()
        paired = self.box_of != NONE
        served = self.boxes[self.box_of[paired]]
        ious[paired] = iou_on_canvas(served, ways[:, paired], self.size).max(axis=0, initial=0)
        if self.stray.any():
            for object in np.flatnonzero(self.lost).tolist():
                nearest = iou_on_canvas(self.boxes[self.stray], ways[:, [object]], self.size)
                ious[object] = nearest.max()
        return ious

    @cached_property
    def is_misaligned(self) -> bool:
        """Whether the sample has both a box without an object and an object without a box.

        Either alone has sound causes: a filter, or an image that was mixed in and not found.
        """
        if not (self.stray & self.on_known & ~self.collapsed).any() or not self.lost.any():
            return False
        large = boxes.sides(self.truth.tight).min(axis=1) > _UNMISSABLE_SIDE
        large &= self.truth.visible > _UNMISSABLE_SHARE
        if self.is_clean and (self.lost & (large | (self.ious > _NEAR_MISS))).any():
            return True
        lost, due = (np.bincount(self.truth.part, marked) for marked in (self.lost, self.due))
        return bool(
            2 * lost.sum() >= due.sum() or ((lost >= 2) & (lost > _MOST_OF_A_PART * due)).any()
        )

    def largest(self, objects: Bools) -> int:
        """The row of the largest of these."""
        areas = boxes.areas(boxes.clip(self.truth.tight, self.size))
        return int(self.truth.rows[np.where(objects, areas, -1).argmax()])


def iou_on_canvas(one: Floats, other: Floats, size: Floats) -> Floats:
    return boxes.iou(boxes.clip(one, size), boxes.clip(other, size))

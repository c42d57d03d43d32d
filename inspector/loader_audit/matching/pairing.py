"""Pairs each box that a sample serves with the true object that it fits."""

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
_SWELLING = 0.35  # two rotations may push each edge out by this share of the longer side
_CLEAN = 0.96  # a part that correlates this well with its source has nothing blended into it
_ALL_KNOWN = 0.97  # if this share of a picture is explained, the rest is seams
# A box with more of its area on unexplained pixels may belong to an image that was not found.
_MAX_UNKNOWN = 0.4
_MOSTLY_VISIBLE = 0.6  # share of an object in view; sound filters on visibility ask for about half
_MIN_SIDE = 4  # px; sound loaders may drop a thinner object
_FEW_POINTS = 0.6  # share of a skeleton; COCO's pose loaders skip people with up to 10 of 17 points
# No sound filter drops an object with this share in view and this side in px.
_UNMISSABLE_SHARE, _UNMISSABLE_SIDE = 0.9, 33
_NEAR_MISS = 0.25  # the IoU from which a stray box was meant for a lost object
# An image of a mosaic is misplaced if it loses more than this share of its objects.
_PART_LOST_SHARE = 0.7
_WINDOW_ERROR = 0.01  # the uncertainty of an image's edge, as a share of the sample's side
_PROBES = (np.mgrid[:5, :5].reshape(2, -1).T + 0.5) / 5
_UNEVEN_SWELLING = 0.1  # share of the allowed growth by which opposite edges may differ
_LIKELY_IOU = 0.5  # the usual overlap from which a box counts as an object's


@dataclass(frozen=True, eq=False)
class Placed:
    """A sample whose source images were found, with its served boxes and its true objects."""

    data: Dataset
    number: int
    served: Served
    located: Located
    truth: Truth
    boxes: Floats  # (S, 4) the served boxes as x1, y1, x2, y2 in px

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
        """Whether every pixel is explained, so that no label can belong to an unseen image."""
        least = min(part.alignment.correlation for part in self.parts)
        is_only = not any(part.rivals for part in self.parts)
        return is_only and self.located.known.mean() > _ALL_KNOWN and least > _CLEAN

    def among_twins(self) -> Placed:
        """Among images with the same pixels, choose those whose labels fit the served ones best."""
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
        even = np.abs(over[:, :2] - over[:, 2:]) <= 2 * slack + _UNEVEN_SWELLING * room[object]
        cut = (truth.visible[object] < 1) | (served <= 1).any(axis=1)
        cut |= (served[:, 2:] >= size - 1).any(axis=1)
        swollen = (over <= room[object]).all(axis=1) & (even.all(axis=1) | cut)
        short = ((truth.inner[object] - served) * outwards > slack).any(axis=1)
        ious = iou_on_canvas(served, truth.variants()[:, object], size).max(axis=0, initial=0)
        # If nothing of an object is in view, any box inside its outer bound would pass, so ask for
        # a matching edge or a good overlap.
        edges = (np.abs(served - truth.variants()[:, object]) <= slack).any(axis=0).sum(axis=1)
        likely = ~np.isnan(truth.inner[object, 0]) | (edges > 0) | (ious > _LIKELY_IOU)
        good = ((over <= slack).all(axis=1) | swollen) & ~short & likely
        good &= (boxes.sides(served) >= -slack).all(axis=1)
        order = np.flatnonzero(good)[np.argsort(-ious[good], kind="stable")]
        return box[order], object[order], ious[order]

    @cached_property
    def object_of(self) -> Ints:
        """(S,) the position in `truth` of each served box's object, or NONE."""
        object_of, (box, object, _) = np.full(len(self.boxes), NONE), self.fits
        taken = greedy_pairs(box, object)
        object_of[box[taken]] = object[taken]
        return object_of

    @cached_property
    def box_of(self) -> Ints:
        """(N,) the position of each object's served box, or NONE."""
        box_of = np.full(len(self.truth), NONE)
        paired = np.flatnonzero(self.object_of != NONE)
        box_of[self.object_of[paired]] = paired
        return box_of

    @cached_property
    def stray(self) -> Bools:
        """(S,) marks the served boxes that fit no object."""
        return np.isin(np.arange(len(self.boxes)), self.fits[0], invert=True)

    @cached_property
    def collapsed(self) -> Bools:
        """(S,) marks the stray boxes of out-of-view objects: clipped flat, or pushed back in."""
        sides = boxes.sides(boxes.clip(self.boxes, self.size))
        thinnest = sides.min(axis=1)
        flat = (thinnest == 0) | ((thinnest > 0) & (thinnest <= 1) & self.on_known)
        unseen = (self.truth.visible[self.box_of == NONE] < 0.5).sum()
        collapsed: Bools = flat & self.stray & (0 < (flat & self.stray).sum() <= unseen)
        return collapsed | self._pushed_back()

    def _pushed_back(self) -> Bools:
        """(S,) marks the stray boxes that touch the edge just where an object left the picture."""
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
        """(S,) marks the served boxes that lie mostly on a known source image or on padding."""
        probes = self.boxes[:, None, :2] + boxes.sides(self.boxes)[:, None] * _PROBES
        unknown: Bools = look_up(~self.located.known, probes, self.size).mean(axis=1) > _MAX_UNKNOWN
        return ~unknown

    @cached_property
    def optional(self) -> Bools:
        """(N,) marks the objects that a sound loader may leave out, such as crowds."""
        data, rows = self.data, self.truth.rows
        optional: Bools = (data.crowd | data.ignore | data.difficult | data.stray)[rows]
        if self.served.keypoints is not None:  # pose loaders want some number of labelled points
            marks = data.keypoints_of(rows)[..., 2]
            optional |= (marks > 0).sum(axis=1) <= _FEW_POINTS * marks.shape[1]
        return optional

    @cached_property
    def expected(self) -> Bools:
        """(N,) marks the objects of any size that are mostly in view, if boxes are served."""
        return (
            (self.truth.visible >= _MOSTLY_VISIBLE)
            & ~self.optional
            & (self.served.numbers is not None)
        )

    @cached_property
    def due(self) -> Bools:
        """(N,) marks the expected objects that are large enough for most loaders to serve."""
        due: Bools = self.expected & (boxes.sides(self.truth.tight).min(axis=1) >= _MIN_SIDE)
        return due

    @cached_property
    def unserved(self) -> Bools:
        """(N,) marks the objects that no box fits, in any of the places where they show.

        Reflected padding can show an object more than once.
        """
        return np.isin(self.truth.rows, self.truth.rows[self.fits[1]], invert=True)

    @cached_property
    def lost(self) -> Bools:
        """(N,) marks the objects that are `due`, but that no box fits."""
        return self.due & self.unserved

    @cached_property
    def ious(self) -> Floats:
        """(N,) each object's IoU with its box or, if lost, with the best stray box; else NaN."""
        ious, variants = np.full(len(self.truth), np.nan), self.truth.variants()
        paired = self.box_of != NONE
        served = self.boxes[self.box_of[paired]]
        ious[paired] = iou_on_canvas(served, variants[:, paired], self.size).max(axis=0, initial=0)
        if self.stray.any():
            for object in np.flatnonzero(self.lost).tolist():
                nearest = iou_on_canvas(self.boxes[self.stray], variants[:, [object]], self.size)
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
            2 * lost.sum() >= due.sum() or ((lost >= 2) & (lost > _PART_LOST_SHARE * due)).any()
        )

    def largest(self, objects: Bools) -> int:
        """The dataset's row of the largest object that the (N,) mask `objects` marks."""
        areas = boxes.areas(boxes.clip(self.truth.tight, self.size))
        return int(self.truth.rows[np.where(objects, areas, -1).argmax()])


def iou_on_canvas(one: Floats, other: Floats, size: Floats) -> Floats:
    return boxes.iou(boxes.clip(one, size), boxes.clip(other, size))

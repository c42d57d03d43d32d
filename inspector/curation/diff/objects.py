"""Pairs the objects of two versions: unchanged ones first, then by id, and then by overlap."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pandas as pd

from inspector.common.parallel import Progress, ranges, staged
from inspector.curation.diff.comparing import Comparing
from inspector.datasets.schema import NO_ROW
from inspector.structures import boxes
from inspector.structures.arrays import Bools, Ints, expand, offsets_of
from inspector.structures.overlaps import greedy_pairs, nearby_pairs

SAME_CLASS_IOU = 0.3  # with less overlap, one object was removed and another added
OTHER_CLASS_IOU = 0.5

_MARGIN = 2  # px by which rounding may separate two versions of one box
_MAX_TWINS = 50  # how many identical boxes are compared with each other in full
_STABLE_IDS = 0.9  # ids are trusted if this share of the unchanged objects kept theirs
PAIRS_PER_PASS = 20_000  # pairs that are compared between two reports of progress


class ObjectPairs:
    """Pairs the objects. `partner` (N,) holds each earlier object's later row, or `NO_ROW`."""

    def __init__(
        self, comparing: Comparing, images: Ints, progress: Progress | None = None
    ) -> None:
        """`images` (I,) is each earlier image's row in the later version, or `NO_ROW`."""
        self._comparing = comparing
        before, after = comparing.before, comparing.after
        self._homes = images[before.image_of], after.image_of
        self.partner: Ints = np.full(len(before.boxes), NO_ROW)
        self._is_free = self._homes[0] != NO_ROW, np.ones(len(after.boxes), bool)
        old, new = self._in_order()
        for part in ranges(len(old), PAIRS_PER_PASS):
            self._pair_unchanged(old[part], new[part])
            staged(progress, 0, 0.5)(part.stop, len(old))
        is_compared = ~self._is_free[0]
        for old, new in self._candidates():
            is_compared[old] = True
            same = comparing.same_box(old, new) & comparing.same_label(old, new)
            old, new = old[same], new[same]
            few = expand(np.unique(old, return_counts=True)[1])[1] < _MAX_TWINS
            self._pair_unchanged(old[few], new[few])
            staged(progress, 0.5, 1)(int(is_compared.sum()), len(is_compared))
        self.is_unchanged: Bools = self.partner != NO_ROW
        self._pair_by_id()
        self._pair_by_overlap()

    def added(self) -> Ints:
        return np.flatnonzero(self._is_free[1])

    def _in_order(self) -> tuple[Ints, Ints]:
        """Pair each image's objects by position, and keep those with the same box and class.

        That is nearly always right, and much quicker than searching by overlap.
        """
        comparing = self._comparing
        old: Ints = np.flatnonzero(self._is_free[0])
        old = old[np.argsort(self._homes[0][old], kind="stable")]
        homes, images = self._homes[0][old], np.arange(len(comparing.after))
        ranks = expand(np.bincount(homes, minlength=len(images)))[1]
        rows, counts = comparing.after.rows_of(images)
        old, homes, ranks = (column[ranks < counts[homes]] for column in (old, homes, ranks))
        new = rows[offsets_of(counts)[homes] + ranks]
        same = comparing.same_box(old, new) & comparing.same_label(old, new)
        return old[same], new[same]

    def _pair_unchanged(self, old: Ints, new: Ints) -> None:
        same = ~np.any(self._comparing.differences(old, new), axis=0)
        self._take(old[same], new[same])

    def _pair_by_id(self) -> None:
        """Pair objects by id, unless the unchanged objects show that the ids were reassigned."""
        before, after = self._comparing.before, self._comparing.after
        if not all(free.any() for free in self._is_free):
            return
        ids = [data.objects["id"] for data in (before, after)]
        if ids[0].dtype != ids[1].dtype:
            ids = [side_ids.astype("string") for side_ids in ids]
        known = np.flatnonzero(self.is_unchanged)
        kept = pd.Series(ids[0].array[known] == ids[1].array[self.partner[known]]).dropna()
        if len(kept) and kept.mean() < _STABLE_IDS:
            return
        one, other = (
            pd.DataFrame(
                {"id": side_ids.array[free], "home": homes[free], "row": np.flatnonzero(free)}
            )
            .dropna()
            .drop_duplicates(["id", "home"], keep=False)
            for side_ids, homes, free in zip(ids, self._homes, self._is_free, strict=True)
        )
        old, new = one.merge(other, on=["id", "home"])[["row_x", "row_y"]].to_numpy(np.int64).T
        # A tool may give the id of a deleted object to the next new one.
        meet = boxes.iou(before.boxes[old], after.boxes[new]) > 0
        alike = meet | self._comparing.same_label(old, new) | self._comparing.same_box(old, new)
        self._take(old[alike], new[alike])

    def _pair_by_overlap(self) -> None:
        comparing, found = self._comparing, []
        for old, new in self._candidates():
            ious = boxes.iou(comparing.before.boxes[old], comparing.after.boxes[new])
            ious[comparing.same_box(old, new)] = 1  # a point has no area
            same = comparing.same_label(old, new)
            near = ious >= np.where(same, SAME_CLASS_IOU, OTHER_CLASS_IOU)
            found.append((old[near], new[near], (ious + 0.2 * same)[near]))
        if found:
            old, new, scores = map(np.concatenate, zip(*found, strict=True))
            best_first = np.argsort(-scores, kind="stable")
            self._take(old[best_first], new[best_first])

    def _candidates(self) -> Iterator[tuple[Ints, Ints]]:
        """Yield the pairs of unpaired objects in one image that overlap along x, in parts."""
        before, after = self._comparing.before, self._comparing.after
        old, new = (np.flatnonzero(free) for free in self._is_free)
        if not len(old) or not len(new):
            return
        spans = np.sort(before.boxes[old, ::2]) + np.array([-_MARGIN, _MARGIN])
        later = self._homes[1][new], np.sort(after.boxes[new, ::2])
        for one, other in nearby_pairs(self._homes[0][old], spans, *later):
            yield old[one], new[other]

    def _take(self, old: Ints, new: Ints) -> None:
        """Make each pair partners in turn, if both are still unpaired."""
        old_free, new_free = self._is_free
        free = np.flatnonzero(old_free[old] & new_free[new])
        taken = free[greedy_pairs(old[free], new[free])]
        self.partner[old[taken]] = new[taken]
        old_free[old[taken]] = new_free[new[taken]] = False

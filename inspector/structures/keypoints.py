"""The keypoints of many objects, on their way through the steps."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from inspector.structures import affine
from inspector.structures.arrays import Array, Bools, Floats, Ints
from inspector.structures.skeleton import Mark

NO_PAIR = -1


@dataclass(frozen=True)
class Keypoints:
    """K points for each of N objects. Unlabelled ones fill what an object lacks."""

    points: Floats  # (N, K, 2) px
    marks: Array  # (N, K) Mark; a model's decoded scores are floats
    pairs: Ints  # (N, K) which point each becomes in a mirror image, or NO_PAIR if that is unknown

    @classmethod
    def of(cls, triples: Floats, pairs: Ints) -> Keypoints:
        """The keypoints that `triples` (N, K, 3) give as x, y and mark."""
        return cls(triples[..., :2], triples[..., 2], pairs)

    @classmethod
    def concat(cls, parts: Sequence[Keypoints]) -> Keypoints:
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    @property
    def labelled(self) -> Bools:
        labelled: Bools = self.marks > Mark.UNLABELLED
        return labelled

    @property
    def triples(self) -> Floats:
        """(N, K, 3) x, y and mark. An unlabelled point is all zeros, as in COCO."""
        return np.where(self.labelled[..., None], np.dstack([self.points, self.marks]), 0)

    def take(self, positions: Ints) -> Keypoints:
        return Keypoints(*(column[positions] for column in vars(self).values()))

    def moved(self, matrices: Floats) -> Keypoints:
        """Move each object's points by its own map. A map that mirrors swaps left and right.

        Where the pairs are unknown, mirrored points become unlabelled, or left would be taught as
        right.
        """
        moved = replace(self, points=affine.move_rings(matrices, self.points))
        if not (mirrored := affine.mirrors(matrices)[:, None]).any():
            return moved
        owner = np.arange(len(self.pairs))[:, None]
        point = np.where(mirrored, self.pairs, np.arange(self.pairs.shape[1]))
        marks = np.where(point == NO_PAIR, Mark.UNLABELLED, self.marks[owner, point])
        return Keypoints(moved.points[owner, point], marks, self.pairs)

    def clipped(self, windows: Array) -> Keypoints:
        """Points outside their object's row of `windows` (N, 4) px lose their mark."""
        inside = (self.points >= windows[:, None, :2]) & (self.points <= windows[:, None, 2:])
        return replace(self, marks=self.marks * (inside[..., 0] & inside[..., 1]))

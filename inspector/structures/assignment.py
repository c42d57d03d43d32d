"""Which locations each object gets, and what that means for it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np

from inspector.structures import boxes
from inspector.structures.arrays import Array, Bools, Floats, Ints


class Fate(IntEnum):
    """What becomes of an object. It gets the first of these fates that applies."""

    DROPPED = 0
    IGNORED = 1
    OVER_CAPACITY = 2
    CORRUPTED = 3
    TRAINED = 4
    CANDIDATE = 5
    DISPLACED = 6
    UNMATCHED = 7

    @property
    def label(self) -> str:
        return self.name.lower().replace("_", "-")

    @property
    def lost(self) -> bool:
        return self not in (Fate.TRAINED, Fate.CANDIDATE, Fate.IGNORED)


@dataclass(frozen=True)
class Level:
    """One grid of locations on one canvas. A location is a row, a column and an anchor."""

    name: str
    stride: float  # px
    xs: Floats  # (columns,) centres on the canvas
    ys: Floats  # (rows,)
    anchors: Floats  # (A, 2) width and height in px; one row of zeros on a grid of bare points

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(self.ys), len(self.xs), len(self.anchors)

    @property
    def has_anchors(self) -> bool:
        return bool(self.anchors.any())

    def boxes_at(self, row: Ints, column: Ints, anchor: Ints) -> Floats:
        """(M, 4) the locations as boxes on the canvas."""
        center = np.stack([self.xs[column], self.ys[row]], axis=-1)
        return boxes.from_centers(center, self.anchors[anchor])


@dataclass(frozen=True)
class Matches:
    """M positive or candidate locations of a whole chunk, before any random subsampling."""

    object: Ints  # position in scenes.objects
    level: Ints
    row: Ints
    column: Ints
    anchor: Ints

    @classmethod
    def none(cls) -> Matches:
        return cls(*np.empty((5, 0), np.int64))

    def __len__(self) -> int:
        return len(self.object)

    def take(self, chosen: Ints | Bools | slice) -> Matches:
        return Matches(*(column[chosen] for column in vars(self).values()))


@dataclass(frozen=True, kw_only=True)
class Assignment:
    """An encoder's sparse answer for a chunk. A subclass adds what its later stages need."""

    matches: Matches
    failures: dict[int, str] = field(default_factory=dict)  # scene → why it cannot be encoded
    skipped: frozenset[int] = frozenset()  # the failures that the origin's loader passes over


@dataclass
class Verdicts:
    """The fates of N objects under one encoder."""

    fate: Ints  # Fate
    reason: Array  # str objects: a sentence with the numbers; "" when there is nothing to say
    flag: Array  # str objects: a short fixed warning, such as "point off the word", or ""
    positives: Ints
    best_iou: Floats  # among its locations or, if it has none, all; NaN if there is no such measure
    level: Ints  # where most of its locations are, else where it came nearest; −1 for none
    by: Ints  # position in scenes.objects of the one that took its place, or −1

    @classmethod
    def unmatched(cls, count: int) -> Verdicts:
        return cls(
            np.full(count, Fate.UNMATCHED, np.int8),
            np.full(count, "", object),
            np.full(count, "", object),
            np.zeros(count, np.int64),
            np.full(count, np.nan),
            np.full(count, -1),
            np.full(count, -1),
        )

    @classmethod
    def from_matches(cls, count: int, matches: Matches, fate: Fate = Fate.TRAINED) -> Verdicts:
        """Verdicts that give `fate` to the objects with a location, and unmatched to the rest."""
        verdicts = cls.unmatched(count)
        levels = int(matches.level.max(initial=0)) + 1
        slots = matches.object.astype(np.int64) * levels + matches.level
        per_level = np.bincount(slots, minlength=count * levels).reshape(count, levels)
        verdicts.positives = per_level.sum(axis=1)
        matched = verdicts.positives > 0
        verdicts.fate[matched] = fate
        verdicts.level[matched] = per_level[matched].argmax(axis=1)
        return verdicts

    def measure(self, nearest: Floats, owners: Ints, ious: Floats) -> None:
        """Set `best_iou` from the `ious` (M,) of the locations that `owners` (M,) got.

        An object that got none has its entry of `nearest` (N,).
        """
        best = np.where(self.positives > 0, 0, nearest).astype(ious.dtype, copy=False)
        np.maximum.at(best, owners, ious)
        self.best_iou = best.astype(np.float64)

    def rule(self, where: Bools, fate: Fate, reason: str | Callable[[int], str]) -> None:
        """Give `fate` to the objects marked, unless they have one that comes before it.

        `reason` may be a function of the object's position. It is called only where it is used.
        """
        chosen = np.flatnonzero(where & (self.fate >= fate))
        self.fate[chosen] = fate
        self.reason[chosen] = [*map(reason, chosen.tolist())] if callable(reason) else reason

    def warn(self, where: Bools, flag: str) -> None:
        """Add a warning, whatever the fate."""
        self.flag[where] = [f"{old}; {flag}" if old else flag for old in self.flag[where]]

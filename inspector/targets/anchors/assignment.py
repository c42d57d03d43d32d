"""An anchor encoder's sparse answer, and the fates that follow from it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from inspector.structures import boxes
from inspector.structures.arrays import Bools, Floats, Ints
from inspector.structures.assignment import Assignment, Fate, Matches, Verdicts
from inspector.structures.scenes import Scenes
from inspector.targets.anchors.grid import SCENE_SHIFT, Grid, unpack
from inspector.targets.blocks import members
from inspector.targets.matchers.iou import Best, Claims


@dataclass(frozen=True, kw_only=True)
class AnchorAssignment(Assignment):
    grid: Grid
    spans: Floats  # (5, N) the objects as the matching saw them
    claims: Claims  # the same anchors as `matches`
    best: Best

    def claims_of(self, position: int) -> Claims:
        return claims_of(self.claims, position)


def claims_of(claims: Claims, position: int) -> Claims:
    # Keys are in order only by scene, which is all that this search compares.
    start, stop = claims.key.searchsorted([position << SCENE_SHIFT, position + 1 << SCENE_SHIFT])
    return claims.take(slice(start, stop))


def as_matches(grid: Grid, claims: Claims) -> Matches:
    shape, (column, row) = unpack(claims.key)
    return Matches(
        claims.object, grid.pyramid.level[shape], row, column, grid.pyramid.anchor[shape]
    )


def holders(claims: Claims, keys: Ints) -> Ints:
    """The object that has each of these anchors, or −1."""
    wanted, place = np.unique(keys, return_inverse=True)
    scenes = np.unique(wanted >> SCENE_SHIFT)
    starts = claims.key.searchsorted(scenes << SCENE_SHIFT)
    counts = claims.key.searchsorted(scenes + 1 << SCENE_SHIFT) - starts
    near = claims.take(members(starts, counts)[1])
    at = np.minimum(wanted.searchsorted(near.key), len(wanted) - 1)
    found = wanted[at] == near.key
    holder = np.full(len(wanted), -1)
    holder[at[found]] = near.object[found]
    return holder[place]


class Judge:
    """Gives each object its fate and the reason. One with a positive anchor starts as trained."""

    def __init__(self, scenes: Scenes, assignment: AnchorAssignment, unit: Ints | None = None):
        """`unit` (N, 2) is the size in px of the grid's unit, if that is not a pixel."""
        self._objects, self._assignment, self._unit = scenes.objects, assignment, unit
        best, pyramid = assignment.best, assignment.grid.pyramid
        self.verdicts = verdicts = Verdicts.from_matches(len(scenes.objects), assignment.matches)
        self.lost: Bools = verdicts.positives == 0
        verdicts.measure(best.iou, assignment.claims.object, assignment.claims.iou)
        near = self.lost & (best.iou > 0)
        verdicts.level[near] = pyramid.level[unpack(best.key[near])[0]]

        flat = boxes.areas(scenes.objects.boxes) == 0
        self._rule(self.lost & flat, Fate.UNMATCHED, "it has no area")
        self._rule(~self.lost & flat, Fate.CORRUPTED, "it has no area, yet has anchors (R2)")
        self._rule(
            self.lost & ~flat & ~near, Fate.UNMATCHED, "it overlaps no anchor that is trained"
        )

    def unmatched(self, where: Bools, why: str) -> None:
        """Explain the lost objects among those marked, if they overlap an anchor."""
        self._rule(where & self.lost & (self._assignment.best.iou > 0), Fate.UNMATCHED, why)

    def displaced(self, where: Bools) -> None:
        """Explain the lost objects, among those marked, whose best anchor another object has."""
        best = self._assignment.best
        chosen = np.flatnonzero(where & self.lost & (best.iou > 0))
        by = holders(self._assignment.claims, best.key[chosen])
        self.displaced_by(chosen[by >= 0], by[by >= 0], "that anchor went to object {}")

    def displaced_by(self, chosen: Ints, by: Ints, why: str) -> None:
        """Mark the `chosen` objects as displaced. `why` has a placeholder for the other's row."""
        self.verdicts.fate[chosen], self.verdicts.by[chosen] = Fate.DISPLACED, by
        self.verdicts.reason[chosen] = [
            f"{facts}; {why.format(row)}"
            for facts, row in zip(self._facts(chosen), self._objects.row[by].tolist(), strict=True)
        ]

    def _rule(self, where: Bools, fate: Fate, why: str) -> None:
        chosen = np.flatnonzero(where & (self.verdicts.fate >= fate))
        self.verdicts.fate[chosen] = fate
        self.verdicts.reason[chosen] = [f"{facts}; {why}" for facts in self._facts(chosen)]

    def _facts(self, chosen: Ints) -> list[str]:
        grid, best = self._assignment.grid, self._assignment.best
        iou = best.iou[chosen].astype(np.float64)
        shape = np.where(iou > 0, unpack(best.key[chosen])[0], 0)
        unit = 1 if self._unit is None else self._unit[chosen].T
        anchor = 2 * grid.pyramid.half[:, shape] * unit
        stride = (grid.strides_at(shape, self._objects.scene[chosen]) * unit)[0]
        size = boxes.sides(self._objects.boxes[chosen]).T
        size = np.where(size < 10, size.round(1), size.round())
        # Rounded down, so that a near miss does not read as "0.30; needs 0.30".
        numbers = np.vstack([size, iou, np.floor(iou * 100 + 1e-5) / 100, anchor, stride])
        return [
            f"{w:g} × {h:g} px after resizing; best IoU {shown:.2f}, "
            f"with the {aw:.0f} × {ah:.0f} anchor at stride {step:.0f}"
            if exact
            else f"{w:g} × {h:g} px after resizing"
            for w, h, exact, shown, aw, ah, step in numbers.T.tolist()
        ]

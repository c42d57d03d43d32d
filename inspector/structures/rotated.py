"""The rotated boxes of many objects, on their way through the steps."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from inspector.structures import affine, rectangles
from inspector.structures.arrays import Array, Bools, Floats, Ints
from inspector.structures.polygons import Polygons

_UNCUT = 1 - 1e-9  # of the area


@dataclass(frozen=True)
class RotatedBoxes:
    """N boxes. One that is cut keeps its direction, and shrinks to what is left of its object."""

    whole: Floats  # (N, 4, 2) corners, in their file's order and never cut
    shown: Polygons  # what cuts have left of the object
    cut: Bools

    @classmethod
    def of(cls, corners: Floats, outlines: Polygons | None = None) -> RotatedBoxes:
        """Rotated boxes from `corners`. `outlines` are the shapes that some were fitted around."""
        shown = Polygons.of_rings(corners)
        if outlines is not None:
            has_outline = (outlines.ring_counts > 0) & (outlines.kinds == shown.kinds)
            shown = Polygons.concat([shown, outlines]).take(
                np.arange(len(has_outline)) + len(has_outline) * has_outline
            )
        return cls(corners, shown, np.zeros(len(corners), bool))

    @classmethod
    def concat(cls, parts: Sequence[RotatedBoxes]) -> RotatedBoxes:
        return cls(
            np.concatenate([part.whole for part in parts]),
            Polygons.concat([part.shown for part in parts]),
            np.concatenate([part.cut for part in parts]),
        )

    def take(self, positions: Ints) -> RotatedBoxes:
        return RotatedBoxes(self.whole[positions], self.shown.take(positions), self.cut[positions])

    def moved(self, matrices: Floats) -> RotatedBoxes:
        """The boxes, each moved by its own map."""
        whole = affine.move_rings(matrices, self.whole)
        return RotatedBoxes(whole, self.shown.moved(matrices), self.cut)

    def clipped(self, windows: Array) -> tuple[RotatedBoxes, Floats]:
        """Each cut to its row of `windows` (N, 4) px, and the share of its area that is left."""
        shown, crossing = self.shown.clipped(windows), self.shown.crossing(windows)
        share = (shown.ring_counts > 0).astype(float)  # what has no area is in or out as a whole
        before, after = (polygons.take(crossing).areas() for polygons in (self.shown, shown))
        share[crossing] = np.divide(after, before, out=share[crossing], where=before > 0)
        share[share > _UNCUT] = 1
        return RotatedBoxes(self.whole, shown, self.cut | (share < 1)), share

    def corners(self) -> Floats:
        """(N, 4, 2). A stretch or a shear makes a parallelogram, and a cut keeps it one."""
        corners, cut = self.whole.copy(), np.flatnonzero(self.cut)
        first, second, third, fourth = corners[cut].transpose(1, 0, 2)
        axes = np.stack([second - first + third - fourth, fourth - first + third - second], axis=2)
        sound = np.abs(np.linalg.det(axes)) > 1e-9
        cut, axes = cut[sound], axes[sound]
        low, high = self.take(cut)._bounds(np.linalg.inv(axes))
        ends = np.hstack([low, high])[:, [[0, 1], [2, 1], [2, 3], [0, 3]]]
        corners[cut] = (axes[:, None] * ends[:, :, None]).sum(axis=3)
        return corners

    def rectangles(self) -> Floats:
        """(N, 5) centre x, y, long and short side in px, and the long side's angle.

        That is in radians, clockwise on screen from level: −π/2 up to π/2.
        """
        degrees = rectangles.measure(self.whole)[1]
        onto_axes = affine.turn(degrees)
        low, high = self._bounds(onto_axes)
        center = (onto_axes * (low + high)[..., None] / 2).sum(axis=1)
        along, across = (high - low).T
        degrees = (degrees + 90 * (across > along + 1e-6) + 90) % 180 - 90
        sides = np.maximum(along, across), np.minimum(along, across)
        return np.column_stack([center, *sides, np.radians(degrees)])

    def _bounds(self, onto_axes: Floats) -> tuple[Floats, Floats]:
        """The least and greatest (N, 2) of what is shown, under linear maps (N, 2, 2)."""
        low, high = np.hsplit(
            self.shown.moved(np.pad(onto_axes, [(0, 0), (0, 0), (0, 1)])).extents(), 2
        )
        center = (onto_axes * self.whole.mean(axis=1)[:, None]).sum(axis=2)  # if nothing is left
        return np.where(np.isnan(low), center, low), np.where(np.isnan(high), center, high)


def corners_of(five: Floats) -> Floats:
    """(N, 4, 2) from (N, 5) centre x, y, width, height and the width's angle, in radians."""
    cos, sin = np.cos(five[:, 4:]), np.sin(five[:, 4:])
    along = np.hstack([cos, sin]) * five[:, 2:3] / 2
    across = np.hstack([-sin, cos]) * five[:, 3:4] / 2
    corners: Floats = five[:, None, :2] + np.stack(
        [-along - across, along - across, along + across, across - along], axis=1
    )
    return corners


def within(five: Floats, lowest: float, span: float = np.pi) -> Floats:
    """The same rectangles (N, 5), with angles from `lowest` up to a half or a quarter turn more."""
    turns = np.floor((five[:, 4] - lowest) / span + 1e-9)
    swapped = (span < np.pi) & (turns % 2 == 1)
    sides = np.where(swapped[:, None], five[:, [3, 2]], five[:, 2:4])
    return np.column_stack([five[:, :2], sides, five[:, 4] - turns * span])

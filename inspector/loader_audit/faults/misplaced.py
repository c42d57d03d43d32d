"""A sample's misplaced labels, and the test of whether some boxes fit them.

Boxes, masks and poses all come here as the boxes around them.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from inspector.loader_audit.matching.pairing import Placed
from inspector.structures import affine, boxes
from inspector.structures.arrays import Bools, Floats

MOST_LABELS = 40  # of a sample, the largest; more would name no other cause
MOST_OBJECTS = 400


@dataclass(frozen=True, eq=False)
class Misplaced:
    """One sample's labels that fit no object."""

    placed: Placed
    labels: Floats  # (S, 4) px
    ways: Floats  # (V, N, 4) px where each object's label ought to be, as different loaders give it
    source: Floats  # (N, 4) the same in its image's px
    lost: Bools  # (N,) objects without their label

    @cached_property
    def largest(self) -> Floats:
        order = np.argsort(-np.abs(boxes.sides(self.labels)).prod(axis=1), kind="stable")
        return self.labels[order[:MOST_LABELS]]

    @cached_property
    def nearly_right(self) -> Bools:
        """The labels that nearly fit, and so would bear out any mistake that happens to change
        nothing.
        """
        return self._among(self.ways)

    def fitted_by(self, predicted: Floats) -> Bools:
        return self._among(predicted) & ~self.nearly_right

    def _among(self, predicted: Floats) -> Bools:
        """Which of `largest` are among (..., 4) boxes, whether clipped or not."""
        size, predicted = self.placed.size, predicted.reshape(-1, 4)
        predicted = np.vstack([predicted, boxes.clip(predicted, size)])
        sides = np.abs(boxes.sides(self.largest))
        slack = np.median(self.placed.truth.slack) + 0.04 * np.tile(sides, 2)
        slack = np.minimum(slack, max(0.3 * sides.max(initial=0), 0.01))
        close = np.ones((len(slack), len(predicted)), bool)
        for edge in range(4):
            close &= (
                np.abs(self.largest[:, edge, None] - predicted[:, edge]) <= slack[:, edge, None]
            )
        return np.asarray(close.any(axis=1))

    def moved(
        self, change: Callable[[Floats, Floats], Floats], source: Floats | None = None
    ) -> Floats:
        """The sources' boxes under `change(matrix, size)` of each image's map."""
        source, placed = self.source if source is None else source, self.placed
        moved = [
            affine.move_boxes(
                change(part.alignment.matrix, placed.data.sizes[part.image].astype(float)),
                source[placed.truth.part == position],
            )
            for position, part in enumerate(placed.parts)
        ]
        return np.concatenate(moved)

"""Holds a sample's misplaced labels, and tests whether a guessed mistake would put them there.

Boxes, masks and poses are all represented by the boxes around them.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from inspector.loader_audit.matching.pairing import Placed
from inspector.structures import affine, boxes
from inspector.structures.arrays import Bools, Floats

MAX_TRIED_LABELS = 40  # only a sample's largest labels are tried; more would name no other cause
MAX_TRIED_OBJECTS = 400
# A guess is less exact than the true map, so an edge may be off by this share of the label's side.
# The limit keeps tiny labels from matching everything.
_SLACK_SHARE, _MAX_SLACK_SHARE = 0.04, 0.3


@dataclass(frozen=True, eq=False)
class Misplaced:
    """One sample's labels that fit no object."""

    placed: Placed
    labels: Floats  # (S, 4) px
    variants: (
        Floats  # (V, N, 4) each object's right box in px, in V variants that sound loaders give
    )
    source: Floats  # (N, 4) each object's box in px of its source image
    lost: Bools  # (N,) objects whose label is missing

    @cached_property
    def largest(self) -> Floats:
        order = np.argsort(-np.abs(boxes.sides(self.labels)).prod(axis=1), kind="stable")
        return self.labels[order[:MAX_TRIED_LABELS]]

    @cached_property
    def nearly_right(self) -> Bools:
        """Marks the labels in `largest` that nearly fit their objects.

        They are no evidence, since they would support any mistake that happens to change nothing.
        """
        return self._among(self.variants)

    def fitted_by(self, predicted: Floats) -> Bools:
        return self._among(predicted) & ~self.nearly_right

    def _among(self, predicted: Floats) -> Bools:
        """Marks the labels in `largest` that match one of the (..., 4) boxes, clipped or not."""
        size, predicted = self.placed.size, predicted.reshape(-1, 4)
        predicted = np.vstack([predicted, boxes.clip(predicted, size)])
        sides = np.abs(boxes.sides(self.largest))
        slack = np.median(self.placed.truth.slack) + _SLACK_SHARE * np.tile(sides, 2)
        slack = np.minimum(slack, max(_MAX_SLACK_SHARE * sides.max(initial=0), 0.01))
        close = np.ones((len(slack), len(predicted)), bool)
        for edge in range(4):
            close &= (
                np.abs(self.largest[:, edge, None] - predicted[:, edge]) <= slack[:, edge, None]
            )
        return np.asarray(close.any(axis=1))

    def moved(
        self, change: Callable[[Floats, Floats], Floats], source: Floats | None = None
    ) -> Floats:
        """Move the source boxes onto the sample, each map altered by `change(matrix, size)`."""
        source, placed = self.source if source is None else source, self.placed
        moved = [
            affine.move_boxes(
                change(part.alignment.matrix, placed.data.sizes[part.image].astype(float)),
                source[placed.truth.part == position],
            )
            for position, part in enumerate(placed.parts)
        ]
        return np.concatenate(moved)

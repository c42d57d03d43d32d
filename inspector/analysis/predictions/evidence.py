"""Testing a way to read predictions: under the right one, the surest of them lie on labels."""

from __future__ import annotations

import numpy as np

from inspector.analysis.predictions.pairs import best_of_each, overlapping
from inspector.analysis.predictions.predictions import PredictionError
from inspector.datasets import Dataset
from inspector.structures import boxes
from inspector.structures.arrays import Floats, Ints

ENOUGH = 10  # predictions, without which agreement may be chance

_MOST = 2000
_ON_A_LABEL = 0.5  # IoU


class Evidence:
    """The surest predictions. Each method takes a reading of all the predictions."""

    def __init__(self, data: Dataset, corners: Floats, scores: Floats) -> None:
        best = np.argsort(-scores, kind="stable")[:_MOST]
        self.data = data
        self.rows = best[scores[best] >= scores.max(initial=0) / 2]
        self._corners = corners[self.rows]

    def objects(self, images: Ints, corners: Floats | None = None) -> Ints:
        """The object that each lies on, or −1."""
        pairs = overlapping(
            self.data, images[self.rows], self._corners if corners is None else corners
        )
        pairs = pairs.take(pairs.iou >= _ON_A_LABEL)
        pairs = pairs.take(best_of_each(pairs.iou, pairs.prediction))
        found = np.full(len(self.rows), -1)
        found[pairs.prediction] = pairs.object
        return found

    def hits(self, images: Ints, corners: Floats | None = None) -> int:
        return int((self.objects(images, corners) >= 0).sum())

    def is_far_better(self, hits: int, than: int) -> bool:
        return hits >= max(ENOUGH, 3 * than, len(self.rows) / 4)

    def require_box_format(self, images: Ints, as_corners: bool) -> None:
        """Refuse boxes that fit the labels far better in another format than the stated one."""
        corners, sizes = self._corners, self.data.sizes[images[self.rows]]
        first, second = corners[:, :2], corners[:, 2:] if as_corners else boxes.sides(corners)
        formats = {
            "x1, y1, x2, y2": np.hstack([first, second]),
            "x, y, width, height": np.hstack([first, first + second]),
            "centre x, centre y, width, height": boxes.from_centers(first, second),
        }
        stated, hits = list(formats)[not as_corners], self.hits(images)
        fractional = len(corners) and np.abs([first, second]).max() <= 1.5 and sizes.min() >= 10
        if fractional and not hits:
            raise PredictionError("the boxes are fractions of the image; give them in pixels")
        for name, other in formats.items():
            if self.is_far_better(fits := self.hits(images, other), than=hits):
                raise PredictionError(
                    f"the boxes seem to be {name}, not {stated}: read that way, {fits:,} of the"
                    f" {len(corners):,} surest lie on a label, and as they are, {hits:,}"
                )

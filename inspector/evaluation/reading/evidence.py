"""Tests a way to read predictions: under the right one, the best-scoring ones lie on labels."""

from __future__ import annotations

import numpy as np

from inspector.datasets import Dataset
from inspector.evaluation.matching import ON_IT
from inspector.evaluation.pairs import Boxes, Pairs, best_of_each, overlapping
from inspector.evaluation.predictions import PredictionError
from inspector.structures import boxes
from inspector.structures.arrays import Floats, Ints

ENOUGH = 10  # with fewer predictions, agreement may be chance

_MAX_TESTED = 2000
# Boxes whose numbers are all this small are fractions, unless the images are tiny too.
_MAX_FRACTION, _MIN_IMAGE_SIDE = 1.5, 10


class Evidence:
    """The best-scoring predictions, by which a reading of all of them is tested.

    In each method, `images` (P,) is the image that the reading gives to every prediction.
    `corners`, if given, replaces the boxes of the best-scoring ones.
    """

    def __init__(self, data: Dataset, corners: Floats, scores: Floats) -> None:
        best = np.argsort(-scores, kind="stable")[:_MAX_TESTED]
        self.data = data
        self.rows = best[scores[best] >= scores.max(initial=0) / 2]
        self.corners = corners[self.rows]

    def nearest(self, images: Ints, corners: Floats | None = None) -> Pairs:
        """Pair each prediction, by its position in `rows`, with the label that it fits best."""
        owners = images[self.rows]
        rows, _ = self.data.rows_of(np.unique(owners[owners >= 0]))
        labels = Boxes(self.data.image_of[rows], self.data.boxes[rows])
        pairs = overlapping(labels, owners, self.corners if corners is None else corners)
        pairs = pairs.take(best_of_each(pairs.iou, pairs.prediction))
        return pairs._replace(object=rows[pairs.object])

    def ious(self, images: Ints, corners: Floats | None = None) -> Floats:
        """Each prediction's IoU with the label that it fits best, or 0."""
        pairs, ious = self.nearest(images, corners), np.zeros(len(self.rows))
        ious[pairs.prediction] = pairs.iou
        return ious

    def hits(self, images: Ints, corners: Floats | None = None) -> int:
        return int((self.ious(images, corners) >= ON_IT).sum())

    def is_far_better(self, hits: int, than: int) -> bool:
        return hits >= max(ENOUGH, 3 * than, len(self.rows) / 4)

    def require_box_format(self, images: Ints, as_corners: bool) -> None:
        """Refuse boxes that fit the labels far better in another format than the stated one."""
        corners, sizes = self.corners, self.data.sizes[images[self.rows]]
        first, second = corners[:, :2], corners[:, 2:] if as_corners else boxes.sides(corners)
        formats = {
            "x1, y1, x2, y2": np.hstack([first, second]),
            "x, y, width, height": np.hstack([first, first + second]),
            "centre x, centre y, width, height": boxes.from_centers(first, second),
        }
        stated, hits = list(formats)[not as_corners], self.hits(images)
        fractional = (
            len(corners)
            and np.abs([first, second]).max() <= _MAX_FRACTION
            and sizes.min() >= _MIN_IMAGE_SIDE
        )
        if fractional and not hits:
            raise PredictionError("the boxes are fractions of the image; give them in pixels")
        for name, other in formats.items():
            if self.is_far_better(fits := self.hits(images, other), than=hits):
                raise PredictionError(
                    f"the boxes seem to be {name}, not {stated}: read that way, {fits:,} of the"
                    f" {len(corners):,} surest lie on a label, and as they are, {hits:,}"
                )

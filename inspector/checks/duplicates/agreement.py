"""Whether two pictures of one scene show the same objects, by their labels or by their pixels."""

from __future__ import annotations

import cv2
import numpy as np

from inspector.datasets import Dataset
from inspector.registration.alignment import band_of, warped
from inspector.registration.features import shrunk
from inspector.structures import affine, boxes
from inspector.structures.arrays import Array, Bools, Floats, Ints

COMPARED_SIDE = 576  # px at which the pixels of objects are compared

_SAME_OBJECT_IOU = 0.5
_SAME_PIXELS = 0.85  # correlation; a recompressed copy scores more, and another object far less
_LEAST_IN_VIEW = 0.7  # of an object's box, for it to be expected in both pictures
_MOST_OBJECTS = 200  # of one picture; more would not change the share
_NOISE = 1.0  # grey levels², so that two even patches count as alike
_SQUARES = 12  # along each side, for pictures without objects


class Overlap:
    """Two images of a dataset, and the (3, 3) `matrix` that maps `other`'s px onto `image`'s."""

    def __init__(self, data: Dataset, image: int, other: int, matrix: Floats) -> None:
        self._sizes, self._matrix = np.maximum(data.sizes[[image, other]], 1), matrix
        rows, other_rows = (data.rows_of(np.array([index]))[0] for index in (image, other))
        corners, classes = data.boxes[rows], data.classes[rows]
        moved, other_classes = (
            affine.move_boxes(matrix, data.boxes[other_rows]),
            data.classes[other_rows],
        )
        here = np.flatnonzero(self._in_other(corners, _LEAST_IN_VIEW))[:_MOST_OBJECTS]
        there = np.flatnonzero(_in_view(moved, self._sizes[0], _LEAST_IN_VIEW))[:_MOST_OBJECTS]
        # The N objects of both that lie in the shared view, as boxes on `image`.
        self._boxes = np.vstack([corners[here], moved[there]])
        # (N,) which of them have a like label in the other image.
        self.labelled_alike: Bools = np.concatenate(
            [
                _have_partners(corners[here], classes[here], moved, other_classes),
                _have_partners(moved[there], other_classes[there], corners, classes),
            ]
        )

    def pictured_alike(self, grey: Array, other_grey: Array) -> Bools:
        """(N,) which of those objects have the same pixels in both (h, w) pictures.

        Where there is no object, the squares of a grid stand in for them.
        """
        # The coarser picture sets the scale, as it lacks the finer one's detail.
        other_zoom = max(other_grey.shape) / self._sizes[1].max() / affine.zoom_of(self._matrix)
        grey = shrunk(grey, min(COMPARED_SIDE, float(other_zoom * self._sizes[0].max())))
        zoom = grey.shape[::-1] / self._sizes[0]
        to_grid, other_size = np.diag([*zoom, 1]) @ self._matrix, self._sizes[1].astype(float)
        one, other = band_of(grey), band_of(warped(other_grey, other_size, to_grid, grey.shape))
        regions = self._boxes
        if not len(regions):
            regions = _squares(self._sizes[0])
            regions = regions[self._in_other(regions, 0.99)]
        corners = np.rint(regions * np.tile(zoom, 2) + [-1, -1, 1, 1]).astype(np.int64)
        corners = corners.clip(0, np.tile(grey.shape[::-1], 2))
        shared, power, other_power = (
            _means(product, corners) + _NOISE for product in (one * other, one**2, other**2)
        )
        alike: Bools = shared >= _SAME_PIXELS * np.sqrt(power * other_power)
        return alike

    def _in_other(self, corners: Floats, share: float) -> Bools:
        moved = affine.move_boxes(np.linalg.inv(self._matrix), corners)
        return _in_view(moved, self._sizes[1], share)


def _have_partners(corners: Floats, classes: Ints, others: Floats, other_classes: Ints) -> Bools:
    overlaps = boxes.iou(corners[:, None], others[None]) * (classes[:, None] == other_classes)
    paired: Bools = overlaps.max(axis=1, initial=0) >= _SAME_OBJECT_IOU
    return paired


def _in_view(corners: Floats, size: Array, share: float) -> Bools:
    """Which boxes (N, 4) have over this share of their area on an image of `size` (W, H)."""
    return boxes.areas(boxes.clip(corners, size)) > share * boxes.areas(corners)


def _squares(size: Ints) -> Floats:
    starts = np.mgrid[:_SQUARES, :_SQUARES].reshape(2, -1).T
    squares: Floats = np.hstack([starts, starts + 1]) * np.tile(size / _SQUARES, 2)
    return squares


def _means(values: Floats, corners: Ints) -> Floats:
    """(N,) the mean of `values` (h, w) in each box of `corners` (N, 4), in whole px."""
    sums, (x1, y1, x2, y2) = cv2.integral(values, sdepth=cv2.CV_64F), corners.T
    total = sums[y2, x2] - sums[y1, x2] - sums[y2, x1] + sums[y1, x1]
    means: Floats = total / np.maximum((x2 - x1) * (y2 - y1), 1)
    return means

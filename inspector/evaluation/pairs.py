"""Finds the predictions and objects that overlap, without comparing every pair in an image."""

from __future__ import annotations

from typing import NamedTuple, Protocol

import numpy as np

from inspector.structures import boxes
from inspector.structures.arrays import Bools, Floats, Ints
from inspector.structures.overlaps import greedy_pairs, nearby_pairs


class Boxed(Protocol):
    """Boxes on images, such as a dataset's objects."""

    @property
    def image_of(self) -> Ints: ...

    @property
    def boxes(self) -> Floats: ...


class Boxes(NamedTuple):
    image_of: Ints  # (N,) rows of images
    boxes: Floats  # (N, 4) x1, y1, x2, y2 in px


class Pairs(NamedTuple):
    """The pairs of a prediction and an object whose boxes overlap, sorted by prediction."""

    prediction: Ints
    object: Ints
    iou: Floats
    inside: Floats  # the share of the prediction that lies in the object

    def take(self, chosen: Ints | Bools) -> Pairs:
        return Pairs(
            self.prediction[chosen], self.object[chosen], self.iou[chosen], self.inside[chosen]
        )


def overlapping(data: Boxed, images: Ints, corners: Floats) -> Pairs:
    """Pair objects with the boxes `corners` (P, 4), which lie on `images` (P,) or on none (−1)."""
    predicted_areas, object_areas = boxes.areas(corners), boxes.areas(data.boxes)
    parts = []
    for found, objects in nearby_pairs(images, corners[:, ::2], data.image_of, data.boxes[:, ::2]):
        shared = boxes.intersection(corners[found], data.boxes[objects])
        found, objects, shared = found[shared > 0], objects[shared > 0], shared[shared > 0]
        union = predicted_areas[found] + object_areas[objects] - shared
        parts.append((found, objects, shared / union, shared / predicted_areas[found]))
    return Pairs(*map(np.concatenate, zip(*parts, strict=True)))


def one_to_one(pairs: Pairs) -> Pairs:
    """Keep the pairs that match each prediction, in turn, with its first object that is free."""
    return pairs.take(greedy_pairs(pairs.prediction, pairs.object))


def highest(values: Floats, groups: Ints, count: int) -> Floats:
    """(count,) the largest of each group's values, or 0 where it has none."""
    most = np.zeros(count)
    np.maximum.at(most, groups, values)
    return most


def best_of_each(values: Floats, groups: Ints) -> Ints:
    """The position of each group's largest value."""
    order = np.lexsort((-values, groups))
    return order[np.diff(groups[order], prepend=-1) > 0]

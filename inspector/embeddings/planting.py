"""Errors that are made on purpose, like those that people make."""

from __future__ import annotations

import numpy as np

from inspector.datasets import Dataset
from inspector.evaluation.pairs import Boxes, highest, overlapping
from inspector.structures import boxes
from inspector.structures.arrays import Bools, Floats, Ints

_LIKE_SIZED = 30  # objects on either side in the order of size, whose class a planted error takes


def like_sized_classes(
    corners: Floats, classes: Ints, rows: Ints, rng: np.random.Generator
) -> Ints:
    """A wrong class for each of `rows`, taken from an object of about the same size."""
    order = np.argsort(boxes.areas(corners), kind="stable")
    ranks, swapped, reach = np.argsort(order)[rows], classes[rows].copy(), _LIKE_SIZED
    while len(pending := np.flatnonzero(swapped == classes[rows])):
        low, high = (ranks[pending] - reach).clip(0), (ranks[pending] + reach).clip(0, len(order))
        swapped[pending] = classes[order[rng.integers(low, high)]]
        reach = min(reach + reach // 4, len(order))
    return swapped


def moved_boxes(corners: Floats, sizes: Ints, rng: np.random.Generator) -> Floats:
    """(N, 4) boxes, half of them shifted and half made loose, within pictures of (N, 2) `sizes`."""
    count, sides = len(corners), boxes.sides(corners)
    is_shifted, angles = rng.random((count, 1)) < 0.5, rng.uniform(0, 2 * np.pi, count)
    shifts = np.column_stack([np.cos(angles), np.sin(angles)]) * rng.uniform(0.3, 0.6, (count, 1))
    growth = np.where(is_shifted, 1, rng.uniform(1.4, 2, (count, 2)))
    centres = boxes.centers(corners) + is_shifted * shifts * sides
    return boxes.clip(boxes.from_centers(centres, sides * growth), sizes)


def boxes_on_nothing(data: Dataset, rows: Ints, rng: np.random.Generator) -> tuple[Boxes, Bools]:
    """Copies of these objects' boxes at random places, and which of them touch no label."""
    images = data.image_of[rows]
    sides = boxes.sides(boxes.clip(data.boxes[rows], data.sizes[images]))
    low = rng.random((len(rows), 2)) * (data.sizes[images] - sides)
    corners = np.hstack([low, low + sides])
    pairs = overlapping(data, images, corners)
    return Boxes(images, corners), highest(pairs.iou, pairs.prediction, len(rows)) < 0.1

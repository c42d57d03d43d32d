"""The task-aligned assigner of TOOD, as YOLOv8 and YOLO11 use it, from a written rule."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from inspector.structures import boxes
from inspector.structures.arrays import Bools, Floats, Ints

MOST_POINTS = 10  # that an object takes

_SCORE_POWER, _OVERLAP_POWER = 0.5, 6
_TINY = 1e-7


class Picks(NamedTuple):
    """What the model's predictions make of M pairs of an object and a candidate point."""

    taken: Bools  # it is among the object's best
    winner: Ints  # the object that the point trains, or −1
    overlap: Floats  # the CIoU of the box that is predicted there, from 0


def choose(owners: Ints, points: Ints, truth: Floats, predicted: Floats, scores: Floats) -> Picks:
    """Pick the positives of one sample among its candidates.

    Each argument has a row for each pair of an object and a point. `truth` and `predicted` are
    boxes (M, 4) in px, and `scores` is the probability predicted there for the object's class.
    """
    overlap = np.maximum(_ciou(truth.astype(np.float32), predicted.astype(np.float32)), 0)
    alignment = scores.astype(np.float32) ** _SCORE_POWER * overlap**_OVERLAP_POWER
    order = np.lexsort((-alignment, owners))
    rank = np.empty_like(order)
    rank[order] = np.arange(len(order)) - owners[order].searchsorted(owners[order])
    # At 0 a candidate ties with all the points outside the box, of which there are far more.
    taken = (rank < MOST_POINTS) & (alignment > 0)

    places, at = np.unique(points, return_inverse=True)
    takers, winner = np.bincount(at[taken], minlength=len(places)), np.full(len(places), -1)
    winner[at[taken]] = owners[taken]
    # A contested point goes to the best overlap of all that have it as a candidate, taken or not.
    order = np.lexsort((owners, -overlap, at))
    best = order[np.diff(at[order], prepend=-1) > 0]
    winner[takers > 1] = owners[best][takers > 1]
    return Picks(taken, winner[at], overlap)


def _ciou(a: Floats, b: Floats) -> Floats:
    """(M,) IoU, less for centres that lie apart and for shapes that differ (Zheng et al., 2020)."""
    iou = boxes.iou(a, b)
    around = np.maximum(a[:, 2:], b[:, 2:]) - np.minimum(a[:, :2], b[:, :2])
    apart = np.square(boxes.centers(a) - boxes.centers(b)).sum(axis=1)
    slants = [np.arctan2(*boxes.sides(box).T) for box in (a, b)]
    unlike = np.square((slants[0] - slants[1]) * 2 / np.pi)
    penalty = apart / (np.square(around).sum(axis=1) + _TINY)
    ciou: Floats = iou - penalty - unlike**2 / (1 - iou + unlike + _TINY)
    return ciou

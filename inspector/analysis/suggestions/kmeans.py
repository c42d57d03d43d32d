"""Clustering box shapes by IoU, as YOLOv2 introduced."""

from __future__ import annotations

import numpy as np

from inspector.structures.arrays import Floats
from inspector.structures.boxes import shape_iou

_STARTS = 4
_MOST_ROUNDS = 50


def cluster_sizes(sizes: Floats, count: int, random: np.random.Generator) -> Floats:
    """(count, 2) widths and heights that overlap `sizes` (N, 2) well, the smallest first."""
    tries = [_settled(sizes, _spread_out(sizes, count, random)) for _ in range(_STARTS)]
    centers = max(tries, key=lambda own: float(shape_iou(sizes[:, None], own).max(axis=1).mean()))
    return centers[np.argsort(centers.prod(axis=1), kind="stable")]


def _spread_out(sizes: Floats, count: int, random: np.random.Generator) -> Floats:
    """k-means++: each start is drawn from the shapes that the others fit badly."""
    centers = sizes[[random.integers(len(sizes))]]
    while len(centers) < count:
        misfit = (1 - shape_iou(sizes[:, None], centers).max(axis=1)) ** 2 + 1e-12
        centers = np.vstack([centers, sizes[random.choice(len(sizes), p=misfit / misfit.sum())]])
    return centers


def _settled(sizes: Floats, centers: Floats) -> Floats:
    nearest = np.full(len(sizes), -1)
    for _ in range(_MOST_ROUNDS):
        previous, nearest = nearest, shape_iou(sizes[:, None], centers).argmax(axis=1)
        if (nearest == previous).all():
            break
        for number in np.unique(nearest):
            centers[number] = np.median(sizes[nearest == number], axis=0)
    return centers

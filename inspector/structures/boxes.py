"""Boxes as (N, 4) arrays of continuous x1, y1, x2, y2 pixels."""

from __future__ import annotations

import numpy as np

from inspector.structures.arrays import Array, Floats


def sides(boxes: Floats) -> Floats:
    """(..., 2) width and height."""
    return boxes[..., 2:] - boxes[..., :2]


def centers(boxes: Floats) -> Floats:
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def areas(boxes: Floats) -> Floats:
    """(...,) px². A box that is inside out has none."""
    width, height = boxes[..., 2] - boxes[..., 0], boxes[..., 3] - boxes[..., 1]
    area: Floats = np.maximum(width, 0) * np.maximum(height, 0)
    return area


def corners(boxes: Floats) -> Floats:
    """(N, 4, 2) clockwise from the top left."""
    return boxes[:, [[0, 1], [2, 1], [2, 3], [0, 3]]]


def from_centers(center: Array, size: Array) -> Floats:
    """Boxes from (..., 2) centres and (..., 2) widths and heights."""
    return np.concatenate([center - size / 2, center + size / 2], axis=-1)


def of_size(size: Array) -> Floats:
    """Whole canvases of `size` (..., 2) as boxes."""
    return np.concatenate([np.zeros(size.shape), size], axis=-1)


def clip(boxes: Floats, size: Array) -> Floats:
    """Cut to canvases of `size` (..., 2) width, height."""
    clipped: Floats = np.minimum(np.maximum(boxes, 0), np.concatenate([size, size], axis=-1))
    return clipped


def intersection(a: Floats, b: Floats) -> Floats:
    """Shared area, with broadcasting: pass `a[:, None]` for every pair."""
    width = np.minimum(a[..., 2], b[..., 2]) - np.maximum(a[..., 0], b[..., 0])
    height = np.minimum(a[..., 3], b[..., 3]) - np.maximum(a[..., 1], b[..., 1])
    shared: Floats = np.maximum(width, 0) * np.maximum(height, 0)
    return shared


def iou(a: Floats, b: Floats) -> Floats:
    """Intersection over union, with broadcasting. Two empty boxes give 0."""
    shared = intersection(a, b)
    return ratio(shared, areas(a) + areas(b) - shared)


def shape_iou(sizes: Floats, anchors: Floats) -> Floats:
    """IoU about one centre, of widths and heights (..., 2), with broadcasting."""
    width, height = np.maximum(sizes[..., 0], 0), np.maximum(sizes[..., 1], 0)
    across, down = anchors[..., 0], anchors[..., 1]
    shared = np.minimum(width, across) * np.minimum(height, down)
    ious: Floats = shared / (width * height + across * down - shared)
    return ious


def ratio(part: Floats, whole: Floats, empty: float = 0.0) -> Floats:
    """`part / whole`, or `empty` where `whole` is not positive."""
    shares: Floats = np.divide(part, whole, out=np.full_like(part, empty), where=whole > 0)
    return shares

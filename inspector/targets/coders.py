"""Box coders. Deltas are the centre's shift in anchor sides, and the sides' log ratios."""

from __future__ import annotations

import numpy as np

from inspector.structures import boxes
from inspector.structures.arrays import Array, Floats, Ints

_LEAST_RATIO, _MOST_LOG = 1e-30, 60  # keep a box without area, or a wild prediction, finite


def to_deltas(anchors: Floats, spans: Floats) -> Floats:
    """(M, 4) from anchors and boxes, both as columns that begin x1, y1, x2, y2."""
    anchors, spans = anchors.astype(np.float64, copy=False), spans.astype(np.float64, copy=False)
    side, wanted = anchors[2:4] - anchors[:2], spans[2:4] - spans[:2]
    ratio = wanted / side
    shift = (spans[:2] - anchors[:2]) / side + (ratio - 1) / 2
    return np.concatenate([shift, np.log(np.maximum(ratio, _LEAST_RATIO))]).T


def from_deltas(anchors: Floats, deltas: Array) -> Floats:
    """(M, 4) corners: the inverse of `to_deltas`."""
    corners = anchors[:4].T.astype(np.float64)
    side = boxes.sides(corners)
    growth = np.exp(np.minimum(deltas[:, 2:].astype(np.float64), _MOST_LOG))
    return boxes.from_centers(boxes.centers(corners) + deltas[:, :2] * side, side * growth)


def confident(scores: Array, min_score: float) -> tuple[Ints, Floats]:
    """The flat positions that hold an object, and their scores. Labels count as scores."""
    flat = scores.ravel()
    chosen = np.flatnonzero((flat > 0) & (flat >= min_score))
    return chosen, flat[chosen].astype(np.float64)


def confident_classes(labels: Array, min_score: float) -> tuple[Ints, Floats, Ints]:
    """Positions, scores and classes, from labels (D,) that count from 1 or from scores (D, C)."""
    if labels.ndim == 1:
        chosen = np.flatnonzero(labels >= 1)
        return chosen, np.ones(len(chosen)), labels[chosen].astype(np.int64) - 1
    flat, scores = confident(labels, min_score)
    chosen, classes = np.divmod(flat, labels.shape[1])
    return chosen, scores, classes

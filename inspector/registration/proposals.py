"""Turns pairs of similar features into rough maps, by a vote on rotation and zoom, then RANSAC."""

from __future__ import annotations

from typing import NamedTuple

import cv2
import numpy as np

from inspector.registration.index import Correspondences
from inspector.structures.arrays import Floats, Ints

_MIN_POINTS = 4  # any three pairs fit an affine map, so a fourth must confirm it
_TURNS, _ZOOMS = 12, 16  # the vote's bins: 30° of rotation, and a factor of two in zoom
_MIN_DETERMINANT = 1e-4  # a map with less has collapsed, or mirrors a second time


class Proposal(NamedTuple):
    image: int
    mirrored: bool
    matrix: Floats  # (3, 3) maps the source's px to the picture's
    points: Floats  # (K, 2) the picture's features that support the map, in px
    weight: float


def propose(pairs: Correspondences, frames: Floats, reach: float, most: int) -> list[Proposal]:
    """Fit a rough map for each of the `most` likeliest sources, and return the best first.

    `frames` (N, 4) are the picture's features. A map may miss a feature by `reach` px.
    """
    matched = frames[pairs.feature]
    turn = (matched[:, 3] + np.where(pairs.mirrored, 1, -1) * pairs.frames[:, 3]) / 360 * _TURNS
    zoom = (np.log2(matched[:, 2] / pairs.frames[:, 2]) + _ZOOMS / 2).clip(1, _ZOOMS - 2)
    source = pairs.image.astype(np.int64) * 2 + pairs.mirrored
    # Each pair votes in its two nearest bins on each axis, so that no border divides a peak.
    bins = np.array(
        [
            (source * _TURNS + np.floor(turn + a) % _TURNS) * _ZOOMS + np.floor(zoom + b)
            for a in (0, 1)
            for b in (0, 1)
        ],
        np.int64,
    )
    names, voted = np.unique(bins.ravel(), return_inverse=True)
    votes = np.bincount(voted, np.tile(pairs.weight, 4)) * (np.bincount(voted) >= _MIN_POINTS)
    ranked = names[np.argsort(-votes, kind="stable")[: np.count_nonzero(votes)]]
    firsts = np.unique(ranked // (_TURNS * _ZOOMS), return_index=True)[1]
    peaks = ranked[np.sort(firsts)[:most]]
    fitted = (_fit(pairs.take((bins == peak).any(axis=0)), frames, reach) for peak in peaks)
    return sorted(filter(None, fitted), key=lambda proposal: -proposal.weight)


def _fit(pairs: Correspondences, frames: Floats, reach: float) -> Proposal | None:
    mirror = np.diag([-1.0 if pairs.mirrored[0] else 1.0, 1, 1])
    start = (pairs.frames[:, :2] * mirror.diagonal()[:2]).astype(np.float32)
    end = np.ascontiguousarray(frames[pairs.feature, :2])
    best, needed = None, _MIN_POINTS
    for estimate in cv2.estimateAffinePartial2D, cv2.estimateAffine2D:
        matrix, inside = estimate(start, end, ransacReprojThreshold=reach, maxIters=400)
        if (
            matrix is None
            or not np.isfinite(matrix).all()
            or np.linalg.det(matrix[:, :2]) < _MIN_DETERMINANT
        ):
            continue
        chosen = np.flatnonzero(inside)
        chosen = chosen[_distinct(start[chosen])]
        chosen = chosen[_distinct(end[chosen])]
        if len(chosen) >= needed:
            # The freer map has two more parameters, so it needs more support.
            needed = len(chosen) + 2
            source = int(pairs.image[0]), bool(pairs.mirrored[0])
            weight = float(np.sqrt(pairs.weight[chosen]).sum())
            best = Proposal(*source, np.vstack([matrix, [0, 0, 1]]) @ mirror, end[chosen], weight)
    return best


def _distinct(points: Floats) -> Ints:
    """The positions of the points without repeats. SIFT repeats a point for each main direction."""
    return np.unique(points[:, 0] + 1j * points[:, 1], return_index=True)[1]

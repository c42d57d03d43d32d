"""YOLOv5's AutoAnchor: k-means and then random mutation, when the given anchors match too few.

All is done on the logarithms of sides, where a ratio is a distance.
"""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from inspector.structures.arrays import Floats

ENOUGH_RECALL = 0.98

_LEAST_SIDE = 2  # px; of an anchor, and of the longer side of a box that is fitted to
_MOST_BOXES = 4096  # that are fitted to
_STARTS, _ROUNDS = 4, 25  # of k-means
_GENERATIONS = 1000


def refitted(anchors: Floats, sizes: Floats, max_ratio: float) -> Floats | None:
    """(A, 2) anchors, small first, that match more of `sizes` (N, 2) px than `anchors` do.

    None if those match enough, or no better ones are found.
    """
    before = best_possible_recall(anchors, sizes, max_ratio)
    sizes_to_fit = sizes[sizes.max(axis=1) >= _LEAST_SIDE]
    if before > ENOUGH_RECALL or not len(sizes_to_fit):
        return None
    if len(sizes_to_fit) > _MOST_BOXES:
        sizes_to_fit = np.random.default_rng(0).choice(sizes_to_fit, _MOST_BOXES, replace=False)
    fitted = _fit(sizes_to_fit.astype(np.float64).tobytes(), len(anchors), max_ratio)
    return fitted if best_possible_recall(fitted, sizes, max_ratio) > before else None


def best_possible_recall(anchors: Floats, sizes: Floats, max_ratio: float) -> float:
    """The share of `sizes` (N, 2) that are within `max_ratio` of an anchor along both axes."""
    matched = _misfit(_logs(anchors), _logs(sizes)) < np.log(max_ratio)
    return float(matched.mean()) if len(sizes) else 1.0


@lru_cache(maxsize=32)  # a pipeline is built again for each edit of its recipe
def _fit(packed_sizes: bytes, count: int, max_ratio: float) -> Floats:
    sizes, random = np.frombuffer(packed_sizes).reshape(-1, 2), np.random.default_rng(0)
    logs = _logs(sizes)

    def fitness(anchors: Floats) -> float:
        misplaced = _misfit(_logs(anchors), logs)
        return float(np.exp(-misplaced[misplaced < np.log(max_ratio)]).sum(dtype=np.float64))

    anchors = np.maximum(_kmeans(sizes, count, random), _LEAST_SIDE)
    best = fitness(anchors)
    shape = _GENERATIONS, count, 2
    strength = 0.1 * random.random((_GENERATIONS, 1, 1)) * (random.random(shape) < 0.9)
    for factors in 1 + strength * random.standard_normal(shape):
        mutant = np.maximum(anchors * factors, _LEAST_SIDE)
        if (score := fitness(mutant)) > best:
            anchors, best = mutant, score
    fitted: Floats = anchors[anchors.prod(axis=1).argsort()].round(1)
    return fitted


def _kmeans(sizes: Floats, count: int, random: np.random.Generator) -> Floats:
    """(count, 2) by Euclidean distance, with widths and heights scaled to equal spread."""
    spread = np.maximum(sizes.std(axis=0), 1e-6)
    points, tries = sizes / spread, []
    for _ in range(_STARTS):
        centers = random.choice(points, count, replace=len(points) < count)
        for _ in range(_ROUNDS):
            distance = np.hypot(points[:, :1] - centers[:, 0], points[:, 1:] - centers[:, 1])
            nearest = distance.argmin(axis=1)
            members = np.bincount(nearest, minlength=count)[:, None]
            sums = np.column_stack([np.bincount(nearest, axis, count) for axis in points.T])
            np.divide(sums, members, out=centers, where=members > 0)
        tries.append((distance.min(axis=1).sum(), centers))
    fitted: Floats = min(tries, key=lambda tried: tried[0])[1] * spread
    return fitted


def _logs(sizes: Floats) -> Floats:
    """(2, N) the logarithms of the widths and of the heights."""
    logs: Floats = np.log(np.maximum(sizes.T, 1e-9), dtype=np.float32, order="C")
    return logs


def _misfit(anchors: Floats, sizes: Floats) -> Floats:
    """(N,) the logarithm of the worse side's ratio to the best anchor, from two `_logs`."""
    apart = np.abs(sizes[:, None] - anchors[..., None])
    misplaced: Floats = np.maximum(apart[0], apart[1]).min(axis=0)
    return misplaced

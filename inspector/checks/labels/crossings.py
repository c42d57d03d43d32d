"""Where polygons cross themselves, for many polygons at once."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from inspector.common.errors import DatasetError
from inspector.structures.arrays import Floats, Ints
from inspector.structures.masks import rasterize
from inspector.structures.polygons import Polygons

# Good outlines are full of tiny knots, and of crossed seams that lead in to a hole. A twist counts
# when the area that the ring encloses and the area that it fills differ by this share.
MIN_AREA_ERROR = 0.04
# Each edge is tried against at most this many of those above or below it, so that a comb of
# 100,000 vertices does not take quadratic time.
MAX_RIVALS = 512

_CANVAS = 256  # px; a ring is stretched to this square to be filled


def crossings(polygons: Polygons) -> tuple[Ints, Floats]:
    """The positions (K,) of the objects with a twisted ring, and a crossing (K, 2) of each."""
    offsets = polygons.ring_offsets
    ring = np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))
    start = polygons.points
    following = polygons.following()
    end = start[following]

    places = np.full((len(offsets) - 1, 2), np.nan)
    for one, other in _edges_that_may_meet(start, following, ring):
        a, b, c, d = start[one], end[one], start[other], end[other]
        from_a, from_b = _cross(d - c, a - c), _cross(d - c, b - c)
        # Counting a point on the line to one side also finds a crossing through a vertex.
        cut = ((from_a > 0) != (from_b > 0)) & (
            (_cross(b - a, c - a) > 0) != (_cross(b - a, d - a) > 0)
        )
        share = from_a[cut] / (from_a - from_b)[cut]
        places[ring[one[cut]]] = a[cut] + (b - a)[cut] * share[:, None]
    crossed = np.flatnonzero(~np.isnan(places[:, 0]))
    twisted = np.array(
        [n for n in crossed if _fills_wrongly(start[offsets[n] : offsets[n + 1]])], int
    )
    owners = np.searchsorted(polygons.object_offsets, twisted, side="right") - 1
    objects, first = np.unique(owners, return_index=True)
    return objects, places[twisted[first]]


def _fills_wrongly(ring: Floats) -> bool:
    stretched = (ring - ring.min(axis=0)) * _CANVAS / np.ptp(ring, axis=0)
    enclosed = abs(_cross(stretched, np.roll(stretched, -1, axis=0)).sum()) / 2
    try:
        filled = int(rasterize([stretched], _CANVAS, _CANVAS).sum())
    except DatasetError:  # a scribble that crosses the canvas thousands of times
        return True
    return bool(abs(filled - enclosed) > MIN_AREA_ERROR * max(filled, _CANVAS**2 / 20))


def _edges_that_may_meet(start: Floats, following: Ints, ring: Ints) -> Iterator[tuple[Ints, Ints]]:
    """Pairs of a ring's edges that are not neighbours and whose boxes meet: a sweep along x."""
    end = start[following]
    low, high = np.minimum(start, end), np.maximum(start, end)
    # Rings are laid side by side along x, so that one sort orders them all.
    shift = ring * (np.ptp(start[:, 0]) + 1 if len(start) else 0)
    left = low[:, 0] + shift
    order = np.argsort(left, kind="stable")
    left, right = np.append(left[order], np.inf), (high[:, 0] + shift)[order]
    top, bottom = low[:, 1][order], high[:, 1][order]
    active = np.arange(len(order))
    for lag in range(1, MAX_RIVALS + 1):
        active = active[left[active + lag] <= right[active]]
        if not len(active):
            return
        near = active[(top[active + lag] <= bottom[active]) & (top[active] <= bottom[active + lag])]
        one, other = order[near], order[near + lag]
        apart = (following[one] != other) & (following[other] != one)
        yield one[apart], other[apart]


def _cross(u: Floats, v: Floats) -> Floats:
    product: Floats = u[:, 0] * v[:, 1] - u[:, 1] * v[:, 0]
    return product

"""Where polygons cross themselves, for many polygons at once."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from inspector.core.arrays import Floats, Ints
from inspector.core.outlines import Outlines

# Drawing by mouse leaves tiny knots in many good outlines. A loop counts from this size.
MIN_LOOP_SHARE = 0.02
MIN_LOOP_AREA = 4.0  # px²
# Each edge is tried against at most this many of those above or below it, so that a comb of
# 100,000 vertices does not take quadratic time.
MAX_RIVALS = 512


def crossings(outlines: Outlines) -> tuple[Ints, Floats]:
    """The positions (K,) of the objects with a twisted ring, and a crossing (K, 2) of each."""
    counts = np.diff(outlines.ring_offsets)
    ring = np.repeat(np.arange(len(counts)), counts)
    start = outlines.points
    end = np.roll(start, -1, axis=0)
    end[outlines.ring_offsets[1:] - 1] = start[outlines.ring_offsets[:-1]]
    swept = np.append(0, np.cumsum(_cross(start, end) / 2))
    ring_areas = np.diff(swept[outlines.ring_offsets])

    edges, places = [np.empty(0, np.int64)], [np.empty((0, 2))]
    for first, second in _edges_that_may_meet(start, end, ring):
        a, b, c, d = start[first], end[first], start[second], end[second]
        from_a, from_b = _cross(d - c, a - c), _cross(d - c, b - c)
        cut = (from_a * from_b < 0) & (_cross(b - a, c - a) * _cross(b - a, d - a) < 0)
        first, second, a, b, c = first[cut], second[cut], a[cut], b[cut], c[cut]
        place = a + (b - a) * (from_a[cut] / (from_a - from_b)[cut])[:, None]
        # The crossing parts the ring into the loop place, b, ..., c and the rest.
        loop = swept[second] - swept[first + 1] + (_cross(place, b) + _cross(c, place)) / 2
        loop, rest = np.abs(loop), np.abs(ring_areas[ring[first]] - loop)
        matters = np.minimum(loop, rest) > np.maximum(MIN_LOOP_SHARE * (loop + rest), MIN_LOOP_AREA)
        edges.append(first[matters])
        places.append(place[matters])
    owners = np.searchsorted(outlines.point_offsets, np.concatenate(edges), side="right") - 1
    objects, chosen = np.unique(owners, return_index=True)
    return objects, np.concatenate(places)[chosen]


def _edges_that_may_meet(start: Floats, end: Floats, ring: Ints) -> Iterator[tuple[Ints, Ints]]:
    """Pairs of one ring's edges whose boxes overlap, the lower index first: a sweep along x."""
    low, high = np.minimum(start, end), np.maximum(start, end)
    # Rings are laid side by side along x, so that one sort orders them all.
    shift = ring * (np.ptp(start[:, 0]) + 1 if len(start) else 0)
    left = low[:, 0] + shift
    order = np.argsort(left, kind="stable")
    left, right = np.append(left[order], np.inf), (high[:, 0] + shift)[order]
    top, bottom = low[:, 1][order], high[:, 1][order]
    active = np.arange(len(order))
    for lag in range(1, MAX_RIVALS + 1):
        active = active[left[active + lag] < right[active]]
        if not len(active):
            return
        near = active[(top[active + lag] < bottom[active]) & (top[active] < bottom[active + lag])]
        one, other = order[near], order[near + lag]
        yield np.minimum(one, other), np.maximum(one, other)


def _cross(u: Floats, v: Floats) -> Floats:
    product: Floats = u[:, 0] * v[:, 1] - u[:, 1] * v[:, 0]
    return product

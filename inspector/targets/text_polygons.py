"""The text variant's outlines: any ring as eight points, and how well they stand for it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from inspector.structures import boxes
from inspector.structures.arrays import Bools, Floats, Ints, expand
from inspector.structures.objects import Objects
from inspector.structures.polygons import Polygons

NINE_TO_EIGHT = [0, 1, 2, 3, 8, 7, 6, 5]

_EIGHT_TO_NINE = np.array([0, 1, 2, 3, 0, 7, 6, 5, 4])
_MIDDLE = np.array([0, 1, 1, 0, 0, 1, 1, 0]) / 4
_SCAN_LINES = 32
_RINGS_AT_ONCE = 256  # so that their crossings stay in the processor's cache
_THIRDS = np.arange(4.0)
_TICKS = 2.0**24  # in a pixel


class _Edges(NamedTuple):
    """The edge that leaves each of the rings' P vertices."""

    following: Ints
    vector: Floats  # (P, 2)
    length: Floats

    @classmethod
    def of(cls, rings: Polygons) -> _Edges:
        following = rings.following()
        vector = rings.points.take(following, axis=0) - rings.points
        squares = vector * vector
        return cls(following, vector, np.sqrt(squares[:, 0] + squares[:, 1]))


def full_outlines(objects: Objects) -> Polygons:
    """Each object's first ring as crops have left it or, without one, its box's moved corners."""
    assert objects.polygons is not None and objects.uncut is not None
    first = objects.polygons.first_rings(boxes.corners(objects.boxes))
    choice = np.arange(len(objects)) + len(objects) * (objects.polygons.ring_counts == 0)
    return Polygons.concat([first, objects.uncut]).take(choice)


def eight_points(rings: Polygons, by_near_vertices: bool = False) -> Floats:
    """(N, 8, 2): four points along one long side of each object's one ring, and four back."""
    start, end = rings.ring_offsets[:-1], rings.ring_offsets[1:]
    if not len(start):
        return np.empty((0, 8, 2))
    edges = _Edges.of(rings)
    first = _chain_starts(rings, edges)
    eight = _by_near_vertices(rings, first) if by_near_vertices else _along(rings, edges, first)
    if len(few := np.flatnonzero(end - start < 4)):
        eight[few] = rings.points[np.minimum(start[few, None] + np.arange(8), end[few, None] - 1)]
    return eight


def nine_points(eight: Floats) -> Floats:
    """(N, 9, 2): the first side, the middle, and the second side in the first's direction."""
    nine = eight.take(_EIGHT_TO_NINE, axis=1)
    nine[:, 4] = _MIDDLE @ eight
    return nine


def is_upside_down(eight: Floats) -> Bools:
    """Whether the outline runs anticlockwise and starts along the bottom."""
    x, y = eight.transpose(2, 0, 1)
    anticlockwise = (x * np.roll(y, -1, axis=1) - y * np.roll(x, -1, axis=1)).sum(axis=1) < 0
    swapped: Bools = anticlockwise & (y[:, :4].sum(axis=1) > y[:, 4:].sum(axis=1))
    return swapped


def encloses(rings: Polygons, points: Floats) -> Bools:
    """Whether each object's one ring holds its row of `points` (N, 2), by the even-odd rule."""
    owner, start, end = rings.point_owners, rings.points, rings.points[rings.following()]
    x, y = points[owner].T
    edge = np.flatnonzero((start[:, 1] <= y) != (end[:, 1] <= y))
    to_the_right = _x_at(start[edge], end[edge], y[edge]) > x[edge]
    inside: Bools = np.bincount(owner[edge[to_the_right]], minlength=len(points)) % 2 == 1
    return inside


def ring_iou(a: Polygons, b: Polygons, sizes: Ints) -> Floats:
    """(N,) IoU of two rings an object, within images of `sizes` (N, 2). NaN if both are empty.

    Lengths are exact along each of some evenly spaced rows, which is good to about 0.01.
    """
    parts = np.array_split(np.arange(len(sizes)), len(sizes) // _RINGS_AT_ONCE + 1)
    return np.concatenate([_ring_iou(a.take(part), b.take(part), sizes[part]) for part in parts])


def _ring_iou(a: Polygons, b: Polygons, sizes: Ints) -> Floats:
    extents = boxes.clip(np.stack([a.extents(), b.extents()]), sizes)
    top = extents[..., 1].min(axis=0)
    pitch = np.maximum(extents[..., 3].max(axis=0) - top, 1e-9) / _SCAN_LINES
    (line_a, x_a), (line_b, x_b) = _crossings(a, top, pitch), _crossings(b, top, pitch)
    line = np.concatenate([line_a, line_b])
    owner = line // _SCAN_LINES
    x = np.clip(np.concatenate([x_a, x_b]), 0, sizes[owner, 0])
    order = np.argsort(line + x / (sizes[owner, 0] + 1))
    # A ring crosses each row an even number of times, so the running parity restarts by itself.
    in_a = np.logical_xor.accumulate(order < len(line_a))[:-1]
    in_b = np.logical_xor.accumulate(order >= len(line_a))[:-1]
    owner, length = owner[order[:-1]], np.diff(x[order])
    shared = np.bincount(owner, length * (in_a & in_b), len(sizes)).astype(float)
    either = np.bincount(owner, length * (in_a | in_b), len(sizes)).astype(float)
    return boxes.ratio(shared, either, np.nan)


def _crossings(rings: Polygons, top: Floats, pitch: Floats) -> tuple[Ints, Floats]:
    """Where edges cross their object's rows: the row's number among all objects' rows, and x."""
    owner, following = rings.point_owners, rings.following()
    below = np.ceil((rings.points[:, 1] - top[owner]) / pitch[owner] - 0.5)
    below = below.clip(0, _SCAN_LINES).astype(np.int64)
    edge, rank = expand(np.abs(below[following] - below))
    row, owner = np.minimum(below, below[following])[edge] + rank, owner[edge]
    y = top[owner] + (row + 0.5) * pitch[owner]
    start, end = rings.points.take(edge, axis=0), rings.points.take(following[edge], axis=0)
    return owner * _SCAN_LINES + row, _x_at(start, end, y)


def _x_at(start: Floats, end: Floats, y: Floats) -> Floats:
    run, rise = (end - start).T
    x: Floats = start[:, 0] + (y - start[:, 1]) * run / rise
    return x


def _chain_starts(rings: Polygons, edges: _Edges) -> Ints:
    """(N, 2) the first vertex of each ring's two long sides.

    They lie between the two edges whose corners are nearest to right angles.
    """
    following, vector, length = edges
    start = rings.ring_offsets[:-1]
    count = rings.ring_offsets[1:] - start
    products = vector * vector.take(following, axis=0)
    cosine = np.abs(products[:, 0] + products[:, 1]) / (length * length[following] + 1e-6)
    previous = np.empty_like(following)
    previous[following] = np.arange(len(following))
    score = cosine[previous] + cosine

    def lowest() -> Ints:
        tied = (score == np.minimum.reduceat(score, start).repeat(count)).nonzero()[0]
        first: Ints = tied[tied.searchsorted(start)]
        return first

    cap = lowest()
    score[cap] = score[previous[cap]] = score[following[cap]] = np.inf
    other = lowest()
    a, b = np.minimum(cap, other), np.maximum(cap, other)
    x, after_a, after_b = rings.points[:, 0], following[a], following[b]
    starts: Ints = np.where(x[b] > x[after_a], (after_a, after_b), (after_b, after_a)).T
    quads = (count == 4).nonzero()[0]
    starts[quads] = start[quads, None] + (0, 2)
    return starts


def _along(rings: Polygons, edges: _Edges, first: Ints) -> Floats:
    """(N, 8, 2) the thirds of each side, found on one tape measure laid round all the rings.

    Lengths are whole ticks, so that sums are exact and no ring depends on those before it.
    """
    ticks, tape = np.rint(edges.length * _TICKS), np.zeros(len(edges.length) + 1)
    ticks.cumsum(out=tape[1:])
    start, end = rings.ring_offsets[:-1, None], rings.ring_offsets[1:, None]
    perimeter = tape[end] - tape[start]
    last = first[:, ::-1]
    last = np.where(last == start, end, last) - 1
    span = tape[last] - tape[first] + perimeter * (last < first)
    wanted = (tape[first][..., None] + np.rint(span[..., None] * (_THIRDS / 3))).reshape(-1, 8)
    wanted -= perimeter * (wanted >= tape[end])
    edge = np.minimum(tape.searchsorted(wanted, "right"), end) - 1
    share = (wanted - tape[edge]) / np.maximum(ticks[edge], 1)
    points: Floats = edges.vector.take(edge, axis=0) * share[..., None]
    return points + rings.points.take(edge, axis=0)


def _by_near_vertices(rings: Polygons, first: Ints) -> Floats:
    start, count = rings.ring_offsets[:-1, None], np.diff(rings.ring_offsets)[:, None]
    length = np.maximum((first[:, ::-1] - first) % count, 2)
    eight = np.empty((len(first), 8, 2))
    # Sides are padded to the longest of their group, so one huge ring must not share a group.
    groups = np.ceil(np.log(np.maximum(count[:, 0], 16)) / np.log(4))
    for group in np.unique(groups):
        in_group = np.flatnonzero(groups == group)
        steps = np.minimum(np.arange(length[in_group].max()), length[in_group, :, None] - 1)
        vertex = ((first - start)[in_group, :, None] + steps) % count[in_group, None] + start[
            in_group, None
        ]
        chains = rings.points[vertex.reshape(2 * len(in_group), -1)]
        eight[in_group] = _between_near(chains, length[in_group].reshape(-1, 1)).reshape(-1, 8, 2)
    return eight


def _between_near(chains: Floats, length: Ints) -> Floats:
    steps, chain = np.diff(chains, axis=1), np.arange(len(chains))[:, None]
    along = np.zeros(chains.shape[:2])
    np.cumsum(np.sqrt(steps[..., 0] ** 2 + steps[..., 1] ** 2), axis=1, out=along[:, 1:])
    wanted = _THIRDS * np.maximum(along[:, -1:] / 3, 1)
    real = np.arange(chains.shape[1]) < length
    ranked = np.where(real[:, None], np.abs(along[:, None] - wanted[..., None]), np.inf)
    ranked = ranked.argsort(axis=2, kind="stable")[..., :3]
    nearest, second, third = ranked[..., 0], ranked[..., 1], ranked[..., -1]
    straddle = (along[chain, nearest] - wanted) * (along[chain, second] - wanted) < 0
    base = np.where(straddle | (length == 2), second, third)
    gap = along[chain, nearest] - along[chain, base] + 1e-6
    share = ((wanted - along[chain, base]) / np.where(gap == 0, 1e-6, gap))[..., None]
    points: Floats = chains[chain, base] + (chains[chain, nearest] - chains[chain, base]) * share
    return points

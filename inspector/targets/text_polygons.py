"""The text variant's outlines: any ring as eight points, and how well they stand for it."""

from __future__ import annotations

import numpy as np

from inspector.core import boxes
from inspector.core.arrays import Bools, Floats, Ints, expand
from inspector.core.outlines import Outlines

NINE_TO_EIGHT = [0, 1, 2, 3, 8, 7, 6, 5]

_SCAN_LINES = 32
_THIRDS = np.arange(4.0)


def eight_points(rings: Outlines, by_near_vertices: bool = False) -> Floats:
    """(N, 8, 2): four points along one long side of each object's one ring, and four back."""
    starts, counts = rings.ring_offsets[:-1], np.diff(rings.ring_offsets)
    result = np.empty((len(counts), 8, 2))
    # Rings are padded to the longest of their group, so one huge ring must not share a group.
    groups = np.where(counts < 4, 0, np.ceil(np.log(np.maximum(counts, 16)) / np.log(4)))
    for group in np.unique(groups):
        members = np.flatnonzero(groups == group)
        start, count = starts[members, None], counts[members, None]
        if group == 0:
            result[members] = rings.points[start + np.minimum(np.arange(8), count - 1)]
            continue
        first, length = _chains(rings.points, start, count)
        steps = np.minimum(np.arange(length.max()), length[..., None] - 1)
        chains = rings.points[start[..., None] + (first[..., None] + steps) % count[..., None]]
        resample = _by_near_vertices if by_near_vertices else _along_outline
        points = resample(chains.reshape(-1, *chains.shape[2:]), length.reshape(-1, 1))
        result[members] = points.reshape(-1, 8, 2)
    return result


def nine_points(eight: Floats) -> Floats:
    """(N, 9, 2): the first side, the middle, and the second side in the first's direction."""
    middle = eight[:, [1, 2, 5, 6]].mean(axis=1, keepdims=True)
    return np.concatenate([eight[:, :4], middle, eight[:, :3:-1]], axis=1)


def is_upside_down(eight: Floats) -> Bools:
    """Whether the outline runs anticlockwise and starts along the bottom."""
    x, y = eight.transpose(2, 0, 1)
    anticlockwise = (x * np.roll(y, -1, axis=1) - y * np.roll(x, -1, axis=1)).sum(axis=1) < 0
    swapped: Bools = anticlockwise & (y[:, :4].sum(axis=1) > y[:, 4:].sum(axis=1))
    return swapped


def encloses(rings: Outlines, points: Floats) -> Bools:
    """Whether each object's one ring holds its row of `points` (N, 2), by the even-odd rule."""
    owner, start, end = rings.point_owners, rings.points, rings.points[rings.following()]
    x, y = points[owner].T
    edge = np.flatnonzero((start[:, 1] <= y) != (end[:, 1] <= y))
    to_the_right = _x_at(start[edge], end[edge], y[edge]) > x[edge]
    inside: Bools = np.bincount(owner[edge[to_the_right]], minlength=len(points)) % 2 == 1
    return inside


def ring_iou(a: Outlines, b: Outlines, sizes: Ints) -> Floats:
    """(N,) IoU of two rings an object, within pictures of `sizes` (N, 2). NaN if both are empty.

    Lengths are exact along each of some evenly spaced rows, which is good to about 0.01.
    """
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
    return boxes.ratio(shared, np.bincount(owner, length * (in_a | in_b), len(sizes)), np.nan)


def _crossings(rings: Outlines, top: Floats, pitch: Floats) -> tuple[Ints, Floats]:
    """Where edges cross their object's rows: the row's number among all objects' rows, and x."""
    owner, following = rings.point_owners, rings.following()
    below = np.ceil((rings.points[:, 1] - top[owner]) / pitch[owner] - 0.5)
    below = below.clip(0, _SCAN_LINES).astype(np.int64)
    edge, rank = expand(np.abs(below[following] - below))
    row, owner = np.minimum(below, below[following])[edge] + rank, owner[edge]
    y = top[owner] + (row + 0.5) * pitch[owner]
    return owner * _SCAN_LINES + row, _x_at(rings.points[edge], rings.points[following[edge]], y)


def _x_at(start: Floats, end: Floats, y: Floats) -> Floats:
    run, rise = (end - start).T
    x: Floats = start[:, 0] + (y - start[:, 1]) * run / rise
    return x


def _chains(points: Floats, start: Ints, count: Ints) -> tuple[Ints, Ints]:
    """Each ring's two long sides, as (M, 2) first vertices and (M, 2) numbers of vertices.

    They lie between the two edges whose corners are nearest to right angles.
    """
    vertex = np.arange(count.max())
    ring = points[start + np.arange(-1, len(vertex) + 2) % count]
    edges = ring[:, 1:] - ring[:, :-1]
    x, y = edges[..., 0], edges[..., 1]
    lengths = np.sqrt(x * x + y * y)
    dot = x[:, :-1] * x[:, 1:] + y[:, :-1] * y[:, 1:]
    cosine = np.abs(dot) / (lengths[:, :-1] * lengths[:, 1:] + 1e-6)
    score = np.where(vertex < count, (cosine[:, :-1] + cosine[:, 1:]) / 2, np.inf)
    cap = score.argmin(axis=1)[:, None]
    other = np.where((vertex - cap + 1) % count < 3, np.inf, score).argmin(axis=1)[:, None]
    a, b = np.minimum(cap, other), np.maximum(cap, other)

    rightwards = points[start + b, 0] > points[start + a + 1, 0]
    first = np.where(count == 4, 0, np.where(rightwards, a, b) + 1)
    length = np.where(count == 4, 2, np.where(rightwards, b - a, count - (b - a)))
    return np.hstack([first, first + length]), np.hstack([length, count - length])


def _distances(chains: Floats) -> Floats:
    """(C, V) how far along its chain each vertex is."""
    steps = chains[:, 1:] - chains[:, :-1]
    along = np.zeros(chains.shape[:2])
    np.cumsum(np.sqrt(steps[..., 0] ** 2 + steps[..., 1] ** 2), axis=1, out=along[:, 1:])
    return along


def _along_outline(chains: Floats, length: Ints) -> Floats:
    along, chain = _distances(chains), np.arange(len(chains))[:, None]
    wanted = _THIRDS * along[:, -1:] / 3
    before = np.minimum((along[:, None] <= wanted[..., None]).sum(axis=2) - 1, length - 2)
    low, high = along[chain, before], along[chain, before + 1]
    share = boxes.ratio(wanted - low, high - low)[..., None]
    points: Floats = chains[chain, before] * (1 - share) + chains[chain, before + 1] * share
    return points


def _by_near_vertices(chains: Floats, length: Ints) -> Floats:
    along, chain = _distances(chains), np.arange(len(chains))[:, None]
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

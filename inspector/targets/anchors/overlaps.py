"""The IoUs of objects and anchors that matter, bit for bit as in the full matrix.

Along one axis, an anchor's overlap with an object falls off to both sides of the nearest cell, and
the shared area is the product of the two axes' overlaps. So the anchors of one shape that can reach
a given IoU lie in a small window. Windows are found with some slack, in any precision; the IoUs in
them are then computed exactly as the origin does.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from inspector.structures.arrays import Floats, Ints
from inspector.targets.anchors.grid import CELL_SHIFTS, SCENE_SHIFT, Grid, look_up, pick
from inspector.targets.blocks import blocks

MARGIN = 1 - 1e-5  # keeps a bound on the safe side of float32 arithmetic


class Windows(NamedTuple):
    """W rectangles of cells, each for one object and one anchor shape, in the objects' order."""

    object: Ints
    shape: Ints
    start: Ints  # (2, W) column and row
    extent: Ints  # (2, W)

    @property
    def sizes(self) -> Ints:
        sizes: Ints = self.extent[0] * self.extent[1]
        return sizes

    def part(self, span: slice | Ints) -> Windows:
        return Windows(*(column[..., span] for column in self))


def find_windows(
    grid: Grid,
    spans: Floats,
    scene: Ints,
    threshold: Floats | float,
    or_best: bool,
    shapes: Ints | None = None,
) -> Windows:
    """Windows around every anchor whose IoU with an object reaches `threshold`, which is above 0.

    With `or_best`, they also hold each object's best anchors, unless it overlaps none. With
    `shapes`, they are only of those.
    """
    pyramid, slack = grid.pyramid, grid.slack
    stride, first, last, half = pick(grid.coarse, scene)
    coarse = spans.astype(np.float32, copy=False)
    low, high = coarse[:2, None], coarse[2:4, None]

    middle = (low + high) * 0.5
    nearest = np.rint(middle / stride - pyramid.offset)
    center = pyramid.centers(np.minimum(np.maximum(nearest, first), last), stride)
    if pyramid.limit is not None:  # the last cell has been pulled in, and may be nearer
        end = pyramid.centers(last, stride)
        np.copyto(center, end, where=middle + middle > center + end)
    most = np.minimum(center + half, high) - np.maximum(center - half, low)  # (2, K, N)
    np.maximum(most + slack, 0, out=most)

    # An IoU of t is a shared area of t / (1 + t) times the sum of both areas.
    both = pyramid.area[:, None].astype(np.float32) + coarse[4]
    share = threshold / (1 + threshold)
    if or_best:
        least = np.maximum(most - 2 * slack, 0)
        share = np.minimum(share, (least[0] * least[1] / both).max(axis=0))
    needed = both * (share * MARGIN)
    if shapes is not None:
        needed[np.bincount(shapes, minlength=len(needed)) == 0] = np.inf
    owner, shape = np.divmod((most[0] * most[1] > needed).T.ravel().nonzero()[0], len(both))

    pair = shape * len(scene) + owner
    own_scene = scene[owner]
    stride = grid.strides_at(shape, own_scene)
    # The overlap needed along one axis, given the most that the other can have.
    overhang = needed.take(pair) / most.reshape(2, -1).take(pair, axis=1)[::-1]
    reach = pyramid.half.take(shape, axis=1) + slack - overhang
    corners: Floats = np.take(spans[:4], owner, axis=1)
    farthest = corners[2:] + reach
    if pyramid.limit is not None:
        farthest[farthest >= pyramid.limit] = np.inf
    start = np.ceil((corners[:2] - reach) / stride - pyramid.offset)
    start = np.maximum(start, look_up(grid.first, shape, own_scene))
    stop = np.floor(farthest / stride - pyramid.offset)
    stop = np.minimum(stop, look_up(grid.last, shape, own_scene))
    extent = np.maximum(stop - start + 1, 0)
    return Windows(owner, shape, start.astype(np.int64), extent.astype(np.int64))


def measure(grid: Grid, spans: Floats, scene: Ints, windows: Windows) -> tuple[Ints, Ints, Floats]:
    """The window, the anchor's key and the IoU of every cell in the windows."""
    pyramid, count = grid.pyramid, len(windows.object)
    scene = scene[windows.object]

    # The *lines* are all the windows' columns, followed by all their rows.
    lengths = windows.extent.ravel()
    begins = lengths.cumsum() - lengths
    side = np.arange(2 * count).repeat(lengths)
    cell = np.arange(len(side)) + (windows.start.ravel() - begins)[side]
    center = pyramid.centers(cell, grid.strides_at(windows.shape, scene).take(side))
    half = pyramid.half.take(windows.shape, axis=1).take(side)
    low, high, length = pyramid.precision.edges(center - half, center + half)
    boxes = spans.take(windows.object, axis=1)
    overlap = np.minimum(high, boxes[2:4].take(side)) - np.maximum(low, boxes[:2].take(side))
    np.maximum(overlap, 0, out=overlap)

    rows = slice(int(begins[count]) if count else 0, None)
    window_of_row = side[rows] - count
    widths = lengths[window_of_row]
    row = np.arange(len(widths)).repeat(widths)
    column = np.arange(len(row)) + (begins[window_of_row] - widths.cumsum() + widths)[row]
    window = window_of_row[row]

    shared = overlap[column] * overlap[rows][row]
    union = length[column] * length[rows][row] + boxes[4][window] - shared
    base = pyramid.key[windows.shape] + (scene.astype(np.int64) << SCENE_SHIFT)
    row_key = base[window_of_row] + (cell[rows] << CELL_SHIFTS[1])
    key = row_key[row] + (cell << CELL_SHIFTS[0])[column]
    return window, key, (shared / union).astype(pyramid.precision.stored, copy=False)


def reaching(grid: Grid, spans: Floats, threshold: float) -> Iterator[Ints]:
    """Keys of one scene's anchors whose IoU with an object reaches `threshold`, with repeats."""
    scene = np.zeros(spans.shape[1], np.int64)
    windows = find_windows(grid, spans, scene, threshold, or_best=False)
    for block in blocks(windows.sizes):
        _, key, iou = measure(grid, spans, scene, windows.part(block))
        yield key[iou >= threshold]

"""Where the anchors of a chunk's scenes lie, without listing them.

Arrays here put the axis (x, then y) first and the many things last, which keeps NumPy's inner
loops long. K counts the anchor shapes of all levels together.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from inspector.components.encoder import Location
from inspector.structures.arrays import Array, Arrays, Bools, Floats, Ints, expand, offsets_of
from inspector.structures.assignment import Level

MAX_ANCHORS = 10_000_000  # of one sample, whose dense arrays then take 200 MB
MAX_LEVELS, MAX_CELLS, MAX_SHAPES = 1 << 4, 1 << 16, 1 << 8

# A key names an anchor of a chunk. Keys sort by scene, level, row, column and shape, and have
# room for half a million scenes.
CELL_SHIFTS = np.array([[8], [24]])
_LEVEL_SHIFT, SCENE_SHIFT = 40, 44

_FAR = 1e15  # px; the area of a box that reaches this far still fits in float32


class Precision(NamedTuple):
    """An origin's arithmetic, which decides ties."""

    stored: type[np.floating]  # of corners, sides and the finished IoU
    working: type[np.floating]  # of everything between

    def edges(self, low: Floats, high: Floats) -> tuple[Floats, Floats, Floats]:
        """The two ends and the length, as the origin's IoU sees them."""
        low, high = low.astype(self.stored, copy=False), high.astype(self.stored, copy=False)
        if self.working is self.stored:
            return low, high, high - low
        length = (high - low).astype(self.working)
        low = low.astype(self.working)
        return low, low + length, length

    def spans(self, low: Floats, high: Floats) -> Floats:
        """(5, N) x1, y1, x2, y2 and area, from two (2, N) corners."""
        low, high, side = self.edges(low, high)
        return np.concatenate([low, high, side[:1] * side[1:]])

    def object_spans(self, boxes: Floats, wanted: Bools | None = None) -> Floats:
        """Spans of `boxes` (N, 4). Those unwanted or without area go where no anchor meets them."""
        corners = np.ascontiguousarray(boxes.T)
        proper = corners[2:] > corners[:2]
        usable = proper[0] & proper[1]
        corners = np.where(usable if wanted is None else usable & wanted, corners, -_FAR)
        return self.spans(corners[:2], corners[2:])

    def iou(self, a: Floats, b: Floats) -> Floats:
        """The IoU of two sets of spans, with broadcasting."""
        shared = shared_area(a, b)
        iou: Floats = (shared / (a[4] + b[4] - shared)).astype(self.stored, copy=False)
        return iou


def shared_area(a: Floats, b: Floats) -> Floats:
    # Against a broadcast `b`, NumPy's clip is over twice as fast as its minimum and maximum.
    sides = a[2:4].clip(b[:2], b[2:4])
    sides -= a[:2].clip(b[:2], b[2:4])
    area: Floats = sides[0] * sides[1]
    return area


class Pyramid:
    """The anchor shapes of each level, and how they sit in a cell. The same for every scene."""

    def __init__(
        self,
        shapes: Sequence[Floats],
        precision: Precision,
        offset: float = 0.0,
        limit: float | None = None,
    ) -> None:
        """`shapes` has each level's (A, 2) widths and heights.

        The centre of cell j is at (j + `offset`) strides, but never beyond `limit`.
        """
        self.shapes, self.precision, self.offset, self.limit = shapes, precision, offset, limit
        self.per_cell = np.array([len(level) for level in shapes])
        if len(shapes) > MAX_LEVELS or self.per_cell.sum() > MAX_SHAPES:
            raise ValueError(
                f"there may be {MAX_LEVELS} levels and {MAX_SHAPES} anchor shapes at most"
            )
        self.level, self.anchor = expand(self.per_cell)  # (K,) each
        self.half: Floats = np.concatenate(shapes).T.copy() / 2  # (2, K)
        self.area: Floats = 4 * self.half[0] * self.half[1]
        self.key: Ints = self.level << _LEVEL_SHIFT | np.arange(len(self.level))

    def centers(self, cell: Array, stride: Array) -> Floats:
        center: Floats = (cell + self.offset if self.offset else cell) * stride
        return center if self.limit is None else np.minimum(center, self.limit)

    def keys(self, shape: Ints, cell: Ints) -> Ints:
        """The keys of anchors in scene 0, given their `shape` (M,) and their column and
        row (2, M).
        """
        shifted = cell << CELL_SHIFTS
        keys: Ints = self.key[shape] + shifted[0] + shifted[1]
        return keys


def unpack(keys: Ints) -> tuple[Ints, Ints]:
    """The anchors' shapes (M,), and their columns and rows (2, M)."""
    return keys & MAX_SHAPES - 1, keys >> CELL_SHIFTS & MAX_CELLS - 1


@dataclass(frozen=True)
class Grid:
    """A pyramid laid over S scenes. S is 1 if they all have the same anchors."""

    pyramid: Pyramid
    cells: Ints  # (2, levels, S) columns and rows
    stride: Floats  # (2, K, S)
    first: Floats  # (2, K, S) the first and the last cell in which a shape takes part
    last: Floats

    @classmethod
    def whole(cls, pyramid: Pyramid, cells: Ints, strides: Array | int) -> Grid:
        """Every anchor takes part. `strides` broadcasts to `cells`."""
        stride = (strides + np.zeros(cells.shape)).take(pyramid.level, axis=1)
        return cls(
            pyramid, cells, stride, np.zeros(stride.shape), cells.take(pyramid.level, axis=1) - 1.0
        )

    def within(self, low: float, high: Floats) -> Grid:
        """The grid of only those anchors whose stored corners lie from `low` to `high` (S, 2)."""
        pyramid = self.pyramid
        half, top = pyramid.half[..., None], high.T[:, None]
        # The nearest cell to each bound is either the last one inside or the first one outside.
        first = np.rint((low + half) / self.stride - pyramid.offset)
        first += pyramid.centers(first, self.stride) - half < low
        last = np.rint((top - half) / self.stride - pyramid.offset)
        last -= (pyramid.centers(last, self.stride) + half).astype(pyramid.precision.stored) > top
        return Grid(
            pyramid, self.cells, self.stride, np.maximum(first, 0), np.minimum(last, self.last)
        )

    @cached_property
    def extent(self) -> Ints:
        """(2, K, S) how many columns and rows of each shape take part."""
        return np.maximum(self.last - self.first + 1, 0).astype(np.int64)

    @cached_property
    def counts(self) -> Ints:
        """(K, S) how many anchors of each shape take part."""
        counts: Ints = self.extent[0] * self.extent[1]
        return counts

    @cached_property
    def slack(self) -> float:
        """A length well above the error that float32 makes in an anchor's corners or overlaps."""
        return float((self.stride * (self.last + 1)).max(initial=0) + self.pyramid.half.max()) / 1e6

    @cached_property
    def coarse(self) -> Floats:
        """(4, 2, K, S) float32 stride, first, last and half sides: −∞ if no anchor takes part."""
        half = np.where(self.counts > 0, self.pyramid.half[..., None], -np.inf)
        return np.array(np.broadcast_arrays(self.stride, self.first, self.last, half), np.float32)

    @cached_property
    def too_large(self) -> Ints:
        """The scenes that have more anchors than a sample may."""
        large = self.pyramid.per_cell @ (self.cells[0] * self.cells[1]) > MAX_ANCHORS
        return np.flatnonzero(large | (self.cells.max(axis=(0, 1)) > MAX_CELLS))

    def strides_at(self, shape: Ints, scene: Ints | int) -> Floats:
        """(2, M) the strides along x and y of these anchor shapes in these scenes."""
        return look_up(self.stride, shape, scene)

    def spans(self, shape: Ints, cell: Array, scene: Ints | int = 0) -> Floats:
        """(5, M) the spans of the anchors with these shapes, in these cells (2, M)."""
        center = self.pyramid.centers(cell, self.strides_at(shape, scene))
        half = self.pyramid.half.take(shape, axis=1)
        return self.pyramid.precision.spans(center - half, center + half)

    # The rest is for the grid of one scene. Its anchors have *slots* in the dense arrays, level
    # by level, then by row, column and shape.

    @cached_property
    def level_slots(self) -> Ints:
        """(levels + 1,) bounds of each level's slots."""
        return offsets_of(self.cells[0, :, 0] * self.cells[1, :, 0] * self.pyramid.per_cell)

    @cached_property
    def _slot_steps(self) -> Ints:
        """(3, K) each shape's first slot, and the distance to the next column and the next row."""
        level = self.pyramid.level
        across = self.pyramid.per_cell[level]
        first = self.level_slots[level] + self.pyramid.anchor
        return np.array([first, across, across * self.cells[0, level, 0]])

    def slots(self, shape: Ints, cell: Ints) -> Ints:
        first, across, down = self._slot_steps.take(shape, axis=1)
        slots: Ints = first + cell[0] * across + cell[1] * down
        return slots

    def at_slots(self, slots: Ints) -> tuple[Ints, Ints]:
        """The shapes and cells of these slots."""
        level = self.level_slots.searchsorted(slots, "right") - 1
        cell, anchor = np.divmod(slots - self.level_slots[level], self.pyramid.per_cell[level])
        row, column = np.divmod(cell, self.cells[0, level, 0])
        return self.pyramid.level.searchsorted(level) + anchor, np.array([column, row])

    @cached_property
    def _numbering(self) -> Ints:
        """(4, K) each shape's first number, its columns, and its first column and row."""
        starts = offsets_of(self.counts[:, 0])[:-1]
        return np.array([starts, self.extent[0, :, 0], *self.first[..., 0]], np.int64)

    def taking_part(self, ranks: Ints) -> tuple[Ints, Ints]:
        """The shapes and cells of some of the anchors that take part, numbered from 0."""
        shape = self._numbering[0].searchsorted(ranks, "right") - 1
        start, width, left, top = self._numbering.take(shape, axis=1)
        row, column = np.divmod(ranks - start, width)
        return shape, np.array([left + column, top + row])

    def split(self, dense: Array) -> list[Array]:
        """Views (rows, columns, A, ...) of an array with a row for each slot, a level each."""
        bounds, sides = self.level_slots.tolist(), self.cells[..., 0].T.tolist()
        return [
            dense[start:stop].reshape(rows, columns, len(shapes), *dense.shape[1:])
            for start, stop, (columns, rows), shapes in zip(
                bounds, bounds[1:], sides, self.pyramid.shapes, strict=False
            )
        ]

    def values_at(self, arrays: Arrays, location: Location) -> Arrays:
        """One anchor's entries in arrays that have a row for each slot."""
        return {
            key: np.asarray(self.split(dense)[location.level][location[1:]])
            for key, dense in arrays.items()
        }

    def levels(self, names: Sequence[str], unit: tuple[float, float] = (1, 1)) -> list[Level]:
        """The levels as the app shows them. `unit` is the size in px of one unit along x and y."""
        levels = []
        for number, name in enumerate(names):
            stride = self.stride[:, self.pyramid.level.searchsorted(number), 0]
            xs, ys = (
                self.pyramid.centers(np.arange(count), step) * px
                for count, step, px in zip(self.cells[:, number, 0], stride, unit, strict=True)
            )
            shapes = self.pyramid.shapes[number] * unit
            levels.append(Level(name, float(stride[0] * unit[0]), xs, ys, shapes))
        return levels


def pick(per_scene: Array, scene: Ints) -> Array:
    """The entries of some scenes along the last axis. One that all share is left to broadcast."""
    return per_scene if per_scene.shape[-1] == 1 else per_scene.take(scene, axis=-1)


def look_up(table: Floats, shape: Ints, scene: Ints | int) -> Floats:
    """(2, M) entries of a table (2, K, S), where S may be 1 for all scenes."""
    scenes = table.shape[2]
    entries: Floats = table.reshape(2, -1).take(
        shape if scenes == 1 else shape * scenes + scene, axis=1
    )
    return entries

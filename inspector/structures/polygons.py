"""The polygons and lines of many objects, in one flat buffer."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from inspector.structures import affine
from inspector.structures.arrays import (
    Array,
    Bools,
    Floats,
    Ints,
    expand,
    gather_runs,
    offsets_of,
    reduce_runs,
)


class ShapeKind(IntEnum):
    """How an object was drawn. A BOX or a MASK has no rings, and a ROTATED box one of 4 corners."""

    BOX = 0
    POLYGON = 1
    LINE = 2
    POINTS = 3
    MASK = 4
    ROTATED = 5


def is_outlined(kinds: Any) -> Any:
    """Whether a kind, or each of an array of them, is a region with rings around it."""
    return (kinds == ShapeKind.POLYGON) | (kinds == ShapeKind.ROTATED)


@dataclass(frozen=True)
class Polygons:
    """The outlines of N objects, each with any number of rings. A polygon is their union.

    A "ring" of a LINE is left open, and one of POINTS is not joined at all.
    """

    points: Floats  # (P, 2) x, y in continuous pixels
    ring_offsets: Ints  # (R + 1,) into `points`
    object_offsets: Ints  # (N + 1,) into the rings
    kinds: Ints  # (N,) ShapeKind

    @classmethod
    def of(cls, objects: Sequence[Sequence[ArrayLike]], kinds: ArrayLike | None = None) -> Polygons:
        """Polygons from each object's list of rings.

        Without `kinds`, one with rings is a polygon.
        """
        rings = [
            np.asarray(ring, np.float64).reshape(-1, 2)
            for of_object in objects
            for ring in of_object
        ]
        ring_counts = np.array([len(of_object) for of_object in objects], np.int64)
        return cls(
            np.concatenate([np.empty((0, 2)), *rings]),
            offsets_of(np.array([len(ring) for ring in rings], np.int64)),
            offsets_of(ring_counts),
            np.asarray(ring_counts > 0 if kinds is None else kinds, np.int8),
        )

    @classmethod
    def of_rings(cls, rings: Floats) -> Polygons:
        """Polygons of one ring each, from `rings` (N, vertices, 2)."""
        count, vertices = rings.shape[:2]
        each, kinds = np.arange(count + 1), np.full(count, ShapeKind.POLYGON, np.int8)
        return cls(rings.reshape(-1, 2), vertices * each, each, kinds)

    @classmethod
    def concat(cls, parts: Sequence[Polygons]) -> Polygons:
        return cls(
            np.concatenate([part.points for part in parts]),
            offsets_of(np.concatenate([np.diff(part.ring_offsets) for part in parts])),
            offsets_of(np.concatenate([part.ring_counts for part in parts])),
            np.concatenate([part.kinds for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.kinds)

    def rings(self, position: int) -> list[Floats]:
        """One object's rings, each (vertices, 2)."""
        first, last = self.object_offsets[position : position + 2]
        return [self.points[a:b] for a, b in pairwise(self.ring_offsets[first : last + 1])]

    @property
    def ring_counts(self) -> Ints:
        return np.diff(self.object_offsets)

    @property
    def point_offsets(self) -> Ints:
        """(N + 1,) bounds of each object's points."""
        return self.ring_offsets[self.object_offsets]

    @property
    def point_owners(self) -> Ints:
        """(P,) the object of each point."""
        return np.repeat(np.arange(len(self)), np.diff(self.point_offsets))

    def take(self, positions: Ints) -> Polygons:
        rings, object_offsets = gather_runs(self.object_offsets, positions)
        points, ring_offsets = gather_runs(self.ring_offsets, rings)
        taken = self.points.take(points, axis=0)  # several times as fast as indexing rows
        return Polygons(taken, ring_offsets, object_offsets, self.kinds[positions])

    def moved(self, matrices: Floats) -> Polygons:
        """Each object under its own map. `matrices` is (N, 2, 3) or (N, 3, 3)."""
        counts = np.diff(self.point_offsets)
        if affine.is_perspective(matrices):
            points = affine.move_points(matrices.repeat(counts, axis=0), self.points)
            return replace(self, points=points)
        # The sums of `move_points`, in the same order, but on whole contiguous arrays.
        points = self.points * matrices.diagonal(0, 1, 2).repeat(counts, axis=0)
        if (across := matrices[:, [0, 1], [1, 0]]).any():
            for axis in range(2):
                points[:, axis] += across[:, axis].repeat(counts) * self.points[:, 1 - axis]
        points += matrices[:, :, 2].repeat(counts, axis=0)
        return replace(self, points=points)

    def keep_rings(self, keep: Bools) -> Polygons:
        """The same objects with only the rings marked in `keep` (R,)."""
        points, ring_offsets = gather_runs(self.ring_offsets, np.flatnonzero(keep))
        object_offsets = offsets_of(keep.astype(np.int64))[self.object_offsets]
        return Polygons(self.points.take(points, axis=0), ring_offsets, object_offsets, self.kinds)

    def first_rings(self, fallback: Floats) -> Polygons:
        """One ring an object: its first or, if it has none, its row of `fallback` (N, V, 2)."""
        count, vertices = fallback.shape[:2]
        ring_offsets = np.append(
            self.ring_offsets, len(self.points) + vertices * np.arange(1, count + 1)
        )
        spare = len(self.ring_offsets) - 1 + np.arange(count)
        chosen = np.where(self.ring_counts > 0, self.object_offsets[:-1], spare)
        points, ring_offsets = gather_runs(ring_offsets, chosen)
        pool = np.concatenate([self.points, fallback.reshape(-1, 2)])
        return Polygons(pool.take(points, axis=0), ring_offsets, np.arange(count + 1), self.kinds)

    def extents(self) -> Floats:
        """(N, 4) the box around each object's points; NaN where it has none."""
        offsets = self.point_offsets
        low = reduce_runs(np.minimum, self.points, offsets, np.nan)
        return np.hstack([low, reduce_runs(np.maximum, self.points, offsets, np.nan)])

    def areas(self) -> Floats:
        """(N,) the sum of each object's ring areas, in px²."""
        x, y = self.points.T
        following = self.following()
        twice = reduce_runs(np.add, x * y[following] - y * x[following], self.ring_offsets, 0)
        return reduce_runs(np.add, np.abs(twice) / 2, self.object_offsets, 0)

    def perimeters(self) -> Floats:
        """(N,) the length of each object's closed rings, in px."""
        lengths = np.hypot(*(self.points.take(self.following(), axis=0) - self.points).T)
        return reduce_runs(np.add, lengths, self.point_offsets, 0)

    def crossing(self, windows: Floats) -> Ints:
        """The positions of the polygons that reach out of their row of `windows` (N, 4)."""
        extents = self.extents()
        is_inside = (extents[:, :2] >= windows[:, :2]) & (extents[:, 2:] <= windows[:, 2:])
        return np.flatnonzero(
            ~is_inside.all(axis=1) & is_outlined(self.kinds) & (self.ring_counts > 0)
        )

    def clipped(self, windows: Floats) -> Polygons:
        """Each polygon cut to its row of `windows` (N, 4). Lines and points are left whole."""
        crossing = self.crossing(windows)
        polygons = self
        if len(crossing):
            cut = self.take(crossing)
            for side in range(4):
                cut = cut._cut(side % 2, 1 if side < 2 else -1, windows[crossing, side])
            chosen = np.arange(len(self))
            chosen[crossing] = len(self) + np.arange(len(crossing))
            polygons = Polygons.concat([self, cut]).take(chosen)
        has_points = np.diff(polygons.ring_offsets) > 0
        return polygons if has_points.all() else polygons.keep_rings(has_points)

    def _cut(self, axis: int, sign: int, limits: Floats) -> Polygons:
        """One Sutherland-Hodgman pass: keep where sign · (coordinate − limit) ≥ 0."""
        depth = sign * (self.points[:, axis] - limits.repeat(np.diff(self.point_offsets)))
        inside = depth >= 0
        if inside.all():
            return self
        following = self.following()
        crosses = inside != inside[following]
        counts = inside.astype(np.int64) + crosses
        vertex, rank = expand(counts)
        points = self.points.take(vertex, axis=0)
        on_edge = rank == inside[vertex]
        start, end = vertex[on_edge], following[vertex[on_edge]]
        share = depth[start] / (depth[start] - depth[end])
        points[on_edge] += share[:, None] * (self.points[end] - self.points[start])
        return replace(self, points=points, ring_offsets=offsets_of(counts)[self.ring_offsets])

    def following(self) -> Array:
        """(P,) the next point of the same ring, wrapping round."""
        following = np.arange(1, len(self.points) + 1)
        starts, ends = self.ring_offsets[:-1], self.ring_offsets[1:]
        following[ends[ends > starts] - 1] = starts[ends > starts]
        return following

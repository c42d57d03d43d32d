"""The candidate cells of Ultralytics' rotated boxes, written from a description of the rule."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from inspector.components.context import Context
from inspector.components.encoder import Location, Output, Shapes, Size
from inspector.components.registry import register
from inspector.structures import rotated
from inspector.structures.arrays import Arrays, Floats, Ints, expand
from inspector.structures.assignment import Assignment, Fate, Matches, Verdicts
from inspector.structures.scenes import Scenes
from inspector.targets import cells
from inspector.targets.detectors.yolov8 import Candidates

LEAST_SIDE = 2  # px; the loss leaves out a thinner box

_ON_EDGE = 1e-6  # px


def _list_cells(runs: _Runs) -> Matches:
    run, rank = expand(runs.count)
    column = runs.first[run] + rank
    return Matches(runs.object[run], runs.level[run], runs.row[run], column, np.zeros_like(run))


@dataclass(frozen=True, kw_only=True)
class _Runs(Assignment):
    """An assignment in which an object's candidates are one run of cells in each row of a level."""

    rectangles: Floats  # (N, 5)
    object: Ints  # ascending
    level: Ints
    row: Ints
    first: Ints
    count: Ints
    matches: Matches = field(init=False, repr=False, default=cached_property(_list_cells))  # type: ignore[assignment]


@register("yolov8_obb")
class YoloV8Rotated(Candidates, frozen=True, kw_only=True):
    """The candidates of YOLOv8's and later rotated boxes: the cell centres in the rectangle.

    `gt_rotated_boxes` are centre x, y, long and short side in px, and radians from −π/4 to 3π/4.
    """

    @property
    def needs_corners(self) -> bool:
        return True

    def outputs(self, num_classes: int) -> dict[str, Output]:
        return self._outputs({"gt_rotated_boxes": Output(np.float32, (None, 5))}, {})

    def assign(self, scenes: Scenes, context: Context) -> Assignment:
        objects, levels = scenes.objects, len(self.strides)
        assert objects.rotated is not None
        five = rotated.within(objects.rotated.rectangles(), -np.pi / 4)
        five = np.where(np.abs(five).max(axis=1, keepdims=True) <= cells.FARTHEST, five, 0)
        entrants = np.flatnonzero(self._wanted(objects) & (five[:, 3] >= LEAST_SIDE))
        owner, level = entrants.repeat(levels), np.tile(np.arange(levels), len(entrants))
        stride = np.array(self.strides)[level, None]
        grid = -(-scenes.canvas[objects.scene[owner]] // stride)
        center, half = five[owner, :2] / stride - 0.5, self._widened(five[owner, 2:4]) / 2
        half = (half + _ON_EDGE) / stride
        cos, sin = np.cos(five[owner, 4]), np.sin(five[owner, 4])

        down = half[:, 0] * np.abs(sin) + half[:, 1] * np.abs(cos)
        top, rows = _whole_between(center[:, 1] - down, center[:, 1] + down, grid[:, 1])
        at, rank = expand(rows)
        below = top[at] + rank - center[at, 1]
        along = _solved(cos[at], below * sin[at], half[at, 0])
        across = _solved(-sin[at], below * cos[at], half[at, 1])
        left, right = np.maximum(along[0], across[0]), np.minimum(along[1], across[1])
        first, count = _whole_between(center[at, 0] + left, center[at, 0] + right, grid[at, 0])
        return _Runs(
            rectangles=five,
            object=owner[at],
            level=level[at],
            row=top[at] + rank,
            first=first,
            count=count,
        )

    def judge(self, scenes: Scenes, assignment: Assignment, context: Context) -> Verdicts:
        assert isinstance(assignment, _Runs)
        five, shape = assignment.rectangles, (len(scenes.objects), len(self.strides))
        slots = assignment.object * shape[1] + assignment.level
        per_level = np.bincount(slots, assignment.count, shape[0] * shape[1]).reshape(shape)
        verdicts = self._judged(scenes, per_level.astype(np.int64), five[:, 2:4], self._reach(five))
        verdicts.rule(
            (five[:, 3] < LEAST_SIDE) & self._wanted(scenes.objects),
            Fate.UNMATCHED,
            lambda n: (
                f"{cells.sides_words(*five[n, 2:4])} px after resizing; the loss leaves out a"
                f" rotated box with a side under {LEAST_SIDE} px"
            ),
        )
        return verdicts

    def encode(
        self, scenes: Scenes, assignment: Assignment, position: int, context: Context
    ) -> Arrays:
        assert isinstance(assignment, _Runs)
        objects, span = scenes.objects, scenes.span(position)
        listed = span.start + np.flatnonzero(self._wanted(objects)[span])
        in_scene = slice(*assignment.object.searchsorted([span.start, span.stop]).tolist())
        row, first, count = (
            assignment.row[in_scene],
            assignment.first[in_scene],
            assignment.count[in_scene],
        )
        windows = np.column_stack([first, row, first + count, row + 1])
        by_level = [windows[assignment.level[in_scene] == n] for n in range(len(self.strides))]
        return {
            "gt_rotated_boxes": assignment.rectangles[listed].astype(np.float32),
            "gt_labels": objects.classes[listed].astype(np.int32),
            "gt_scores": np.isin(listed, assignment.object[in_scene][count > 0]).astype(np.float32),
        } | self._counts(by_level, scenes.canvas[position])

    def decode(self, arrays: Arrays, canvas: Size, min_score: float) -> Shapes:
        found = cells.scored(arrays["gt_scores"], min_score)
        corners = rotated.corners_of(arrays["gt_rotated_boxes"][found].astype(np.float64))
        scores, classes = arrays["gt_scores"][found], arrays["gt_labels"][found]
        return Shapes.of_rings(corners, scores.astype(np.float64), classes.astype(np.int64))

    def values_at(self, arrays: Arrays, canvas: Size, location: Location) -> Arrays:
        key = f"candidates{location.level}"
        return {key: arrays[key][location.row, location.column]}

    def _reach(self, five: Floats) -> Floats:
        """(N, levels) strides from the cell under each box's centre to its farthest edge."""
        strides = np.array(self.strides)
        x, y = (five[:, axis, None] / strides % 1 - 0.5 for axis in range(2))
        cos, sin = np.cos(five[:, 4:]), np.sin(five[:, 4:])
        reach: Floats = np.maximum(
            np.abs(x * cos + y * sin) + five[:, 2:3] / 2 / strides,
            np.abs(y * cos - x * sin) + five[:, 3:4] / 2 / strides,
        )
        return reach


def _solved(slope: Floats, offset: Floats, limit: Floats) -> tuple[Floats, Floats]:
    """The least and greatest x for which |slope · x + offset| is within `limit`."""
    slope = np.where(np.abs(slope) < 1e-15, 1e-15, slope)
    middle, half = -offset / slope, limit / np.abs(slope)
    return middle - half, middle + half


def _whole_between(low: Floats, high: Floats, count: Ints) -> tuple[Ints, Ints]:
    """The first whole number from `low` to `high` among 0 up to `count`, and how many there are."""
    first = np.clip(np.ceil(low), 0, count)
    stop = np.clip(np.floor(high) + 1, first, count)
    return first.astype(np.int64), (stop - first).astype(np.int64)

"""YOLOv8's candidate cells, written from a description of the rule."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal

import cv2
import numpy as np

from inspector.components.component import param
from inspector.components.context import Context
from inspector.components.encoder import NEGATIVE, POSITIVE, Location, Output, Shapes, Size
from inspector.components.registry import register
from inspector.structures import boxes
from inspector.structures.arrays import Array, Arrays, Bools, Floats, Ints
from inspector.structures.assignment import Assignment, Fate, Level, Matches, Verdicts
from inspector.structures.scenes import Scenes
from inspector.targets import cells

_SIGNS = np.array([1.0, 1, -1, -1])


def _list_cells(windows: _Windows) -> Matches:
    window, row, column = cells.cells_in(windows.first.reshape(-1, 2), windows.count.reshape(-1, 2))
    owner, level = np.divmod(window, windows.first.shape[1])
    return Matches(owner, level, row, column, np.zeros_like(owner))


@dataclass(frozen=True, kw_only=True)
class _Windows(Assignment):
    """An assignment in which an object's candidates are one rectangle of cells on each level."""

    first: Ints  # (N, levels, 2) column and row
    count: Ints  # (N, levels, 2) columns and rows; both 0 if either is
    # A large box has thousands, so they are listed only when asked for.
    matches: Matches = field(init=False, repr=False, default=cached_property(_list_cells))  # type: ignore[assignment]


class Candidates(cells.CellEncoder, frozen=True, kw_only=True):
    """What the task-aligned assigner settles before it sees a prediction."""

    strides: cells.Strides = (8, 16, 32)
    rule: Annotated[
        Literal["ultralytics-8.3", "ultralytics-8.4", "ultralytics-8.4.60", "ultralytics-8.4.190"],
        param(
            "How small boxes are widened first. 8.4.190, like each release since 8.4.128, raises"
            " each side to the second stride; 8.4.60 does so only for a side under the first"
            " stride; 8.3 widens nothing; plain 8.4 raises each side to 16 px at any strides."
        ),
    ] = "ultralytics-8.3"
    reg_max: Annotated[
        int,
        param(
            "Regression bins. A box's edge can be up to this minus 1 strides away, or with 1, as in"
            " YOLO26, at any distance.",
            1,
            256,
        ),
    ] = 16

    candidates_only: ClassVar[bool] = True

    def __post_init__(self) -> None:
        cells.require_finest_first(self.strides)

    def levels(self, canvas: Size) -> list[Level]:
        return [cells.level(canvas, stride, 0.5) for stride in self.strides]

    def label_maps(
        self, scenes: Scenes, assignment: Assignment, position: int, context: Context, sampled: bool
    ) -> list[Array]:
        arrays = self.encode(scenes, assignment, position, context)
        return [
            np.where(arrays[f"candidates{level}"][..., None], POSITIVE, NEGATIVE).astype(np.int8)
            for level in range(len(self.strides))
        ]

    def finer(self) -> dict[str, Any]:
        return cells.with_finer_stride(self.strides)

    def _outputs(self, shapes: dict[str, Output], more: dict[str, Output]) -> dict[str, Output]:
        maps = {f"candidates{n}": Output(np.int32, (None, None)) for n in range(len(self.strides))}
        return {
            **shapes,
            "gt_labels": Output(np.int32, (None,), pad=-1),
            "gt_scores": Output(np.float32, (None,)),  # 1 if it has a candidate
            **more,
            **maps,
        }

    def _widened(self, sides: Floats) -> Floats:
        """The sides in px of what cell centres are tested against."""
        second = self.strides[:2][-1]
        below, widened_to = {
            "ultralytics-8.3": (0, 0),
            "ultralytics-8.4": (16, 16),
            "ultralytics-8.4.60": (self.strides[0], second),
            "ultralytics-8.4.190": (second, second),
        }[self.rule]
        return np.where(sides < below, widened_to, sides)

    def _judged(self, scenes: Scenes, per_level: Ints, sides: Floats, reach: Floats) -> Verdicts:
        """The verdicts, given each object's candidates (N, levels), `sides` and
        farthest `reach`.
        """
        verdicts = Verdicts.unmatched(len(scenes.objects))
        verdicts.positives = per_level.sum(axis=1)
        has_some = verdicts.positives > 0
        verdicts.level = np.where(has_some, per_level.argmax(axis=1), -1)
        verdicts.rule(has_some, Fate.CANDIDATE, "")

        limit = self.reg_max - 1.01 if self.reg_max > 1 else np.inf
        least = np.where(per_level > 0, reach, np.inf).min(axis=1)
        too_large = has_some & (least > limit)
        verdicts.warn(too_large, "too large to regress")
        verdicts.rule(
            too_large,
            Fate.CANDIDATE,
            lambda n: (
                f"{cells.sides_words(*sides[n])} px after resizing; from its best candidate an edge"
                f" is {least[n]:.2f} strides away, and the network can reach {limit:.2f}"
            ),
        )
        seen = cells.on_canvas(scenes)
        between = (
            f"no cell centre is inside it; on the finest level they are {self.strides[0]} px apart"
        )
        return self._rule_rest(
            verdicts, scenes.objects, lambda n: between if seen[n] else cells.OFF_CANVAS, sides
        )

    def _counts(self, windows: Iterable[Ints], canvas: Ints) -> Arrays:
        """How many objects each cell is a candidate for, given each level's rectangles (M, 4)."""
        grids = zip(windows, cells.grid_sizes(canvas, self.strides), strict=True)
        return {f"candidates{n}": _overlap_counts(*grid) for n, grid in enumerate(grids)}


@register("yolov8")
class YoloV8(Candidates, frozen=True, kw_only=True):
    """The candidates of YOLOv8, YOLO11 and YOLO26: the cell centres inside a box.

    Predictions pick the final ten. An object with no candidate is certainly not learned. One with
    candidates may or may not be.
    """

    levels_by_size: Annotated[
        bool,
        param(
            "Keep an object to the levels on which it is 2 to 12 strides large, if it has a"
            " candidate there, as YOLO26 does for pose."
        ),
    ] = False

    def outputs(self, num_classes: int) -> dict[str, Output]:
        windows = {"candidate_cells": Output(np.int32, (None, len(self.strides), 4))}
        return self._outputs({"gt_boxes": Output(np.float32, (None, 4))}, windows)

    def assign(self, scenes: Scenes, context: Context) -> Assignment:
        objects = scenes.objects
        corners = self._tested(cells.bounded(objects.boxes))[:, None]
        in_cells = corners / np.array(self.strides)[:, None] - 0.5
        grid = cells.grid_sizes(scenes.canvas, self.strides)[objects.scene]
        first = np.clip(np.floor(in_cells[..., :2]) + 1, 0, grid).astype(np.int64)
        count = np.minimum(np.ceil(in_cells[..., 2:]), grid).astype(np.int64) - first
        filled = np.zeros(count.shape[:2], bool)
        entrants = self._entrants(objects)
        filled[entrants] = ((count[..., 0] > 0) & (count[..., 1] > 0))[entrants]
        if self.levels_by_size:
            suited = filled & self._suits(cells.bounded(objects.boxes))
            filled = np.where(suited.any(axis=1, keepdims=True), suited, filled)
        return _Windows(first=first * filled[..., None], count=count * filled[..., None])

    def judge(self, scenes: Scenes, assignment: Assignment, context: Context) -> Verdicts:
        assert isinstance(assignment, _Windows)
        corners, count = cells.bounded(scenes.objects.boxes), assignment.count
        reach = self._least_reach(corners, assignment)
        return self._judged(scenes, count[..., 0] * count[..., 1], boxes.sides(corners), reach)

    def encode(
        self, scenes: Scenes, assignment: Assignment, position: int, context: Context
    ) -> Arrays:
        assert isinstance(assignment, _Windows)
        objects, span = scenes.objects, scenes.span(position)
        listed = span.start + np.flatnonzero(self._wanted(objects)[span])
        first = assignment.first[listed]
        windows = np.concatenate([first, first + assignment.count[listed]], axis=2)
        return {
            "gt_boxes": cells.bounded(objects.boxes[listed]).astype(np.float32),
            "gt_labels": objects.classes[listed].astype(np.int32),
            "gt_scores": windows.any(axis=(1, 2)).astype(np.float32),
            "candidate_cells": windows.astype(np.int32),
        } | self._counts(windows.swapaxes(0, 1), scenes.canvas[position])

    def decode(self, arrays: Arrays, canvas: Size, min_score: float) -> Shapes:
        scores, labels = arrays["gt_scores"], arrays["gt_labels"]
        found = cells.scored(scores, min_score)
        return cells.joined([(arrays["gt_boxes"][found], scores[found], labels[found])])

    def values_at(self, arrays: Arrays, canvas: Size, location: Location) -> Arrays:
        level, row, column, _ = location
        key, windows = f"candidates{level}", arrays["candidate_cells"][:, level]
        here = ((windows[:, :2] <= (column, row)) & (windows[:, 2:] > (column, row))).all(axis=1)
        return {key: arrays[key][row, column]} | {
            name: arrays[name][here] for name in ("gt_boxes", "gt_labels")
        }

    def _tested(self, corners: Floats) -> Floats:
        """The boxes (N, 4) that cell centres are tested against."""
        size = boxes.sides(corners)
        widened = self._widened(size)
        grown = boxes.from_centers(boxes.centers(corners), widened)
        return np.where(np.tile(widened != size, 2), grown, corners)

    def _suits(self, corners: Floats) -> Bools:
        """(N, levels). The finest has no lower bound, and the coarsest no upper."""
        strides = np.sqrt(boxes.areas(corners))[:, None] / np.array(self.strides)
        large_enough, small_enough = strides >= 2, strides <= 12
        large_enough[:, 0] = small_enough[:, -1] = True
        suits: Bools = large_enough & small_enough
        return suits

    def _least_reach(self, corners: Floats, windows: _Windows) -> Floats:
        """(N, levels) strides from the most central candidate to the box's farthest edge."""
        in_cells = corners[:, None] / np.array(self.strides)[:, None] - 0.5
        center = boxes.centers(in_cells)
        nearest = np.clip(np.rint(center), windows.first, windows.first + windows.count - 1)
        reach: Floats = np.abs(nearest - center) + boxes.sides(in_cells) / 2
        return np.maximum(reach[..., 0], reach[..., 1])


def _overlap_counts(windows: Ints, grid: Ints) -> Array:
    """(rows, columns) how many of `windows` (N, 4), as x1, y1, x2, y2 in cells, cover each cell."""
    columns, rows = (grid + 1).tolist()
    # Each window adds 1 at two opposite corners and takes 1 at the others. Sums spread that.
    corners = windows[:, [1, 3, 1, 3]] * columns + windows[:, [0, 2, 2, 0]]
    edges = np.bincount(corners.ravel(), np.tile(_SIGNS, len(windows)), rows * columns)
    summed = cv2.integral(edges.reshape(rows, columns).astype(np.float64, copy=False))
    return summed[1:-1, 1:-1].astype(np.int32)

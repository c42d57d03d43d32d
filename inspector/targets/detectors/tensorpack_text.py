"""The point targets of tensorpack's text variant."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Annotated, Any

import numpy as np
from msgspec import Meta

from inspector.components.component import param, quirk
from inspector.components.context import Context
from inspector.components.encoder import IGNORED, Encoder, Location, Output, Shapes, Size
from inspector.components.registry import register
from inspector.structures import boxes
from inspector.structures.arrays import Array, Arrays, Bools, Floats, Ints
from inspector.structures.assignment import Assignment, Fate, Level, Matches, Verdicts
from inspector.structures.objects import Objects
from inspector.structures.polygons import Polygons, ShapeKind
from inspector.structures.scenes import Scenes
from inspector.targets import text_polygons
from inspector.targets.matchers.conflicts import cell_winners

_Stride = Annotated[int, Meta(ge=1, le=1024)]


@dataclass(frozen=True, kw_only=True)
class PointAssignment(Assignment):
    chosen: Matches  # the point that each object asked for, crowds and losers too
    owner: Ints  # (N,) the object that got that point


@register("point_targets")
class PointTargets(Encoder, frozen=True, kw_only=True):
    """One point for each word, on a level that suits its size, with nine points of its outline.

    The point's label is the object's number in the image, or −1 for a crowd, and never its class.
    """

    strides: Annotated[
        tuple[_Stride, ...],
        Meta(min_length=1, max_length=8),
        param("Stride of each feature level, in px."),
    ] = (4, 8, 16, 32)
    keep_eight: Annotated[bool, param("Use a polygon of exactly eight points as it is.")] = False
    min_outline_iou: Annotated[
        float,
        param("A word is corrupted if its eight points fit its polygon with a lower IoU.", 0, 1),
    ] = 0.7
    labels_from_zero: Annotated[
        bool, quirk("P1", "Number objects from 0, so that the first is background.")
    ] = False
    doubling_strides: Annotated[
        bool, quirk("P2", "Find the level as if each stride were twice the last.")
    ] = False
    fail_without_objects: Annotated[bool, quirk("P3", "Fail on an image with no objects.")] = False
    last_wins: Annotated[bool, quirk("P4", "Give a contested point to the last object.")] = False
    near_vertices: Annotated[
        bool, quirk("P5", "Resample from near vertices, which can leave the outline.")
    ] = False
    fail_without_rings: Annotated[bool, quirk("T3", "Fail on an object with no polygon.")] = False

    @property
    def needs_outlines(self) -> bool:
        return True

    @property
    def needs_uncut(self) -> bool:
        return True

    def outputs(self, num_classes: int) -> dict[str, Output]:
        outputs = {"gt_polygons": Output(np.float64, (None, 8, 2))}
        for level in range(len(self.strides)):
            labels, targets = _keys(level)
            outputs[labels] = Output(np.float32, (None, None, 1))
            outputs[targets] = Output(np.float32, (None, None, 18))
        return outputs

    def levels(self, canvas: Size) -> list[Level]:
        def along(side: int, stride: int) -> Floats:
            return np.arange(side // stride) * float(stride)

        return [
            Level(
                f"stride {s}", s, along(canvas.width, s), along(canvas.height, s), np.zeros((1, 2))
            )
            for s in self.strides
        ]

    def assign(self, scenes: Scenes, context: Context) -> PointAssignment:
        objects = scenes.objects
        size = np.maximum(boxes.sides(objects.boxes), 1e-6)
        logs = np.log2(size / 4)
        wanted = self._level_of((logs[:, 0] + logs[:, 1]) / 2)
        level = np.minimum(wanted, len(self.strides) - 1)
        stride = np.array(self.strides)[level, None]
        last = scenes.canvas.take(objects.scene, axis=0) // stride - 1
        cell, distance = _nearest(boxes.centers(objects.boxes), size, stride, last)

        numbers, ignored, (column, row) = np.arange(len(objects)), objects.ignored, cell.T
        chosen = Matches(numbers, level, row, column, np.zeros(len(objects), np.int64))
        priority = numbers if self.last_wins else -np.lexsort((distance, ignored)).argsort()
        owner = cell_winners(chosen, objects.scene, priority)
        return PointAssignment(
            matches=chosen.take((owner == numbers) & ~ignored),
            failures=self._failures(scenes, no_level=wanted != level),
            chosen=chosen,
            owner=owner,
        )

    def judge(self, scenes: Scenes, assignment: Assignment, context: Context) -> Verdicts:
        assert isinstance(assignment, PointAssignment)
        objects, chosen, owner = scenes.objects, assignment.chosen, assignment.owner
        verdicts = Verdicts.from_matches(len(objects), assignment.matches)
        placed, lost = verdicts.positives > 0, (owner != chosen.object) & ~objects.ignored
        measured = np.flatnonzero(context.follows(objects.row))
        words, iou = objects.take(measured), np.full(len(objects), np.nan)
        eight, full = self._eight(_uncut(words)), text_polygons.full_outlines(words)
        sizes = scenes.size[words.scene]
        iou[measured] = text_polygons.ring_iou(Polygons.of_rings(eight), full, sizes)
        verdicts.level = chosen.level
        verdicts.best_iou = iou
        verdicts.by = np.where(lost, owner, -1)

        stride = np.array(self.strides)[chosen.level]
        verdicts.rule(objects.ignored, Fate.IGNORED, "a do-not-care region, labelled −1")
        verdicts.rule(
            lost,
            Fate.DISPLACED,
            lambda at: f"same point at stride {stride[at]} as object {objects.row[owner[at]]}",
        )
        verdicts.rule(
            placed & (iou < self.min_outline_iou),
            Fate.CORRUPTED,
            lambda at: (
                f"its eight points overlap its outline with IoU {iou[at]:.2f};"
                f" needs {self.min_outline_iou:.2f}"
            ),
        )
        first = chosen.object == scenes.offsets[objects.scene]
        verdicts.rule(
            placed & first & self.labels_from_zero,
            Fate.CORRUPTED,
            "as the image's first object it has the label 0, which is background (P1)",
        )
        if context.followed is not None:
            return verdicts
        point = np.stack([chosen.column, chosen.row], axis=1) * stride[:, None]
        assert objects.polygons is not None
        verdicts.warn(placed & ~text_polygons.encloses(full, point * 1.0), "point off the word")
        verdicts.warn(placed & text_polygons.is_upside_down(eight), "top and bottom swapped")
        verdicts.warn(placed & (objects.polygons.ring_counts > 1), "unused rings")
        return verdicts

    def encode(
        self, scenes: Scenes, assignment: Assignment, position: int, context: Context
    ) -> Arrays:
        assert isinstance(assignment, PointAssignment)
        span, (width, height) = scenes.span(position), scenes.canvas[position].tolist()
        chosen, uncut = assignment.chosen.take(span), _uncut(scenes.objects)
        eight = self._eight(uncut if len(scenes) == 1 else uncut.take(chosen.object))
        nine = text_polygons.nine_points(eight).reshape(-1, 18)
        number = chosen.object - span.start + (not self.labels_from_zero)
        label = np.where(scenes.objects.ignored[span], -1, number)

        # All levels are written at once, as consecutive runs of one list of points.
        grids = [(height // stride, width // stride) for stride in self.strides]
        starts = [0, *accumulate(rows * columns for rows, columns in grids)]
        owners = (assignment.owner[span] == chosen.object).nonzero()[0]
        start = np.array(starts)[chosen.level]
        columns = np.array([columns for _, columns in grids])[chosen.level]
        point = (start + chosen.row * columns + chosen.column)[owners]
        labels, targets = np.zeros(starts[-1], np.float32), np.zeros((starts[-1], 18), np.float32)
        labels[point], targets[point] = label[owners], nine.take(owners, axis=0)

        arrays: Arrays = {"gt_polygons": eight}
        for level, grid in enumerate(grids):
            run, (labels_key, targets_key) = slice(starts[level], starts[level + 1]), _keys(level)
            arrays[labels_key] = labels[run].reshape(*grid, 1)
            arrays[targets_key] = targets[run].reshape(*grid, 18)
        return arrays

    def decode(self, arrays: Arrays, canvas: Size, min_score: float) -> Shapes:
        scores, points = [], []
        for labels, targets in map(_keys, range(len(self.strides))):
            found = (arrays[labels][..., 0] >= min_score) & (arrays[labels][..., 0] > 0)
            scores.append(np.minimum(arrays[labels][found, 0], 1))
            points.append(arrays[targets][found].reshape(-1, 9, 2))
        nine = np.concatenate(points).astype(np.float64)
        eight = nine[:, text_polygons.NINE_TO_EIGHT]
        extents = np.hstack([eight.min(axis=1), eight.max(axis=1)])
        return Shapes(extents, np.concatenate(scores), polygons=eight, points=nine)

    def label_maps(
        self, scenes: Scenes, assignment: Assignment, position: int, context: Context, sampled: bool
    ) -> list[Array]:
        maps = super().label_maps(scenes, assignment, position, context, sampled)
        arrays = self.encode(scenes, assignment, position, context)
        for level, labels in enumerate(maps):
            labels[arrays[_keys(level)[0]] < 0] = IGNORED
        return maps

    def values_at(self, arrays: Arrays, canvas: Size, location: Location) -> Arrays:
        return {key: arrays[key][location.row, location.column] for key in _keys(location.level)}

    def finer(self) -> dict[str, Any]:
        finest = min(self.strides)
        return {"strides": [finest // 2, *self.strides]} if finest >= 4 else {}

    def _level_of(self, log_size: Floats) -> Ints:
        ascending, logs = self._ascending
        if self.doubling_strides:
            low, high = int(logs[0]), int(logs[-1])
            return np.trunc(log_size).clip(low, high).astype(np.int64) - low
        return ascending[logs[1:].searchsorted(log_size, "right")]

    @cached_property
    def _ascending(self) -> tuple[Ints, Floats]:
        """The levels from the finest, and the logarithms of their strides."""
        return np.argsort(self.strides, kind="stable"), np.log2(sorted(self.strides))

    def _eight(self, uncut: Polygons) -> Floats:
        eight = text_polygons.eight_points(uncut, self.near_vertices)
        if self.keep_eight:
            ready = np.flatnonzero(np.diff(uncut.ring_offsets) == 8)
            eight[ready] = uncut.take(ready).points.reshape(-1, 8, 2)
        return eight

    def _failures(self, scenes: Scenes, no_level: Bools) -> dict[int, str]:
        objects, coarsest = scenes.objects, max(self.strides)
        causes: dict[str, Ints] = {
            f"the image is smaller than the stride {coarsest}": np.flatnonzero(
                scenes.canvas.min(axis=1) < coarsest
            )
        }
        if self.doubling_strides:
            causes["an object's level is not among the strides (P2)"] = objects.scene[no_level]
        if self.fail_without_objects:
            causes["the image has no objects (P3)"] = np.flatnonzero(np.diff(scenes.offsets) == 0)
        if self.fail_without_rings:
            bare = np.isin(objects.kinds, (ShapeKind.BOX, ShapeKind.MASK))
            causes["an object has no polygon (T3)"] = objects.scene[bare]
        return {scene: why for why, failed in causes.items() for scene in failed.tolist()}


def _keys(level: int) -> tuple[str, str]:
    return f"point_labels_lvl_{level}", f"point_targets_lvl_{level}"


def _uncut(objects: Objects) -> Polygons:
    assert objects.uncut is not None
    return objects.uncut


def _nearest(center: Floats, size: Floats, stride: Ints, last: Ints) -> tuple[Ints, Floats]:
    """Each object's (column, row) of least distance, and that distance, in units of its sides.

    It starts at the nearest and walks back while no worse, rows first, which finds the first of
    equals also where rounding lets one axis swallow the other.
    """
    cell = np.maximum(np.minimum(np.floor(center / stride + 0.5), last), 0)
    while True:
        point = cell * stride
        here, back = ((point - center) / size) ** 2, ((point - stride - center) / size) ** 2
        distance = np.sqrt(here + here[:, ::-1])
        moves = (np.sqrt(back + here[:, ::-1]) <= distance) & (cell > 0)
        if not moves.any():
            return cell.astype(np.int64), distance[:, 0]
        moves[:, 0] &= ~moves[:, 1]
        cell -= moves

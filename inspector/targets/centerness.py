"""The arrays that FCOS and ATSS share: a class, a box and a centre-ness for each point."""

from __future__ import annotations

from typing import Any

import numpy as np

from inspector.components.context import Context
from inspector.components.encoder import IGNORED, Location, Output, Shapes, Size
from inspector.structures.arrays import Array, Arrays, Floats, Ints
from inspector.structures.assignment import Assignment
from inspector.structures.scenes import Scenes
from inspector.targets import cells

_NAMES = "labels", "bbox_targets", "centerness"


class CenternessEncoder(cells.CellEncoder, frozen=True, kw_only=True):
    """An encoder with one location a cell, each owned by at most one object."""

    strides: cells.Strides = (8, 16, 32, 64, 128)

    def __post_init__(self) -> None:
        cells.require_finest_first(self.strides)

    def outputs(self, num_classes: int) -> dict[str, Output]:
        kinds = (
            Output(np.int32, (None, None)),
            Output(np.float32, (None, None, 4)),
            Output(np.float32, (None, None)),
        )
        return {
            key: kind
            for level in range(len(self.strides))
            for key, kind in zip(_keys(level), kinds, strict=True)
        }

    def encode(
        self, scenes: Scenes, assignment: Assignment, position: int, context: Context
    ) -> Arrays:
        in_scene = assignment.matches.take(cells.of_scene(assignment.matches, scenes, position))
        usable = cells.grid_sizes(self._usable(scenes)[position], self.strides)
        arrays: Arrays = {}
        for number, level in enumerate(self.levels(Size(*scenes.canvas[position].tolist()))):
            grid, here = level.shape[:2], in_scene.take(in_scene.level == number)
            labels, centerness = np.zeros(grid, np.int32), np.zeros(grid, np.float32)
            columns, rows = usable[number]
            labels[rows:] = labels[:, columns:] = IGNORED
            targets = np.zeros((*grid, 4), np.float32)
            at, corners = (here.row, here.column), scenes.objects.boxes[here.object]
            points = np.column_stack([level.xs[here.column], level.ys[here.row]])
            labels[at] = scenes.objects.classes[here.object] + 1
            targets[at] = self._regression(corners, points, level.stride)
            centerness[at] = _centerness(corners, points)
            arrays |= zip(_keys(number), (labels, targets, centerness), strict=True)
        return arrays

    def decode(self, arrays: Arrays, canvas: Size, min_score: float) -> Shapes:
        """Predicted `labels` are probabilities (rows, columns, classes), without background."""
        parts = []
        for number, level in enumerate(self.levels(canvas)):
            rows, columns, _ = level.shape
            labels, targets, centerness = (arrays[key][:rows, :columns] for key in _keys(number))
            scores: Array
            if labels.ndim == 3:
                scores, classes = self._score(labels.max(axis=2), centerness), labels.argmax(axis=2)
            else:
                scores, classes = labels > 0, labels - 1
            row, column = found = cells.scored(scores, min_score)
            points = np.column_stack([level.xs[column], level.ys[row]])
            corners = self._regressed(targets[found].astype(np.float64), points, level.stride)
            parts.append((corners, scores[found], classes[found]))
        return cells.joined(parts)

    def label_maps(
        self, scenes: Scenes, assignment: Assignment, position: int, context: Context, sampled: bool
    ) -> list[Array]:
        arrays = self.encode(scenes, assignment, position, context)
        labels = (arrays[_keys(level)[0]] for level in range(len(self.strides)))
        return [np.sign(of_level).astype(np.int8)[..., None] for of_level in labels]

    def values_at(self, arrays: Arrays, canvas: Size, location: Location) -> Arrays:
        return {key: arrays[key][location.row, location.column] for key in _keys(location.level)}

    def finer(self) -> dict[str, Any]:
        return cells.with_finer_stride(self.strides)

    def _usable(self, scenes: Scenes) -> Ints:
        """(S, 2) the width and height of the part of each canvas whose points count."""
        return scenes.canvas

    def _regression(self, corners: Floats, points: Floats, stride: float) -> Floats:
        """(M, 4) the targets for boxes (M, 4) at `points` (M, 2)."""
        raise NotImplementedError

    def _regressed(self, targets: Floats, points: Floats, stride: float) -> Floats:
        """The inverse of `_regression`."""
        raise NotImplementedError

    def _score(self, probability: Floats, centerness: Floats) -> Floats:
        """How the library ranks its detections."""
        raise NotImplementedError


def _keys(level: int) -> list[str]:
    return [f"{name}_lvl_{level}" for name in _NAMES]


def _centerness(corners: Floats, points: Floats) -> Floats:
    before, after = points - corners[:, :2], corners[:, 2:] - points
    balance = np.minimum(before, after) / np.maximum(before, after)
    return np.sqrt(balance[:, 0] * balance[:, 1])

"""ATSS as mmdetection assigns it: each object sets its own IoU threshold."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, ClassVar

import numpy as np

from inspector.components.component import param
from inspector.components.context import Context
from inspector.components.encoder import Size
from inspector.components.registry import register
from inspector.structures import boxes
from inspector.structures.arrays import Bools, Floats, Ints
from inspector.structures.assignment import Assignment, Level, Matches, Verdicts
from inspector.structures.scenes import Scenes
from inspector.targets import cells
from inspector.targets.centerness import CenternessEncoder
from inspector.targets.matchers.conflicts import cell_winners

_MARGIN = 0.01  # px by which an anchor's centre must be inside the box
_DEVIATIONS = np.array([0.1, 0.1, 0.2, 0.2])  # that the regression targets are divided by
_SCALES = 1, 32
_INFINITY = np.float32(np.inf).view(np.int32)


@dataclass(frozen=True, kw_only=True)
class _Selection(cells.Contest):
    threshold: Floats  # (N,)
    best_iou: Floats  # (N,) among its nearest anchors
    best_level: Ints
    ious: Floats  # (M,) of the matches


@register("atss")
class Atss(CenternessEncoder, frozen=True, kw_only=True):
    """mmdetection's ATSS: an object gets those of its nearest anchors that have a high IoU.

    The threshold is the mean plus the sample standard deviation of those anchors' IoUs. An
    anchor's centre must be inside the box, and of several objects the highest IoU gets it.
    """

    topk: Annotated[int, param("How many nearest anchors are considered on each level.", 1, 64)] = 9
    anchor_scale: Annotated[float, param("Side of the square anchor, in strides.", *_SCALES)] = 8
    pad_divisor: Annotated[
        int,
        param("Ignore anchors beyond the image's size, rounded up to a multiple of this.", 1, 1024),
    ] = 32

    anchor_parameters: ClassVar[tuple[str, ...]] = ("anchor_scale",)

    def assign(self, scenes: Scenes, context: Context) -> Assignment:
        objects = scenes.objects
        threshold, best_iou = np.full((2, len(objects)), np.nan)
        best_level, usable = np.full(len(objects), -1), self._usable(scenes)

        def select(entrants: Ints) -> Matches:
            corners = objects.boxes[entrants]
            row, column, real = self._nearest(corners, usable[objects.scene[entrants]])
            ious, inside = self._measure(corners, row, column)
            ious *= real
            threshold[entrants] = _mean_plus_deviation(ious, real)
            best_iou[entrants] = ious.max(axis=(0, 2))
            best_level[entrants] = ious.max(axis=2).argmax(axis=0)
            # Equal IoUs reach their own mean, however its sum was rounded.
            chosen = real & inside & (ious >= threshold[entrants, None] * (1 - 1e-12))
            entrant, level, rank = np.nonzero(chosen.transpose(1, 0, 2))
            at = level, entrant, rank
            return Matches(entrants[entrant], level, row[at], column[at], np.zeros_like(level))

        claims = cells.in_blocks(self._entrants(objects), select)
        stride = np.array(self.strides)[claims.level, None]
        points = np.column_stack([claims.column, claims.row]) * stride
        anchors = boxes.from_centers(points, stride * self.anchor_scale)
        ious = boxes.iou(anchors, objects.boxes[claims.object])
        winner = cell_winners(claims, objects.scene[claims.object], ious)
        won = ious[winner == np.arange(len(winner))]
        return _Selection.settled(
            claims, winner, threshold=threshold, best_iou=best_iou, best_level=best_level, ious=won
        )

    def judge(self, scenes: Scenes, assignment: Assignment, context: Context) -> Verdicts:
        assert isinstance(assignment, _Selection)
        objects, best, threshold = scenes.objects, assignment.best_iou, assignment.threshold
        verdicts = assignment.verdicts(
            objects,
            lambda _, taker: (
                f"its anchors go to the box they overlap most, such as object {objects.row[taker]}"
            ),
        )
        verdicts.measure(best, assignment.matches.object, assignment.ious)
        verdicts.level = np.where(verdicts.level < 0, assignment.best_level, verdicts.level)

        def why_unmatched(n: int) -> str:
            if best[n] == 0:
                return "it overlaps no anchor"
            stride = self.strides[assignment.best_level[n]]
            side = stride * self.anchor_scale
            lack = "" if best[n] < threshold[n] else " from an anchor whose centre is inside it"
            return (
                f"best IoU {best[n]:.2g}, with the {cells.sides_words(side, side)} anchor at "
                f"stride {stride}; needs {threshold[n]:.2g}{lack}"
            )

        return self._rule_rest(verdicts, objects, why_unmatched)

    def levels(self, canvas: Size) -> list[Level]:
        return [
            cells.level(canvas, stride, 0, np.full((1, 2), stride * self.anchor_scale, float))
            for stride in self.strides
        ]

    def fit_anchors(self, sizes: Floats, cluster: Callable[[int], Floats]) -> dict[str, Any]:
        scales = np.sqrt(cluster(len(self.strides)).prod(axis=1)) / self.strides
        return {"anchor_scale": float(np.median(scales).clip(*_SCALES).round(2))}

    def _usable(self, scenes: Scenes) -> Ints:
        own_padding = -(-scenes.size // self.pad_divisor) * self.pad_divisor
        return np.minimum(own_padding, scenes.canvas)

    @cached_property
    def _rank_pairs(self) -> tuple[Ints, ...]:
        """The nearness ranks of the rows and columns in which the `topk` nearest cells can lie.

        The cell in the a-th nearest row and b-th nearest column has a·b − 1 others before it.
        """
        ranks = np.arange(1, self.topk + 1)
        return np.nonzero(np.outer(ranks, ranks) <= self.topk)

    def _nearest(self, corners: Floats, canvas: Ints) -> tuple[Ints, Ints, Bools]:
        """(levels, N, topk) rows and columns, and which are real: a grid may have fewer cells."""
        grid = cells.grid_sizes(canvas, self.strides).T
        center = boxes.centers(corners).T[:, None] / np.array(self.strides)[:, None]
        lines = _by_nearness(center, grid, self.topk)
        across, down = np.where(lines < 0, np.inf, (lines - center[..., None]) ** 2)
        row_rank, column_rank = self._rank_pairs
        distance = (down[..., row_rank] + across[..., column_rank]).astype(np.float32)

        # One sort on distance, row and column together: the bits of positive floats sort alike.
        left, top = corner = lines[..., :1] - self.topk
        columns, rows = np.maximum(lines - corner, 0)
        keys = distance.view(np.int32).astype(np.int64) << 16
        keys |= rows[..., row_rank] << 8 | columns[..., column_rank]
        keys = np.sort(keys, axis=-1)[..., : self.topk]
        return top + (keys >> 8 & 0xFF), left + (keys & 0xFF), keys >> 16 < _INFINITY

    def _measure(self, corners: Floats, row: Ints, column: Ints) -> tuple[Floats, Bools]:
        """(levels, N, topk) each anchor's IoU, and whether its centre is inside the box."""
        stride = np.array(self.strides, np.float64)[:, None, None]
        half = stride * self.anchor_scale / 2
        shared, inside = np.ones(row.shape), np.ones(row.shape, bool)
        for axis, cell in enumerate((column, row)):
            point, low, high = cell * stride, corners[:, axis, None], corners[:, axis + 2, None]
            shared *= np.maximum(np.minimum(point + half, high) - np.maximum(point - half, low), 0)
            inside &= (point > low + _MARGIN) & (point < high - _MARGIN)
        ious: Floats = shared / (4 * half**2 + boxes.areas(corners)[:, None] - shared)
        return ious, inside

    def _regression(self, corners: Floats, points: Floats, stride: float) -> Floats:
        side = stride * self.anchor_scale
        shift, growth = (boxes.centers(corners) - points) / side, boxes.sides(corners) / side
        targets: Floats = np.hstack([shift, np.log(growth)]) / _DEVIATIONS
        return targets

    def _regressed(self, targets: Floats, points: Floats, stride: float) -> Floats:
        side, deltas = stride * self.anchor_scale, targets * _DEVIATIONS
        return boxes.from_centers(points + deltas[:, :2] * side, cells.grown(side, deltas[:, 2:]))

    def _score(self, probability: Floats, centerness: Floats) -> Floats:
        return probability * centerness


def _by_nearness(center: Floats, count: Ints, most: int) -> Ints:
    """(..., most) of the numbers 0 to `count` − 1, the nearest to `center` first, then −1.

    The m nearest are a run, and each longer run adds one at its start or at its end.
    """
    length = np.arange(1, most + 1)
    room = count[..., None] - length
    start = np.maximum(np.minimum(np.ceil(center[..., None] - length / 2), room), 0)
    added = start + (length - 1)
    added[..., 1:] = np.where(start[..., 1:] < start[..., :-1], start[..., 1:], added[..., 1:])
    return np.where(room < 0, -1, added).astype(np.int64)


def _mean_plus_deviation(ious: Floats, real: Bools) -> Floats:
    """(N,) over the `real` ones of `ious` (levels, N, topk), the others being 0."""
    count = real.sum(axis=(0, 2))
    mean = ious.sum(axis=(0, 2)) / count
    squares = ((ious - mean[:, None]) ** 2 * real).sum(axis=(0, 2))
    threshold: Floats = mean + np.sqrt(squares / np.maximum(count - 1, 1))
    return threshold

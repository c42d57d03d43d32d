"""FCOS as torchvision assigns it, in float32 where that decides a tie."""

from __future__ import annotations

from functools import cached_property
from typing import Annotated

import numpy as np

from inspector.components.component import param
from inspector.components.context import Context
from inspector.components.encoder import Size
from inspector.components.registry import register
from inspector.structures import boxes
from inspector.structures.arrays import Array, Floats, Ints
from inspector.structures.assignment import Assignment, Level, Matches, Verdicts
from inspector.structures.scenes import Scenes
from inspector.targets import cells
from inspector.targets.centerness import CenternessEncoder
from inspector.targets.matchers.conflicts import cell_winners

_AREA_LIMIT = np.float32(1e8)  # px²; torchvision ranks boxes by this less their area
_SLACK = 1e-6  # relative; more than float32 can move a coordinate


@register("fcos")
class Fcos(CenternessEncoder, frozen=True, kw_only=True):
    """torchvision's FCOS: points near a box's centre, on the level that suits its size.

    A level takes a point whose farthest edge is 4 to 8 strides away. The first has no lower
    limit and the last no upper one. Of several boxes, the smallest gets the point.
    """

    center_sampling_radius: Annotated[
        float, param("How far from the centre a point may be, in strides.", 0.1, 8)
    ] = 1.5

    def assign(self, scenes: Scenes, context: Context) -> Assignment:
        objects = scenes.objects
        claims = cells.in_blocks(self._entrants(objects), lambda block: self._claims(scenes, block))
        rank = _AREA_LIMIT - boxes.areas(cells.bounded(objects.boxes).astype(np.float32))
        claims = claims.take(rank[claims.object] > 0)
        winner = cell_winners(claims, objects.scene[claims.object], rank[claims.object])
        return cells.Contest.settled(claims, winner)

    def judge(self, scenes: Scenes, assignment: Assignment, context: Context) -> Verdicts:
        assert isinstance(assignment, cells.Contest)
        objects, corners = scenes.objects, cells.bounded(scenes.objects.boxes)
        areas = boxes.areas(corners)
        verdicts = assignment.verdicts(
            objects,
            lambda n, taker: (
                f"its points go to the smallest box on them, such as object {objects.row[taker]}: "
                f"{areas[taker]:.0f} px² against {areas[n]:.0f}"
            ),
        )
        # The level that a point on its very centre would suit.
        lower, upper = self._ranges
        natural = upper.searchsorted(boxes.sides(corners).max(axis=1) / 2, side="right")
        verdicts.level = np.where((verdicts.level < 0) & (areas > 0), natural, verdicts.level)
        seen = cells.on_canvas(scenes)

        def why_unmatched(n: int) -> str:
            if not seen[n]:
                return cells.OFF_CANVAS
            if areas[n] >= _AREA_LIMIT:
                return f"torchvision matches no box of {_AREA_LIMIT:g} px² or more"
            level = natural[n]
            stride = self.strides[level]
            return (
                f"its length suits stride {stride}, and no point there is inside it, within "
                f"{self.center_sampling_radius * stride:g} px of its centre, with its farthest "
                f"edge {lower[level]:g} to {upper[level]:g} px away"
            )

        return self._rule_rest(verdicts, objects, why_unmatched)

    def levels(self, canvas: Size) -> list[Level]:
        grids, steps = self._grids(np.array(canvas))
        return [
            Level(
                f"stride {stride}",
                stride,
                np.arange(columns) * across,
                np.arange(rows) * down,
                cells.NO_ANCHORS,
            )
            for stride, (columns, rows), (across, down) in zip(
                self.strides, grids, steps.astype(float), strict=True
            )
        ]

    @cached_property
    def _ranges(self) -> tuple[Floats, Floats]:
        """Each level's open range for a point's distance to the farthest edge, in px."""
        lower, upper = np.multiply.outer((4.0, 8.0), self.strides)
        lower[0], upper[-1] = 0, np.inf
        return lower, upper

    def _grids(self, canvas: Array) -> tuple[Ints, Ints]:
        """(..., levels, 2) cell counts, and the px between points, which can be under a stride."""
        grids = cells.grid_sizes(canvas, self.strides)
        return grids, canvas[..., None, :] // np.maximum(grids, 1)

    def _claims(self, scenes: Scenes, entrants: Ints) -> Matches:
        corners = scenes.objects.boxes[entrants].astype(np.float32)
        center, (lower, upper) = boxes.centers(corners), self._ranges
        radius = np.float32(self.center_sampling_radius) * np.array(self.strides, np.float32)

        # Narrow the search generously, to one or two levels and a few points on each.
        slack = _SLACK * np.abs(corners).max(axis=1, keepdims=True)
        half = boxes.sides(corners).max(axis=1, keepdims=True) / 2
        farthest = half + np.minimum(half, radius)
        entrant, level = np.nonzero((half - slack < upper) & (farthest + slack > lower))
        grids = self._grids(scenes.canvas[scenes.objects.scene[entrants]])
        grid, step = (table[entrant, level] for table in grids)
        reach = radius[level, None] + slack[entrant]
        low = np.maximum(corners[entrant, :2], center[entrant] - reach)
        high = np.minimum(corners[entrant, 2:], center[entrant] + reach)
        first = np.maximum(np.floor(low / step) + 1, 0).astype(np.int64)
        count = np.minimum(np.ceil(high / step), grid).astype(np.int64) - first
        window, row, column = cells.cells_in(first, np.maximum(count, 0))

        entrant, level = entrant[window], level[window]
        off_center = to_edge = np.zeros(len(window), np.float32)
        for axis, cell in enumerate((column, row)):
            point = (cell * step[window, axis]).astype(np.float32)
            off_center = np.maximum(off_center, np.abs(point - center[entrant, axis]))
            to_edge = np.maximum(to_edge, point - corners[entrant, axis])
            to_edge = np.maximum(to_edge, corners[entrant, axis + 2] - point)
        suits = (off_center < radius[level]) & (to_edge > lower[level]) & (to_edge < upper[level])
        return Matches(entrants[entrant], level, row, column, np.zeros_like(row)).take(suits)

    def _regression(self, corners: Floats, points: Floats, stride: float) -> Floats:
        return np.hstack([points - corners[:, :2], corners[:, 2:] - points]) / stride

    def _regressed(self, targets: Floats, points: Floats, stride: float) -> Floats:
        return np.hstack([points - targets[:, :2] * stride, points + targets[:, 2:] * stride])

    def _score(self, probability: Floats, centerness: Floats) -> Floats:
        return np.sqrt(probability * centerness)

"""YOLOv5's targets, written from a description of the rule."""

from __future__ import annotations

from typing import Annotated

import numpy as np

from inspector.components.component import param
from inspector.components.context import Context
from inspector.components.encoder import Location, Output, Shapes, Size
from inspector.components.registry import register
from inspector.components.training import Adaptation, TrainingSet
from inspector.structures import boxes
from inspector.structures.arrays import Array, Arrays, Bools, Floats, Ints
from inspector.structures.assignment import Assignment, Level, Matches, Verdicts
from inspector.structures.scenes import Scenes
from inspector.targets import cells
from inspector.targets.anchors import autoanchor
from inspector.targets.anchors.yolo import AnchorMasks, YoloAnchors
from inspector.targets.matchers.conflicts import cell_winners

_OBJECTNESS, _CLASSES = 4, 5  # channels of a target, after x, y, width and height
_SLOT, _BOX, _CLASS = slice(0, 4), slice(4, 8), 8  # columns of `positives`


@register("yolov5")
class YoloV5(YoloAnchors, frozen=True, kw_only=True):
    """YOLOv5: an object gets every anchor of similar width and height, in up to three cells.

    Objects that share a slot are all kept, so `positives` lists every match. A dense target has
    room for one of them, the last.
    """

    anchor_masks: AnchorMasks = ((0, 1, 2), (3, 4, 5), (6, 7, 8))
    strides: cells.Strides = (8, 16, 32)
    max_ratio: Annotated[
        float,
        param("Width and height must differ from the anchor's by less than this factor.", 1, 100),
    ] = 4
    autoanchor: Annotated[
        bool,
        param("Refit `anchors` to the training boxes if they match 98% or fewer, as YOLOv5 does."),
    ] = False

    def adapted(self, training: TrainingSet) -> Adaptation:
        if not self.autoanchor:
            return Adaptation({})
        fitted = autoanchor.refitted(self._shapes, training.sizes(), self.max_ratio)
        if fitted is None:
            return Adaptation({})
        changes = self.fit_anchors(fitted, lambda _: fitted) | {"autoanchor": False}
        return Adaptation(changes, "The anchors are refitted to this dataset, as YOLOv5 would do.")

    def outputs(self, num_classes: int) -> dict[str, Output]:
        channels = _CLASSES + cells.class_count(self.num_classes, num_classes)
        return {"positives": Output(np.float32, (None, _CLASS + 1), pad=-1)} | {
            f"target{level}": Output(np.float32, (len(mask), None, None, channels))
            for level, mask in enumerate(self.anchor_masks)
        }

    def assign(self, scenes: Scenes, context: Context) -> Assignment:
        objects, (seat_level, seat_position, _) = scenes.objects, self._seats
        entrants = self._entrants(objects)
        entrants = entrants[_centered_on_canvas(scenes)[entrants]]
        corners = objects.boxes[entrants]
        entrant, seat = np.nonzero(self._ratios(boxes.sides(corners)) < self.max_ratio)
        level = seat_level[seat]

        exact = boxes.centers(corners)[entrant] / np.array(self.strides)[level, None]
        cell = exact.astype(np.int64)
        neighbor = cell + np.sign(exact - cell - 0.5).astype(np.int64)
        scene = objects.scene[entrants[entrant]]
        grid = cells.grid_sizes(scenes.canvas, self.strides)[scene, level]
        exists = (neighbor != cell) & (neighbor >= 0) & (neighbor < grid)
        pair, which = np.nonzero(np.column_stack([np.ones(len(cell), bool), exists]))
        column = np.where(which == 1, neighbor[pair, 0], cell[pair, 0])
        row = np.where(which == 2, neighbor[pair, 1], cell[pair, 1])
        return Assignment(
            matches=Matches(
                entrants[entrant[pair]], level[pair], row, column, seat_position[seat[pair]]
            ),
            failures=self._class_failures(scenes, self.num_classes),
        )

    def judge(self, scenes: Scenes, assignment: Assignment, context: Context) -> Verdicts:
        objects, (seat_level, _, seat_anchor) = scenes.objects, self._seats
        verdicts = Verdicts.from_matches(len(objects), assignment.matches)
        entrants = self._entrants(objects)
        ious = np.full((len(objects), len(self.anchors)), np.nan)
        ious[entrants] = boxes.shape_iou(boxes.sides(objects.boxes[entrants, None]), self._shapes)
        owners, anchors = assignment.matches.object, self._anchor_of(assignment.matches)
        verdicts.measure(ious[:, seat_anchor].max(axis=1), owners, ious[owners, anchors])

        missed = entrants[verdicts.positives[entrants] == 0]
        ratios = self._ratios(boxes.sides(objects.boxes[missed]))
        verdicts.level[missed] = seat_level[ratios.argmin(axis=1)]
        centered = _centered_on_canvas(scenes)

        def why_unmatched(n: int) -> str:
            if not centered[n]:
                return "its centre is outside the input"
            object_ratios = ratios[missed.searchsorted(n)]
            seat = object_ratios.argmin()
            return (
                f"a side is off by a factor of {object_ratios[seat]:.2f} from the nearest anchor, "
                f"{cells.sides_words(*self.anchors[seat_anchor[seat]])} at stride "
                f"{self.strides[seat_level[seat]]}; needs under {self.max_ratio:g}"
            )

        return self._rule_rest(verdicts, objects, why_unmatched)

    def encode(
        self, scenes: Scenes, assignment: Assignment, position: int, context: Context
    ) -> Arrays:
        matches = assignment.matches.take(cells.of_scene(assignment.matches, scenes, position))
        corners = scenes.objects.boxes[matches.object] / np.array(self.strides)[matches.level, None]
        offset = boxes.centers(corners) - np.column_stack([matches.column, matches.row])
        slot = matches.level, matches.anchor, matches.row, matches.column
        classes = scenes.objects.classes[matches.object]
        positives = np.column_stack([*slot, offset, boxes.sides(corners), classes])

        arrays = {"positives": positives.astype(np.float32)}
        shown = _last_in_slot(matches)
        channels = _CLASSES + cells.class_count(self.num_classes, len(scenes.class_names))
        for level, grid in enumerate(cells.grid_sizes(scenes.canvas[position], self.strides)):
            target = np.zeros((len(self.anchor_masks[level]), *grid[::-1], channels), np.float32)
            here = np.flatnonzero(shown & (matches.level == level))
            anchor, row, column = (part[here] for part in slot[1:])
            target[anchor, row, column, :_OBJECTNESS] = positives[here, _BOX]
            target[anchor, row, column, _OBJECTNESS] = 1
            target[anchor, row, column, _CLASSES + classes[here]] = 1
            arrays[f"target{level}"] = target
        return arrays

    def decode(self, arrays: Arrays, canvas: Size, min_score: float) -> Shapes:
        parts = []
        for level, stride in enumerate(self.strides):
            target = arrays[f"target{level}"]
            scores = target[..., _OBJECTNESS] * target[..., _CLASSES:].max(axis=-1)
            _, row, column = found = cells.scored(scores, min_score)
            slots = target[found]
            corners = _boxes_in_cells(row, column, slots[:, :_OBJECTNESS]) * stride
            parts.append((corners, scores[found], slots[:, _CLASSES:].argmax(axis=1)))
        if "positives" in arrays:
            parts.append(self._overwritten(arrays["positives"]))
        return cells.joined(parts)

    def levels(self, canvas: Size) -> list[Level]:
        return [
            cells.level(canvas, stride, 0.5, self._level_shapes(level))
            for level, stride in enumerate(self.strides)
        ]

    def values_at(self, arrays: Arrays, canvas: Size, location: Location) -> Arrays:
        level, row, column, anchor = location
        key, positives = f"target{level}", arrays["positives"]
        here = (positives[:, _SLOT] == (level, anchor, row, column)).all(axis=1)
        return {key: arrays[key][anchor, row, column], "positives": positives[here]}

    def _ratios(self, size: Floats) -> Floats:
        """(N, seats) the greater factor between a side of `size` (N, 2) and the anchor's."""
        across, down = size.T[..., None] / self._shapes[self._seats[2]].T[:, None]
        ratios: Floats = np.maximum(np.maximum(across, down), 1 / np.minimum(across, down))
        return ratios

    def _overwritten(self, positives: Array) -> tuple[Floats, Array, Ints]:
        """Boxes, scores and classes of the matches that the dense targets have no room for."""
        positives = positives[positives[:, _CLASS] >= 0]
        level, anchor, row, column = positives[:, _SLOT].T.astype(np.int64)
        hidden = ~_last_in_slot(Matches(np.zeros_like(level), level, row, column, anchor))
        stride = np.array(self.strides)[level, None]
        corners = _boxes_in_cells(row, column, positives[:, _BOX]) * stride
        return corners[hidden], np.ones(hidden.sum()), positives[hidden, _CLASS]


def _centered_on_canvas(scenes: Scenes) -> Bools:
    center = boxes.centers(cells.bounded(scenes.objects.boxes))
    inside = (center >= 0) & (center < scenes.canvas[scenes.objects.scene])
    return inside[:, 0] & inside[:, 1]


def _last_in_slot(matches: Matches) -> Bools:
    """Whether each of one scene's matches is the last one at its location."""
    order = np.arange(len(matches))
    last: Bools = cell_winners(matches, np.zeros_like(order), order) == order
    return last


def _boxes_in_cells(row: Ints, column: Ints, values: Array) -> Floats:
    center = np.column_stack([column, row]) + values[:, :2]
    return boxes.from_centers(center, values[:, 2:])

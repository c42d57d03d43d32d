"""PaddleRS's YOLOv3 targets: each object takes its best anchor, in the cell of its centre."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from inspector.components.component import param, quirk
from inspector.components.context import Context
from inspector.components.encoder import Location, Output, Shapes, Size
from inspector.components.registry import register
from inspector.structures import boxes
from inspector.structures.arrays import Array, Arrays, Bools, Floats, Ints
from inspector.structures.assignment import Assignment, Fate, Level, Matches, Verdicts
from inspector.structures.scenes import Scenes
from inspector.targets import cells
from inspector.targets.anchors.yolo import YoloAnchors
from inspector.targets.matchers.conflicts import cell_winners

_SCORE, _CLASSES = 5, 6  # channels, after x, y, log width, log height and the loss's weight


@dataclass(frozen=True, kw_only=True)
class _Slots(cells.Contest):
    relative: Floats  # (N, 4) float32 centre and size, as shares of the canvas
    listed: Bools  # (N,) it has a row in `gt_bbox`
    ious: Floats  # (N, anchors) of the shapes alone
    values: Floats  # (M, 6) each match's channels before the classes
    extra: Bools  # (M,) the match is not its object's best anchor
    wrapped: Bools  # (M,) its cell was counted from the far side
    marks: Matches  # the class channels that end up set, each by the object that set it
    mark_channel: Ints
    mark_owner: Ints  # the object whose box is in that slot


@register("yolo_targets")
class YoloTargets(YoloAnchors, frozen=True, kw_only=True):
    """YOLOv3 as PaddleRS trains it: one anchor and cell per object, which a later one can take."""

    skip_crowds: cells.SkipCrowds = False
    iou_thresh: Annotated[
        float, param("Other anchors above this IoU also get the object, if free; 1 is off.", 0, 1)
    ] = 1
    max_boxes: Annotated[
        int, param("Most objects per image. Later ones get no target.", 1, 10_000)
    ] = 50
    shifted_extra_class: Annotated[
        bool, quirk("Y1", "Write the class one channel early on those other anchors.")
    ] = False
    unchecked_cell: Annotated[
        bool, quirk("Y2", "Let a centre off the canvas fail, or wrap to the far side.")
    ] = False
    keep_old_class: Annotated[
        bool, quirk("Y3", "Leave the class set when another object takes the slot over.")
    ] = False

    def outputs(self, num_classes: int) -> dict[str, Output]:
        channels = _CLASSES + cells.class_count(self.num_classes, num_classes)
        return {"gt_bbox": Output(np.float32, (self.max_boxes, 4))} | {
            f"target{level}": Output(np.float32, (len(mask), channels, None, None), pad=None)
            for level, mask in enumerate(self.anchor_masks)
        }

    def assign(self, scenes: Scenes, context: Context) -> Assignment:
        objects = scenes.objects
        canvas = scenes.canvas.take(objects.scene, axis=0)
        relative = _relative(objects.boxes, canvas)
        center, size = relative[:, :2].astype(np.float64), relative[:, 2:].astype(np.float64)
        listed = self._wanted(objects) & (self._ranks(scenes) < self.max_boxes)
        active = listed & (size[:, 0] > 0) & (size[:, 1] > 0) & (objects.score > 0)
        anchors = np.moveaxis(self._shapes.T[:, None] / canvas.T[..., None], 0, -1)
        ious = boxes.shape_iou(size[:, None], anchors)

        seat_level, seat_position, seat_anchor = self._seats
        is_best = ious.argmax(axis=1)[:, None] == seat_anchor
        claimed = is_best
        if self.iou_thresh < 1:
            claimed = is_best | (ious[:, seat_anchor] > self.iou_thresh)
        claimant, seat = (claimed & active[:, None]).nonzero()
        grid = canvas.take(claimant, axis=0) // np.array(self.strides)[seat_level[seat], None]
        exact = center.take(claimant, axis=0) * grid
        cell = exact.astype(np.int64)
        if not self.unchecked_cell:
            cell = np.maximum(np.minimum(cell, grid - 1), 0)

        failures = self._class_failures(scenes, self.num_classes)
        if not (within := (-grid <= cell) & (cell < grid)).all():
            fits = within.all(axis=1)
            if self.unchecked_cell:
                failures |= self._off_grid_failures(scenes, claimant[~fits])
            claimant, seat, grid, exact, cell = (
                part[fits] for part in (claimant, seat, grid, exact, cell)
            )
        column, row = (cell % grid).T
        claims = Matches(claimant, seat_level[seat], row, column, seat_position[seat])

        # The last object whose best anchor it is keeps a slot; failing that, the first to come.
        extra = ~is_best[claimant, seat]
        winner = cell_winners(claims, objects.scene[claimant], np.where(extra, -1, claimant))
        marked = won = winner == np.arange(len(winner))
        if self.keep_old_class:
            first = cell_winners(claims, objects.scene[claimant], -claimant)
            marked = ~extra | (first == np.arange(len(first)))
        channel = _CLASSES + objects.classes[claimant] - (extra & self.shifted_extra_class)
        marked = marked & (won | (channel >= _CLASSES))  # a new owner rewrites the score

        owners = claimant[won]
        values = np.empty((len(owners), _CLASSES))
        shape = self._shapes.take(seat_anchor[seat[won]], axis=0)
        values[:, :2] = (exact - cell).compress(won, axis=0)
        values[:, 2:4] = np.log((size * canvas).take(owners, axis=0) / shape)
        values[:, 4] = 2 - (size[:, 0] * size[:, 1])[owners]
        values[:, _SCORE] = objects.score[owners]
        return _Slots.settled(
            claims,
            winner,
            failures=failures,
            relative=relative,
            listed=listed,
            ious=ious,
            values=values,
            extra=extra[won],
            wrapped=(np.minimum(*cell.T) < 0)[won],
            marks=claims.take(marked),
            mark_channel=channel[marked],
            mark_owner=claimant[winner[marked]],
        )

    def judge(self, scenes: Scenes, assignment: Assignment, context: Context) -> Verdicts:
        assert isinstance(assignment, _Slots)
        objects, best = scenes.objects, assignment.ious.argmax(axis=1)
        verdicts = assignment.verdicts(
            objects, lambda _, taker: f"same cell and anchor as object {objects.row[taker]}"
        )
        owners, ious = assignment.matches.object, assignment.ious
        verdicts.measure(
            ious.max(axis=1), owners, ious[owners, self._anchor_of(assignment.matches)]
        )
        self._rule_corrupted(verdicts, scenes, assignment)
        self._rule_capacity(verdicts, self._ranks(scenes), self.max_boxes)
        center = assignment.relative[:, :2]
        off_canvas = ((center < 0) | (center >= 1)).any(axis=1)
        verdicts.warn(off_canvas & (verdicts.positives > 0), "centre outside the input")

        def why_unmatched(n: int) -> str:
            if objects.score[n] <= 0:
                return f"its score is {objects.score[n]:g}"
            if assignment.relative[n, 2:].min() <= 0:
                return "a side is so short that it rounds to 0"
            anchor = f"its best anchor, {cells.sides_words(*self.anchors[best[n]])},"
            if best[n] not in self._seats[2]:
                return f"{anchor} is in none of the anchor masks"
            return f"{anchor} is on a level with no cell at this input size"

        return self._rule_rest(verdicts, objects, why_unmatched)

    def encode(
        self, scenes: Scenes, assignment: Assignment, position: int, context: Context
    ) -> Arrays:
        assert isinstance(assignment, _Slots)
        span, (width, height) = scenes.span(position), scenes.canvas[position].tolist()
        listed = assignment.relative[span].compress(assignment.listed[span], axis=0)
        arrays = {"gt_bbox": np.zeros((self.max_boxes, 4), np.float32)}
        arrays["gt_bbox"][: len(listed)] = listed

        in_scene = cells.of_scene(assignment.matches, scenes, position)
        matches, values = assignment.matches.take(in_scene), assignment.values[in_scene]
        in_scene = cells.of_scene(assignment.marks, scenes, position)
        marks, channel = assignment.marks.take(in_scene), assignment.mark_channel[in_scene]
        channels = _CLASSES + cells.class_count(self.num_classes, len(scenes.class_names))
        for level, (mask, stride) in enumerate(zip(self.anchor_masks, self.strides, strict=True)):
            target = np.zeros((len(mask), channels, height // stride, width // stride), np.float32)
            at = (matches.level == level).nonzero()[0]
            target[matches.anchor[at], :_CLASSES, matches.row[at], matches.column[at]] = values[at]
            at = (marks.level == level).nonzero()[0]
            target[marks.anchor[at], channel[at], marks.row[at], marks.column[at]] = 1
            arrays[f"target{level}"] = target
        return arrays

    def decode(self, arrays: Arrays, canvas: Size, min_score: float) -> Shapes:
        parts = []
        for level in range(len(self.strides)):
            target = arrays[f"target{level}"]
            scores = target[:, _SCORE] * target[:, _CLASSES:].max(axis=1)
            anchor, row, column = found = cells.scored(scores, min_score)
            slots = target[anchor, :, row, column].astype(np.float64)
            cell_size = np.divide(canvas, np.maximum(target.shape[:1:-1], 1))
            center = (np.column_stack([column, row]) + slots[:, :2]) * cell_size
            size = cells.grown(self._level_shapes(level)[anchor], slots[:, 2:4])
            classes = slots[:, _CLASSES:].argmax(axis=1)
            parts.append((boxes.from_centers(center, size), scores[found], classes))
        return cells.joined(parts)

    def levels(self, canvas: Size) -> list[Level]:
        def centers(side: int, stride: int) -> Floats:
            return (np.arange(side // stride) + 0.5) * side / max(side // stride, 1)

        return [
            Level(
                f"stride {stride}",
                stride,
                centers(canvas.width, stride),
                centers(canvas.height, stride),
                self._level_shapes(level),
            )
            for level, stride in enumerate(self.strides)
        ]

    def values_at(self, arrays: Arrays, canvas: Size, location: Location) -> Arrays:
        key = f"target{location.level}"
        return {key: arrays[key][location.anchor, :, location.row, location.column]}

    def _off_grid_failures(self, scenes: Scenes, culprits: Ints) -> dict[int, str]:
        objects = scenes.objects
        return {
            int(objects.scene[n]): f"the centre of object {objects.row[n]} is off the grid (Y2)"
            for n in culprits[::-1]
        }

    def _rule_corrupted(self, verdicts: Verdicts, scenes: Scenes, slots: _Slots) -> None:
        classes, count = scenes.objects.classes, len(scenes.objects)

        def named(channel: int) -> str:
            return repr(scenes.class_names[channel - _CLASSES]) if channel > _SCORE else "no class"

        def marking(positions: Ints) -> Bools:
            return np.bincount(positions, minlength=count) > 0

        stale = slots.marks.object != slots.mark_owner
        stale &= slots.mark_channel != _CLASSES + classes[slots.mark_owner]
        mark = np.full(count, -1)
        mark[slots.mark_owner[stale]] = np.flatnonzero(stale)
        verdicts.rule(
            mark >= 0,
            Fate.CORRUPTED,
            lambda n: (
                f"its slot also teaches {named(slots.mark_channel[mark[n]])}, left there by "
                f"object {scenes.objects.row[slots.marks.object[mark[n]]]} (Y3)"
            ),
        )
        verdicts.rule(
            marking(slots.matches.object[slots.extra & self.shifted_extra_class]),
            Fate.CORRUPTED,
            lambda n: (
                f"its extra anchors teach {named(_SCORE + classes[n])} "
                f"instead of {named(_CLASSES + classes[n])} (Y1)"
            ),
        )
        verdicts.rule(
            marking(slots.matches.object[slots.wrapped]),
            Fate.CORRUPTED,
            "its centre is outside the input, so its target lands on the far side (Y2)",
        )


def _relative(corners: Floats, canvas: Ints) -> Array:
    """(N, 4) centre and size as shares of `canvas` (N, 2), in float32 at every step."""
    shares = cells.bounded(corners).astype(np.float32).reshape(-1, 2, 2)
    shares /= canvas.astype(np.float32)[:, None]
    size = shares[:, 1] - shares[:, 0]
    return np.concatenate([shares[:, 0] + size / 2, size], axis=1)

"""Batches in the layout that Ultralytics' models and losses take."""

from __future__ import annotations

from typing import Annotated, ClassVar, Literal

import numpy as np

from inspector.components.component import param
from inspector.components.context import Context
from inspector.components.encoder import Encoder, Output, Shapes, Size
from inspector.components.registry import register
from inspector.components.training import Adaptation, TrainingSet
from inspector.structures import boxes, rotated
from inspector.structures.arrays import Array, Arrays, Floats, Ints
from inspector.structures.assignment import Assignment, Fate, Matches, Verdicts
from inspector.structures.polygons import ShapeKind
from inspector.structures.scenes import Composite, Scenes
from inspector.targets import cells, small_masks
from inspector.targets.keypoints import in_view
from inspector.targets.masks import MAX_BYTES

_OWNERS = "batch_idx"


class _Batch(Encoder, frozen=True, kw_only=True):
    image_key: ClassVar[str] = "img"

    def outputs(self, num_classes: int) -> dict[str, Output]:
        return {
            _OWNERS: _rows(np.float32),
            "cls": _rows(np.float32, 1),
            "bboxes": _rows(np.float32, 4),
            "im_file": Output(np.str_, ()),
            "ori_shape": Output(np.int64, (2,)),
            "resized_shape": Output(np.int64, (2,)),
            "ratio_pad": Output(np.float64, (2, 2)),
        }

    def decode(self, arrays: Arrays, canvas: Size, min_score: float) -> Shapes:
        center, size = np.hsplit(arrays["bboxes"][:, :4] * np.tile(canvas, 2), 2)
        scores, classes = np.ones(len(size)), arrays["cls"].ravel().astype(np.int64)
        if arrays["bboxes"].shape[1] == 4:
            return Shapes(boxes.from_centers(center, size), scores, classes)
        five = np.hstack([center, size, arrays["bboxes"][:, 4:]])
        return Shapes.of_rings(rotated.corners_of(five), scores, classes)

    def _arrays(self, scenes: Scenes, position: int, listed: Ints, context: Context) -> Arrays:
        index, canvas = int(scenes.index[position]), scenes.canvas[position]
        corners = boxes.clip(scenes.objects.boxes[listed], scenes.size[position])
        ratio_pad: Floats = np.eye(2)[[0, 0]].T
        if not any(isinstance(effect, Composite) for effect in scenes.history[:1]):
            matrix = scenes.placements(position)[0].matrix
            ratio_pad = np.array([np.abs(matrix.diagonal()[1::-1]), matrix[:2, 2]])
        return {
            _OWNERS: np.zeros(len(listed), np.float32),
            "cls": scenes.objects.classes[listed, None].astype(np.float32),
            "bboxes": _fractions(np.hstack([boxes.centers(corners), boxes.sides(corners)]), canvas),
            "im_file": np.asarray(context.source.path(index)),
            "ori_shape": context.source.sizes[index, ::-1].astype(np.int64),
            "resized_shape": canvas[::-1].astype(np.int64),
            "ratio_pad": ratio_pad,
        }


@register("ultralytics_batch")
class UltralyticsBatch(_Batch, frozen=True, kw_only=True):
    """Ultralytics' batch: `img`, and the rows of all samples in `cls`, `bboxes` and `batch_idx`.

    Boxes and keypoints are fractions of the canvas. Crowds and do-not-care regions have no row.
    """

    task: Annotated[
        Literal["detect", "obb", "pose"],
        param("With obb, `bboxes` end in an angle. With pose, there are `keypoints`."),
    ] = "detect"

    assigns: ClassVar[bool] = False

    @property
    def needs_keypoints(self) -> bool:
        return self.task == "pose"

    @property
    def needs_corners(self) -> bool:
        return self.task == "obb"

    def outputs(self, num_classes: int) -> dict[str, Output]:
        by_task = {
            "obb": {"bboxes": _rows(np.float32, 5)},
            "pose": {"keypoints": _rows(np.float32, None, 3)},
        }
        return super().outputs(num_classes) | by_task.get(self.task, {})

    def encode(
        self, scenes: Scenes, assignment: Assignment, position: int, context: Context
    ) -> Arrays:
        listed, canvas = _listed(scenes, position), scenes.canvas[position]
        arrays = self._arrays(scenes, position, listed, context)
        if self.task == "obb":
            assert scenes.objects.rotated is not None
            five = rotated.within(scenes.objects.rotated.take(listed).rectangles(), -np.pi / 4)
            arrays["bboxes"] = _fractions(five, canvas)
        elif self.task == "pose":
            keypoints = in_view(scenes, listed)
            points = (keypoints.points / canvas).clip(0, 1)
            arrays["keypoints"] = np.dstack([points, keypoints.marks]).astype(np.float32)
        return arrays

    def decode(self, arrays: Arrays, canvas: Size, min_score: float) -> Shapes:
        shapes = super().decode(arrays, canvas, min_score)
        if self.task != "pose":
            return shapes
        points = arrays["keypoints"] * [*canvas, 1] * (arrays["keypoints"][..., 2:] > 0)
        return Shapes(shapes.boxes, shapes.scores, shapes.classes, keypoints=points)


@register("ultralytics_masks")
class UltralyticsMasks(_Batch, frozen=True, kw_only=True):
    """Ultralytics' batch for segment: that of `ultralytics_batch`, with `masks` and `sem_masks`.

    An object whose mask comes out empty keeps its box and class, and is taught that empty mask.
    """

    mask_ratio: Annotated[int, param("How many times smaller than the input they are.", 1, 64)] = 4
    overlap_mask: Annotated[
        bool, param("Give one map of row numbers, with smaller masks on top. Off gives one a row.")
    ] = True
    dtype: Annotated[
        Literal["uint8", "int32"],
        param("Of the map. It becomes int32 where a sample could hold over 255 objects."),
    ] = "uint8"

    @property
    def needs_outlines(self) -> bool:
        return True

    def adapted(self, training: TrainingSet) -> Adaptation:
        most = training.source.rows_of(training.images)[1].max(initial=0) * training.pictures
        return Adaptation({"dtype": "int32"} if most > 255 and self.overlap_mask else {})

    def outputs(self, num_classes: int) -> dict[str, Output]:
        one_map = Output(np.dtype(self.dtype).type, (None, None))
        return super().outputs(num_classes) | {
            "masks": one_map if self.overlap_mask else _rows(np.uint8, None, None),
            "sem_masks": Output(np.float32, (None, None)),
        }

    def assign(self, scenes: Scenes, context: Context) -> Assignment:
        counts = np.diff(scenes.offsets)
        if self.overlap_mask:
            over, why = counts > np.iinfo(self.dtype).max, f"its rows do not fit in {self.dtype}"
        else:
            over = counts * (scenes.canvas // self.mask_ratio).prod(axis=1) > MAX_BYTES
            why = f"its masks are over the limit of {MAX_BYTES:,} bytes"
        failures = dict.fromkeys(np.flatnonzero(over).tolist(), why)
        return Assignment(matches=Matches.none(), failures=failures)

    def judge(self, scenes: Scenes, assignment: Assignment, context: Context) -> Verdicts:
        objects, verdicts = scenes.objects, Verdicts.unmatched(len(scenes.objects))
        drawable = objects.is_polygon | (objects.kinds == ShapeKind.MASK)
        failed = np.isin(objects.scene, [*scenes.failures, *assignment.failures])
        wanted = drawable & ~objects.ignored & ~failed
        empty, verdicts.by = small_masks.erased(
            scenes, wanted, self.mask_ratio, self.overlap_mask, context
        )
        verdicts.rule(objects.ignored, Fate.IGNORED, cells.SKIPPED_CROWD)
        verdicts.rule(wanted & ~empty & (verdicts.by < 0), Fate.TRAINED, "")
        verdicts.rule(
            verdicts.by >= 0,
            Fate.DISPLACED,
            lambda at: (
                f"with `overlap_mask`, object {objects.row[verdicts.by[at]]} covers it, so it is"
                " taught an empty mask"
            ),
        )
        verdicts.rule(
            empty,
            Fate.UNMATCHED,
            lambda at: (
                f"{cells.size_words(objects.boxes[at])}; a `mask_ratio` of {self.mask_ratio} leaves"
                " it an empty mask"
            ),
        )
        verdicts.rule(~drawable, Fate.UNMATCHED, "it has no polygon or mask, so its mask is empty")
        return verdicts

    def encode(
        self, scenes: Scenes, assignment: Assignment, position: int, context: Context
    ) -> Arrays:
        listed = _listed(scenes, position)
        patches, shape = small_masks.drawn(
            scenes, position, listed, self.mask_ratio, context.source
        )
        order = small_masks.largest_first(patches)
        rows = small_masks.stacked(patches, order, shape)
        classes = scenes.objects.classes[listed[order]]
        # In one map the background has the last row's class, which its loss masks out.
        background = classes[-1] if self.overlap_mask and len(classes) else 0
        classes = np.append(background, classes).astype(np.float32)
        masks: Array = rows.astype(self.dtype)
        if not self.overlap_mask:
            order, masks = np.arange(len(listed)), np.zeros((len(listed), *shape), np.uint8)
            for mask, patch in zip(masks, patches, strict=True):
                mask[patch.place] = patch.cells
        arrays = self._arrays(scenes, position, listed[order], context)
        return arrays | {"masks": masks, "sem_masks": classes[rows]}

    def decode(self, arrays: Arrays, canvas: Size, min_score: float) -> Shapes:
        shapes, masks = super().decode(arrays, canvas, min_score), arrays["masks"]
        rows, columns = (
            np.arange(side) * count // side
            for side, count in zip(canvas[::-1], masks.shape[-2:], strict=True)
        )
        masks = masks[..., rows[:, None], columns]
        numbers = np.arange(1, len(shapes.boxes) + 1)[:, None, None]
        masks = masks == numbers if self.overlap_mask else masks > 0
        return Shapes(shapes.boxes, shapes.scores, shapes.classes, masks=masks)

    def finer(self) -> dict[str, int]:
        return {"mask_ratio": self.mask_ratio // 2} if self.mask_ratio > 1 else {}


def _rows(dtype: type[np.generic], *shape: int | None) -> Output:
    return Output(dtype, (None, *shape), owners=_OWNERS)


def _listed(scenes: Scenes, position: int) -> Ints:
    span, objects = scenes.span(position), scenes.objects
    listed: Ints = span.start + np.flatnonzero(~(objects.crowd[span] | objects.ignore[span]))
    return listed


def _fractions(rows: Floats, canvas: Ints) -> Floats:
    """Rows that start with x, y, width and height in px."""
    return np.asarray(rows / np.append(np.tile(canvas, 2), 1)[: rows.shape[1]], np.float32)

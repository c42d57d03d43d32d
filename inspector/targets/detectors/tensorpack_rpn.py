"""tensorpack's region proposal targets, on one level or on a feature pyramid."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Annotated, Any, ClassVar

import numpy as np

from inspector.components.component import MAX_SIDE, Side, param, quirk
from inspector.components.context import Context
from inspector.components.encoder import IGNORED, NEGATIVE, Location, Output, Shapes, Size
from inspector.components.registry import register
from inspector.structures.arrays import Arrays, Bools, Floats, Ints
from inspector.structures.assignment import Assignment, Fate, Level, Verdicts
from inspector.structures.scenes import Scenes
from inspector.targets.anchors import fitting
from inspector.targets.anchors.assignment import AnchorAssignment, as_matches
from inspector.targets.anchors.grid import (
    MAX_ANCHORS,
    SCENE_SHIFT,
    Grid,
    Precision,
    Pyramid,
    shared_area,
    unpack,
)
from inspector.targets.anchors.labelling import (
    SOME,
    AnchorSize,
    InsideRpnEncoder,
    Ratios,
    Shield,
    Stride,
    failing,
)
from inspector.targets.anchors.overlaps import find_windows

_PRECISION = Precision(np.float32, np.float64)
_MaxSize = Annotated[Side, param("The side, in px, of the square that the anchors cover.")]


class _TensorpackRpn(InsideRpnEncoder, frozen=True, kw_only=True):
    sizes: Annotated[
        tuple[AnchorSize, ...],
        SOME,
        param("Anchor sizes, as the square root of their area, in px."),
    ] = (32, 64, 128, 256, 512)
    ratios: Ratios = (0.5, 1, 2)
    max_size: _MaxSize = 1333
    crowd_thresh: Annotated[
        float,
        param(
            "Ignore an anchor with more than this share inside a crowd. 1 or more is off.", 0, 10
        ),
    ] = 9.99
    crowds_need_objects: Annotated[
        bool, quirk("R4", "Skip the crowd rule on an image that has only crowds.")
    ] = False
    fail_without_negatives: Annotated[
        bool, quirk("R5", "Pass over an image with objects and no negative anchor.")
    ] = False

    anchor_parameters: ClassVar[tuple[str, ...]] = ("sizes", "ratios")

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self._square.too_large):
            raise ValueError(
                f"that makes {self._square.level_slots[-1]:,} anchors, and {MAX_ANCHORS:,} is the "
                "most; lower `max_size` or raise the stride"
            )

    def _layout(self) -> dict[str, tuple[int, Sequence[float]]]:
        """Each level's stride and sizes, by the ending of its keys."""
        raise NotImplementedError

    @cached_property
    def _square(self) -> Grid:
        strides, sizes = zip(*self._layout().values(), strict=True)
        pyramid = Pyramid([self._shapes(side) for side in sizes], _PRECISION)
        stride = np.array([strides, strides])[..., None]
        return Grid.whole(pyramid, -(-self.max_size // stride), stride)

    def _shapes(self, sizes: Sequence[float]) -> Floats:
        widths = [(math.sqrt(size**2 / ratio), ratio) for size in sizes for ratio in self.ratios]
        return np.array([(width, ratio * width) for width, ratio in widths])

    def grid(self, size: Ints, canvas: Ints) -> Grid:
        return self._square.within(0, size.astype(np.float64))

    def _objects(self, scenes: Scenes) -> tuple[Floats, Bools]:
        return scenes.objects.boxes, ~scenes.objects.ignored

    def outputs(self, num_classes: int) -> dict[str, Output]:
        outputs = {}
        for ending, level in zip(self._layout(), self.levels(Size(1, 1)), strict=True):
            outputs[f"anchor_labels{ending}"] = Output(np.int32, level.shape, IGNORED)
            outputs[f"anchor_boxes{ending}"] = Output(np.float32, (*level.shape, 4))
        return outputs

    def assign(self, scenes: Scenes, context: Context) -> AnchorAssignment:
        assignment = super().assign(scenes, context)
        if self.crowd_thresh < 1:
            assignment = self._without_shielded(scenes, assignment)
        if not self.fail_without_negatives:
            return assignment
        bare = self._without_negatives(scenes, assignment, context)
        assignment = replace(assignment, skipped=frozenset(bare.tolist()))
        return failing(assignment, bare, "no anchor is negative (R5)")

    def _shield(self, scenes: Scenes, position: int) -> Shield | None:
        if self.crowd_thresh >= 1:
            return None
        span = scenes.span(position)
        crowd = scenes.objects.ignored[span]
        if not crowd.any() or (self.crowds_need_objects and crowd.all()):
            return None
        return partial(self._in_crowds, _PRECISION.object_spans(scenes.objects.boxes[span][crowd]))

    def _in_crowds(self, crowds: Floats, anchors: Floats) -> Bools:
        inside = np.zeros(anchors.shape[1], bool)
        for crowd in crowds.T:
            inside |= shared_area(anchors, crowd[:, None]) / anchors[4] > self.crowd_thresh
        return inside

    def _without_shielded(self, scenes: Scenes, assignment: AnchorAssignment) -> AnchorAssignment:
        keys, grid = assignment.claims.key, assignment.grid
        bounds = keys.searchsorted(np.arange(len(scenes) + 1) << SCENE_SHIFT)
        kept = np.ones(len(keys), bool)
        for position in np.unique(scenes.objects.scene[scenes.objects.ignored]).tolist():
            if shield := self._shield(scenes, position):
                in_scene = slice(bounds[position], bounds[position + 1])
                kept[in_scene] = ~shield(grid.spans(*unpack(keys[in_scene]), position))
        claims = assignment.claims.take(kept)
        return replace(assignment, claims=claims, matches=as_matches(grid, claims))

    def _without_negatives(
        self, scenes: Scenes, assignment: AnchorAssignment, context: Context
    ) -> Ints:
        """The scenes with objects and no negative anchor. Counting settles nearly all of them."""
        grid, scene = assignment.grid, scenes.objects.scene
        windows = find_windows(grid, assignment.spans, scene, self.neg_thresh, or_best=False)
        taken = np.bincount(scene[windows.object], windows.sizes, len(scenes))
        taken = taken + np.bincount(scene[assignment.claims.object], minlength=len(scenes))
        doubtful = taken >= grid.counts.sum(axis=0)
        doubtful[scene[scenes.objects.ignored]] |= self.crowd_thresh < 1
        bare = [
            position
            for position in np.flatnonzero(doubtful & (self._object_counts(scenes) > 0)).tolist()
            if position not in assignment.failures
            and NEGATIVE
            not in self._labels(scenes, assignment, position, context, np.int8, False).dense
        ]
        return np.array(bare, np.int64)

    def judge(self, scenes: Scenes, assignment: Assignment, context: Context) -> Verdicts:
        verdicts = super().judge(scenes, assignment, context)
        crowd = scenes.objects.ignored
        effect = "are ignored" if self.crowd_thresh < 1 else "count as background (R8)"
        verdicts.rule(crowd, Fate.IGNORED, f"a crowd gets no target; anchors in it {effect}")
        verdicts.best_iou[crowd] = np.nan
        verdicts.warn(
            ~crowd & (scenes.objects.boxes[:, :2] >= self.max_size).any(axis=1),
            "beyond the area that the anchors cover",
        )
        return verdicts

    def encode(
        self, scenes: Scenes, assignment: Assignment, position: int, context: Context
    ) -> Arrays:
        labels = self._labels(scenes, assignment, position, context, np.int32)
        corners = np.zeros((len(labels.dense), 4), np.float32)
        corners[labels.slots] = scenes.objects.boxes[labels.claims.object]
        arrays = {}
        for ending, *level in zip(
            self._layout(),
            self._square.split(labels.dense),
            self._square.split(corners),
            strict=True,
        ):
            arrays[f"anchor_labels{ending}"], arrays[f"anchor_boxes{ending}"] = level
        return arrays

    def decode(self, arrays: Arrays, canvas: Size, min_score: float) -> Shapes:
        corners, scores = [], []
        for ending in self._layout():
            score = arrays[f"anchor_labels{ending}"]
            chosen = (score > 0) & (score >= min_score)
            corners.append(arrays[f"anchor_boxes{ending}"][chosen])
            scores.append(score[chosen])
        return Shapes(np.concatenate(corners, dtype=float), np.concatenate(scores, dtype=float))

    def levels(self, canvas: Size) -> list[Level]:
        return self._square.levels([f"stride {stride}" for stride, _ in self._layout().values()])

    def values_at(self, arrays: Arrays, canvas: Size, location: Location) -> Arrays:
        ending = list(self._layout())[location.level]
        keys = f"anchor_labels{ending}", f"anchor_boxes{ending}"
        return {key: np.asarray(arrays[key][location[1:]]) for key in keys}

    def rescaled(self, factor: float) -> dict[str, Any]:
        return {"max_size": min(math.ceil(self.max_size * factor / 32) * 32, MAX_SIDE)}

    def fit_anchors(self, sizes: Floats, cluster: Callable[[int], Floats]) -> dict[str, Any]:
        return {
            "sizes": fitting.sizes_of(cluster(len(self.sizes))),
            "ratios": fitting.ratios_of(sizes, len(self.ratios)),
        }


@register("rpn_single")
class RpnSingle(_TensorpackRpn, frozen=True, kw_only=True):
    """tensorpack's RPN on one feature map: `anchor_labels` and `anchor_boxes`."""

    stride: Annotated[Stride, param("Stride of the feature map, in px.")] = 16

    def _layout(self) -> dict[str, tuple[int, Sequence[float]]]:
        return {"": (self.stride, self.sizes)}

    def finer(self) -> dict[str, Any]:
        finer = fitting.finer_pyramid((self.stride,), self.sizes)
        return finer and {"stride": self.stride // 2, "sizes": finer["sizes"]}


@register("rpn_fpn")
class RpnFpn(_TensorpackRpn, frozen=True, kw_only=True):
    """tensorpack's RPN on a feature pyramid, with one anchor size per level.

    The keys are `anchor_labels_lvl2`, `anchor_boxes_lvl2` and so on up.
    """

    max_size: _MaxSize = 1344
    strides: Annotated[tuple[Stride, ...], SOME, param("Stride of each feature level, in px.")] = (
        4,
        8,
        16,
        32,
        64,
    )

    def __post_init__(self) -> None:
        if len(self.strides) != len(self.sizes):
            raise ValueError("there must be as many `sizes` as `strides`")
        super().__post_init__()

    def _layout(self) -> dict[str, tuple[int, Sequence[float]]]:
        levels = enumerate(zip(self.strides, self.sizes, strict=True), start=2)
        return {f"_lvl{number}": (stride, [size]) for number, (stride, size) in levels}

    def finer(self) -> dict[str, Any]:
        return fitting.finer_pyramid(self.strides, self.sizes)

"""torchvision's RPN and RetinaNet: its `AnchorGenerator`, `Matcher` and `BoxCoder`.

Arrays have a row for each anchor in torchvision's order, so they line up with its heads' outputs.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Annotated, Any, ClassVar

import numpy as np

from inspector.components.component import param, quirk
from inspector.components.context import Context
from inspector.components.encoder import Location, Output, Shapes, Size
from inspector.components.registry import register
from inspector.structures import boxes
from inspector.structures.arrays import Array, Arrays, Bools, Floats, Ints
from inspector.structures.assignment import Assignment, Fate, Level, Verdicts
from inspector.structures.scenes import Scenes
from inspector.targets import coders
from inspector.targets.anchors import fitting
from inspector.targets.anchors.assignment import AnchorAssignment
from inspector.targets.anchors.grid import Grid, Precision, Pyramid, unpack
from inspector.targets.anchors.labelling import (
    SOME,
    AnchorSize,
    FgFraction,
    Labels,
    NegThresh,
    PosThresh,
    Quota,
    Ratios,
    Sampling,
    Stride,
    ThresholdEncoder,
    failing,
)
from inspector.targets.cells import SKIPPED_CROWD, SkipCrowds

_Strides = Annotated[tuple[Stride, ...], SOME, param("Stride of each feature level, in px.")]


class _Torchvision(ThresholdEncoder, frozen=True, kw_only=True):
    strides: _Strides = (4, 8, 16, 32, 64)
    sizes: Annotated[tuple[AnchorSize, ...], SOME, param("Anchor size on each level, in px.")] = (
        32,
        64,
        128,
        256,
        512,
    )
    ratios: Ratios = (0.5, 1, 2)
    skip_crowds: SkipCrowds = False
    fail_on_empty_box: Annotated[bool, quirk("R9", "Fail on a box of zero area.")] = False

    anchor_parameters: ClassVar[tuple[str, ...]] = ("sizes", "ratios")
    _keys: ClassVar[tuple[str, str]]  # of the labels and of the offsets

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self._pyramid.shapes) != len(self.strides):
            raise ValueError("there must be as many `sizes` as `strides`")

    def _sizes_from(self, size: float) -> Sequence[float]:
        """The anchor sizes of the level whose smallest is `size`."""
        return [size]

    @cached_property
    def _pyramid(self) -> Pyramid:
        tall = np.sqrt(np.array(self.ratios, np.float32))
        unit = np.stack([1 / tall, tall], axis=1)[:, None]
        exact = (
            unit * np.array(self._sizes_from(size), np.float32)[:, None] for size in self.sizes
        )
        halves = (np.maximum(np.rint(level / 2), 1).reshape(-1, 2) for level in exact)
        shapes = [2 * half.astype(np.float64) for half in halves]
        return Pyramid(shapes, Precision(np.float32, np.float32))

    def grid(self, size: Ints, canvas: Ints) -> Grid:
        # The anchors' step is not the nominal stride: 800 px in 13 cells gives 61, not 64.
        sides = canvas.T[:, None]
        cells = -(-sides // np.array(self.strides)[:, None])
        return Grid.whole(self._pyramid, cells, sides // cells)

    def _objects(self, scenes: Scenes) -> tuple[Floats, Bools]:
        corners = scenes.objects.boxes
        usable = (boxes.areas(corners) > 0) | (not self.fail_on_empty_box)
        return corners, usable & ~self._skipped(scenes)

    def _skipped(self, scenes: Scenes) -> Bools:
        return scenes.objects.ignored & self.skip_crowds

    def assign(self, scenes: Scenes, context: Context) -> AnchorAssignment:
        assignment = super().assign(scenes, context)
        if not self.fail_on_empty_box:
            return assignment
        empty = scenes.objects.scene[(assignment.spans[4] == 0) & ~self._skipped(scenes)]
        return failing(assignment, empty, "a box has no area (R9)")

    def judge(self, scenes: Scenes, assignment: Assignment, context: Context) -> Verdicts:
        verdicts, skipped = super().judge(scenes, assignment, context), self._skipped(scenes)
        verdicts.rule(skipped, Fate.IGNORED, SKIPPED_CROWD)
        verdicts.best_iou[skipped] = np.nan
        return verdicts

    def _with_offsets(self, labels: Labels, assignment: Assignment) -> Arrays:
        assert isinstance(assignment, AnchorAssignment)
        deltas = np.zeros((len(labels.dense), 4), np.float32)
        deltas[labels.slots] = coders.to_deltas(
            labels.grid.spans(*unpack(labels.claims.key)),
            assignment.spans.take(labels.claims.object, axis=1),
        )
        return dict(zip(self._keys, (labels.dense, deltas), strict=True))

    def _boxes(self, deltas: Array, canvas: Size, slots: Ints) -> Floats:
        grid = self._grid_on(canvas)
        chosen = deltas.reshape(grid.level_slots[-1], 4)[slots]  # refuses another grid's arrays
        return coders.from_deltas(grid.spans(*grid.at_slots(slots)), chosen)

    def levels(self, canvas: Size) -> list[Level]:
        return self._grid_on(canvas).levels([f"stride {stride}" for stride in self.strides])

    def values_at(self, arrays: Arrays, canvas: Size, location: Location) -> Arrays:
        return self._grid_on(canvas).values_at({key: arrays[key] for key in self._keys}, location)

    def finer(self) -> dict[str, Any]:
        return fitting.finer_pyramid(self.strides, self.sizes)

    def fit_anchors(self, sizes: Floats, cluster: Callable[[int], Floats]) -> dict[str, Any]:
        # A cluster's size goes in the middle of its level's sizes.
        spread = np.mean(self._sizes_from(1000)) / 1000
        return {
            "sizes": fitting.sizes_of(cluster(len(self.sizes)) / spread),
            "ratios": fitting.ratios_of(sizes, len(self.ratios)),
        }


@register("torchvision_rpn")
class TorchvisionRpn(_Torchvision, frozen=True, kw_only=True):
    """The RPN of torchvision's Faster R-CNN and Mask R-CNN: `rpn_labels` and `rpn_regression`.

    Anchors that cross the image's edge count.
    """

    sampling: Sampling = True
    quota: Quota = 256
    fg_fraction: FgFraction = 0.5

    _keys: ClassVar[tuple[str, str]] = ("rpn_labels", "rpn_regression")

    @property
    def _quotas(self) -> tuple[int, float] | None:
        return (self.quota, self.fg_fraction) if self.sampling else None

    def outputs(self, num_classes: int) -> dict[str, Output]:
        return {
            "rpn_labels": Output(np.float32, (None,), pad=None),
            "rpn_regression": Output(np.float32, (None, 4), pad=None),
        }

    def encode(
        self, scenes: Scenes, assignment: Assignment, position: int, context: Context
    ) -> Arrays:
        labels = self._labels(scenes, assignment, position, context, np.float32)
        return self._with_offsets(labels, assignment)

    def decode(self, arrays: Arrays, canvas: Size, min_score: float) -> Shapes:
        slots, scores = coders.confident(arrays["rpn_labels"], min_score)
        return Shapes(self._boxes(arrays["rpn_regression"], canvas, slots), scores)


@register("retinanet")
class RetinaNet(_Torchvision, frozen=True, kw_only=True):
    """torchvision's RetinaNet: `cls_labels` and `bbox_regression`.

    A label is the class counted from 1, 0 for background or −1 for ignored. In its place,
    `decode` also takes a row of class probabilities for each anchor.
    """

    strides: _Strides = (8, 16, 32, 64, 128)
    pos_thresh: PosThresh = 0.5
    neg_thresh: NegThresh = 0.4
    sizes_per_level: Annotated[
        int, param("How many sizes each level has, evenly spread over one doubling.", 1, 8)
    ] = 3

    _keys: ClassVar[tuple[str, str]] = ("cls_labels", "bbox_regression")

    def _sizes_from(self, size: float) -> Sequence[float]:
        count = self.sizes_per_level
        return [int(size * 2 ** (step / count)) for step in range(count)]

    def outputs(self, num_classes: int) -> dict[str, Output]:
        return {
            "cls_labels": Output(np.int32, (None,), pad=None),
            "bbox_regression": Output(np.float32, (None, 4), pad=None),
        }

    def encode(
        self, scenes: Scenes, assignment: Assignment, position: int, context: Context
    ) -> Arrays:
        labels = self._labels(scenes, assignment, position, context, np.int32)
        labels.dense[labels.slots] = scenes.objects.classes[labels.claims.object] + 1
        return self._with_offsets(labels, assignment)

    def decode(self, arrays: Arrays, canvas: Size, min_score: float) -> Shapes:
        slots, scores, classes = coders.confident_classes(arrays["cls_labels"], min_score)
        return Shapes(self._boxes(arrays["bbox_regression"], canvas, slots), scores, classes)

"""mx-rcnn's anchor targets. Its corners are inclusive pixel indices; ours stay continuous."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from msgspec import Meta

from inspector.components.component import param, quirk
from inspector.components.context import Context
from inspector.components.encoder import Location, Output, Shapes, Size
from inspector.components.registry import register
from inspector.structures import affine
from inspector.structures.arrays import Arrays, Bools, Floats, Ints
from inspector.structures.assignment import Assignment, Fate, Level, Verdicts
from inspector.structures.scenes import Scenes
from inspector.targets import coders
from inspector.targets.anchors import fitting
from inspector.targets.anchors.assignment import AnchorAssignment
from inspector.targets.anchors.grid import Grid, Precision, Pyramid, unpack
from inspector.targets.anchors.labelling import SOME, InsideRpnEncoder, Ratios, Stride, failing

_LAST_PIXEL = np.array([0.0, 0, 1, 1])
_LEAST_SCALE, _MOST_SCALE = 0.25, 1024


@register("mx_anchor_targets")
class MxAnchorTargets(InsideRpnEncoder, frozen=True, kw_only=True):
    """mx-rcnn's RPN: `label`, `bbox_target` and `bbox_weight`, with `im_info` and `gt_boxes`.

    The feature map follows the batch's canvas. Crowds are ordinary objects.
    """

    stride: Annotated[Stride, param("Stride of the feature map, in px.")] = 16
    scales: Annotated[
        tuple[Annotated[float, Meta(ge=_LEAST_SCALE, le=_MOST_SCALE)], ...],
        SOME,
        param("Anchor sizes, in strides."),
    ] = (8, 16, 32)
    ratios: Ratios = (0.5, 1, 2)
    allowed_border: Annotated[
        int, param("How far, in px, an anchor may cross the image's edge.", 0, 10_000)
    ] = 0
    feature_rounding: Annotated[
        Literal["floor", "ceil"],
        param("How the feature map's size is rounded: floor for VGG, ceil for ResNet."),
    ] = "floor"
    first_class: Annotated[
        int, param("Number of the first class. Objects of class 0 are dropped.", 0, 1)
    ] = 1
    fail_on_short_quota: Annotated[
        bool, quirk("M1", "Fail on an image with no objects and fewer anchors than `quota`.")
    ] = False

    anchor_parameters: ClassVar[tuple[str, ...]] = ("scales", "ratios")

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self._pyramid.area.all():
            raise ValueError("at this stride, one of `ratios` rounds an anchor's side to 0")

    @cached_property
    def _pyramid(self) -> Pyramid:
        ratios = np.array(self.ratios)
        widths = np.rint(np.sqrt(self.stride**2 / ratios))
        base = np.stack([widths, np.rint(widths * ratios)], axis=1)
        shapes = base[:, None] * np.array(self.scales)[:, None]
        return Pyramid([shapes.reshape(-1, 2)], Precision(np.float64, np.float64), offset=0.5)

    def grid(self, size: Ints, canvas: Ints) -> Grid:
        spare = self.stride - 1 if self.feature_rounding == "ceil" else 0
        cells = (canvas.T[:, None] + spare) // self.stride
        # The last pixel's index must be under the size, so its far edge is under the size plus 1.
        edge = np.nextafter(size + self.allowed_border + 1.0, 0)
        return Grid.whole(self._pyramid, cells, self.stride).within(-self.allowed_border, edge)

    def _objects(self, scenes: Scenes) -> tuple[Floats, Bools]:
        objects = scenes.objects
        return _inclusive(objects.boxes) + _LAST_PIXEL, objects.classes + self.first_class > 0

    def outputs(self, num_classes: int) -> dict[str, Output]:
        per_anchor = Output(np.float32, (4 * len(self._pyramid.key), None, None), pad=None)
        return {
            "im_info": Output(np.float32, (3,)),
            "gt_boxes": Output(np.float32, (None, 5), pad=-1),
            "label": Output(np.float32, (None,), pad=None),
            "bbox_target": per_anchor,
            "bbox_weight": per_anchor,
        }

    def assign(self, scenes: Scenes, context: Context) -> AnchorAssignment:
        assignment = super().assign(scenes, context)
        if not (self.fail_on_short_quota and self.sampling):
            return assignment
        short = (self._object_counts(scenes) == 0) & (assignment.grid.counts.sum(0) < self.quota)
        why = "the image has no objects, and fewer anchors than the quota (M1)"
        return failing(assignment, np.flatnonzero(short), why)

    def judge(self, scenes: Scenes, assignment: Assignment, context: Context) -> Verdicts:
        verdicts = super().judge(scenes, assignment, context)
        background = ~self._objects(scenes)[1]
        verdicts.rule(background, Fate.DROPPED, "mx-rcnn takes class 0 for the background")
        return verdicts

    def encode(
        self, scenes: Scenes, assignment: Assignment, position: int, context: Context
    ) -> Arrays:
        assert isinstance(assignment, AnchorAssignment)
        grid, dense, _, claims = self._labels(scenes, assignment, position, context, np.float32)
        (labels,) = grid.split(dense)
        rows, columns, anchors = labels.shape
        shape, cell = unpack(claims.key)
        target, weight = np.zeros((2, anchors, 4, rows, columns), np.float32)
        target[shape, :, cell[1], cell[0]] = coders.to_deltas(
            grid.spans(shape, cell), assignment.spans[:, claims.object]
        )
        weight[shape, :, cell[1], cell[0]] = 1

        span, (width, height) = scenes.span(position), scenes.size[position]
        classes = scenes.objects.classes[span] + self.first_class
        listed = np.column_stack([_inclusive(scenes.objects.boxes[span]), classes])[classes > 0]
        zoom = affine.zoom_of(scenes.placements(position)[0].matrix)
        return {
            "im_info": np.array([height, width, zoom], np.float32),
            "gt_boxes": listed.astype(np.float32),
            "label": labels.transpose(2, 0, 1).ravel(),
            "bbox_target": target.reshape(4 * anchors, rows, columns),
            "bbox_weight": weight.reshape(4 * anchors, rows, columns),
        }

    def decode(self, arrays: Arrays, canvas: Size, min_score: float) -> Shapes:
        grid = self._grid_on(canvas)
        columns, rows = grid.cells[:, 0, 0]
        anchors = len(self._pyramid.key)
        chosen, scores = coders.confident(arrays["label"].reshape(grid.level_slots[-1]), min_score)
        shape, row, column = np.unravel_index(chosen, (anchors, rows, columns))
        deltas = arrays["bbox_target"].reshape(anchors, 4, rows, columns)[shape, :, row, column]
        spans = grid.spans(shape, np.array([column, row]))
        return Shapes(coders.from_deltas(spans, deltas), scores)

    def levels(self, canvas: Size) -> list[Level]:
        return self._grid_on(canvas).levels([f"stride {self.stride}"])

    def values_at(self, arrays: Arrays, canvas: Size, location: Location) -> Arrays:
        _, row, column, anchor = location
        labels = arrays["label"].reshape(-1, *arrays["bbox_target"].shape[1:])
        return {"label": np.asarray(labels[anchor, row, column])} | {
            key: arrays[key][4 * anchor : 4 * anchor + 4, row, column]
            for key in ("bbox_target", "bbox_weight")
        }

    def finer(self) -> dict[str, Any]:
        if self.stride < 8:
            return {}
        doubled = (min(2 * scale, _MOST_SCALE) for scale in self.scales)
        return {"stride": self.stride // 2, "scales": (min(self.scales), *doubled)}

    def fit_anchors(self, sizes: Floats, cluster: Callable[[int], Floats]) -> dict[str, Any]:
        scales = np.array(fitting.sizes_of(cluster(len(self.scales)))) / self.stride
        return {
            "scales": tuple(scales.clip(_LEAST_SCALE, _MOST_SCALE).round(2).tolist()),
            "ratios": fitting.ratios_of(sizes, len(self.ratios)),
        }


def _inclusive(boxes: Floats) -> Floats:
    return np.asarray(boxes - _LAST_PIXEL, np.float32)

"""The steps that only an Ultralytics run has: its reading of labels, and its batch shapes."""

from dataclasses import replace
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from msgspec import Meta

from inspector.components.component import Side, param
from inspector.components.context import Context
from inspector.components.registry import register
from inspector.components.step import GeometricStep, Step
from inspector.steps import warps
from inspector.structures.arrays import Arrays, Ints
from inspector.structures.objects import UNLISTED_CLASS
from inspector.structures.polygons import ShapeKind
from inspector.structures.scenes import Scenes
from inspector.structures.warp import Warp

Task = Literal["detect", "segment", "obb", "pose"]
_Stride = Annotated[int, param("Each side is a multiple of this, in px.", 1, 1024)]


@register("ultralytics_labels")
class UltralyticsLabels(Step, frozen=True, kw_only=True):
    """Take the labels as Ultralytics does. One fault in a label file leaves its whole image out.

    Repeated rows are merged. Detect discards all polygons if one file has boxes, and pose is not
    flipped without `flip_idx`.
    """

    task: Annotated[Task, param("What the model is trained for.")] = "detect"
    classes: Annotated[
        tuple[Annotated[int, Meta(ge=0, le=1_000_000)], ...] | None,
        param("Numbers of the classes to keep, which keep their numbers. Empty means all."),
    ] = None
    single_cls: Annotated[bool, param("Then make one class of them all.")] = False
    polygons: Annotated[
        bool, param("Use polygons where the task and the files allow. Off makes boxes of them.")
    ] = True

    needs_original_size: ClassVar[bool] = True

    def __post_init__(self) -> None:
        if self.epochs:
            raise ValueError("it takes no `epochs`, since labels are read once")

    def apply(self, scenes: Scenes, draws: Arrays, context: Context) -> Scenes:
        objects, names = scenes.objects, scenes.class_names
        if self.single_cls:  # it waives the test against the class list
            stray = objects.reason == UNLISTED_CLASS
            reason = np.where(stray, "", objects.reason)
            objects = replace(objects, kept=objects.kept | stray, reason=reason)
        if self.classes is not None:
            unwanted = ~np.isin(objects.classes, self.classes)
            objects = objects.drop(unwanted, "its class is not among the run's `classes`")
        if self.single_cls:
            objects, names = replace(objects, classes=np.zeros_like(objects.classes)), ("item",)
        if not self.polygons and objects.kinds.any():
            kinds, rings = np.full_like(objects.kinds, ShapeKind.BOX), objects.polygons
            if rings is not None:
                rings = replace(
                    rings.keep_rings(np.zeros(rings.object_offsets[-1], bool)), kinds=kinds
                )
            objects = replace(objects, kinds=kinds, polygons=rings)
        return replace(scenes, objects=objects, class_names=names)


@register("rect")
class Rect(GeometricStep, frozen=True, kw_only=True):
    """Centre the image on the least canvas that suits its batch, as Ultralytics' `rect` does.

    Put `resize_long` before it, and set `sort_by_aspect` under `order`. The batches meant are
    those of the recipe's own `batch_size`.
    """

    size: Annotated[Side, param("The longer side of the images, in px.")] = 640
    stride: _Stride = 32
    pad: Annotated[
        float, param("Strides to add to each side before rounding up. Validation adds ½.", 0, 4)
    ] = 0
    whole_pixels: Annotated[
        bool, param("Put an odd pixel right or below, as validation does. Off centres exactly.")
    ] = False
    fill: warps.Fill = (114, 114, 114)

    def draw(self, scenes: Scenes, context: Context) -> Arrays:
        least, most = context.epoch_order.batch_aspects(scenes.index).T
        shares = np.column_stack([1 / np.maximum(least, 1), np.minimum(most, 1)])
        canvas = np.ceil(shares * self.size / self.stride + self.pad).astype(np.int64) * self.stride
        return {"canvas": np.maximum(canvas, _rounded_up(scenes.size - 1, self.stride))}

    def warp(self, scenes: Scenes, draws: Arrays) -> Warp:
        spare = draws["canvas"] - scenes.size
        corner = spare // 2 if self.whole_pixels else spare / 2
        return warps.padding(self.type, corner, draws["canvas"], self.fill)

    def rescaled(self, factor: float) -> dict[str, Any]:
        return warps.scaled_sides(self, factor, "size")


@register("multi_scale")
class MultiScale(GeometricStep, frozen=True, kw_only=True):
    """Resize each batch to a random longer side around a given one, as Ultralytics does."""

    size: Annotated[Side, param("The usual longer side, in px.")] = 640
    spread: Annotated[float, param("0.5 draws from half that to one and a half times.", 0, 1)] = 0.5
    stride: _Stride = 32

    per_batch: ClassVar[bool] = True

    def draw(self, scenes: Scenes, context: Context) -> Arrays:
        low = max(self.stride, int(self.size * (1 - self.spread)))
        high = max(int(self.size * (1 + self.spread) + self.stride) - 1, low)
        return {"long": context.dice.integers("long", low, high) // self.stride * self.stride}

    def warp(self, scenes: Scenes, draws: Arrays) -> Warp:
        factor = draws["long"] / scenes.size.max(axis=1)
        size = np.ceil(scenes.size * factor[:, None] / self.stride) * self.stride
        return warps.resizing(self.type, scenes, size, draws)

    def rescaled(self, factor: float) -> dict[str, Any]:
        return warps.scaled_sides(self, factor, "size")


def _rounded_up(sides: Ints, stride: int) -> Ints:
    return -(-sides // stride) * stride

"""The rules by which the origins read coordinates. Our readers keep them as written."""

from dataclasses import replace
from typing import Annotated, Any, ClassVar

import numpy as np

from inspector.components.component import param, quirk
from inspector.components.context import Context
from inspector.components.registry import register
from inspector.components.step import PixelStep, Step
from inspector.structures import affine, boxes
from inspector.structures.arrays import Array, Arrays
from inspector.structures.scenes import Scenes


@register("shift_labels")
class ShiftLabels(Step, frozen=True, kw_only=True):
    """Add a constant to every label coordinate, and leave the image alone."""

    offset: Annotated[
        float, param("The constant, in px. 0.5 turns pixel indices into pixel centres.", -8, 8)
    ] = 0.5

    def apply(self, scenes: Scenes, draws: Arrays, context: Context) -> Scenes:
        shift = affine.translation(np.full((len(scenes), 2), self.offset))
        return scenes.with_objects(scenes.objects.moved(shift))


@register("round_boxes")
class RoundBoxes(Step, frozen=True, kw_only=True):
    """Round box corners to whole pixels, halves to even, as MindSpore's SSD does."""

    treats_objects_alone: ClassVar[bool] = True

    def apply(self, scenes: Scenes, draws: Arrays, context: Context) -> Scenes:
        return scenes.with_objects(replace(scenes.objects, boxes=np.rint(scenes.objects.boxes)))


@register("inclusive_boxes")
class InclusiveBoxes(Step, frozen=True, kw_only=True):
    """Round boxes to whole pixels inside the image, as mx-rcnn does.

    A box that starts left of or above the image slides in rather than being clipped.
    """

    def apply(self, scenes: Scenes, draws: Arrays, context: Context) -> Scenes:
        objects = scenes.objects
        # Rounding recovers the width as the file wrote it, which decides a truncation.
        written = np.round(boxes.sides(objects.boxes), 8)
        first = np.maximum(objects.boxes[:, :2], 0)
        last = np.minimum(scenes.size[objects.scene] - 1, first + np.maximum(written - 1, 0))
        objects = replace(objects, boxes=np.hstack([np.trunc(first), np.trunc(last) + 1]))
        outside = (last < first).any(axis=1)
        return scenes.with_objects(objects.drop(outside, self.reason("it lies outside the image")))


@register("relative_coords")
class RelativeCoords(Step, frozen=True, kw_only=True):
    """Convert coordinates from the range 0 to 1 into pixels, in float32."""

    unscaled_polygons: Annotated[
        bool, quirk("T1", "Scale boxes and masks only, so text polygons collapse into the corner.")
    ] = False

    def apply(self, scenes: Scenes, draws: Arrays, context: Context) -> Scenes:
        written = scenes.objects.rounded(np.float32)
        objects = written.moved(affine.scaling(scenes.size)).rounded(np.float32)
        if self.unscaled_polygons:
            objects = replace(objects, uncut=written.uncut)
        return scenes.with_objects(objects)


@register("to_float32")
class ToFloat32(PixelStep, frozen=True, kw_only=True):
    """Convert to float32 where the original pipeline does. With `fuse`, pixels stay 8-bit."""

    labels: Annotated[bool, param("Also round label coordinates to float32.")] = True

    def apply(self, scenes: Scenes, draws: Arrays, context: Context) -> Scenes:
        scenes = super().apply(scenes, draws, context)
        return scenes.with_objects(scenes.objects.rounded(np.float32)) if self.labels else scenes

    def paint(self, image: Array, drawn: dict[str, Any]) -> Array:
        return image.astype(np.float32)

    def tint(self, drawn: dict[str, Any], mean_color: object) -> Array:
        return np.eye(3, 4)

"""Encoders that pass boxes and facts about the image on, and assign nothing."""

from typing import Annotated, ClassVar, Literal

import numpy as np
from msgspec import Meta

from inspector.components.component import param, quirk
from inspector.components.context import Context
from inspector.components.encoder import Encoder, Output, Shapes, Size
from inspector.components.registry import register
from inspector.structures import affine, boxes
from inspector.structures.arrays import Array, Arrays, Ints
from inspector.structures.assignment import Assignment, Fate, Matches, Verdicts
from inspector.structures.scenes import Scenes

_FACTS = {
    "im_info": Output(np.float32, (3,)),
    "image_shape": Output(np.float32, (2,)),
    "resized_shape": Output(np.int64, (2,)),
    "file_name": Output(np.str_, ()),
    "original_image": Output(np.uint8, (None, None, 3)),
}


class RowEncoder(Encoder, frozen=True, kw_only=True):
    """Gives a row for each object. In a recipe, it lists and numbers them as its `boxes` does."""

    crowds: Annotated[bool, param("Include crowds. By default, as the recipe's `boxes` does.")] = (
        True
    )
    first_class: Annotated[int, param("Number of the first class.", 0, 1)] = 0

    assigns: ClassVar[bool] = False

    def _listed(self, scenes: Scenes, position: int) -> Ints:
        span = scenes.span(position)
        crowd = scenes.objects.crowd[span] | scenes.objects.ignore[span]
        return np.arange(span.start, span.stop, dtype=np.int64).compress(~crowd | self.crowds)

    def _labels(self, scenes: Scenes, listed: Ints) -> Ints:
        labels: Ints = scenes.objects.classes[listed].astype(np.int32) + self.first_class
        return labels


@register("boxes")
class BoxEncoder(RowEncoder, frozen=True, kw_only=True):
    """Plain boxes, for a model that does its own matching: `gt_boxes`, `gt_labels` and `is_crowd`.

    In a padded batch, unused rows have the label −1.
    """

    crowds: Annotated[bool, param("Include crowds, and `is_crowd` to tell them by.")] = True
    dtype: Annotated[Literal["float32", "float64"], param("Type of the box coordinates.")] = (
        "float32"
    )
    relative: Annotated[bool, param("Give coordinates from 0 to 1 instead of in pixels.")] = False
    joined: Annotated[
        bool, param("Give one array instead, `annotation`, with rows of corners and class.")
    ] = False
    fail_on_empty_box: Annotated[bool, quirk("R9", "Fail on a box of zero area.", "tensorpack")] = (
        False
    )

    def outputs(self, num_classes: int) -> dict[str, Output]:
        real = np.dtype(self.dtype).type
        if self.joined:
            return {"annotation": Output(real, (None, 5), pad=-1)}
        outputs = {"gt_boxes": Output(real, (None, 4)), "gt_labels": Output(np.int32, (None,), -1)}
        return outputs | ({"is_crowd": Output(np.int8, (None,))} if self.crowds else {})

    def assign(self, scenes: Scenes, context: Context) -> Assignment:
        objects = scenes.objects
        empty = objects.scene[(boxes.areas(objects.boxes) == 0) & self.fail_on_empty_box]
        failures = dict.fromkeys(empty.tolist(), "a box has no area (R9)")
        return Assignment(matches=Matches.none(), failures=failures)

    def judge(self, scenes: Scenes, assignment: Assignment, context: Context) -> Verdicts:
        verdicts = super().judge(scenes, assignment, context)
        served = scenes.objects.ignored & scenes.in_view & self.crowds
        verdicts.fate[served], verdicts.reason[served] = Fate.TRAINED, ""
        return verdicts

    def encode(
        self, scenes: Scenes, assignment: Assignment, position: int, context: Context
    ) -> Arrays:
        objects, listed = scenes.objects, self._listed(scenes, position)
        crowd = objects.crowd[listed] | objects.ignore[listed]
        corners = objects.boxes[listed] / self._unit(scenes.canvas[position])
        labels = self._labels(scenes, listed)
        if self.joined:
            return {"annotation": np.column_stack([corners, labels]).astype(self.dtype)}
        arrays = {"gt_boxes": corners.astype(self.dtype), "gt_labels": labels}
        return arrays | ({"is_crowd": crowd.astype(np.int8)} if self.crowds else {})

    def decode(self, arrays: Arrays, canvas: Size, min_score: float) -> Shapes:
        if self.joined:
            corners, labels = arrays["annotation"][:, :4], arrays["annotation"][:, 4]
        else:
            corners, labels = arrays["gt_boxes"], arrays["gt_labels"]
        used = labels >= 0
        classes = labels[used].astype(np.int64) - self.first_class
        return Shapes(corners[used] * self._unit(np.array(canvas)), np.ones(len(classes)), classes)

    def _unit(self, canvas: Array) -> Array:
        return np.tile(canvas, 2) if self.relative else np.ones(4)


@register("image_info")
class ImageInfo(Encoder, frozen=True, kw_only=True):
    """Facts about the image, for evaluation and display."""

    fields: Annotated[
        tuple[
            Literal["im_info", "image_shape", "resized_shape", "file_name", "original_image"], ...
        ],
        Meta(min_length=1),
        param(
            "`im_info` is the new height, width and scale; `image_shape` the original height and "
            "width; `resized_shape` the new ones."
        ),
    ] = ("im_info",)
    channel_order: Annotated[Literal["rgb", "bgr"], param("Channel order of `original_image`.")] = (
        "rgb"
    )

    assigns: ClassVar[bool] = False

    def outputs(self, num_classes: int) -> dict[str, Output]:
        return {field: _FACTS[field] for field in self.fields}

    def encode(
        self, scenes: Scenes, assignment: Assignment, position: int, context: Context
    ) -> Arrays:
        return {
            field: np.asarray(self._fact(field, scenes, position, context), _FACTS[field].dtype)
            for field in self.fields
        }

    def _fact(self, field: str, scenes: Scenes, position: int, context: Context) -> object:
        index, (width, height) = int(scenes.index[position]), scenes.size[position]
        match field:
            case "im_info":
                return height, width, affine.zoom_of(scenes.placements(position)[0].matrix)
            case "image_shape":
                return context.source.sizes[index, ::-1]
            case "resized_shape":
                return height, width
            case "file_name":
                return context.source.path(index)
        image = context.source.read_image(index)
        return image[..., ::-1].copy() if self.channel_order == "bgr" else image

"""Rotated boxes as they lie on the network's input."""

from typing import Annotated, Literal

import numpy as np

from inspector.components.component import param
from inspector.components.context import Context
from inspector.components.encoder import Output, Shapes, Size
from inspector.components.registry import register
from inspector.structures import rotated
from inspector.structures.arrays import Arrays, Floats
from inspector.structures.assignment import Assignment
from inspector.structures.scenes import Scenes
from inspector.targets.plain import RowEncoder

_QUARTER = np.pi / 2


@register("rotated_boxes")
class RotatedBoxEncoder(RowEncoder, frozen=True, kw_only=True):
    """Each object's four `corners`, its rectangle as `rotated_boxes`, and `rotated_labels`.

    A rectangle is centre x, y, width and height in px, and the angle from the x axis to the width
    in radians, clockwise on screen. A polygon or a mask gets the tightest one. A box that crosses
    the image's edge keeps its direction and shrinks to the part in view.
    """

    convention: Annotated[
        Literal["le90", "le135", "opencv", "opencv-4.5"],
        param(
            "The range of angles. With le90, [−90°, 90°), and le135, [−45°, 135°), the width is the"
            " long side. opencv is [−90°, 0°), as `minAreaRect` gives in OpenCV 5 and before 4.5.1;"
            " opencv-4.5 is the (0°, 90°] of the releases between."
        ),
    ] = "le90"

    @property
    def needs_corners(self) -> bool:
        return True

    def outputs(self, num_classes: int) -> dict[str, Output]:
        return {
            "corners": Output(np.float32, (None, 4, 2)),
            "rotated_boxes": Output(np.float32, (None, 5)),
            "rotated_labels": Output(np.int32, (None,), pad=-1),
        }

    def encode(
        self, scenes: Scenes, assignment: Assignment, position: int, context: Context
    ) -> Arrays:
        listed = self._listed(scenes, position)
        assert scenes.objects.rotated is not None
        rotated = scenes.objects.rotated.take(listed)
        return {
            "corners": rotated.corners().astype(np.float32),
            "rotated_boxes": self._by_convention(rotated.rectangles()).astype(np.float32),
            "rotated_labels": self._labels(scenes, listed),
        }

    def decode(self, arrays: Arrays, canvas: Size, min_score: float) -> Shapes:
        """The shapes that `corners` hold or, without that array, `rotated_boxes`."""
        corners: Floats
        if "corners" in arrays:
            corners = arrays["corners"].astype(np.float64)
        else:
            corners = rotated.corners_of(arrays["rotated_boxes"].astype(np.float64))
        labels = arrays.get("rotated_labels", np.full(len(corners), self.first_class))
        classes = labels[labels >= 0].astype(np.int64) - self.first_class
        return Shapes.of_rings(corners[labels >= 0], np.ones(len(classes)), classes)

    def _by_convention(self, five: Floats) -> Floats:
        match self.convention:
            case "le135":
                return rotated.within(five, -_QUARTER / 2)
            case "opencv":
                return rotated.within(five, -_QUARTER, _QUARTER)
            case "opencv-4.5":  # the same, with the other end of the range included
                mirror = [1, 1, 1, 1, -1]
                return rotated.within(five * mirror, -_QUARTER, _QUARTER) * mirror
        return five

"""Steps that put the whole image on a larger canvas."""

from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta

from inspector.components.component import MAX_SIDE, param
from inspector.components.context import Context
from inspector.components.registry import register
from inspector.steps import warps
from inspector.steps.geometry.borders import BorderStep
from inspector.structures.arrays import Arrays, Ints
from inspector.structures.scenes import Scenes
from inspector.structures.warp import Warp

_Margin = Annotated[int, Meta(ge=0, le=MAX_SIDE)]
# The share of the padding that goes left of the image and above it.
_PLACES = {
    "center": (0.5, 0.5),
    "top-left": (0, 0),
    "top-right": (1, 0),
    "bottom-left": (0, 1),
    "bottom-right": (1, 1),
}


@register("pad_to")
class PadTo(BorderStep, frozen=True, kw_only=True):
    """Pad an image that is smaller than a given size. A larger one stays as it is."""

    width: Annotated[int, param("Least width, in px.", 0, MAX_SIDE)] = 640
    height: Annotated[int, param("Least height, in px.", 0, MAX_SIDE)] = 640
    multiple: Annotated[int, param("Then pad both sides to a multiple of this.", 1, 1024)] = 1
    position: Annotated[
        Literal["center", "top-left", "top-right", "bottom-left", "bottom-right", "random"],
        param("Where the image lies on the padded canvas."),
    ] = "center"
    fill: warps.Fill = warps.BLACK

    def draw(self, scenes: Scenes, context: Context) -> Arrays:
        if self.position != "random":
            return {}
        slack = self._padded(scenes.size) - scenes.size
        return {"corner": context.dice.integers("corner", 0, slack, count=2)}

    def warp(self, scenes: Scenes, draws: Arrays) -> Warp:
        size = self._padded(scenes.size)
        if self.position == "random":
            return warps.padding(self.type, draws["corner"], size, self.fill)
        corner = (size - scenes.size) * _PLACES[self.position] // 1
        return warps.padding(self.type, corner, size, self.fill)

    def size_after(self, size: warps.FixedSize) -> warps.FixedSize:
        return size and tuple(self._padded(np.array(size)).tolist())

    def rescaled(self, factor: float) -> dict[str, Any]:
        return warps.scaled_sides(self, factor, "width", "height")

    def _padded(self, size: Ints) -> Ints:
        padded: Ints = -(-np.maximum(size, (self.width, self.height)) // self.multiple)
        return padded * self.multiple


@register("add_border")
class AddBorder(BorderStep, frozen=True, kw_only=True):
    """Add a border of fixed width around the image."""

    margins: Annotated[
        tuple[_Margin, _Margin, _Margin, _Margin], param("Left, top, right and bottom, in px.")
    ] = (32, 32, 32, 32)
    fill: warps.Fill = warps.BLACK

    def warp(self, scenes: Scenes, draws: Arrays) -> Warp:
        corner = warps.same_size(scenes, *self.margins[:2])
        return warps.padding(self.type, corner, scenes.size + corner + self.margins[2:], self.fill)

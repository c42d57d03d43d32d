"""Steps that treat a batch as a whole. They run after all others and before the encoders."""

from dataclasses import replace
from typing import Annotated, Any, ClassVar

import numpy as np
from msgspec import Meta

from inspector.components.component import Side, SidePair, param
from inspector.components.context import Context
from inspector.components.registry import register
from inspector.components.step import GeometricStep, Step
from inspector.steps import warps
from inspector.steps.geometry.resize import MaxSize, resized_by_short_side
from inspector.structures.arrays import Arrays
from inspector.structures.scenes import Scenes

_SOME = Meta(min_length=1, max_length=256)


@register("random_size")
class RandomSize(GeometricStep, frozen=True, kw_only=True):
    """Resize each batch to one random size from a list, and clip the boxes."""

    sizes: Annotated[
        tuple[Side | SidePair, ...],
        _SOME,
        param("Sizes to pick from, in px: a square's side, or [width, height]."),
    ] = tuple(range(320, 609, 32))
    interpolation: warps.Interpolation = "nearest"

    per_batch: ClassVar[bool] = True

    def draw(self, scenes: Scenes, context: Context) -> Arrays:
        sizes = np.array([np.broadcast_to(size, 2) for size in self.sizes])
        size = sizes[context.dice.integers("size", 0, len(sizes) - 1)]
        return {"size": size} | warps.draw_interpolation(self.interpolation, scenes, context)

    def apply(self, scenes: Scenes, draws: Arrays, context: Context) -> Scenes:
        return scenes.warped(
            warps.resizing(self.type, scenes, draws["size"], draws)
        ).boxes_clipped()

    def size_after(self, size: warps.FixedSize) -> warps.FixedSize:
        width, height = np.broadcast_to(self.sizes[0], 2).tolist()
        return (width, height) if len(self.sizes) == 1 else None

    def rescaled(self, factor: float) -> dict[str, Any]:
        return warps.scaled_sides(self, factor, "sizes")


@register("random_short")
class RandomShort(GeometricStep, frozen=True, kw_only=True):
    """Resize each batch so that its shorter sides have one random length, as PaddleRS does."""

    shorts: Annotated[tuple[Side, ...], _SOME, param("Lengths to pick from, in px.")] = (
        640,
        720,
        800,
    )
    max_size: MaxSize = 0
    interpolation: warps.Interpolation = "nearest"

    per_batch: ClassVar[bool] = True

    def draw(self, scenes: Scenes, context: Context) -> Arrays:
        short = np.array(self.shorts)[context.dice.integers("short", 0, len(self.shorts) - 1)]
        return {"short": short} | warps.draw_interpolation(self.interpolation, scenes, context)

    def apply(self, scenes: Scenes, draws: Arrays, context: Context) -> Scenes:
        return resized_by_short_side(self.type, scenes, draws, self.max_size, "paddlers")

    def rescaled(self, factor: float) -> dict[str, Any]:
        return warps.scaled_sides(self, factor, "shorts", "max_size")


@register("pad")
class Pad(Step, frozen=True, kw_only=True):
    """Pad a batch's images to one size, with zeros at the right and bottom after normalising."""

    pad_to_stride: Annotated[
        int, param("Round the padded size up to a multiple of this; 0 or −1 for none.", -1, 1024)
    ] = 0

    per_batch: ClassVar[bool] = True

    def apply(self, scenes: Scenes, draws: Arrays, context: Context) -> Scenes:
        canvas = scenes.canvas
        if context.batched:
            canvas = np.broadcast_to(canvas.max(axis=0, initial=0), canvas.shape)
        stride = max(self.pad_to_stride, 1)
        return replace(scenes, canvas=-(-canvas // stride) * stride)

    def size_after(self, size: warps.FixedSize) -> warps.FixedSize:
        stride = max(self.pad_to_stride, 1)
        return size and (-(-size[0] // stride) * stride, -(-size[1] // stride) * stride)

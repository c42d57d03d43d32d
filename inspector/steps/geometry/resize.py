"""Steps that change the image's size."""

from dataclasses import replace
from typing import Annotated, Any, ClassVar, Literal, get_args

import numpy as np
from msgspec import Meta

from inspector.components.component import MAX_SIDE, Side, SidePair, param, quirk
from inspector.components.context import Context
from inspector.components.registry import register
from inspector.components.step import GeometricStep
from inspector.steps import warps
from inspector.structures import affine
from inspector.structures.arrays import Arrays, Floats, Ints
from inspector.structures.objects import Objects
from inspector.structures.scenes import Scenes
from inspector.structures.warp import Warp

SideRange = Side | SidePair
MaxSize = Annotated[int, param("Limit on the longer side, in px; 0 or −1 for none.", -1, MAX_SIDE)]
Rule = Literal["tensorpack", "tensorpack-text", "mx-rcnn", "paddlers", "torchvision"]
# The libraries whose transforms come in round in yet other ways.
LibraryRule = Literal[
    "albumentations", "torchvision-resize", "transformers", "yolos", "detr", "rf-detr"
]
Choices = Annotated[tuple[Side, ...], Meta(max_length=1024)]
_Factor = Annotated[float, Meta(ge=0.05, le=8)]
_PATCH = 16  # px; YOLOS rounds both sides down to whole patches
_LAST_PIXEL = np.array([0, 0, 1, 1])


@register("resize")
class Resize(GeometricStep, frozen=True, kw_only=True):
    """Resize to a fixed width and height, whatever the aspect ratio."""

    width: Annotated[Side, param("Output width, in px.")] = 416
    height: Annotated[Side, param("Output height, in px.")] = 416
    clip: Annotated[bool, param("Clip boxes to the image afterwards, as PaddleRS does.")] = False
    interpolation: warps.Interpolation = "linear"
    choices: Annotated[
        Choices, param("Sides of squares to pick from, in place of `width` and `height`.")
    ] = ()

    treats_objects_alone: ClassVar[bool] = True

    def draw(self, scenes: Scenes, context: Context) -> Arrays:
        side = {"side": _pick("side", self.choices, context)} if self.choices else {}
        return side | warps.draw_interpolation(self.interpolation, scenes, context)

    def apply(self, scenes: Scenes, draws: Arrays, context: Context) -> Scenes:
        size = warps.same_size(scenes, self.width, self.height)
        if self.choices:
            size = draws["side"][:, None].repeat(2, axis=1)
        scenes = scenes.warped(warps.resizing(self.type, scenes, size, draws))
        return scenes.boxes_clipped() if self.clip else scenes

    def size_after(self, size: warps.FixedSize) -> warps.FixedSize:
        return None if self.choices else (self.width, self.height)

    def rescaled(self, factor: float) -> dict[str, Any]:
        return warps.scaled_sides(self, factor, "width", "height", "choices")


@register("resize_short")
class ResizeShort(GeometricStep, frozen=True, kw_only=True):
    """Resize so that the shorter side has a given length, with a limit on the longer side."""

    short: Annotated[
        SideRange, param("Length of the shorter side in px, or a range to pick it from.")
    ] = 800
    max_size: MaxSize = 1333
    rule: Annotated[
        Literal[Rule, LibraryRule],
        param("Which library's rounding of the size and the boxes to follow."),
    ] = "tensorpack"
    interpolation: warps.Interpolation = "linear"
    choices: Annotated[Choices, param("Lengths to pick from, in place of `short`.")] = ()

    def __post_init__(self) -> None:
        warps.require_ascending(short=self.short)

    def draw(self, scenes: Scenes, context: Context) -> Arrays:
        if self.choices:
            short = _pick("short", self.choices, context)
        else:
            short = context.dice.integers("short", *_bounds(self.short))
        return {"short": short} | warps.draw_interpolation(self.interpolation, scenes, context)

    def apply(self, scenes: Scenes, draws: Arrays, context: Context) -> Scenes:
        return resized_by_short_side(self.type, scenes, draws, self.max_size, self.rule)

    def rescaled(self, factor: float) -> dict[str, Any]:
        return warps.scaled_sides(self, factor, "short", "max_size", "choices")


@register("resize_long")
class ResizeLong(GeometricStep, frozen=True, kw_only=True):
    """Resize so that the longer side has a given length, keeping the aspect ratio."""

    long: Annotated[
        SideRange, param("Length of the longer side in px, or a range to pick it from.")
    ] = 640
    by_factor: Annotated[
        bool, param("Scale both axes by exactly the same factor, as PaddleSeg does.")
    ] = False
    rounding: Annotated[
        Literal["nearest", "up"], param("How the shorter side is rounded. The YOLOs round up.")
    ] = "nearest"

    def __post_init__(self) -> None:
        if self.by_factor and self.rounding == "up":
            raise ValueError("with `by_factor`, `rounding` must be nearest")
        warps.require_ascending(long=self.long)

    def draw(self, scenes: Scenes, context: Context) -> Arrays:
        long = warps.round_half_up(context.dice.uniform("long", *_bounds(self.long)))
        return {"long": long.astype(np.int64)}

    def warp(self, scenes: Scenes, draws: Arrays) -> Warp:
        factor = (draws["long"] / scenes.size.max(axis=1))[:, None]
        rounded = np.rint if self.rounding == "nearest" else np.ceil
        size = np.minimum(rounded(scenes.size * factor), draws["long"][:, None])
        stretch = warps.resizing(self.type, scenes, size, draws)
        if not self.by_factor:
            return stretch
        factors = np.where(size > 0, factor, 1 / scenes.size)  # OpenCV refuses an empty result
        return replace(stretch, matrix=affine.scaling(factors), method="factor")

    def rescaled(self, factor: float) -> dict[str, Any]:
        return warps.scaled_sides(self, factor, "long")


@register("rescale")
class Rescale(GeometricStep, frozen=True, kw_only=True):
    """Resize by a random factor (PaddleSeg's step scaling)."""

    scale: Annotated[tuple[_Factor, _Factor], param("Smallest and largest scale factor.")] = (
        0.5,
        2,
    )
    step: Annotated[float, param("Spacing of the possible factors; 0 allows any value.", 0, 4)] = (
        0.25
    )

    rounding: Annotated[
        Literal["nearest", "down"], param("How the size is rounded. Albumentations rounds down.")
    ] = "nearest"

    def __post_init__(self) -> None:
        warps.require_ascending(scale=self.scale)

    def draw(self, scenes: Scenes, context: Context) -> Arrays:
        low, high = self.scale
        if self.step < 1e-6:
            return {"scale": context.dice.uniform("scale", low, high)}
        gaps = int((high - low) / self.step + 1) - 1
        return {
            "scale": low + (high - low) * context.dice.integers("scale", 0, gaps) / max(gaps, 1)
        }

    def warp(self, scenes: Scenes, draws: Arrays) -> Warp:
        rounded = warps.round_half_up if self.rounding == "nearest" else np.floor
        return warps.resizing(
            self.type, scenes, rounded(scenes.size * draws["scale"][:, None]), draws
        )


@register("fit")
class Fit(GeometricStep, frozen=True, kw_only=True):
    """Resize to fit a rectangle with the aspect ratio kept, and then by a random factor."""

    width: Annotated[Side, param("Width of the rectangle, in px.")] = 640
    height: Annotated[Side, param("Height of the rectangle, in px.")] = 640
    scale: Annotated[
        tuple[_Factor, _Factor], param("Smallest and largest factor, as in `ScaleJitter`.")
    ] = (1, 1)
    rounding: Annotated[
        Literal["nearest", "down"],
        param("How the size is rounded. Albumentations takes the nearest."),
    ] = "down"

    def __post_init__(self) -> None:
        warps.require_ascending(scale=self.scale)

    def draw(self, scenes: Scenes, context: Context) -> Arrays:
        return {"scale": context.dice.uniform("scale", *self.scale)}

    def warp(self, scenes: Scenes, draws: Arrays) -> Warp:
        factor = ((self.width, self.height) / scenes.size).min(axis=1) * draws["scale"]
        rounded = np.rint if self.rounding == "nearest" else np.floor
        return warps.resizing(self.type, scenes, rounded(scenes.size * factor[:, None]), draws)

    def rescaled(self, factor: float) -> dict[str, Any]:
        return warps.scaled_sides(self, factor, "width", "height")


@register("letterbox")
class Letterbox(GeometricStep, frozen=True, kw_only=True):
    """Resize the image to fit a square, centre it and pad the rest."""

    size: Annotated[Side, param("Side of the square output, in px.")] = 640
    jitter: Annotated[
        float, param("First stretch width and height at random, each by up to this share.", 0, 0.9)
    ] = 0
    fill: warps.Fill = warps.BLACK
    whole_pixels: Annotated[
        bool,
        param("Round size and position down to whole pixels. Off keeps the exact aspect ratio."),
    ] = True
    unrounded_boxes: Annotated[
        bool, quirk("D1", "Scale boxes by the factor from before truncation.", "mindspore")
    ] = False

    treats_objects_alone: ClassVar[bool] = True

    def draw(self, scenes: Scenes, context: Context) -> Arrays:
        low, high = 1 - self.jitter, 1 + self.jitter
        return {name: context.dice.uniform(name, low, high) for name in ("scale_w", "scale_h")}

    def apply(self, scenes: Scenes, draws: Arrays, context: Context) -> Scenes:
        stretch = np.stack([draws["scale_w"], draws["scale_h"]], axis=1)
        factor = (self.size / (scenes.size * stretch)).min(axis=1, keepdims=True)
        content = factor * (scenes.size * stretch)
        square = warps.same_size(scenes, self.size, self.size)
        if not self.whole_pixels:
            matrix = affine.scaling(factor * stretch, (self.size - content) / 2)
            return scenes.warped(Warp(self.type, matrix, square, fill=self.fill))

        content = np.trunc(content if self.unrounded_boxes else content + 1e-6)
        shrink = warps.resizing(self.type, scenes, content, draws)
        if self.unrounded_boxes:
            shrink = replace(shrink, matrix=affine.scaling(factor * stretch), pixels=shrink.matrix)
            slivers = np.flatnonzero(content.min(axis=1) == 0)
            scenes = scenes.failing(slivers, f"{self.type}: a side is truncated to 0 px (D1)")
        corner = (self.size - shrink.size) // 2
        return scenes.warped(shrink).warped(warps.padding(self.type, corner, square, self.fill))

    def size_after(self, size: warps.FixedSize) -> warps.FixedSize:
        return self.size, self.size

    def rescaled(self, factor: float) -> dict[str, Any]:
        return warps.scaled_sides(self, factor, "size")


def resized_by_short_side(
    step: str, scenes: Scenes, draws: Arrays, max_size: int, rule: Rule | LibraryRule
) -> Scenes:
    short, limit = draws["short"], max_size if max_size > 0 else np.inf
    if rule in ("tensorpack", "tensorpack-text"):
        size = _tensorpack_size(scenes.size, short, limit)
        size = np.ceil(size / 32) * 32 if rule == "tensorpack-text" else size
        return scenes.warped(warps.resizing(step, scenes, size, draws))

    if rule in get_args(LibraryRule):
        size = _library_size(scenes.size, short, limit, rule)
        return scenes.warped(warps.resizing(step, scenes, size, draws))

    factor, longer = short / scenes.size.min(axis=1), scenes.size.max(axis=1)
    if rule == "torchvision":
        size = np.floor(scenes.size * np.minimum(factor, limit / longer)[:, None])
        return scenes.warped(warps.resizing(step, scenes, size, draws))

    factor = np.where(np.rint(factor * longer) > limit, limit / longer, factor)[:, None]
    warp = warps.resizing(step, scenes, np.rint(scenes.size * factor), draws)
    if rule == "paddlers":
        return scenes.warped(warp).boxes_clipped()
    alike = affine.scaling(np.repeat(factor, 2, axis=1))
    return scenes.warped(
        _InclusiveResize(step, alike, warp.size, warp.matrix, "resize", warp.interpolation)
    )


class _InclusiveResize(Warp):
    """mx-rcnn scales a box's first and last pixel indices, in float32."""

    def apply(self, objects: Objects) -> Objects:
        factor = self.matrix[objects.scene, :1, 0].astype(np.float32)
        indices = (objects.boxes - _LAST_PIXEL).astype(np.float32)
        return replace(super().apply(objects), boxes=indices * factor + _LAST_PIXEL)

    def box_error(self, position: int) -> Floats:
        error: Floats = _LAST_PIXEL * (1 - self.matrix[position, 0, 0])
        return error


def _tensorpack_size(size: Ints, short: Ints, limit: float) -> Floats:
    shorter = size.min(axis=1, keepdims=True)
    new = np.where(size == shorter, short[:, None], short[:, None] / shorter * size)
    longer = new.max(axis=1, keepdims=True)
    return warps.round_half_up(new * np.where(longer > limit, limit / longer, 1))


def _library_size(size: Ints, short: Ints, limit: float, rule: str) -> Floats:
    """(S, 2) px: `size` with its shorter side at `short` (S,), unless the longer passes `limit`."""
    shorter, longer = size.min(axis=1), size.max(axis=1)
    unlimited = short * longer / shorter
    if rule == "albumentations":
        scaled: Floats = np.rint(size * np.minimum(short / shorter, limit / longer)[:, None])
        return scaled
    if rule == "torchvision-resize":
        new_long = np.minimum(np.floor(unlimited), limit)
        new_short = np.floor(new_long * short / np.floor(unlimited))
    else:
        exact = np.where(unlimited > limit, limit * shorter / longer, short)
        new_short = np.rint(exact)
        new_long = (exact if rule in ("transformers", "yolos") else new_short) * longer / shorter
        new_long = np.rint(new_long) if rule == "rf-detr" else np.floor(new_long)
        keeps_size = new_short == shorter
        if rule == "yolos":  # it works out an upright image's height even so
            keeps_size &= size[:, 0] == longer
        new_long = np.where(keeps_size, longer, new_long)
    resized: Floats = np.where(size == shorter[:, None], new_short[:, None], new_long[:, None])
    return np.maximum(resized // _PATCH, 1) * _PATCH if rule == "yolos" else resized


def _pick(name: str, choices: tuple[int, ...], context: Context) -> Ints:
    return np.array(choices)[context.dice.integers(name, 0, len(choices) - 1)]


def _bounds(side: int | tuple[int, ...]) -> tuple[int, int]:
    return (side, side) if isinstance(side, int) else (side[0], side[1])

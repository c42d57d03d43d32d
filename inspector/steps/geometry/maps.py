"""The affine and perspective maps of albumentations and torchvision, with a range for each part."""

from dataclasses import replace
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta

from inspector.components.component import MAX_SIDE, Share, param
from inspector.components.context import Context
from inspector.components.registry import register
from inspector.components.step import GeometricStep
from inspector.steps import warps
from inspector.steps.geometry.borders import BorderStep
from inspector.structures import affine, boxes
from inspector.structures.arrays import Arrays, Floats, Ints
from inspector.structures.dice import Dice
from inspector.structures.objects import Objects
from inspector.structures.scenes import Scenes
from inspector.structures.warp import Warp

_Angle = Annotated[float, Meta(ge=-360, le=360)]
_Shear = Annotated[float, Meta(ge=-89, le=89)]
_Factor = Annotated[float, Meta(ge=0.01, le=16)]
_Shift = Annotated[float, Meta(ge=-1, le=1)]
_Pixels = Annotated[int, Meta(ge=-MAX_SIDE, le=MAX_SIDE)]
_MOST_INSET = 0.32  # of a side; albumentations wraps a corner's move round at this
_NOISE = 1e-6  # px; keeps an exact quarter turn from growing the canvas by one


@register("random_affine")
class RandomAffine(BorderStep, frozen=True, kw_only=True):
    """Scale, rotate, shear and shift about the centre, each within its own range.

    Unlike `affine`, it drops only the objects that leave the picture.
    """

    p: warps.Chance = 1
    angle: Annotated[
        tuple[_Angle, _Angle], param("Range of the turn, in degrees anticlockwise.")
    ] = (0, 0)
    scale: Annotated[tuple[_Factor, _Factor], param("Range of the scale factor.")] = (1, 1)
    scale_y: Annotated[
        tuple[_Factor, _Factor] | None,
        param("The height's own range. Empty keeps the aspect ratio."),
    ] = None
    balanced: Annotated[bool, param("Shrink as often as enlarge, whatever the range.")] = False
    shift_x: Annotated[
        tuple[_Shift, _Shift], param("Range of the shift, as a share of the width.")
    ] = (0, 0)
    shift_y: Annotated[tuple[_Shift, _Shift], param("The same, as a share of the height.")] = (0, 0)
    shift_px: Annotated[
        tuple[_Pixels, _Pixels, _Pixels, _Pixels] | None,
        param("Ranges in px along x and then y, in place of those two."),
    ] = None
    shear_x: Annotated[tuple[_Shear, _Shear], param("Range of the shear along x, in degrees.")] = (
        0,
        0,
    )
    shear_y: Annotated[tuple[_Shear, _Shear], param("The same along y.")] = (0, 0)
    canvas: Annotated[
        Literal["same", "grow", "squeeze", "inside"],
        param(
            "Keep the size and cut, grow to hold the image, squeeze it into the old size, or keep"
            " the largest rectangle inside the turned image."
        ),
    ] = "same"
    boxes: Annotated[
        Literal["corners", "ellipse"],
        param("Fit the new box to the old box's corners (loose), or to the ellipse inside it."),
    ] = "corners"
    rule: Annotated[
        Literal["albumentations", "torchvision"],
        param("Whose rounding to follow, and order: torchvision shears before it turns."),
    ] = "albumentations"
    fill: warps.Fill = warps.BLACK

    def __post_init__(self) -> None:
        names = "angle", "scale", "scale_y", "shift_x", "shift_y", "shear_x", "shear_y"
        warps.require_ascending(**{name: getattr(self, name) for name in names})

    def draw(self, scenes: Scenes, context: Context) -> Arrays:
        dice = context.dice

        def pair(name: str, x: tuple[float, float], y: tuple[float, float]) -> Floats:
            return np.column_stack([dice.uniform(f"{name} x", *x), dice.uniform(f"{name} y", *y)])

        along_x = self._factor(dice, "scale x", self.scale)
        along_y = self._factor(dice, "scale y", self.scale_y) if self.scale_y else along_x
        rounded = np.rint if self.rule == "torchvision" else np.trunc
        shift = rounded(pair("shift", self.shift_x, self.shift_y) * scenes.size).astype(np.int64)
        if self.shift_px:
            shift = dice.integers("shift", self.shift_px[::2], self.shift_px[1::2], count=2)
        return {
            "applied": dice.chance("applied", self.p),
            "angle": dice.uniform("angle", *self.angle),
            "scale": np.column_stack([along_x, along_y]),
            "shear": pair("shear", self.shear_x, self.shear_y),
            "shift": shift,
        }

    def warp(self, scenes: Scenes, draws: Arrays) -> Warp:
        size, linear = scenes.size, self._linear(draws)
        matrix = affine.about(linear, size / 2, size / 2 + draws["shift"])
        if self.canvas == "squeeze":
            extent = np.maximum(np.abs(linear) @ size[..., None] + _NOISE, 1) // 1
            matrix = affine.about(linear * size[..., None] / extent, size / 2, size / 2)
        elif self.canvas == "grow":
            matrix, size = self._grown(matrix, size)
        elif self.canvas == "inside":
            window = _largest_inside(size, draws["angle"])
            matrix = affine.compose(affine.translation(-window[:, :2]), matrix)
            size = np.maximum(window[:, 2:] - window[:, :2], 1)
        kind = _EllipseWarp if self.boxes == "ellipse" else Warp
        warp = kind(self.type, matrix, size, fill=self.fill, crops=True)
        return warp.only_for(draws["applied"], scenes.size)

    def size_after(self, size: warps.FixedSize) -> warps.FixedSize:
        return None if self.canvas in ("grow", "inside") else size

    def _factor(self, dice: Dice, name: str, bounds: tuple[float, float]) -> Floats:
        low, high = bounds
        if self.balanced and low < 1 < high:
            end: Floats = np.where(dice.chance(f"{name} up", 0.5), high, low)
            return dice.uniform(name, 1, end)
        return dice.uniform(name, low, high)

    def _linear(self, draws: Arrays) -> Floats:
        """(S, 2, 2) the scale, turn and shear."""
        slopes, turn = -np.tan(np.radians(draws["shear"])), affine.turn(draws["angle"])
        shear, scale = np.ones_like(turn), draws["scale"][:, None, :]
        shear[:, 0, 1], shear[:, 1, 0] = slopes.T
        if self.rule == "torchvision":  # it shears along x and then along y
            shear[:, 1, 1] += slopes.prod(axis=1)
        second, first = (turn, shear) if self.rule == "torchvision" else (shear, turn)
        linear: Floats = (second[..., None] * first[:, None]).sum(axis=2) * scale
        return linear

    def _grown(self, matrix: Floats, size: Ints) -> tuple[Floats, Ints]:
        """The maps onto canvases that hold the whole images, and those canvases' sizes."""
        last = int(self.rule == "albumentations")  # which counts the last pixel too
        extent = affine.move_boxes(matrix, boxes.of_size(size))
        start = np.floor(extent[:, :2] + _NOISE) if last else extent[:, :2]
        if last:  # it sizes the canvas by the map for pixels, whose pivot is half a pixel off
            extent += np.tile(matrix[..., :2].sum(axis=2) - 1, 2) / 2
        low, high = np.floor(extent[:, :2] + _NOISE), np.ceil(extent[:, 2:] - _NOISE)
        grown = np.maximum(high - low + last, 1).astype(np.int64)
        return affine.compose(affine.translation(-start), matrix), grown


def _largest_inside(size: Ints, degrees: Floats) -> Ints:
    """(S, 4) px: the largest upright window within images of `size` (S, 2) that are turned."""
    sin, cos = (np.abs(wave(np.radians(degrees)))[:, None] for wave in (np.sin, np.cos))
    short, long = size.min(axis=1, keepdims=True), size.max(axis=1, keepdims=True)
    # The window's corners touch all four edges, unless the image is too narrow for that.
    is_narrow = (short <= 2 * sin * cos * long) | (np.abs(sin - cos) < _NOISE)
    with np.errstate(divide="ignore", invalid="ignore"):
        narrow = (
            short / 2 / np.where(size[:, :1] == long, np.hstack([sin, cos]), np.hstack([cos, sin]))
        )
        wide = (size * cos - size[:, ::-1] * sin) / (cos**2 - sin**2)
    window = boxes.from_centers(size / 2, np.where(is_narrow, narrow, wide))
    return boxes.clip(window, size).astype(np.int64)


class _EllipseWarp(Warp):
    """Gives each box the extent of the ellipse that was inside it."""

    def apply(self, objects: Objects) -> Objects:
        moved = super().apply(objects)
        axes = self.matrix[objects.scene, :, :2] * boxes.sides(objects.boxes)[:, None]
        tight = boxes.from_centers(boxes.centers(moved.boxes), np.hypot(axes[..., 0], axes[..., 1]))
        return replace(moved, boxes=tight)


@register("perspective_crop")
class PerspectiveCrop(GeometricStep, frozen=True, kw_only=True):
    """Stretch a random quadrilateral over the canvas (albumentations' `Perspective`)."""

    p: warps.Chance = 0.5
    spread: Annotated[
        tuple[Share, Share],
        param("Range of the standard deviation of a corner's move, as a share of the side."),
    ] = (0.05, 0.1)
    keep_size: Annotated[bool, param("Resize the result to the image's size.")] = True
    whole: Annotated[bool, param("Grow the canvas to hold the whole stretched image.")] = False

    def __post_init__(self) -> None:
        warps.require_ascending(spread=self.spread)

    def draw(self, scenes: Scenes, context: Context) -> Arrays:
        dice = context.dice
        inset = np.abs(dice.normal("inset", 8) * dice.uniform("spread", *self.spread)[:, None])
        return {
            "applied": dice.chance("applied", self.p),
            "inset": inset.reshape(-1, 4, 2) % _MOST_INSET,
        }

    def warp(self, scenes: Scenes, draws: Arrays) -> Warp:
        size = scenes.size
        corners = boxes.corners(boxes.of_size(size))
        corners += (size[:, None] - 2 * corners) * draws["inset"]
        matrix = affine.invert(affine.perspective(size, corners))
        # The library keeps only as much of the stretched picture as the longer edges measure.
        edges = np.linalg.norm(corners - np.roll(corners, -1, axis=1), axis=2)
        shown = np.maximum(np.maximum(edges[:, :2], edges[:, 2:]), 2).astype(np.int64)
        if self.whole:
            outline = affine.move_rings(matrix, boxes.corners(boxes.of_size(size)))
            outline = np.rint(outline - outline.min(axis=1, keepdims=True))
            matrix, shown = affine.perspective(size, outline), outline.max(axis=1).astype(np.int64)
        if self.keep_size:
            matrix, shown = affine.compose(affine.scaling(size / shown), matrix), size
        return Warp(self.type, matrix, shown, crops=True).only_for(draws["applied"], size)

    def size_after(self, size: warps.FixedSize) -> warps.FixedSize:
        return size if self.keep_size else None

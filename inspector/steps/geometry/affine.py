"""Steps that rotate or shear the image, or see it at a slant."""

from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta

from inspector.components.component import Side, param, quirk
from inspector.components.context import Context
from inspector.components.registry import register
from inspector.components.step import GeometricStep
from inspector.steps import warps
from inspector.structures import affine, boxes
from inspector.structures.arrays import Arrays, Bools, Floats
from inspector.structures.objects import EVERYWHERE
from inspector.structures.polygons import ShapeKind
from inspector.structures.scenes import Scenes
from inspector.structures.warp import Warp

MaxAngle = Annotated[float, param("Largest rotation in either direction, in degrees.", 0, 180)]
_Factor = Annotated[float, Meta(ge=0.01, le=8)]


@register("rotate")
class Rotate(GeometricStep, frozen=True, kw_only=True):
    """Rotate by a random angle. The output grows to hold the whole image."""

    max_angle: MaxAngle = 10
    p: warps.Chance = 1
    fill: warps.Fill = warps.BLACK
    boxes: warps.BoxSource = "corners"
    pivot: Annotated[
        Literal["center", "tensorpack", "lanenet"],
        param("Rotate about the true centre, or about a library's, which is up to a pixel off."),
    ] = "center"
    swapped_fill: Annotated[
        bool, quirk("T2", "Swap red and blue in the fill.", "tensorpack-text")
    ] = False

    @property
    def needs_outlines(self) -> bool:
        return self.boxes == "polygon"

    def draw(self, scenes: Scenes, context: Context) -> Arrays:
        angle = context.dice.uniform("angle", -self.max_angle, self.max_angle)
        applied = context.dice.chance("applied", self.p) & (self.max_angle > 0)
        return {"applied": applied, "angle": np.where(applied, angle, 0.0)}

    def warp(self, scenes: Scenes, draws: Arrays) -> Warp:
        old, linear = scenes.size, affine.turn(draws["angle"])
        cos, sin = np.abs(linear[:, 0, :1]), np.abs(linear[:, 0, 1:])
        new = np.maximum(old[:, ::-1] * sin + old * cos, 1).astype(np.int64)
        pixels = labels = affine.about(linear, old / 2, new / 2)
        if self.pivot == "tensorpack":  # labels get the matrix that was meant for pixel indices
            labels = affine.about(linear, old / 2 - 0.5, new / 2 - 0.5)
        elif self.pivot == "lanenet":
            off_center = affine.about(linear, old // 2 + 0.5, new / 2 + 0.5)
            pixels = labels = np.where(draws["applied"][:, None, None], off_center, labels)
        red, green, blue, *alpha = self.fill
        fill = (blue, green, red, *alpha) if self.swapped_fill else self.fill
        return Warp(self.type, labels, new, pixels=pixels, fill=fill)

    def apply(self, scenes: Scenes, draws: Arrays, context: Context) -> Scenes:
        scenes = super().apply(scenes, draws, context)
        return scenes.with_objects(scenes.objects.refitted()) if self.needs_outlines else scenes


@register("affine")
class Affine(GeometricStep, frozen=True, kw_only=True):
    """Randomly scale, rotate, shear and shift, then drop boxes of which too little is left.

    The defaults and the drop rule are those of YOLOv5 and YOLOv8.
    """

    size: Annotated[
        Side | None, param("Side of the square output, in px. Empty keeps the image's size.")
    ] = None
    scale: Annotated[float, param("Scale range: 0.5 scales by 0.5 to 1.5.", 0, 1)] = 0.5
    scale_range: Annotated[
        tuple[_Factor, _Factor] | None, param("Smallest and largest factor, in place of `scale`.")
    ] = None
    shift: Annotated[float, param("Largest shift, as a share of the output's side.", 0, 1)] = 0.1
    shear: Annotated[float, param("Largest shear along each axis, in degrees.", 0, 89)] = 0
    max_angle: MaxAngle = 0
    perspective: Annotated[
        float,
        param("First divide by 1 + a·x + b·y about the centre, with a and b up to this.", 0, 0.01),
    ] = 0
    fill: warps.Fill = (114, 114, 114)
    boxes: warps.BoxSource = "corners"
    min_side: Annotated[
        float, param("Drop a box whose width or height is this or less, in px.", 0, 64)
    ] = 2
    max_aspect: Annotated[
        float, param("Drop a box whose aspect ratio is this or more.", 1, 1000)
    ] = 100
    min_visible: Annotated[
        float, param("Drop a box with this share of its area in view, or less.", 0, 1)
    ] = 0.1
    min_visible_polygon: Annotated[
        float, param("Replaces `min_visible` for a box that is fitted to its polygon.", 0, 1)
    ] = 0.01

    def __post_init__(self) -> None:
        warps.require_ascending(scale_range=self.scale_range or 0)

    @property
    def needs_outlines(self) -> bool:
        return self.boxes == "polygon"

    def draw(self, scenes: Scenes, context: Context) -> Arrays:
        dice, most = context.dice, self.perspective
        slant = {"slant": dice.uniform("slant", -most, most, count=2)} if most else {}
        return slant | {
            "scale": dice.uniform("scale", *self.scale_range or (1 - self.scale, 1 + self.scale)),
            "angle": dice.uniform("angle", -self.max_angle, self.max_angle),
            "shear": dice.uniform("shear", -self.shear, self.shear, count=2),
            "shift": dice.uniform("shift", -self.shift, self.shift, count=2),
        }

    def warp(self, scenes: Scenes, draws: Arrays) -> Warp:
        size = warps.same_size(scenes, self.size, self.size) if self.size else scenes.size
        turned = affine.turn(draws["angle"]) * draws["scale"][:, None, None]
        sheared = turned + np.tan(np.radians(draws["shear"]))[:, :, None] * turned[:, ::-1]
        matrix = affine.about(sheared, scenes.size / 2, size * (0.5 + draws["shift"]))
        if self.perspective:
            slanted = affine.square(affine.identity(len(scenes)))
            slanted[:, 2, :2] = draws["slant"]
            middle = affine.translation(scenes.size / 2)
            slanted = affine.compose(middle, affine.compose(slanted, affine.invert(middle)))
            matrix = affine.compose(matrix, slanted)
        return Warp(self.type, matrix, size, fill=self.fill, crops=True)

    def apply(self, scenes: Scenes, draws: Arrays, context: Context) -> Scenes:
        uncut = boxes.areas(scenes.objects.boxes) * draws["scale"][scenes.objects.scene] ** 2
        scenes = super().apply(scenes, draws, context)
        objects = scenes.objects.refitted() if self.needs_outlines else scenes.objects
        from_polygon = objects.is_polygon & self.needs_outlines | (
            objects.kinds == ShapeKind.ROTATED
        )
        least = uncut * np.where(from_polygon, self.min_visible_polygon, self.min_visible)
        cut = objects.visible < 1
        thin, long = self._misshapen(boxes.sides(objects.boxes))
        # A sliver that a crop has left of a sound box is no fault of the box.
        sliver = (thin | long) & cut & objects.kept
        whole = boxes.sides(context.source.boxes[objects.row[sliver]]) * objects.zoom[sliver, None]
        sliver[sliver] = ~np.logical_or(*self._misshapen(whole))
        for why, unwanted, cropped in (
            ("the crop leaves only a sliver of it", sliver, True),
            (f"a side is {self.min_side:g} px or less", thin, False),
            (f"one side is {self.max_aspect:g} or more times the other", long, False),
            ("too little of its area is left in view", boxes.areas(objects.boxes) <= least, cut),
        ):
            objects = objects.drop(unwanted, self.reason(why), cropped)
        return scenes.with_objects(objects)

    def size_after(self, size: warps.FixedSize) -> warps.FixedSize:
        return (self.size, self.size) if self.size else size

    def _misshapen(self, sides: Floats) -> tuple[Bools, Bools]:
        """Which boxes, of `sides` (N, 2) px, are too thin, and which too long for their width."""
        shorter, longer = np.minimum(*sides.T), np.maximum(*sides.T)
        return shorter <= self.min_side, longer >= self.max_aspect * shorter

    def rescaled(self, factor: float) -> dict[str, Any]:
        return warps.scaled_sides(self, factor, "size")


@register("perspective")
class Perspective(GeometricStep, frozen=True, kw_only=True):
    """Apply a random perspective warp, which moves each corner of the image inwards."""

    distortion: Annotated[
        float,
        param("Largest move of a corner, as a share of half the width and height.", 0, 0.5),
    ] = 0.15
    p: warps.Chance = 1
    fill: warps.Fill = warps.BLACK
    boxes: warps.BoxSource = "corners"

    @property
    def needs_outlines(self) -> bool:
        return self.boxes == "polygon"

    def draw(self, scenes: Scenes, context: Context) -> Arrays:
        applied = context.dice.chance("applied", self.p) & (self.distortion > 0)
        inset = context.dice.uniform("inset", 0, self.distortion, count=8).reshape(-1, 4, 2)
        return {"applied": applied, "inset": inset}

    def warp(self, scenes: Scenes, draws: Arrays) -> Warp:
        corners = boxes.corners(boxes.of_size(scenes.size))
        corners += (scenes.size[:, None] / 2 - corners) * draws["inset"]
        slanted = affine.perspective(scenes.size, corners)
        matrix = np.where(draws["applied"][:, None, None], slanted, np.eye(3))
        return Warp(self.type, matrix, scenes.size, fill=self.fill)

    def apply(self, scenes: Scenes, draws: Arrays, context: Context) -> Scenes:
        # Past the edge lies the horizon, near which an overhanging label would grow without end.
        image = np.where(draws["applied"][:, None], boxes.of_size(scenes.size), EVERYWHERE)
        scenes = super().apply(scenes.with_objects(scenes.objects.clipped(image)), draws, context)
        return scenes.with_objects(scenes.objects.refitted()) if self.needs_outlines else scenes

    def size_after(self, size: warps.FixedSize) -> warps.FixedSize:
        return size

"""Steps that make one image of several. The others first go through all earlier steps."""

from dataclasses import replace
from typing import Annotated, Any, ClassVar, Literal

import numpy as np

from inspector.components.component import MAX_SIDE, Side, param
from inspector.components.context import Context
from inspector.components.epoch_order import NEAR
from inspector.components.registry import register
from inspector.components.step import GeometricStep
from inspector.steps import warps
from inspector.steps.geometry.resize import MaxSize, resized_by_short_side
from inspector.structures.arrays import Arrays, Bools, Floats, Ints
from inspector.structures.dice import Keys
from inspector.structures.objects import EVERYWHERE
from inspector.structures.scenes import Composite, Layer, Scenes

# Partners lie a multiple of this many places back, so that 2, 4 or 8 ranks find them their own.
_RANKS = 8


@register("mosaic")
class Mosaic(GeometricStep, frozen=True, kw_only=True):
    """Join the image and three random training images in a 2 × 2 mosaic, around a random point.

    Put `resize_long` before it and `affine` after it, as YOLOv5 and YOLOv8 do.
    """

    size: Annotated[
        int,
        param(
            "The network's input size, in px. The mosaic is twice as wide and high.",
            16,
            MAX_SIDE // 2,
        ),
    ] = 640
    p: warps.Chance = 1
    fill: warps.Fill = (114, 114, 114)
    own_quadrant: Annotated[
        Literal["random", "top-left"],
        param("Where the sample's own image goes: anywhere in YOLOv5, top left in YOLOv8."),
    ] = "random"
    clip_to: Annotated[
        Literal["image", "canvas"],
        param("What a box that overhangs its image is clipped to. The YOLOs use the canvas."),
    ] = "image"
    partners: Annotated[
        Literal["any", "recent"],
        param(
            "Take the other three from all images, or from those that came just before in the"
            " epoch's order, as Ultralytics does. A loader still has those, and is much faster."
        ),
    ] = "any"

    pictures: ClassVar[int] = 4

    @property
    def draws_by_epoch(self) -> bool:
        return self.partners == "recent"

    def draw(self, scenes: Scenes, context: Context) -> Arrays:
        dice = context.dice
        if self.partners == "recent" and len(context.partners) > NEAR:
            places = (dice.bits("others", NEAR // _RANKS - 1).argsort(axis=1)[:, :3] + 1) * _RANKS
            others = context.epoch_order.before(context.epoch, scenes.index, places)
        else:
            others = any_images(context, count=3)
        return {
            "applied": dice.chance("applied", self.p),
            "center": dice.integers("center", self.size // 2, 3 * self.size // 2, count=2),
            "quadrant": dice.integers("quadrant", 0, 3 if self.own_quadrant == "random" else 0),
            "others": others,
        }

    def apply(self, scenes: Scenes, draws: Arrays, context: Context) -> Scenes:
        applied, keys = draws["applied"], context.dice.bits("keys", count=3)
        parts: list[tuple[Scenes, Ints]] = [(scenes, np.arange(len(scenes)))]
        parts += [borrowed(context, applied, draws["others"][:, n], keys[:, n]) for n in range(3)]
        layers = tuple(
            self._placed(part, position, draws, turn) for turn, (part, position) in enumerate(parts)
        )
        size = np.where(applied[:, None], 2 * self.size, scenes.size)
        return Scenes.assembled(Composite(layers, size, self.fill))

    def size_after(self, size: warps.FixedSize) -> warps.FixedSize:
        return (2 * self.size, 2 * self.size) if self.p == 1 else None

    def rescaled(self, factor: float) -> dict[str, Any]:
        return warps.scaled_sides(self, factor, "size")

    def _placed(self, part: Scenes, position: Ints, draws: Arrays, turn: int) -> Layer:
        """Put a corner of each image on the centre, and cut what falls off the canvas."""
        present = position >= 0
        center, applied = draws["center"][present], draws["applied"][present, None]
        quadrant = (draws["quadrant"][present] + turn) % 4
        after_center = np.stack([quadrant % 2, quadrant // 2], axis=1).astype(bool)
        start = np.where(applied, np.where(after_center, center, center - part.size), 0)
        end = np.where(applied, np.minimum(start + part.size, 2 * self.size), part.size)
        corner = np.zeros((len(position), 2), np.int64)
        corner[present] = shown = np.maximum(start, 0)
        window = warps.windowing(self.type, shown - start, end - shown)
        bounds = np.hstack([np.zeros_like(end), end - shown])
        if self.clip_to == "canvas":
            bounds = np.hstack([-shown, 2 * self.size - shown])
        return Layer(part.warped(window, np.where(applied, bounds, EVERYWHERE)), position, corner)


@register("grid_mosaic")
class GridMosaic(GeometricStep, frozen=True, kw_only=True):
    """Join the image and three random training images in 2 × 2 equal cells, as DEIM does.

    Each is resized and put in the top left of its cell, which is as large as the largest of them.
    """

    short: Annotated[Side, param("The shorter side of each of the four images, in px.")] = 320
    max_size: MaxSize = 0
    p: warps.Chance = 1

    pictures: ClassVar[int] = 4

    def draw(self, scenes: Scenes, context: Context) -> Arrays:
        return {"applied": context.dice.chance("applied", self.p), "others": any_images(context, 3)}

    def apply(self, scenes: Scenes, draws: Arrays, context: Context) -> Scenes:
        applied, keys = draws["applied"], context.dice.bits("keys", count=3)
        others = [borrowed(context, applied, draws["others"][:, n], keys[:, n]) for n in range(3)]
        first = scenes.updated(applied, self._resized(scenes))
        parts = [(self._resized(part), position) for part, position in others]
        cell = first.size.copy()
        cell[applied] = np.max([cell[applied], *(part.size for part, _ in parts)], axis=0)
        places = (1, 0), (0, 1), (1, 1)
        layers = (
            Layer(first, np.arange(len(scenes)), np.zeros_like(cell)),
            *(Layer(*part, cell * place) for part, place in zip(parts, places, strict=True)),
        )
        return Scenes.assembled(Composite(layers, cell * (1 + applied[:, None]), warps.BLACK))

    def rescaled(self, factor: float) -> dict[str, Any]:
        return warps.scaled_sides(self, factor, "short", "max_size")

    def _resized(self, scenes: Scenes) -> Scenes:
        draws = {"short": np.full(len(scenes), self.short)}
        return resized_by_short_side(self.type, scenes, draws, self.max_size, "torchvision-resize")


@register("mixup")
class Mixup(GeometricStep, frozen=True, kw_only=True):
    """Blend the image with another random training image, and keep the objects of both."""

    p: warps.Chance = 0.15
    concentration: Annotated[
        int, param("The blend weight follows Beta(n, n): 1 is uniform; more is nearer ½.", 1, 64)
    ] = 32
    weigh_scores: Annotated[
        bool, param("Multiply each object's score by its image's blend weight.")
    ] = False

    pictures: ClassVar[int] = 2

    def draw(self, scenes: Scenes, context: Context) -> Arrays:
        # The median of 2n − 1 uniforms follows Beta(n, n).
        uniforms = context.dice.uniform("weight", count=2 * self.concentration - 1)
        applied = context.dice.chance("applied", self.p)
        weight = np.where(applied, np.sort(uniforms, axis=1)[:, self.concentration - 1], 1)
        return {"applied": applied, "weight": weight, "other": any_images(context, count=1)[:, 0]}

    def apply(self, scenes: Scenes, draws: Arrays, context: Context) -> Scenes:
        applied, weight = draws["applied"], draws["weight"]
        other, position = borrowed(context, applied, draws["other"], context.dice.bits("keys"))
        size = scenes.size.copy()
        size[applied] = np.maximum(size[applied], other.size)
        if self.weigh_scores:
            scenes, other = _weighed(scenes, weight), _weighed(other, 1 - weight[applied])
        top_left = np.zeros_like(size)
        layers = (
            Layer(scenes, np.arange(len(scenes)), top_left),
            Layer(other, position, top_left, opacity=1 - weight),
        )
        return Scenes.assembled(Composite(layers, size, warps.BLACK))


def any_images(context: Context, count: int) -> Ints:
    """(S, count) rows of images that are trained on. With none, no epoch holds a sample either."""
    usable = context.partners if len(context.partners) else np.arange(len(context.source.sizes))
    return usable[context.dice.integers("others", 0, len(usable) - 1, count)]


def borrowed(
    context: Context, wanted: Bools, indices: Ints, keys: Keys, without: str = ""
) -> tuple[Scenes, Ints]:
    """The scenes that are `wanted`, and each canvas's position among them, or −1."""
    position = np.where(wanted, np.cumsum(wanted) - 1, -1)
    return context.upstream(indices[wanted], keys[wanted], without), position


def _weighed(scenes: Scenes, weight: Floats) -> Scenes:
    objects = scenes.objects
    return scenes.with_objects(replace(objects, score=objects.score * weight[objects.scene]))

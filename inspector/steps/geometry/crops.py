"""Steps that crop the image, or zoom out to a larger canvas."""

from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta

from inspector.components.component import MAX_SIDE, Share, Side, param
from inspector.components.context import Context
from inspector.components.registry import register
from inspector.components.step import GeometricStep
from inspector.steps import warps
from inspector.structures import affine, boxes
from inspector.structures.arrays import Array, Arrays, Bools, Floats, Ints, reduce_runs
from inspector.structures.scenes import Scenes
from inspector.structures.warp import Warp

_Factor = Annotated[float, Meta(ge=0.05, le=8)]
_Offset = Annotated[int, Meta(ge=0, le=MAX_SIDE)]


@register("crop")
class Crop(GeometricStep, frozen=True, kw_only=True):
    """Take a random or fixed crop. An image that is too small is padded at the right and bottom."""

    width: Annotated[Side, param("Output width, in px.")] = 512
    height: Annotated[Side, param("Output height, in px.")] = 256
    fill: warps.Fill = warps.BLACK
    position: Annotated[
        Literal["random", "center", "torchvision-center", "corner"],
        param(
            "Where the crop lies: anywhere, in the centre, or at `corner`. The centre is rounded"
            " down, or by torchvision to even."
        ),
    ] = "random"
    corner: Annotated[
        tuple[_Offset, _Offset], param("Left and top in px, if `position` is corner.")
    ] = (0, 0)
    too_small: Annotated[
        Literal["pad", "fail"],
        param("Pad an image that is too small, or fail as albumentations and torchvision do."),
    ] = "pad"

    def draw(self, scenes: Scenes, context: Context) -> Arrays:
        if self.position != "random":
            return {}
        return {"corner": context.dice.integers("corner", 0, self._slack(scenes), count=2)}

    def warp(self, scenes: Scenes, draws: Arrays) -> Warp:
        rounded = np.floor if self.position == "center" else np.rint
        corner = draws["corner"] if draws else rounded(self._slack(scenes) / 2).astype(np.int64)
        if self.position == "corner":
            corner = warps.same_size(scenes, *self.corner)
        size = warps.same_size(scenes, self.width, self.height)
        return warps.windowing(self.type, corner, size, self.fill)

    def apply(self, scenes: Scenes, draws: Arrays, context: Context) -> Scenes:
        if self.too_small == "fail":
            width, height = self.least_size
            small = np.flatnonzero((scenes.size < (width, height)).any(axis=1))
            why = f"the image is smaller than the {width} × {height} px that the crop needs"
            scenes = scenes.failing(small, self.reason(why))
        return super().apply(scenes, draws, context)

    @property
    def least_size(self) -> tuple[int, int]:
        """The width and height of the smallest image that holds the whole crop."""
        left, top = self.corner if self.position == "corner" else (0, 0)
        return left + self.width, top + self.height

    def _slack(self, scenes: Scenes) -> Ints:
        slack: Ints = np.maximum(scenes.size - (self.width, self.height), 0)
        return slack

    def size_after(self, size: warps.FixedSize) -> warps.FixedSize:
        return self.width, self.height

    def rescaled(self, factor: float) -> dict[str, Any]:
        return warps.scaled_sides(self, factor, "width", "height")


@register("object_crop")
class ObjectCrop(GeometricStep, frozen=True, kw_only=True):
    """Crop around a random object, so that crops of sparse images are not mostly background."""

    width: Annotated[Side, param("Output width, in px.")] = 512
    height: Annotated[Side, param("Output height, in px.")] = 512
    jitter: Annotated[
        float, param("How far off centre the object may be; 1 is the crop's edge.", 0, 1)
    ] = 0.5
    fill: warps.Fill = warps.BLACK

    def draw(self, scenes: Scenes, context: Context) -> Arrays:
        objects, size = scenes.objects, np.array([self.width, self.height])
        eligible = np.flatnonzero(objects.kept & ~objects.ignored)
        bounds = np.searchsorted(eligible, scenes.offsets)
        occupied = np.diff(bounds) > 0
        chosen = eligible[context.dice.integers("object", bounds[:-1], bounds[1:] - 1)[occupied]]
        center = context.dice.uniform("center", 0, scenes.size, count=2)
        center[occupied] = boxes.centers(objects.boxes[chosen])
        center += context.dice.uniform("jitter", -self.jitter, self.jitter, count=2) * size / 2
        row = np.full(len(scenes), -1)
        row[occupied] = objects.row[chosen]
        corner = np.clip(np.rint(center - size / 2), 0, np.maximum(scenes.size - size, 0))
        return {"object": row, "corner": corner.astype(np.int64)}

    def warp(self, scenes: Scenes, draws: Arrays) -> Warp:
        size = warps.same_size(scenes, self.width, self.height)
        return warps.windowing(self.type, draws["corner"], size, self.fill)

    def size_after(self, size: warps.FixedSize) -> warps.FixedSize:
        return self.width, self.height


@register("zoom")
class Zoom(GeometricStep, frozen=True, kw_only=True):
    """Take a random crop and resize it back to the image's size, as PaddleSeg does."""

    min_area: Annotated[
        float, param("Smallest crop, as a share of the image's area; 0 turns the step off.", 0, 1)
    ] = 0.5
    min_ratio: Annotated[
        float, param("Smallest aspect ratio of the crop; 0 turns the step off.", 0, 1)
    ] = 0.33

    def draw(self, scenes: Scenes, context: Context) -> Arrays:
        if not (self.min_area and self.min_ratio):
            return {"corner": np.zeros_like(scenes.size), "size": scenes.size}
        dice, attempts = context.dice, 10
        area = scenes.size.prod(axis=1)[:, None] * dice.uniform("area", self.min_area, 1, attempts)
        ratio = dice.uniform("ratio", self.min_ratio, 1 / max(self.min_ratio, 1e-6), attempts)
        tried = np.sqrt(np.stack([area * ratio, area / ratio], axis=2)).astype(np.int64)
        tried = np.where(
            dice.uniform("swap", count=attempts)[..., None] < 0.5, tried[..., ::-1], tried
        )
        fits = ((tried > 0) & (tried < scenes.size[:, None])).all(axis=2)
        size = warps.first_fitting(fits, tried, otherwise=scenes.size)
        slack = np.maximum(scenes.size - size - 1, 0)
        return {"corner": dice.integers("corner", 0, slack, count=2), "size": size}

    def apply(self, scenes: Scenes, draws: Arrays, context: Context) -> Scenes:
        part = scenes.warped(warps.windowing(self.type, draws["corner"], draws["size"]))
        return part.warped(warps.resizing(self.type, part, scenes.size, draws))

    def size_after(self, size: warps.FixedSize) -> warps.FixedSize:
        return size


@register("zoom_out")
class ZoomOut(GeometricStep, frozen=True, kw_only=True):
    """Place the image at random on a larger canvas, which is how SSD makes small objects."""

    p: warps.Chance = 0.5
    max_ratio: Annotated[
        float, param("Largest canvas, as a multiple of the image's width and height.", 1, 8)
    ] = 4
    min_ratio: Annotated[float, param("Smallest canvas, in the same terms.", 1, 8)] = 1
    fill: warps.Fill = (124, 116, 104)

    def __post_init__(self) -> None:
        if self.min_ratio > self.max_ratio:
            raise ValueError("`min_ratio` must not exceed `max_ratio`")

    def draw(self, scenes: Scenes, context: Context) -> Arrays:
        dice = context.dice
        ratio = np.where(
            dice.chance("applied", self.p), dice.uniform("ratio", self.min_ratio, self.max_ratio), 1
        )
        size = (scenes.size * ratio[:, None]).astype(np.int64)
        return {"size": size, "corner": dice.integers("corner", 0, size - scenes.size, count=2)}

    def warp(self, scenes: Scenes, draws: Arrays) -> Warp:
        return warps.padding(self.type, draws["corner"], draws["size"], self.fill)


@register("min_iou_crop")
class MinIouCrop(GeometricStep, frozen=True, kw_only=True):
    """SSD's random crop, which must overlap some object by a minimum IoU.

    Objects whose centre is outside it are dropped. Leaving the image whole is as likely as each
    threshold, and is also what happens when no attempt succeeds.
    """

    thresholds: Annotated[
        tuple[Share, ...], param("Minimum IoUs, of which each sample picks one.")
    ] = (0, 0.1, 0.3, 0.5, 0.7, 0.9)
    min_side: Annotated[
        float, param("Smallest crop, as a share of the image's width and height.", 0.05, 1)
    ] = 0.3
    max_aspect: Annotated[float, param("Largest aspect ratio of the crop.", 1, 10)] = 2
    attempts: Annotated[
        int, param("How many crops are tried before the image is left whole.", 1, 100)
    ] = 40

    def draw(self, scenes: Scenes, context: Context) -> Arrays:
        dice, whole, count = context.dice, scenes.size[:, None], 2 * self.attempts
        options = np.array([*self.thresholds, 2.0])  # no IoU reaches 2
        needed = options[dice.integers("threshold", 0, len(options) - 1)]
        shape = len(scenes), self.attempts, 2
        size = np.ceil(whole * dice.uniform("size", self.min_side, 1, count).reshape(shape))
        corner = np.floor((whole - size + 1) * dice.uniform("corner", count=count).reshape(shape))
        windows = np.concatenate([corner, corner + size], axis=2)

        objects = scenes.objects
        window, box = windows[objects.scene], objects.boxes[:, None]
        counts = holds(window, boxes.centers(box)) & (objects.kept & ~objects.ignored)[:, None]
        overlap = np.where(counts, boxes.iou(window, box), -1)
        fits = reduce_runs(np.maximum, overlap, scenes.offsets, -1) >= needed[:, None]
        fits &= size.max(axis=2) <= self.max_aspect * size.min(axis=2)
        everything = np.hstack([np.zeros_like(scenes.size), scenes.size])
        return {"window": warps.first_fitting(fits, windows, otherwise=everything).astype(np.int64)}

    def apply(self, scenes: Scenes, draws: Arrays, context: Context) -> Scenes:
        return cropped_by_centers(self, scenes, draws["window"])


@register("scale_jitter")
class ScaleJitter(GeometricStep, frozen=True, kw_only=True):
    """Large-scale jitter: resize by a wide random factor, then crop or pad to a square."""

    size: Annotated[Side, param("Side of the square output, in px.")] = 1024
    scale: Annotated[tuple[_Factor, _Factor], param("Smallest and largest scale factor.")] = (
        0.1,
        2,
    )
    fill: warps.Fill = (128, 128, 128)

    def __post_init__(self) -> None:
        warps.require_ascending(scale=self.scale)

    def draw(self, scenes: Scenes, context: Context) -> Arrays:
        scale = context.dice.uniform("scale", *self.scale)
        slack = np.maximum(self._scaled(scenes, scale) - self.size, 0)
        return {"scale": scale, "corner": context.dice.integers("corner", 0, slack, count=2)}

    def apply(self, scenes: Scenes, draws: Arrays, context: Context) -> Scenes:
        scaled = warps.resizing(self.type, scenes, self._scaled(scenes, draws["scale"]), draws)
        square = warps.same_size(scenes, self.size, self.size)
        window = warps.windowing(self.type, draws["corner"], square, self.fill)
        return scenes.warped(scaled).warped(window)

    def size_after(self, size: warps.FixedSize) -> warps.FixedSize:
        return self.size, self.size

    def rescaled(self, factor: float) -> dict[str, Any]:
        return warps.scaled_sides(self, factor, "size")

    def _scaled(self, scenes: Scenes, scale: Floats) -> Ints:
        factor = scale * self.size / scenes.size.max(axis=1)
        size: Ints = np.rint(scenes.size * factor[:, None]).astype(np.int64)
        return size


@register("random_window")
class RandomWindow(GeometricStep, frozen=True, kw_only=True):
    """CenterNet's crop: a square window around a random point, which may overhang the image."""

    size: Annotated[Side, param("Side of the square output, in px.")] = 512
    scales: Annotated[
        tuple[_Factor, ...],
        Meta(min_length=1, max_length=256),
        param("Window sizes to draw from, as multiples of the image's longer side."),
    ] = (0.6, 0.7, 0.8, 0.9, 1.0, 1.1, 1.2, 1.3)
    border: Annotated[
        int,
        param(
            "Least distance from the window's centre to the image's edge, in px. It is halved"
            " until the image has room for it.",
            0,
            MAX_SIDE,
        ),
    ] = 128
    fill: warps.Fill = warps.BLACK

    def draw(self, scenes: Scenes, context: Context) -> Arrays:
        scale = np.array(self.scales)[context.dice.integers("scale", 0, len(self.scales) - 1)]
        border = np.full_like(scenes.size, self.border)
        while (cramped := scenes.size <= 2 * border).any():
            border[cramped] //= 2
        center = context.dice.integers("center", border, scenes.size - border - 1, count=2)
        return {"scale": scale, "center": center}

    def warp(self, scenes: Scenes, draws: Arrays) -> Warp:
        factor = self.size / (draws["scale"] * scenes.size.max(axis=1))[:, None]
        matrix = affine.scaling(factor.repeat(2, axis=1), self.size / 2 - factor * draws["center"])
        square = warps.same_size(scenes, self.size, self.size)
        return Warp(self.type, matrix, square, fill=self.fill, crops=True)

    def size_after(self, size: warps.FixedSize) -> warps.FixedSize:
        return self.size, self.size

    def rescaled(self, factor: float) -> dict[str, Any]:
        return warps.scaled_sides(self, factor, "size")


def cropped_by_centers(step: GeometricStep, scenes: Scenes, window: Ints) -> Scenes:
    """Crop to `window` (S, 4) px, and drop the objects whose centre is outside it."""
    objects, size = scenes.objects, window[:, 2:] - window[:, :2]
    cut = (size != scenes.size).any(axis=1)[objects.scene]
    astray = cut & ~holds(window[objects.scene], boxes.centers(objects.boxes))
    scenes = scenes.warped(warps.windowing(step.type, window[:, :2], size))
    reason = step.reason("its centre is outside the crop")
    return scenes.with_objects(scenes.objects.drop(astray, reason, cropped=True))


def holds(windows: Array, points: Floats) -> Bools:
    """Whether each of `points` (..., 2) lies strictly inside its one of `windows` (..., 4)."""
    between = (windows[..., :2] < points) & (points < windows[..., 2:])
    return between[..., 0] & between[..., 1]

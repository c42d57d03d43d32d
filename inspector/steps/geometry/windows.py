"""The random crops of albumentations, torchvision and the DETRs, whose size varies."""

from typing import Annotated, Any

import numpy as np
from msgspec import Meta

from inspector.components.component import Share, Side, SidePair, param
from inspector.components.context import Context
from inspector.components.registry import register
from inspector.components.step import GeometricStep
from inspector.steps import warps
from inspector.steps.geometry.crops import cropped_by_centers, holds
from inspector.structures import boxes
from inspector.structures.arrays import Arrays, Bools, Floats, Ints, expand, offsets_of, reduce_runs
from inspector.structures.dice import Dice
from inspector.structures.scenes import Scenes

_Ratio = Annotated[float, Meta(ge=0.01, le=100)]
_AREA_ATTEMPTS = 10  # as in both libraries
# torchvision draws thresholds without end. After this many, 1 image in 19,000 is still waiting,
# if no crop of it can ever succeed, and it is left whole as it would be there.
_MOST_THRESHOLDS = 64
_FIRST_ATTEMPTS = 6  # most crops succeed by then, which spares computing the other attempts


class WindowCrop(GeometricStep, frozen=True, kw_only=True):
    """Cuts out a random window, and may resize it."""

    size: Annotated[
        SidePair | None, param("Resize the crop to this width and height, in px, if given.")
    ] = None

    def windows(self, scenes: Scenes, dice: Dice) -> Ints:
        """(S, 4) px: the left, top, right and bottom of each crop."""
        raise NotImplementedError

    def draw(self, scenes: Scenes, context: Context) -> Arrays:
        return {"window": self.windows(scenes, context.dice).astype(np.int64)}

    def apply(self, scenes: Scenes, draws: Arrays, context: Context) -> Scenes:
        corner, end = draws["window"][:, :2], draws["window"][:, 2:]
        scenes = scenes.warped(warps.windowing(self.type, corner, np.maximum(end - corner, 1)))
        if self.size is None:
            return scenes
        return scenes.warped(
            warps.resizing(self.type, scenes, warps.same_size(scenes, *self.size), {})
        )

    def size_after(self, size: warps.FixedSize) -> warps.FixedSize:
        return (self.size[0], self.size[1]) if self.size else None

    def rescaled(self, factor: float) -> dict[str, Any]:
        return warps.scaled_sides(self, factor, "size")


@register("area_crop")
class AreaCrop(WindowCrop, frozen=True, kw_only=True):
    """Crop a random share of the image's area, at a random aspect ratio (`RandomResizedCrop`)."""

    area: Annotated[
        tuple[Annotated[float, Meta(ge=0, le=16)], Annotated[float, Meta(ge=0, le=16)]],
        param("Smallest and largest share of the area."),
    ] = (0.08, 1)
    ratio: Annotated[tuple[_Ratio, _Ratio], param("Smallest and largest width / height.")] = (
        3 / 4,
        4 / 3,
    )

    def __post_init__(self) -> None:
        warps.require_ascending(area=self.area, ratio=self.ratio)

    def windows(self, scenes: Scenes, dice: Dice) -> Ints:
        whole = scenes.size
        tried = random_rectangles(whole, dice, self.area, self.ratio)
        fits = np.asarray(((tried > 0) & (tried <= whole[:, None])).all(axis=2))
        # If no attempt fits, the middle is taken at the nearest ratio that is allowed.
        widest = np.column_stack([whole[:, 1] * self.ratio[1], whole[:, 0] / self.ratio[0]])
        size = warps.first_fitting(fits, tried, np.minimum(whole, np.rint(widest))).astype(np.int64)
        middle = np.hstack([(whole - size) // 2, (whole - size) // 2 + size])
        return np.where(fits.any(axis=1, keepdims=True), _anywhere(size, whole, dice), middle)


@register("side_crop")
class SideCrop(WindowCrop, frozen=True, kw_only=True):
    """Crop at a random height in pixels, as `RandomSizedCrop` and the DETRs do."""

    side: Annotated[tuple[Side, Side], param("Smallest and largest height, in px.")] = (384, 600)
    ratio: Annotated[
        _Ratio | None, param("Width / height. Empty draws the width from `side` as well.")
    ] = 1
    within_image: Annotated[
        bool,
        param("Draw only sizes that fit. Off cuts a larger draw down, as albumentations does."),
    ] = True

    def __post_init__(self) -> None:
        warps.require_ascending(side=self.side)

    def windows(self, scenes: Scenes, dice: Dice) -> Ints:
        room = scenes.size
        if self.ratio is not None:
            room = np.minimum(room[:, :1] // self.ratio, room[:, 1:]).astype(np.int64)
        most = np.minimum(room, self.side[1]) if self.within_image else self.side[1]
        size = dice.integers("side", np.minimum(self.side[0], most), most, count=2)
        if self.ratio is not None:
            size[:, 0] = size[:, 1] * self.ratio
        return _anywhere(np.clip(size, 1, scenes.size), scenes.size, dice)


@register("box_safe_crop")
class BoxSafeCrop(WindowCrop, frozen=True, kw_only=True):
    """Take a random crop that holds every box (`BBoxSafeRandomCrop`)."""

    erosion: Annotated[
        float, param("The share of the boxes' joint width and height that may be cut off.", 0, 1)
    ] = 0

    def windows(self, scenes: Scenes, dice: Dice) -> Ints:
        whole, (corners, offsets) = scenes.size, _kept_boxes(scenes)
        counts = np.diff(offsets)[:, None]
        low = reduce_runs(np.minimum, corners[:, :2], offsets, 0)
        high = reduce_runs(np.maximum, corners[:, 2:], offsets, 0)
        inset = (high - low) * self.erosion / 2 * (counts > 1)  # a lone box is never eroded
        low, high = np.clip(low + inset, 0, whole), np.clip(high - inset, 0, whole)
        start = np.minimum(low * dice.uniform("start", count=2), whole - 1)
        around = np.hstack([start, high + (whole - high) * dice.uniform("end", count=2)])

        least = np.maximum(whole[:, 1] * (1 - self.erosion), 1).astype(np.int64)
        height = dice.integers("height", least, whole[:, 1])
        size = np.column_stack([height * whole[:, 0] // whole[:, 1], height])
        is_free = (counts == 0) | (self.erosion == 1)
        return np.where(is_free, _anywhere(size, whole, dice), around.astype(np.int64))


@register("one_box_crop")
class OneBoxCrop(WindowCrop, frozen=True, kw_only=True):
    """Crop at a fixed size, anywhere that holds a random box (`AtLeastOneBBoxRandomCrop`)."""

    width: Annotated[Side, param("Width of the crop, in px.")] = 128
    height: Annotated[Side, param("Height of the crop, in px.")] = 128
    erosion: Annotated[
        float, param("The share of the box's width and height that may be cut off.", 0, 1)
    ] = 0

    def windows(self, scenes: Scenes, dice: Dice) -> Ints:
        corners, offsets = _kept_boxes(scenes)
        size = np.minimum(scenes.size, (self.width, self.height))
        slack, occupied = scenes.size - size, np.diff(offsets) > 0
        box = corners[dice.integers("object", offsets[:-1], offsets[1:] - 1)[occupied]]
        needed = boxes.sides(box) * (1 - self.erosion)
        low, high = np.zeros(slack.shape), slack.astype(float)
        low[occupied], high[occupied] = box[:, :2] + needed - size[occupied], box[:, 2:] - needed
        corner = dice.uniform("corner", low.clip(0, slack), high.clip(0, slack), 2).astype(np.int64)
        return np.hstack([corner, corner + size])


@register("trim")
class Trim(WindowCrop, frozen=True, kw_only=True):
    """Cut a random strip off each edge (`RandomCropFromBorders`)."""

    most: Annotated[
        tuple[Share, Share, Share, Share],
        param("The largest share to cut off the left, top, right and bottom."),
    ] = (0.1, 0.1, 0.1, 0.1)

    def windows(self, scenes: Scenes, dice: Dice) -> Ints:
        whole = scenes.size
        latest = np.minimum(whole * self.most[:2], whole - 1).astype(np.int64)
        start = dice.integers("start", 0, latest, count=2)
        earliest = np.maximum(start + 1, (whole * np.subtract(1, self.most[2:])).astype(np.int64))
        return np.hstack([start, dice.integers("end", earliest, whole, count=2)])


@register("iou_crop")
class IouCrop(GeometricStep, frozen=True, kw_only=True):
    """torchvision's `RandomIoUCrop`, which drops the objects whose centre is outside the crop.

    Unlike `min_iou_crop`, it picks another threshold when every attempt has failed.
    """

    p: warps.Chance = 1
    thresholds: Annotated[
        tuple[Share, ...],
        Meta(min_length=1, max_length=64),
        param("Minimum IoUs with some object, of which a sample picks one. 1 leaves it whole."),
    ] = (0, 0.1, 0.3, 0.5, 0.7, 0.9, 1)
    side: Annotated[
        tuple[Share, Share], param("Smallest and largest share of the width, and of the height.")
    ] = (0.3, 1)
    ratio: Annotated[tuple[_Ratio, _Ratio], param("Smallest and largest width / height.")] = (
        0.5,
        2,
    )
    attempts: Annotated[int, param("How many crops are tried for a threshold.", 1, 200)] = 40

    def __post_init__(self) -> None:
        warps.require_ascending(side=self.side, ratio=self.ratio)

    def draw(self, scenes: Scenes, context: Context) -> Arrays:
        corners, offsets = _kept_boxes(scenes)
        windows, keys = boxes.of_size(scenes.size).astype(np.int64), context.dice.bits("crops")
        waiting = context.dice.chance("applied", self.p) & (np.diff(offsets) > 0)
        # No IoU exceeds the largest box over the smallest crop, so high thresholds need no try.
        least_area = np.maximum(np.floor(scenes.size * self.side[0]).prod(axis=1), 1)
        reachable = reduce_runs(np.maximum, boxes.areas(corners), offsets, 0) / least_area
        first = min(self.attempts, _FIRST_ATTEMPTS)
        for turn in range(_MOST_THRESHOLDS):
            if not waiting.any():
                break
            choice = Dice(keys, str(turn)).integers("threshold", 0, len(self.thresholds) - 1)
            needed = np.array(self.thresholds)[choice]
            waiting &= needed < 1
            for part, count in enumerate([first, self.attempts - first]):
                trying = np.flatnonzero(waiting & (needed <= reachable))
                if count and len(trying):
                    dice = Dice(keys[trying], f"{turn}/{part}")
                    tried, allowed = self._attempts(scenes.size[trying], dice, count)
                    fits = allowed & (
                        _best_ious(tried, corners, offsets, trying) >= needed[trying, None]
                    )
                    windows[trying] = warps.first_fitting(fits, tried, windows[trying])
                    waiting[trying] = ~fits.any(axis=1)
        return {"window": windows}

    def apply(self, scenes: Scenes, draws: Arrays, context: Context) -> Scenes:
        return cropped_by_centers(self, scenes, draws["window"])

    def _attempts(self, whole: Ints, dice: Dice, count: int) -> tuple[Floats, Bools]:
        """(S, count, 4) px windows on images of size `whole`, and which have an allowed ratio."""
        shape = len(whole), count, 2
        size = np.floor(whole[:, None] * dice.uniform("size", *self.side, 2 * count).reshape(shape))
        corner = (whole[:, None] - size) * dice.uniform("corner", count=2 * count).reshape(shape)
        width, height = size[..., 0], size[..., 1]
        allowed = (self.ratio[0] * height <= width) & (width <= self.ratio[1] * height)
        return np.concatenate([corner // 1, corner // 1 + size], axis=2), allowed


def random_rectangles(
    whole: Ints, dice: Dice, area: tuple[float, float], ratio: tuple[float, float]
) -> Floats:
    """(S, attempts, 2) px sizes, with a share `area` of `whole` (S, 2) and a log-uniform ratio."""
    areas = whole.prod(axis=1)[:, None] * dice.uniform("area", *area, _AREA_ATTEMPTS)
    ratios = np.exp(dice.uniform("ratio", np.log(ratio[0]), np.log(ratio[1]), _AREA_ATTEMPTS))
    sizes: Floats = np.rint(np.sqrt(np.stack([areas * ratios, areas / ratios], axis=2)))
    return sizes


def _anywhere(size: Ints, whole: Ints, dice: Dice) -> Ints:
    corner = dice.integers("corner", 0, whole - size, count=2)
    return np.hstack([corner, corner + size])


def _kept_boxes(scenes: Scenes) -> tuple[Floats, Ints]:
    """The (N, 4) boxes that no step has dropped, and the (S + 1,) bounds of each scene's."""
    kept = np.flatnonzero(scenes.objects.kept)
    return scenes.objects.boxes[kept], np.searchsorted(kept, scenes.offsets)


def _best_ious(windows: Floats, corners: Floats, offsets: Ints, chosen: Ints) -> Floats:
    """(S, T) each window's best IoU with a box whose centre it holds, or −1.

    `windows` (S, T, 4) belong to the scenes `chosen`, whose boxes `offsets` bound in `corners`.
    """
    counts = np.diff(offsets)[chosen]
    owner, number = expand(counts)
    window, box = windows[owner], corners[offsets[chosen][owner] + number, None]
    overlap = np.where(holds(window, boxes.centers(box)), boxes.iou(window, box), -1)
    return reduce_runs(np.maximum, overlap, offsets_of(counts), -1)

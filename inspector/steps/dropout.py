"""Steps that paint rectangles over the picture."""

from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Any

import numpy as np
from msgspec import Meta

from inspector.components.component import MAX_SIDE, Share, param
from inspector.components.context import Context
from inspector.components.registry import register
from inspector.components.step import Step
from inspector.steps import warps
from inspector.steps.geometry.windows import random_rectangles
from inspector.structures import boxes
from inspector.structures.arrays import Array, Arrays, Floats, Ints
from inspector.structures.color import Color
from inspector.structures.dice import Dice
from inspector.structures.scenes import ColorChange, Scenes

_Count = Annotated[int, Meta(ge=0, le=256)]
_Length = Annotated[float, Meta(ge=0, le=MAX_SIDE)]
_Ratio = Annotated[float, Meta(ge=0.01, le=100)]


class Holes(Step, frozen=True, kw_only=True):
    """Hides rectangles. It is no `PixelStep`, because it may change labels too."""

    p: warps.Chance = 0.5
    fill: Annotated[Color, param("Colour of the holes: red, green and blue.")] = warps.BLACK
    trim_boxes: Annotated[
        bool,
        param("Shrink boxes to what still shows and drop hidden ones, as albumentations does."),
    ] = True

    def sizes(self, whole: Ints, dice: Dice) -> Ints:
        """(S, holes, 2) px: the holes in images of size `whole` (S, 2). Unused ones are zeros."""
        raise NotImplementedError

    def draw(self, scenes: Scenes, context: Context) -> Arrays:
        whole = scenes.size[:, None]
        size = np.minimum(self.sizes(scenes.size, context.dice), whole)
        place = context.dice.uniform("corner", count=2 * size.shape[1]).reshape(size.shape)
        corner = ((whole - size + 1) * place).astype(np.int64)
        holes = np.concatenate([corner, corner + size], axis=2)
        return {"applied": context.dice.chance("applied", self.p), "holes": holes}

    def apply(self, scenes: Scenes, draws: Arrays, context: Context) -> Scenes:
        scenes = replace(scenes, history=(*scenes.history, ColorChange(self, draws)))
        if not self.trim_boxes:
            return scenes
        objects = scenes.objects
        exposed = draws["applied"][objects.scene] & objects.kept
        corners = np.where(exposed[:, None], np.trunc(objects.boxes), objects.boxes)
        holes, shown = draws["holes"][objects.scene], np.ones(len(objects))
        hits = (boxes.intersection(corners[:, None], holes) > 0) & exposed[:, None]
        for at in np.flatnonzero(hits.any(axis=1)).tolist():
            corners[at], shown[at] = _uncovered(corners[at], holes[at, hits[at]])
        objects = replace(objects, boxes=corners, visible=objects.visible * shown)
        return scenes.with_objects(objects.drop(shown == 0, self.reason("a hole hides it"), True))

    def paint(self, image: Array, drawn: dict[str, Any]) -> Array:
        image = image.copy()
        for left, top, right, bottom in drawn["holes"]:
            image[top:bottom, left:right] = self.fill[:3]
        return image

    def tint(self, drawn: dict[str, Any], mean_color: Callable[[], Floats]) -> None:
        return None


@register("dropout")
class Dropout(Holes, frozen=True, kw_only=True):
    """Hide several random rectangles (`CoarseDropout`)."""

    count: Annotated[tuple[_Count, _Count], param("Fewest and most holes.")] = (1, 2)
    width: Annotated[
        tuple[_Length, _Length], param("Range of a hole's width: shares if under 1, or else px.")
    ] = (0.1, 0.2)
    height: Annotated[tuple[_Length, _Length], param("The same for its height.")] = (0.1, 0.2)

    def __post_init__(self) -> None:
        warps.require_ascending(count=self.count, width=self.width, height=self.height)

    def sizes(self, whole: Ints, dice: Dice) -> Ints:
        most = self.count[1]

        def lengths(name: str, bounds: tuple[float, float], side: Ints) -> Ints:
            if bounds[1] >= 1:
                return dice.integers(name, int(bounds[0]), int(bounds[1]), most)
            return (side * dice.uniform(name, *bounds, most)).astype(np.int64)

        sides = (
            lengths("width", self.width, whole[:, :1]),
            lengths("height", self.height, whole[:, 1:]),
        )
        used = np.arange(most) < dice.integers("count", *self.count)[:, None]
        sizes: Ints = np.stack(sides, axis=2) * used[..., None]
        return sizes


@register("erase")
class Erase(Holes, frozen=True, kw_only=True):
    """Hide one rectangle of a random area and aspect ratio (`RandomErasing`)."""

    area: Annotated[tuple[Share, Share], param("Smallest and largest share of the area.")] = (
        0.02,
        0.33,
    )
    ratio: Annotated[tuple[_Ratio, _Ratio], param("Smallest and largest height / width.")] = (
        0.3,
        3.3,
    )

    def __post_init__(self) -> None:
        warps.require_ascending(area=self.area, ratio=self.ratio)

    def sizes(self, whole: Ints, dice: Dice) -> Ints:
        tried = random_rectangles(whole, dice, self.area, self.ratio)[..., ::-1]
        size = warps.first_fitting(
            np.asarray((tried < whole[:, None]).all(axis=2)), tried, np.zeros_like(whole)
        )
        return size[:, None].astype(np.int64)


def _uncovered(box: Floats, holes: Ints) -> tuple[Floats, float]:
    """The box around what `holes` (K, 4) leave of `box` (4,), and the share of it that is left."""
    # The edges of the holes cut the box into cells, each of which is hidden whole or not at all.
    xs = np.unique([*box[::2], *holes[:, ::2].clip(box[0], box[2]).flat])
    ys = np.unique([*box[1::2], *holes[:, 1::2].clip(box[1], box[3]).flat])
    columns = (holes[:, :1] <= xs[:-1]) & (xs[1:] <= holes[:, 2:3])
    rows = (holes[:, 1:2] <= ys[:-1]) & (ys[1:] <= holes[:, 3:])
    shown = ~(rows.T @ columns)
    if not shown.any():
        return box, 0.0
    across, down = np.flatnonzero(shown.any(axis=0)), np.flatnonzero(shown.any(axis=1))
    share = np.diff(ys) @ shown @ np.diff(xs) / (np.ptp(xs) * np.ptp(ys))
    return np.array([xs[across[0]], ys[down[0]], xs[across[-1] + 1], ys[down[-1] + 1]]), float(
        share
    )

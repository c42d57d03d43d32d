"""The crop of EAST and DBNet, whose edges run between the words."""

from typing import Annotated, Any

import numpy as np

from inspector.components.component import Side, param
from inspector.components.context import Context
from inspector.components.registry import register
from inspector.components.step import GeometricStep
from inspector.steps import warps
from inspector.structures import boxes
from inspector.structures.arrays import Arrays, Floats, Ints, reduce_runs
from inspector.structures.scenes import Scenes


@register("text_crop")
class TextCrop(GeometricStep, frozen=True, kw_only=True):
    """DBNet's crop: a random window that holds a word and cuts none, scaled to fit a square.

    The image stays whole if no attempt succeeds. Do-not-care regions may be cut.
    """

    size: Annotated[Side, param("Side of the square output, in px.")] = 640
    min_side: Annotated[
        float, param("Smallest window, as a share of the image's width and height.", 0.01, 1)
    ] = 0.1
    attempts: Annotated[
        int, param("How many crops are tried before the image is left whole.", 1, 100)
    ] = 50
    fill: warps.Fill = warps.BLACK

    def draw(self, scenes: Scenes, context: Context) -> Arrays:
        objects = scenes.objects
        words = np.flatnonzero(objects.kept & ~objects.ignored & scenes.in_view)
        scene = objects.scene[words]
        corners = boxes.clip(objects.boxes[words], scenes.size[scene])
        windows = np.empty((len(scenes), self.attempts, 4))
        for axis, name in enumerate("xy"):
            gaps, offsets = _gaps(corners[:, axis::2], scene, scenes.size[:, axis])
            first, last, count = offsets[:-1, None], offsets[1:, None] - 1, 2 * self.attempts
            low, high = gaps.T[:, context.dice.integers(f"gap {name}", first, last, count)]
            ends = context.dice.integers(name, low, high, count).reshape(-1, self.attempts, 2)
            windows[..., axis::2] = np.sort(ends, axis=2)
        holds_word = boxes.intersection(windows[scene], corners[:, None]) > 0
        offsets = scene.searchsorted(np.arange(len(scenes) + 1))
        fits = reduce_runs(np.logical_or, holds_word, offsets, False)
        fits &= (boxes.sides(windows) >= self.min_side * scenes.size[:, None]).all(axis=2)
        window = warps.first_fitting(fits, windows, otherwise=boxes.of_size(scenes.size))
        return {"window": window.astype(np.int64)}

    def apply(self, scenes: Scenes, draws: Arrays, context: Context) -> Scenes:
        corner, size = draws["window"][:, :2], draws["window"][:, 2:] - draws["window"][:, :2]
        scenes = scenes.warped(warps.windowing(self.type, corner, size))
        fitted = size * self.size // size.max(axis=1, keepdims=True)
        scenes = scenes.warped(warps.resizing(self.type, scenes, fitted, draws))
        square = warps.same_size(scenes, self.size, self.size)
        return scenes.warped(warps.padding(self.type, np.zeros_like(corner), square, self.fill))

    def size_after(self, size: warps.FixedSize) -> warps.FixedSize:
        return self.size, self.size

    def rescaled(self, factor: float) -> dict[str, Any]:
        return warps.scaled_sides(self, factor, "size")


def _gaps(spans: Floats, scene: Ints, length: Ints) -> tuple[Ints, Ints]:
    """Where a cut misses all `spans` (N, 2) px, along one axis of images of `length` (S,).

    Gives each gap's first and last position (G, 2), and the bounds of each scene's gaps (S + 1,).
    An image's two edges always count, so that a word on an edge can be in a window.
    """
    # The images are laid end to end, and a span of its own closes the space after each.
    start = np.cumsum(length + 1) - length - 1
    low = np.concatenate([np.floor(spans[:, 0]) + start[scene], start + length]).astype(np.int64)
    high = np.concatenate([np.ceil(spans[:, 1]) + start[scene], start + length + 1])
    order = low.argsort(kind="stable")
    covered = np.maximum.accumulate(np.append(0, high[order].astype(np.int64)))[:-1]
    gaps = np.column_stack([covered, low[order]])[covered <= low[order]]
    owner = start.searchsorted(gaps[:, 0], "right") - 1
    return gaps - start[owner, None], owner.searchsorted(np.arange(len(length) + 1))

"""Steps that paste objects or a patch into the image. What is covered keeps its label."""

from dataclasses import replace
from typing import Annotated, Any, ClassVar, Literal

import numpy as np

from inspector.components.component import MAX_SIDE, param
from inspector.components.context import Context
from inspector.components.registry import register
from inspector.components.step import GeometricStep
from inspector.steps import warps
from inspector.steps.geometry.flips import mirroring
from inspector.steps.mixing import any_images, borrowed
from inspector.structures import boxes
from inspector.structures.arrays import Arrays, Floats, Ints, reduce_runs
from inspector.structures.dice import mix
from inspector.structures.polygons import is_outlined
from inspector.structures.scenes import Composite, Layer, Scenes

_PAIRS_AT_ONCE = 1 << 18


@register("copy_paste")
class CopyPaste(GeometricStep, frozen=True, kw_only=True):
    """Paste objects along their polygons, those first that cover least of the present ones.

    Objects without a polygon are never pasted.
    """

    p: Annotated[
        float,
        param("Share of the eligible objects to paste. From another image, also the chance.", 0, 1),
    ] = 0.5
    source: Annotated[
        Literal["mirror", "other"],
        param("Take them from this image's mirror image, or from another training image."),
    ] = "mirror"
    max_overlap: Annotated[
        float, param("An object is eligible if its box covers under this share of each box.", 0, 1)
    ] = 0.3

    pictures: ClassVar[int] = 2

    @property
    def needs_outlines(self) -> bool:
        return True

    def draw(self, scenes: Scenes, context: Context) -> Arrays:
        draws: Arrays = {"share": np.full(len(scenes), self.p)}
        if self.source == "other":
            draws["applied"] = context.dice.chance("applied", self.p)
            draws["other"] = any_images(context, count=1)[:, 0]
        return draws

    def widest_draws(self) -> dict[str, Any]:
        return {"share": np.inf}

    def apply(self, scenes: Scenes, draws: Arrays, context: Context) -> Scenes:
        position: Ints
        if self.source == "mirror":
            position = np.arange(len(scenes))
            offers = scenes.warped(mirroring(self.type, scenes, position >= 0, axis=0))
        else:
            applied = draws["applied"]
            offers, position = borrowed(context, applied, draws["other"], context.dice.bits("keys"))
            size = scenes.size[applied]
            offers = offers.warped(warps.windowing(self.type, np.zeros_like(size), size))
        chosen = [
            self._chosen(scenes, at, offers, int(position[at]), float(draws["share"][at]))
            for at in np.flatnonzero(position >= 0).tolist()
        ]
        objects = offers.objects.take(np.concatenate([np.arange(0), *chosen]))
        objects = replace(objects, source=mix(objects.source, 1))  # a copy is not its original
        position = np.where(np.isin(position, objects.scene), position, -1)
        corner = np.zeros_like(scenes.size)
        layers = (
            Layer(scenes, np.arange(len(scenes)), corner),
            Layer(offers.with_objects(objects), position, corner, cut_out=True),
        )
        return Scenes.assembled(Composite(layers, scenes.size, warps.BLACK))

    def size_after(self, size: warps.FixedSize) -> warps.FixedSize:
        return size

    def _chosen(self, scenes: Scenes, at: int, offers: Scenes, among: int, share: float) -> Ints:
        """Positions in `offers.objects`."""
        in_scene = scenes.span(at)
        span = offers.span(among)
        objects = offers.objects
        flagged = objects.crowd[span] | objects.ignore[span]
        offered: Ints = span.start + np.flatnonzero(
            objects.kept[span] & is_outlined(objects.kinds[span]) & ~flagged
        )
        if np.isinf(share):
            return offered
        covered = _most_covered(objects.boxes[offered], _present(scenes, in_scene))
        eligible = np.count_nonzero(covered < self.max_overlap)
        return np.sort(offered[covered.argsort(kind="stable")[: round(share * eligible)]])


@register("cutmix")
class CutMix(GeometricStep, frozen=True, kw_only=True):
    """Replace a window that touches no object by the same window of another training image.

    Nothing happens if no attempt finds such a window, or if it would bring no object along. The
    other image goes through the earlier steps, but for `mixup`.
    """

    p: warps.Chance = 0.5
    attempts: Annotated[int, param("How many windows are drawn.", 1, 100)] = 3
    min_visible: Annotated[
        float, param("Keep an object with at least this share of its box in the window.", 0, 1)
    ] = 0.1
    min_visible_polygon: Annotated[
        float, param("Replaces `min_visible` for a polygon or a rotated box.", 0, 1)
    ] = 0.01

    pictures: ClassVar[int] = 2

    def draw(self, scenes: Scenes, context: Context) -> Arrays:
        dice, whole, objects = context.dice, scenes.size[:, None], scenes.objects
        share = np.sqrt(dice.uniform("area", count=self.attempts))[..., None]
        half = (whole * share).astype(np.int64) // 2
        center = dice.uniform("center", count=2 * self.attempts).reshape(-1, self.attempts, 2)
        center = (center * whole).astype(np.int64)
        windows = boxes.clip(np.concatenate([center - half, center + half], axis=2), whole)
        touches = boxes.intersection(windows[objects.scene], objects.boxes[:, None]) > 0
        touches &= (objects.kept & ~objects.ignored)[:, None]
        free = ~reduce_runs(np.logical_or, touches, scenes.offsets, False)
        return {
            "applied": dice.chance("applied", self.p),
            "other": any_images(context, count=1)[:, 0],
            "window": warps.first_fitting(free, windows, otherwise=np.zeros(4, np.int64)),
        }

    def widest_draws(self) -> dict[str, Any]:
        return {"window": [0, 0, MAX_SIDE, MAX_SIDE]}

    def apply(self, scenes: Scenes, draws: Arrays, context: Context) -> Scenes:
        window = boxes.clip(draws["window"], scenes.size).astype(np.int64)
        tried = draws["applied"] & (window[:, 2:] > window[:, :2]).all(axis=1)
        keys = context.dice.bits("keys")
        other, position = borrowed(context, tried, draws["other"], keys, without="mixup")
        corner, size = window[:, :2], window[:, 2:] - window[:, :2]
        patch = other.warped(warps.windowing(self.type, corner[tried], size[tried]))
        objects = patch.objects
        least = np.where(objects.is_polygon, self.min_visible_polygon, self.min_visible)
        slight = objects.visible < least * other.objects.visible
        objects = objects.drop(slight, self.reason("too little of it is in the window"), True)
        position = np.where(np.isin(position, objects.scene[objects.kept]), position, -1)
        layers = (
            Layer(scenes, np.arange(len(scenes)), np.zeros_like(corner)),
            Layer(patch.with_objects(objects), position, corner),
        )
        return Scenes.assembled(Composite(layers, scenes.size, warps.BLACK))

    def size_after(self, size: warps.FixedSize) -> warps.FixedSize:
        return size


def _present(scenes: Scenes, span: slice) -> Floats:
    objects = scenes.objects
    return objects.boxes[span][objects.kept[span] & ~(objects.crowd[span] | objects.ignore[span])]


def _most_covered(offered: Floats, present: Floats) -> Floats:
    """(M,) for each offered box, the greatest share that it covers of a present one."""
    areas = np.maximum(boxes.areas(present), 1e-7)
    parts = np.array_split(offered, len(offered) * len(present) // _PAIRS_AT_ONCE + 1)
    shares = (boxes.intersection(part[:, None], present) / areas for part in parts)
    return np.concatenate([share.max(axis=1, initial=0) for share in shares])

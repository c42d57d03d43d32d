"""What a step shows beyond the image's edges: one colour, or mirror images with their objects."""

from dataclasses import replace
from itertools import product
from typing import Annotated, Literal

import numpy as np

from inspector.components.component import param
from inspector.components.context import Context
from inspector.components.step import GeometricStep
from inspector.steps import warps
from inspector.structures import affine, boxes
from inspector.structures.arrays import Arrays, Bools
from inspector.structures.dice import mix
from inspector.structures.images import MAX_PIXELS
from inspector.structures.scenes import Composite, Layer, Scenes
from inspector.structures.warp import Warp

MOST_REFLECTIONS = 5  # to each side of the image

_NOISE = 1e-6  # of a side; a view that ends on the image's edge needs no mirror image there


class BorderStep(GeometricStep, frozen=True, kw_only=True):
    """A step whose canvas may reach beyond the image."""

    border: Annotated[
        Literal["fill", "reflect"],
        param(
            "What lies beyond the image: the `fill` colour, or mirror images whose objects are"
            " labelled too, as with a reflecting `border_mode` in albumentations 2."
        ),
    ] = "fill"

    @property
    def adds_objects(self) -> bool:
        return self.border == "reflect"

    def apply(self, scenes: Scenes, draws: Arrays, context: Context) -> Scenes:
        if self.border == "fill":
            return super().apply(scenes, draws, context)
        applied = draws.get("applied", np.ones(len(scenes), bool))
        warp = self.warp(scenes, draws).only_for(applied, scenes.size)
        return _reflected(scenes, warp, applied)


def _reflected(scenes: Scenes, warp: Warp, applied: Bools) -> Scenes:
    """Lay mirror images around each picture, as far as the warp looks, and then warp them all."""
    size = scenes.size
    seen = affine.move_boxes(affine.invert(warp.matrix), boxes.of_size(warp.size))
    # (S, 2) how many mirror images are needed left and above, and right and below.
    before = np.maximum(np.ceil(-seen[:, :2] / size - _NOISE), 0).astype(np.int64)
    after = np.maximum(np.ceil(seen[:, 2:] / size - 1 - _NOISE), 0).astype(np.int64)
    too_many = (np.maximum(before, after) > MOST_REFLECTIONS).any(axis=1)
    too_many |= ((1.0 + before + after) * size).prod(axis=1) > MAX_PIXELS
    before[too_many] = after[too_many] = 0
    why = (
        f"its reflected border takes over {MOST_REFLECTIONS} mirror images to a side, or over"
        f" {MAX_PIXELS:,} pixels ({warp.step} step)"
    )
    scenes = scenes.failing(np.flatnonzero(too_many & applied), why)

    layers = [Layer(scenes, np.arange(len(scenes)), before * size)]
    reach = range(-MOST_REFLECTIONS, MOST_REFLECTIONS + 1)
    for number, place in enumerate(map(np.array, product(reach, reach))):
        needed = ((-before <= place) & (place <= after)).all(axis=1)
        if place.any() and needed.any():
            is_mirrored = np.broadcast_to(place % 2, size.shape)
            mirror = Warp(warp.step, affine.scaling(1 - 2 * is_mirrored, size * is_mirrored), size)
            position = np.where(needed, np.arange(len(scenes)), -1)
            copy = _with_other_keys(scenes, number).warped(mirror)
            layers.append(Layer(copy, position, (before + place) * size))
    tiled = Scenes.assembled(Composite(tuple(layers), (1 + before + after) * size, warps.BLACK))
    matrix = affine.compose(warp.matrix, affine.translation(-before * size))
    moved = tiled.warped(replace(warp, matrix=matrix, crops=True))

    # A copy that is out of view, or whose original was dropped, is no appearance of its object.
    is_original = np.isin(moved.objects.source, scenes.objects.source)
    return moved.with_objects(moved.objects.take(np.flatnonzero(is_original | moved.objects.kept)))


def _with_other_keys(scenes: Scenes, salt: int) -> Scenes:
    """A copy whose objects can be told from the originals, so that each gets a mask of its own."""
    history = scenes.history
    if history and isinstance(first := history[0], Composite):
        layers = (replace(old, scenes=_with_other_keys(old.scenes, salt)) for old in first.layers)
        history = (replace(first, layers=tuple(layers)), *history[1:])
    objects = replace(scenes.objects, source=mix(scenes.objects.source, salt))
    return replace(scenes, keys=mix(scenes.keys, salt), objects=objects, history=history)

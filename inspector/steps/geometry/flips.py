"""Steps that mirror the image or turn it by quarters, which moves whole pixels."""

from dataclasses import replace
from typing import Annotated, ClassVar, Literal

import numpy as np

from inspector.components.component import param
from inspector.components.context import Context
from inspector.components.registry import register
from inspector.components.step import GeometricStep
from inspector.components.training import Adaptation, TrainingSet
from inspector.steps import warps
from inspector.structures import affine
from inspector.structures.arrays import Arrays, Bools, Ints
from inspector.structures.keypoints import NO_PAIR
from inspector.structures.scenes import Scenes
from inspector.structures.warp import Warp


@register("flip")
class Flip(GeometricStep, frozen=True, kw_only=True):
    """Randomly flip the image."""

    p: warps.Chance = 0.5
    direction: Annotated[
        Literal["horizontal", "vertical"],
        param("Horizontal swaps left and right; vertical, top and bottom."),
    ] = "horizontal"
    rounded_chance: warps.RoundedChance = False

    treats_objects_alone: ClassVar[bool] = True

    def adapted(self, training: TrainingSet) -> Adaptation:
        return _unless_unpaired(training)

    def draw(self, scenes: Scenes, context: Context) -> Arrays:
        return {
            "applied": context.dice.chance("applied", warps.chance(self.p, self.rounded_chance))
        }

    def warp(self, scenes: Scenes, draws: Arrays) -> Warp:
        return mirroring(self.type, scenes, draws["applied"], int(self.direction == "vertical"))

    def size_after(self, size: warps.FixedSize) -> warps.FixedSize:
        return size


@register("mirrored_copy")
class MirroredCopy(GeometricStep, frozen=True, kw_only=True):
    """Serve each image twice per epoch, once flipped, as mx-rcnn does."""

    def adapted(self, training: TrainingSet) -> Adaptation:
        return _unless_unpaired(training)

    def variants(self, sizes: Ints) -> Ints:
        return np.full(len(sizes), 2)

    def draw(self, scenes: Scenes, context: Context) -> Arrays:
        return {"applied": scenes.variant % 2 == 1}

    def apply(self, scenes: Scenes, draws: Arrays, context: Context) -> Scenes:
        mirrored = scenes.warped(mirroring(self.type, scenes, draws["applied"], axis=0))
        return replace(mirrored, variant=scenes.variant // 2)

    def size_after(self, size: warps.FixedSize) -> warps.FixedSize:
        return size


@register("quarter_turn")
class QuarterTurn(GeometricStep, frozen=True, kw_only=True):
    """Randomly rotate by 90, 180 or 270 degrees. Suits aerial and microscope images."""

    p: warps.Chance = 0.75

    def draw(self, scenes: Scenes, context: Context) -> Arrays:
        turns = context.dice.integers("turns", 1, 3)
        return {"turns": turns * context.dice.chance("applied", self.p)}

    def warp(self, scenes: Scenes, draws: Arrays) -> Warp:
        size = np.where(draws["turns"][:, None] % 2, scenes.size[:, ::-1], scenes.size)
        linear = np.rint(affine.turn(90.0 * draws["turns"]))
        return Warp(self.type, affine.about(linear, scenes.size / 2, size / 2), size)

    def size_after(self, size: warps.FixedSize) -> warps.FixedSize:
        return size if size and size[0] == size[1] else None


@register("transpose")
class Transpose(GeometricStep, frozen=True, kw_only=True):
    """Randomly mirror the image in its diagonal, which swaps rows and columns."""

    p: warps.Chance = 0.5

    def adapted(self, training: TrainingSet) -> Adaptation:
        return _unless_unpaired(training)

    def draw(self, scenes: Scenes, context: Context) -> Arrays:
        return {"applied": context.dice.chance("applied", self.p)}

    def warp(self, scenes: Scenes, draws: Arrays) -> Warp:
        swap = Warp(self.type, affine.identity(len(scenes))[:, ::-1], scenes.size[:, ::-1])
        return swap.only_for(draws["applied"], scenes.size)

    def size_after(self, size: warps.FixedSize) -> warps.FixedSize:
        return size if size and size[0] == size[1] else None


def _unless_unpaired(training: TrainingSet) -> Adaptation:
    source = training.source
    if training.with_keypoints:
        classes = np.unique(source.classes[source.rows_of(training.images)[0]])
        if (source.keypoint_pairs[classes] == NO_PAIR).any():
            note = (
                "Flips are off, since neither `flip_idx` nor names pair left and right keypoints."
            )
            return Adaptation({"enabled": False}, note)
    return Adaptation({})


def mirroring(step: str, scenes: Scenes, applied: Bools, axis: int) -> Warp:
    mirrored = applied[:, None] & (np.arange(2) == axis)
    return Warp(step, affine.scaling(1 - 2 * mirrored, scenes.size * mirrored), scenes.size)

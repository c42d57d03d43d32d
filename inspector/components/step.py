"""The kinds of step. A step draws plain values, then applies them to a whole chunk of labels."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Any, ClassVar

import numpy as np
from msgspec import Meta

from inspector.components.component import Component, param
from inspector.components.context import Context
from inspector.structures.arrays import Array, Arrays, Floats, Ints
from inspector.structures.scenes import ColorChange, Scenes
from inspector.structures.warp import Warp

_Epoch = Annotated[int, Meta(ge=0, le=1_000_000)]


class Step(Component, frozen=True, kw_only=True):
    """Changes labels. It must not modify its input, and is called from several threads."""

    enabled: Annotated[
        bool, param("Off skips this step. The other steps' random values stay the same.")
    ] = True
    epochs: Annotated[
        tuple[_Epoch, _Epoch] | None,
        param("First and last epoch in which this step runs, from 0. Empty means all."),
    ] = None
    branch: Annotated[
        str, param("Run only for the samples that an earlier `choose` sends down this branch.")
    ] = ""

    per_batch: ClassVar[bool] = False  # stands under `batch:`
    moves_picture: ClassVar[bool] = False
    needs_original_size: ClassVar[bool] = False  # no step before it may move the image
    pictures: ClassVar[int] = 1  # how many it makes into one
    # What it does to an object never depends on the sample's other objects. A scan can then take
    # a few objects through the step without their neighbours.
    treats_objects_alone: ClassVar[bool] = False

    def runs_in(self, epoch: int) -> bool:
        return self.enabled and (self.epochs is None or self.epochs[0] <= epoch <= self.epochs[1])

    def augments(self, epoch: int) -> bool:
        """Whether the step moves the image in this epoch, other than for tiles or copies."""
        return self.runs_in(epoch) and self.moves_picture and type(self).variants is Step.variants

    def size_after(self, size: tuple[int, int] | None) -> tuple[int, int] | None:
        """The width and height of a sample of `size` after the step. None means that it varies."""
        return None if self.moves_picture else size

    def reason(self, why: str) -> str:
        """The reason for which the step drops an object: `why`, with the step's name."""
        return f"{why} ({self.type} step)"

    def variants(self, sizes: Ints) -> Ints:
        """(S,) how many samples it makes of each image, from `sizes` (S, 2). `copy` picks one."""
        return np.ones(len(sizes), np.int64)

    def draw(self, scenes: Scenes, context: Context) -> Arrays:
        """The step's random values by name, each (S, ...), from `context.dice`.

        A trace shows them.
        """
        return {}

    @property
    def adds_objects(self) -> bool:
        """Whether the step may add objects. If so, it must obey a draw named `applied`."""
        return self.pictures > 1

    def widest_draws(self) -> dict[str, Any]:
        """The draws with which a step borrows the most, if that depends on the objects present."""
        return {}

    @property
    def draws_by_epoch(self) -> bool:
        """Whether it looks up `epoch_order.before`, so that a chunk must be of one epoch."""
        return False

    def apply(self, scenes: Scenes, draws: Arrays, context: Context) -> Scenes:
        raise NotImplementedError


class GeometricStep(Step, frozen=True, kw_only=True):
    """Moves the image by one `Warp`. Boxes, polygons, masks and pixels all follow from it."""

    moves_picture: ClassVar[bool] = True

    def warp(self, scenes: Scenes, draws: Arrays) -> Warp:
        raise NotImplementedError

    def apply(self, scenes: Scenes, draws: Arrays, context: Context) -> Scenes:
        return scenes.warped(self.warp(scenes, draws), by_chance=bool(draws))


class PixelStep(Step, frozen=True, kw_only=True):
    """Changes pixel values only. A draw named `applied` that is false skips it for that sample."""

    treats_objects_alone: ClassVar[bool] = True

    def paint(self, image: Array, drawn: dict[str, Any]) -> Array:
        """A new (H, W, 3) RGB image in 0..255, of the same dtype, from one sample's draws."""
        raise NotImplementedError

    def tint(self, drawn: dict[str, Any], mean_color: Callable[[], Floats]) -> Floats | None:
        """The same change as a (3, 4) affine map of RGB, if it is one. It can then be folded."""
        return None

    def apply(self, scenes: Scenes, draws: Arrays, context: Context) -> Scenes:
        return replace(scenes, history=(*scenes.history, ColorChange(self, draws)))

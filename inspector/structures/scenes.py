"""A chunk of samples on their way through the steps: sizes and labels, but no pixels."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Protocol, TypeAlias

import numpy as np

from inspector.structures import affine, boxes
from inspector.structures.arrays import Array, Arrays, Bools, Floats, Ints
from inspector.structures.color import Color
from inspector.structures.dice import Keys
from inspector.structures.objects import EVERYWHERE, Objects
from inspector.structures.warp import Warp


class Recolorer(Protocol):
    """What painting needs of a `PixelStep`."""

    type: ClassVar[str]

    def paint(self, image: Array, drawn: dict[str, Any]) -> Array: ...

    def tint(self, drawn: dict[str, Any], mean_color: Callable[[], Floats]) -> Floats | None: ...


@dataclass(frozen=True)
class ColorChange:
    step: Recolorer
    draws: Arrays


@dataclass(frozen=True)
class Layer:
    """One image for each canvas of a composite."""

    scenes: Scenes
    position: Ints  # (S,) in `scenes`; −1 where a canvas does not have this layer
    corner: Ints  # (S, 2) of the image on the canvas, where it must fit whole
    opacity: Floats | None = None  # (S,); None covers what lies below
    cut_out: bool = False  # only the pixels inside its objects' polygons show


@dataclass(frozen=True)
class Composite:
    """Images that are each made of several, as by a mosaic or a mixup.

    A composite is the first entry of a scene's history. Each layer has a history of its own.
    """

    layers: tuple[Layer, ...]
    size: Ints  # (S, 2)
    fill: Color


Effect: TypeAlias = Warp | ColorChange | Composite


@dataclass(frozen=True)
class Placement:
    index: int  # row of data.images
    matrix: Floats  # (2, 3) from that image to the canvas
    window: Floats  # (4,) a box on that image, outside which a mosaic shows none of it

    def then(self, matrix: Floats) -> Placement:
        return replace(self, matrix=affine.compose(matrix, self.matrix))

    def within(self, size: Ints) -> Placement:
        """The placement with its window cut to what a canvas of `size` shows."""
        (seen,) = affine.move_boxes(affine.invert(self.matrix), np.array([[0.0, 0.0, *size]]))
        low, high = np.maximum(seen, self.window)[:2], np.minimum(seen, self.window)[2:]
        return replace(self, window=np.concatenate([low, high]))


@dataclass(frozen=True)
class Scenes:
    """S samples. Except in batch steps, what happens to one never depends on the others."""

    index: Ints  # (S,) rows of data.images
    variant: Ints  # (S,) the copy number, less what steps such as `tile` have used of it
    keys: Keys  # (S,) the root of each sample's draws
    size: Ints  # (S, 2) the picture's width and height
    canvas: Ints  # (S, 2) the same with a batch's padding, at the right and bottom
    objects: Objects
    class_names: tuple[str, ...]
    history: tuple[Effect, ...] = ()  # what the pixels are still to undergo
    failures: dict[int, str] = field(default_factory=dict)  # position → why it cannot be made
    unfiltered: Scenes | None = None  # what these are the `survivors` of, if any object was dropped

    def __len__(self) -> int:
        return len(self.index)

    @cached_property
    def offsets(self) -> Ints:
        """(S + 1,) bounds of each scene's objects."""
        return np.searchsorted(self.objects.scene, np.arange(len(self) + 1))

    @property
    def in_view(self) -> Bools:
        """(N,) whether each object's box has some area on its picture."""
        x1, y1, x2, y2 = self.objects.boxes.T
        width, height = self.size.take(self.objects.scene, axis=0).T
        seen: Bools = np.minimum(x2, width) > np.maximum(x1, 0)
        seen &= np.minimum(y2, height) > np.maximum(y1, 0)
        return seen

    @property
    def pasted(self) -> Keys:
        """The `source` of each object that was cut out and pasted over the others."""
        found = [np.empty(0, np.uint64)]
        if self.history and isinstance(first := self.history[0], Composite):
            found += [
                layer.scenes.objects.source if layer.cut_out else layer.scenes.pasted
                for layer in first.layers
            ]
        return np.concatenate(found)

    def span(self, position: int) -> slice:
        """Where one scene's objects lie in `objects`."""
        return slice(int(self.offsets[position]), int(self.offsets[position + 1]))

    def placements(self, position: int) -> list[Placement]:
        """The original images that make up one scene, its own first. A mosaic has several."""
        first = self.history[0] if self.history else None
        placed = [Placement(int(self.index[position]), affine.identity(1)[0], EVERYWHERE)]
        if isinstance(first, Composite):
            placed = [
                part.within(layer.scenes.size[at]).then(affine.translation(layer.corner)[position])
                for layer in first.layers
                if (at := int(layer.position[position])) >= 0
                for part in layer.scenes.placements(at)
            ]
        for effect in self.history:
            if isinstance(effect, Warp):
                placed = [part.then(effect.matrix[position]) for part in placed]
        return placed

    def with_objects(self, objects: Objects) -> Scenes:
        return replace(self, objects=objects)

    def updated(self, chosen: Bools, changed: Scenes) -> Scenes:
        """A copy that takes the `chosen` (S,) scenes from `changed`, which is a step's result.

        The step must have kept the objects' rows, and only added warps and colours to the history.
        """
        added: list[Effect] = []
        for effect in changed.history[len(self.history) :]:
            if isinstance(effect, ColorChange):
                applied = chosen & effect.draws.get("applied", True)
                added.append(ColorChange(effect.step, effect.draws | {"applied": applied}))
            else:
                assert isinstance(effect, Warp)
                added.append(effect.only_for(chosen, self.size))
        return replace(
            self,
            size=np.where(chosen[:, None], changed.size, self.size),
            canvas=np.where(chosen[:, None], changed.canvas, self.canvas),
            objects=self.objects.updated(chosen[self.objects.scene], changed.objects),
            history=(*self.history, *added),
            failures={at: why for at, why in changed.failures.items() if chosen[at]}
            | self.failures,
        )

    def boxes_clipped(self) -> Scenes:
        return self.with_objects(self.objects.clipped(boxes.of_size(self.size), polygons=False))

    def survivors(self) -> Scenes:
        """The scenes without their dropped objects."""
        kept = self.objects.kept
        if kept.all():
            return self
        return replace(self, objects=self.objects.take(np.flatnonzero(kept)), unfiltered=self)

    def failing(self, positions: Ints, why: str) -> Scenes:
        """Record that these samples cannot be made. The rest of the chunk goes on."""
        return replace(self, failures=dict.fromkeys(positions.tolist(), why) | self.failures)

    def warped(self, warp: Warp, windows: Floats | None = None, by_chance: bool = True) -> Scenes:
        """The scenes after a warp. If it crops, labels are cut to the canvas or to `windows` px."""
        objects = warp.apply(self.objects)
        if warp.crops:
            if windows is None:
                windows = np.where(
                    self._changed_by(warp)[:, None], boxes.of_size(warp.size), EVERYWHERE
                )
            objects = objects.clipped(windows)
            gone = (objects.visible == 0) & np.isfinite(windows[objects.scene, 0]) & objects.kept
            if gone.any():
                objects = objects.drop(gone & ~self.in_view, "it has no area inside its image")
                objects = objects.drop(gone, f"cropped out of view ({warp.step} step)", by_chance)
        return replace(
            self,
            size=warp.size,
            canvas=warp.size,
            objects=objects,
            history=(*self.history, warp),
        )

    def _changed_by(self, warp: Warp) -> Bools:
        moved = (warp.matrix != np.eye(*warp.matrix.shape[1:])).any(axis=(1, 2))
        changed: Bools = moved | (warp.size != self.size).any(axis=1)
        return changed

    @staticmethod
    def assembled(composite: Composite) -> Scenes:
        """The layers' objects together. The first layer gives each sample its identity."""
        parts = []
        failures: dict[int, str] = {}
        for layer in reversed(composite.layers):
            canvases = np.flatnonzero(layer.position >= 0)
            owner = np.full(len(layer.scenes), -1)
            owner[layer.position[canvases]] = canvases
            objects = replace(layer.scenes.objects, scene=owner[layer.scenes.objects.scene])
            objects = objects.take(np.flatnonzero(objects.scene >= 0))
            parts.append(objects.moved(affine.translation(layer.corner)))
            failures |= {int(owner[at]): why for at, why in layer.scenes.failures.items()}
        failures.pop(-1, None)
        return replace(
            composite.layers[0].scenes,
            size=composite.size,
            canvas=composite.size,
            objects=Objects.concat(parts[::-1]),
            history=(composite,),
            failures=failures,
        )

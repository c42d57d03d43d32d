"""Making one sample's pixels from what its steps recorded."""

from __future__ import annotations

from collections.abc import Sequence, Set
from dataclasses import dataclass
from functools import partial
from typing import Any

import cv2
import numpy as np

from inspector.components.context import DatasetView
from inspector.components.labelmaps import outlined
from inspector.pipeline.painting.fusing import FusedImage, interpolation_of, on_color, with_alpha
from inspector.pipeline.painting.recent import RecentPictures
from inspector.pipeline.stopwatch import timed
from inspector.structures.arrays import Array
from inspector.structures.resampling import resample
from inspector.structures.scenes import ColorChange, Composite, Effect, Scenes
from inspector.structures.warp import Warp


@dataclass(frozen=True)
class Painter:
    source: DatasetView
    fuse: bool
    channels: int
    recent: RecentPictures  # for the parts of mosaics, and for the `repeated` images
    repeated: Set[int]  # those that several samples are cut from, as tiles are

    def paint(self, scenes: Scenes, position: int) -> Array:
        """(H, W, C) in 0..255. It is uint8 unless an unfused step has made it float32."""
        return self._after(scenes.history, int(scenes.index[position]), position)

    def _after(self, history: Sequence[Effect], index: int, position: int) -> Array:
        composite = history[0] if history and isinstance(history[0], Composite) else None
        width, height = (
            composite.size[position] if composite else self.source.sizes[index]
        ).tolist()
        assemble = partial(self._assembled, composite, position) if composite else None
        if self.fuse:
            fused = FusedImage(partial(self._decoded, index), (width, height), assemble)
            for effect in history:
                if isinstance(effect, Warp):
                    fused.warp(effect, position)
                elif (
                    isinstance(effect, ColorChange)
                    and (drawn := _drawn(effect, position)) is not None
                ):
                    with timed("pixels", f"{effect.step.type} pixels"):
                        fused.recolor(effect.step, drawn)
            return fused.finish()

        picture = assemble([0, 0, width, height]) if assemble else self._decoded(index)
        for effect in history:
            if isinstance(effect, Warp):
                fill, interpolation = with_alpha(effect.fill), interpolation_of(effect, position)
                picture = resample(picture, effect, position, interpolation, fill)
            elif (
                isinstance(effect, ColorChange) and (drawn := _drawn(effect, position)) is not None
            ):
                with timed("pixels", f"{effect.step.type} pixels"):
                    picture = on_color(picture, effect.step.paint, drawn)
        return picture

    def _decoded(self, index: int, shrink: int = 1) -> Array:
        read = partial(self.source.read_image, index, alpha=self.channels == 4, shrink=shrink)
        with timed("pixels", "decode"):
            return self.recent.get((index, shrink), read) if index in self.repeated else read()

    def _part(self, scenes: Scenes, position: int) -> Array:
        """One layer's picture. Where it is a window on a resized image, that image is kept."""
        warps = [effect for effect in scenes.history if isinstance(effect, Warp)]
        if not warps or len(warps) < len(scenes.history) or warps[-1].step != "mosaic":
            return self.paint(scenes, position)
        (*before, window), index = warps, int(scenes.index[position])
        key = index, *(_identity(warp, position) for warp in before)
        whole = self.recent.get(key, partial(self._after, before, index, position))
        left, top = (-window.matrix[position, :, 2]).astype(int).tolist()
        width, height = window.size[position].tolist()
        return whole[top : top + height, left : left + width]

    def _assembled(self, composite: Composite, position: int, region: Sequence[int]) -> Array:
        """Paint the `region` of a composite's canvas, given as left, top, right and bottom."""
        left, top, right, bottom = region
        layers = [layer for layer in composite.layers if layer.position[position] >= 0]
        parts = [self._part(layer.scenes, int(layer.position[position])) for layer in layers]
        canvas = np.empty((bottom - top, right - left, self.channels), parts[0].dtype)
        cv2.rectangle(canvas, (0, 0), canvas.shape[1::-1], with_alpha(composite.fill), cv2.FILLED)
        for layer, part in zip(layers, parts, strict=True):
            x, y = layer.corner[position].tolist()
            shown = np.s_[
                max(top - y, 0) : max(bottom - y, 0), max(left - x, 0) : max(right - x, 0)
            ]
            part, x, y = part[shown], max(x - left, 0), max(y - top, 0)
            sheet = canvas if layer.opacity is None else np.zeros_like(canvas)
            place = sheet[y : y + part.shape[0], x : x + part.shape[1]]
            if layer.cut_out:
                inside = outlined(layer.scenes, int(layer.position[position]))[shown]
                place[inside] = part[inside]
            else:
                place[:] = part
            if layer.opacity is not None:
                opacity = float(layer.opacity[position])
                cv2.addWeighted(canvas, 1 - opacity, sheet, opacity, 0, dst=canvas)
        return canvas


def _identity(warp: Warp, position: int) -> tuple[Any, ...]:
    """A key that holds all that the pixels of a warped picture depend on."""
    geometry = warp.pixels_of(position).tobytes(), warp.size[position].tobytes()
    return *geometry, warp.method, interpolation_of(warp, position), warp.fill, warp.crops


def _drawn(change: ColorChange, position: int) -> dict[str, Any] | None:
    drawn = {name: values[position].tolist() for name, values in change.draws.items()}
    return drawn if drawn.get("applied", True) else None

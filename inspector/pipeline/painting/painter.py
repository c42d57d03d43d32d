"""Making one sample's pixels from what its steps recorded."""

from __future__ import annotations

from typing import Any

import cv2
import numpy as np

from inspector.components.context import DatasetView
from inspector.pipeline.painting.fusing import FusedImage, interpolation_of, on_color, with_alpha
from inspector.pipeline.stopwatch import timed
from inspector.structures.arrays import Array
from inspector.structures.resampling import resample
from inspector.structures.scenes import ColorChange, Composite, Scenes
from inspector.structures.warp import Warp


def paint(scenes: Scenes, position: int, source: DatasetView, fuse: bool, channels: int) -> Array:
    """(H, W, C) in 0..255. It is uint8 unless an unfused step has made it float32."""
    first = scenes.history[0] if scenes.history else None
    index = int(scenes.index[position])

    def load(shrink: int = 1) -> Array:
        if isinstance(first, Composite):
            return _assemble(first, position, source, fuse, channels)
        with timed("pixels", "decode"):
            return source.read_image(index, alpha=channels == 4, shrink=shrink)

    if fuse:
        size = first.size[position] if isinstance(first, Composite) else source.sizes[index]
        fused = FusedImage(load, (int(size[0]), int(size[1])))
        for effect in scenes.history:
            if isinstance(effect, Warp):
                fused.warp(effect, position)
            elif (
                isinstance(effect, ColorChange) and (drawn := _drawn(effect, position)) is not None
            ):
                with timed("pixels", f"{effect.step.type} pixels"):
                    fused.recolor(effect.step, drawn)
        return fused.finish()

    picture = load()
    for effect in scenes.history:
        if isinstance(effect, Warp):
            fill = with_alpha(effect.fill)
            picture = resample(picture, effect, position, interpolation_of(effect, position), fill)
        elif isinstance(effect, ColorChange) and (drawn := _drawn(effect, position)) is not None:
            with timed("pixels", f"{effect.step.type} pixels"):
                picture = on_color(picture, effect.step.paint, drawn)
    return picture


def _drawn(change: ColorChange, position: int) -> dict[str, Any] | None:
    drawn = {name: values[position].tolist() for name, values in change.draws.items()}
    return drawn if drawn.get("applied", True) else None


def _assemble(
    composite: Composite, position: int, source: DatasetView, fuse: bool, channels: int
) -> Array:
    layers = [layer for layer in composite.layers if layer.position[position] >= 0]
    parts = [
        paint(layer.scenes, int(layer.position[position]), source, fuse, channels)
        for layer in layers
    ]
    width, height = composite.size[position].tolist()
    canvas = np.empty((height, width, channels), parts[0].dtype)
    cv2.rectangle(canvas, (0, 0), (width, height), with_alpha(composite.fill), cv2.FILLED)
    for layer, part in zip(layers, parts, strict=True):
        x, y = layer.corner[position].tolist()
        sheet = canvas if layer.opacity is None else np.zeros_like(canvas)
        sheet[y : y + part.shape[0], x : x + part.shape[1]] = part
        if layer.opacity is not None:
            opacity = float(layer.opacity[position])
            cv2.addWeighted(canvas, 1 - opacity, sheet, opacity, 0, dst=canvas)
    return canvas

"""The loops over pixels for which OpenCV needs several passes, compiled with Numba.

They are written so that the compiler can work on eight pixels at once. That is why numbers are
cast to 32 bits at every step, since Numba would widen them to 64, and why no loop looks up a table.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy import float32, int32

from inspector.common.compiling import compiled
from inspector.structures.arrays import Array

_HUES = float32(180)  # an 8-bit hue counts in steps of 2°
_SECTOR = float32(30)  # a sixth of the colour wheel
_FULL = float32(255)
_ZERO, _HALF, _ONE = float32(0), float32(0.5), float32(1)
_FIXED_ONE = float32(4096)  # OpenCV divides by multiplying with a reciprocal of 12 binary places


def change_hsv(
    picture: Array, hue_shift: float, gains: tuple[float, float, float], round_down: bool
) -> Array:
    """Change the hue, saturation and value of a uint8 (H, W, 3) RGB picture, into a new one.

    They pass through OpenCV's 8-bit HSV, as in the YOLOs, and the result is OpenCV's to within a
    level. `gains` multiply the three. `hue_shift` is a share of the colour wheel.
    """
    changed = np.empty(picture.shape, np.uint8)
    numbers = map(float32, (180 * hue_shift, *gains, 0 if round_down else 0.5))
    _change_hsv(picture.ravel(), changed.ravel(), *numbers)
    return changed


def load() -> None:
    """Start Numba now. It takes half a second, which each forked process would spend again."""
    change_hsv(np.zeros((1, 1, 3), np.uint8), 0, (1, 1, 1), round_down=False)


@compiled
def write_planes(
    picture: Array, planes: Array, order: tuple[int, ...], gains: Array, offsets: Array
) -> None:
    """Write an (H, W, C) picture at the top left of (C, H', W') planes, and zeros around it.

    Plane p gets channel `order[p]`, multiplied by `gains[p]` and moved by `offsets[p]`.
    """
    height, width, _ = picture.shape
    channels = len(order)  # unlike a shape, the length of a tuple is known to the compiler
    for y in range(height):
        row = picture[y].ravel()
        for plane in range(channels):
            line, gain, offset = planes[plane, y], gains[plane], offsets[plane]
            values = row[order[plane] :]
            for x in range(width):
                line[x] = float32(values[channels * x]) * gain + offset
            line[width:] = 0
    planes[:, height:] = 0


@compiled
def _change_hsv(
    pixels: Array,
    changed: Array,
    hue_shift: float32,
    hue_gain: float32,
    saturation_gain: float32,
    value_gain: float32,
    rounding: float32,
) -> None:
    for at in range(len(pixels) // 3):
        red, green = float32(pixels[3 * at]), float32(pixels[3 * at + 1])
        blue = float32(pixels[3 * at + 2])
        value = max(red, green, blue)
        chroma = value - min(red, green, blue)
        if value == red:
            turn = green - blue
        elif value == green:
            turn = blue - red + float32(2) * chroma
        else:
            turn = red - green + float32(4) * chroma
        hue = _quotient(turn, _SECTOR, chroma)
        hue = hue + _HUES if hue < 0 else hue
        saturation = _quotient(chroma, _FULL, value)

        hue = np.floor(hue * hue_gain + hue_shift + rounding)
        hue -= _HUES * np.floor((hue + _HALF) * (_ONE / _HUES))
        saturation = min(np.floor(saturation * saturation_gain + rounding), _FULL)
        value = min(np.floor(value * value_gain + rounding), _FULL)

        # A channel is full within a sector of its own hue, and falls over the next sector.
        slope = value * saturation * (_ONE / (_FULL * _SECTOR))
        distances = (
            float32(90) - abs(hue - float32(90)),
            abs(hue - float32(60)),
            abs(hue - float32(120)),
        )
        for channel in range(3):
            fall = min(max(distances[channel] - _SECTOR, _ZERO), _SECTOR)
            changed[3 * at + channel] = int32(value + rounding - slope * fall)


@compiled
def _quotient(number: Any, factor: float32, divisor: Any) -> Any:
    """`number * factor / divisor` as a whole number, with OpenCV's rounding."""
    reciprocal = np.rint(factor * _FIXED_ONE / max(divisor, _ONE))
    return np.floor(number * reciprocal * (_ONE / _FIXED_ONE) + _HALF)

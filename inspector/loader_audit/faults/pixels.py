"""Finds pixel values that are in the wrong range, or in the wrong order in memory."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from inspector.loader_audit.codes import Fault, share_of
from inspector.loader_audit.items.served import Served
from inspector.structures.arrays import Array

# Normalized with the usual deviations of 0.22 to 0.5, the values from 0 to 1 span 2 to 4.5. Each
# mistake gives another span.
_DIVIDED_TWICE = 0, 0.02  # a 255th of the right span
_NORMALIZED_TWICE = 12, 21  # the right span, divided by 0.22 again
_NEVER_DIVIDED = 450, 1200  # 255 times the right span
_SMOOTHER = 0.6  # another order of the values is the true one if it is this much less rough
_ROWS = 48  # rows in which the roughness is measured

_SQUEEZED = (
    "the pixel values span only {:.2g}, as when they are divided by 255 twice. `ToTensor`,"
    " albumentations' `Normalize` and Hugging Face's processors each divide by themselves"
)
_STRETCHED = (
    "the pixel values span up to {:.0f}, as when a mean and a deviation that are meant for 0 to 1"
    " are applied to 0 to 255. Divide by 255 first"
)
_SUNKEN = "the pixel values go down to {:.0f}, as when they are normalized twice"
_SCRAMBLED = (
    "the pixels are scrambled: the axes were reordered with `reshape` or `view`, which leaves the"
    " values where they are. Use `permute` or `transpose`"
)
# Normalizing takes black to about −2, and normalizing again to about −11.
_BLACK_NORMALIZED, _BLACK_NORMALIZED_TWICE = (-3, 0), (-12, -10)


def unscrambled(image: Array, was_channels_first: bool) -> Array | None:
    """Restore `image` (H, W, C) if a `reshape` has scrambled it. Otherwise return None."""
    height, width, channels = image.shape
    if channels == 1 or min(height, width) < _ROWS:
        return None
    values = np.moveaxis(image, 2, 0) if was_channels_first else image
    others = [values.reshape(*sides, channels) for sides in ((height, width), (width, height))]
    others.append(np.moveaxis(values.reshape(channels, height, width), 0, 2))
    best = min(others, key=_roughness)
    return best if _roughness(best) < _SMOOTHER * _roughness(image) else None


def levels_of(image: Array) -> tuple[float, float] | None:
    """A float image's lowest value and the widest range of any channel, ignoring padding."""
    if image.dtype.kind != "f":
        return None
    values = image[::4, ::4].reshape(-1, image.shape[2]).astype(np.float64)
    values = values[values.any(axis=1) & np.isfinite(values).all(axis=1)]
    return (float(values.min()), float(np.ptp(values, axis=0).max())) if len(values) else None


def pixel_faults(samples: Sequence[tuple[int, Served]]) -> list[Fault]:
    """Report the pixel faults that most samples show. Each of `samples` is (number, sample)."""
    levels = {number: served.levels for number, served in samples if served.levels}
    lowest = min((low for low, _ in levels.values()), default=0)
    widest = max((span for _, span in levels.values()), default=0)

    def spanning(least: float, most: float) -> dict[int, float]:
        return {number: span for number, (_, span) in levels.items() if least < span < most}

    def is_black(least: float, most: float) -> bool:
        return least < lowest < most

    # Images of more than 8 bits have wide spans too, so the value of black must fit as well.
    ranges = (
        (_SQUEEZED.format(widest), spanning(*_DIVIDED_TWICE)),
        (
            _STRETCHED.format(widest),
            spanning(*_NEVER_DIVIDED) if is_black(*_BLACK_NORMALIZED) else {},
        ),
        (
            _SUNKEN.format(lowest),
            spanning(*_NORMALIZED_TWICE) if is_black(*_BLACK_NORMALIZED_TWICE) else {},
        ),
    )
    found = [("wrong-pixel-range", cause, shown) for cause, shown in ranges]
    scrambled = {number: 1.0 for number, served in samples if served.scrambled}
    return [
        Fault(code, f"In {share_of(len(shown), len(samples))} {cause}.", shown)
        for code, cause, shown in [*found, ("scrambled-pixels", _SCRAMBLED, scrambled)]
        if 2 * len(shown) > len(samples)
    ]


def _roughness(image: Array) -> float:
    """The mean step from a pixel to its neighbours, along rows that are spread over the image."""
    rows = np.linspace(0, len(image) - 2, _ROWS).astype(int)
    upper, lower = (np.nan_to_num(image[rows + down].astype(np.float64)) for down in (0, 1))
    return float(np.abs(upper - lower).mean() + np.abs(np.diff(upper, axis=1)).mean())

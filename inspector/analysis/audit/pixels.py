"""Faults in the values of a sample's pixels, and in their order in memory."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from inspector.analysis.audit.codes import Fault, share_of
from inspector.analysis.audit.served import Served
from inspector.structures.arrays import Array

# One 255th of the range, over the usual standard deviations of 0.22, is 0.018.
_SQUEEZED_SPAN = 0.02
_SMOOTHER = (
    0.6  # of the roughness as served, under which another order of the values is the right one
)
_ROWS = 48  # in which roughness is measured


def unscrambled(image: Array, was_channels_first: bool) -> Array | None:
    """The picture that `image` (H, W, C) was before a `reshape` mixed it up, if one did."""
    height, width, channels = image.shape
    if channels == 1 or min(height, width) < _ROWS:
        return None
    values = np.moveaxis(image, 2, 0) if was_channels_first else image
    others = [values.reshape(*sides, channels) for sides in ((height, width), (width, height))]
    others.append(np.moveaxis(values.reshape(channels, height, width), 0, 2))
    best = min(others, key=_roughness)
    return best if _roughness(best) < _SMOOTHER * _roughness(image) else None


def span_of(image: Array) -> float | None:
    """The widest range of any channel of a float image, without the zeros that may pad it."""
    if image.dtype.kind != "f":
        return None
    values = image[::4, ::4].reshape(-1, image.shape[2]).astype(np.float64)
    values = values[values.any(axis=1) & np.isfinite(values).all(axis=1)]
    return float(np.ptp(values, axis=0).max()) if len(values) else None


def pixel_faults(samples: Sequence[tuple[int, Served]]) -> list[Fault]:
    """`samples` are numbered, and need not have been placed."""
    squeezed = {number: s.span for number, s in samples if s.span and s.span < _SQUEEZED_SPAN}
    scrambled = {number: 1.0 for number, served in samples if served.scrambled}
    causes = (
        (
            "wrong-pixel-range",
            squeezed,
            f"the pixel values span only {max(squeezed.values(), default=0):.2g}, as when they are"
            " divided by 255 twice. `ToTensor`, albumentations' `Normalize` and Hugging Face's"
            " processors each divide by themselves",
        ),
        (
            "scrambled-pixels",
            scrambled,
            "the pixels are scrambled: the axes were reordered with `reshape` or `view`, which"
            " leaves the values where they are. Use `permute` or `transpose`",
        ),
    )
    return [
        Fault(code, f"In {share_of(len(shown), len(samples))} {cause}.", shown)
        for code, shown, cause in causes
        if 2 * len(shown) > len(samples)
    ]


def _roughness(image: Array) -> float:
    """The mean step from a pixel to its neighbours, along rows that are spread over the image."""
    rows = np.linspace(0, len(image) - 2, _ROWS).astype(int)
    upper, lower = (np.nan_to_num(image[rows + down].astype(np.float64)) for down in (0, 1))
    return float(np.abs(upper - lower).mean() + np.abs(np.diff(upper, axis=1)).mean())

"""Carrying out one warp on one array, with the OpenCV operation that the origin uses."""

from __future__ import annotations

from collections.abc import Sequence

import cv2
import numpy as np

from inspector.structures import affine
from inspector.structures.arrays import Array, Floats
from inspector.structures.warp import Warp

Size = tuple[int, int]  # width, height
Box = tuple[float, float, float, float]  # left, top, right, bottom

TOLERANCE = 1e-6  # px
INTERPOLATIONS = {
    "nearest": cv2.INTER_NEAREST,
    "linear": cv2.INTER_LINEAR,
    "cubic": cv2.INTER_CUBIC,
    "area": cv2.INTER_AREA,
    "lanczos": cv2.INTER_LANCZOS4,
}


def warp_array(
    array: Array,
    matrix: Floats,
    size: Sequence[int],
    interpolation: int,
    fill: Sequence[float] | None = (0,),
) -> Array:
    """`array` on a canvas of `size`, by one map of continuous coordinates.

    Without a `fill`, its edge is repeated.
    """
    border = cv2.BORDER_REPLICATE if fill is None else cv2.BORDER_CONSTANT
    warp = cv2.warpPerspective if affine.is_perspective(matrix) else cv2.warpAffine
    return warp(array, _on_indices(matrix), size, None, interpolation, border, fill or (0,))


def _on_indices(matrix: Floats) -> Floats:
    """A map as OpenCV wants it, with pixel centres on integers."""
    shifted = matrix.copy()
    if affine.is_perspective(matrix):
        shifted[:2] -= matrix[2] / 2
        shifted[:, 2] += (shifted[:, 0] + shifted[:, 1]) / 2
    else:
        shifted[:, 2] += (matrix[:, 0] + matrix[:, 1] - 1) / 2
    return shifted


def resample(
    array: Array, warp: Warp, position: int, interpolation: int, fill: Sequence[float]
) -> Array:
    """`array` (H, W) or (H, W, C) after the warp of the scene at `position`."""
    width, height = warp.size[position].tolist()
    matrix = warp.pixels_of(position)
    if warp.method == "resize":
        return cv2.resize(array, (width, height), interpolation=interpolation)
    if warp.method == "factor":
        fx, fy = matrix.diagonal().tolist()
        return cv2.resize(array, None, fx=fx, fy=fy, interpolation=interpolation)
    if (matrix == np.rint(matrix)).all() and np.abs(matrix[:, :2]).sum() == 2:
        interpolation = cv2.INTER_NEAREST  # flips, crops and quarter turns copy whole pixels
    elif interpolation == cv2.INTER_NEAREST_EXACT:
        interpolation = cv2.INTER_NEAREST  # warpAffine's nearest has no bias to correct
    return warp_array(array, matrix, (width, height), interpolation, fill)


# The geometry of one picture is a few numbers, on which plain Python is far faster than NumPy.


def extent(matrix: Sequence[Sequence[float]], size: Size) -> Box:
    """The box around where `matrix` takes a picture of `size`."""
    (left, right), (top, bottom) = (
        (shift + min(x, 0) + min(y, 0), shift + max(x, 0) + max(y, 0))
        for x, y, shift in ((a * size[0], b * size[1], shift) for a, b, shift in matrix)
    )
    return left, top, right, bottom


def seen_from(matrix: Floats, size: Size) -> Box:
    """The box, in the source, that a canvas of `size` looks at."""
    (a, b, x), (c, d, y) = matrix.tolist()
    inverse = [[d, -b, b * y - d * x], [-c, a, c * x - a * y]]
    return extent([[value / (a * d - b * c) for value in row] for row in inverse], size)


def shows_more(matrix: Floats, before: Size, after: Size) -> bool:
    """Whether the new canvas reaches past the old one."""
    if affine.is_perspective(matrix):
        return True
    left, top, right, bottom = seen_from(matrix, after)
    return max(-left, -top, right - before[0], bottom - before[1]) > TOLERANCE

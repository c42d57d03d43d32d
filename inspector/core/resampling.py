"""Carrying out one warp on one array, with the OpenCV operation that the origin uses."""

from __future__ import annotations

from collections.abc import Sequence

import cv2
import numpy as np

from inspector.core.arrays import Array, Floats
from inspector.core.effects import Warp

INTERPOLATIONS = {
    "nearest": cv2.INTER_NEAREST,
    "linear": cv2.INTER_LINEAR,
    "cubic": cv2.INTER_CUBIC,
    "area": cv2.INTER_AREA,
    "lanczos": cv2.INTER_LANCZOS4,
}


def on_indices(matrix: Floats) -> Floats:
    """A (2, 3) map of continuous coordinates as OpenCV wants it, with pixel centres on integers."""
    shifted = matrix.copy()
    shifted[:, 2] += (matrix[:, 0] + matrix[:, 1] - 1) / 2
    return shifted


def resample(
    array: Array, warp: Warp, position: int, interpolation: int, fill: Sequence[float]
) -> Array:
    """`array` (H, W) or (H, W, C) after the warp of the scene at `position`."""
    width, height = warp.size[position].tolist()
    matrix = warp.pixel_matrix[position]
    if warp.method == "resize":
        return cv2.resize(array, (width, height), interpolation=interpolation)
    if warp.method == "factor":
        fx, fy = matrix.diagonal().tolist()
        return cv2.resize(array, None, fx=fx, fy=fy, interpolation=interpolation)
    matrix = on_indices(matrix)
    if (matrix == np.rint(matrix)).all() and np.abs(matrix[:, :2]).sum() == 2:
        interpolation = cv2.INTER_NEAREST  # flips, crops and quarter turns copy whole pixels
    elif interpolation == cv2.INTER_NEAREST_EXACT:
        interpolation = cv2.INTER_NEAREST  # warpAffine's nearest has no bias to correct
    return cv2.warpAffine(array, matrix, (width, height), flags=interpolation, borderValue=fill)

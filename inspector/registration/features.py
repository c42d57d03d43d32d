"""Finds SIFT features that do not depend on a picture's colours, contrast or channel order."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from inspector.structures.arrays import Array, Floats

# A descriptor is 4 × 4 cells of 8 directions. A mirror reverses its rows and its directions.
_MIRRORED = np.arange(128).reshape(4, 4, 8)[::-1, :, -np.arange(8)].ravel()
_MIN_SIDE = 16  # px; a smaller picture has no room for a descriptor
_MIN_CONTRAST = 0.02  # half of OpenCV's default, so that dull photos have features too


class Features(NamedTuple):
    frames: Floats  # (N, 4) x, y and diameter in px of the full image, and angle in degrees
    descriptors: Floats  # (N, 128) of unit length

    def both_ways(self) -> Floats:
        """(2N, 128) the descriptors, followed by those of the mirrored picture."""
        return np.vstack([self.descriptors, self.descriptors[:, _MIRRORED]])


def grey_of(picture: Array) -> Array:
    """Convert (H, W, 3) to uint8 (H, W). The channels weigh alike, so BGR and RGB agree."""
    return cv2.transform(picture, np.full((1, 3), 1 / 3))


def shrunk(picture: Array, side: float) -> Array:
    """Reduce a picture to a longer side of at most `side` px."""
    return scaled(picture, *[min(side / max(picture.shape[:2]), 1)] * 2)


def scaled(picture: Array, along_x: float, along_y: float) -> Array:
    height, width = picture.shape[:2]
    size = max(round(width * along_x), 1), max(round(height * along_y), 1)
    return cv2.resize(picture, size, interpolation=cv2.INTER_AREA)


def detect(grey: Array, size: Array, count: int) -> Features:
    """Find up to `count` features in `grey` (h, w), a reduced copy of an image of `size` (W, H)."""
    found: Sequence[cv2.KeyPoint] = ()
    descriptors = None
    if min(grey.shape) >= _MIN_SIDE:
        sift = cv2.SIFT.create(
            count * 3 // 2, contrastThreshold=_MIN_CONTRAST, enable_precise_upscale=True
        )
        found, descriptors = sift.detectAndCompute(_levelled(grey), None)
    if descriptors is None or not found:
        return Features(np.empty((0, 4), np.float32), np.empty((0, 128), np.float32))
    table = np.array([(*point.pt, point.size, point.angle, point.response) for point in found])
    # Prefer large features, since they survive shrinking and blur.
    best = np.argsort(-table[:, 4] * np.sqrt(table[:, 2]), kind="stable")[:count]
    zoom = np.divide(size, grey.shape[::-1])
    frames = (table[best, :4] + [0.5, 0.5, 0, 0]) * [*zoom, np.sqrt(zoom.prod()), 1]
    shares = descriptors[best] / np.maximum(descriptors[best].sum(axis=1, keepdims=True), 1)
    return Features(frames.astype(np.float32), np.sqrt(shares))  # RootSIFT


def _levelled(grey: Array) -> Array:
    """Even out the contrast, so that dull parts get their share of features."""
    values = grey.astype(np.float32)
    coarse = scaled(values, 1 / 8, 1 / 8)

    def around(small: Array) -> Array:
        return cv2.resize(cv2.GaussianBlur(small, (0, 0), 3), grey.shape[::-1])

    detail = values - around(coarse)
    spread = np.sqrt(around(scaled(detail * detail, 1 / 8, 1 / 8)))
    levelled: Array = (128 + 56 * detail / (spread + 0.3 * spread.mean() + 1)).clip(0, 255)
    return levelled.astype(np.uint8)

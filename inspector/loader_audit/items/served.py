"""Holds one sample of a loader in a plain form, reduced so that many fit in memory."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, TypeAlias, get_args
from zlib import crc32

import cv2
import numpy as np

from inspector.registration.features import shrunk
from inspector.structures import boxes
from inspector.structures.arrays import Array, Bools, Floats
from inspector.structures.masks import VOID

BoxFormat: TypeAlias = Literal["xyxy", "xywh", "cxcywh", "xyxyn", "xywhn", "cxcywhn"]
BOX_FORMATS: tuple[BoxFormat, ...] = get_args(BoxFormat)
PICTURE_SIDE = 640  # the longer side at which a sample's picture is kept, in px
MAX_LABELS = 5000  # boxes, masks or poses in one sample

_MASK_SIDE = 256
_MASK_CELLS = 2**23  # the most cells that all the masks of a sample may take together


@dataclass(frozen=True, eq=False)
class Masks:
    pixels: Bools  # (M, h, w) the masks at a reduced size
    size: tuple[int, int]  # the width and height at which they were served
    from_map: bool  # whether they came as one label map, and not as a mask for each box

    @classmethod
    def of_stack(cls, stack: Array) -> Masks:
        """Reduce a stack of masks (M, H, W) of any type."""
        height, width = stack.shape[1:]
        cells = _cells(width, height, len(stack))
        pixels = np.zeros((len(stack), *cells[::-1]), bool)
        for mask, out in zip(stack, pixels, strict=True):
            solid = np.ascontiguousarray(mask > 0.5).view(np.uint8)
            out[:] = cv2.resize(solid, cells, interpolation=cv2.INTER_NEAREST_EXACT)
        return cls(pixels, (width, height), from_map=False)

    @classmethod
    def of_map(cls, labels: Array) -> Masks:
        """Reduce a map (H, W) with a value for each object or class, and 0 for the background."""
        height, width = labels.shape
        whole = np.rint(np.nan_to_num(labels.astype(np.float32)))
        values = np.unique(whole[whole > 0])[:MAX_LABELS]
        values = values[values != VOID] if len(values) > 1 else values
        cells = _cells(width, height, len(values))
        small = cv2.resize(whole, cells, interpolation=cv2.INTER_NEAREST_EXACT)
        return cls(small == values[:, None, None], (width, height), from_map=True)


@dataclass(frozen=True, eq=False)
class Served:
    picture: Array  # uint8 (h, w, 3), reduced, with the channels in the order served
    size: Floats  # W, H px as served
    numbers: Floats | None = None  # (N, 4) the boxes as served; None if it serves none
    formats: tuple[BoxFormat, ...] = ()  # the box formats that the item states or allows
    unit: Floats | None = None  # the width and height that fractions refer to, if not `size`
    rings: Floats | None = None  # (N, 4, 2) the corners in px, if the boxes are rotated
    labels: list[int | str] | None = None
    spare_labels: int = 0  # the number of labels minus that of boxes; if not 0, `labels` is None
    masks: Masks | None = None
    keypoints: Floats | None = None  # (P, K, 3) x and y in px, and a mark that is 0 if unlabelled
    # The paths, ids and indices that the item gives for its image.
    names: tuple[int | str, ...] = ()
    other: Served | None = None  # a second reading of the boxes, if the layout allows two
    is_torchvisions: bool = False  # whether it has the layout that torchvision's models take
    levels: tuple[float, float] | None = None  # a float image's lowest value and its range
    scrambled: bool = False  # whether a reshape mixed up the pixels; `picture` is restored

    @property
    def checksum(self) -> int:
        return crc32(self.picture.data)

    @property
    def rotated(self) -> bool:
        return self.rings is not None

    def boxes(self, format: BoxFormat) -> Floats:
        """Read the numbers in `format`, and return (N, 4) x1, y1, x2, y2 in px."""
        numbers = np.empty((0, 4)) if self.numbers is None else self.numbers
        return as_corners(numbers, format, self.size if self.unit is None else self.unit)


def as_corners(numbers: Floats, format: BoxFormat, unit: Array) -> Floats:
    """Convert (..., 4) boxes from `format` to x1, y1, x2, y2 in px.

    `unit` is the width and height in px that fractions refer to.
    """
    first, second = np.split(numbers * np.tile(unit if format[-1] == "n" else (1, 1), 2), 2, -1)
    if format.startswith("cxcywh"):
        return boxes.from_centers(first, second)
    return np.concatenate([first, second + first * format.startswith("xywh")], axis=-1)


def as_numbers(corners: Floats, format: BoxFormat, unit: Array) -> Floats:
    """The inverse of `as_corners`."""
    first = boxes.centers(corners) if format.startswith("cxcywh") else corners[..., :2]
    second = corners[..., 2:] if format.startswith("xyxy") else boxes.sides(corners)
    units = np.tile(unit if format[-1] == "n" else (1, 1), 2)
    numbers: Floats = np.concatenate([first, second], axis=-1) / units
    return numbers


def as_picture(image: Array) -> Array:
    """Convert an (H, W, C) image under any normalisation to uint8 (h, w, 3), and reduce it."""
    image = image[..., :3] if image.shape[2] >= 3 else image[..., [0, 0, 0]]
    if image.dtype == np.uint8:
        return shrunk(np.array(image, order="C"), PICTURE_SIDE)
    planes = (np.ascontiguousarray(image[..., channel], np.float32) for channel in range(3))
    small = [np.nan_to_num(shrunk(plane, PICTURE_SIDE), posinf=0, neginf=0) for plane in planes]
    low, high = min(plane.min() for plane in small), max(plane.max() for plane in small)
    for full in 1, 255:
        if low >= 0 and full / 8 < high <= full * 1.001:
            return cv2.convertScaleAbs(cv2.merge(small), alpha=255 / full)
    return cv2.merge([cv2.normalize(p, p, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U) for p in small])


def _cells(width: int, height: int, count: int) -> tuple[int, int]:
    zoom = min(_MASK_SIDE, np.sqrt(_MASK_CELLS / max(count, 1)), max(width, height))
    zoom /= max(width, height)
    return max(round(width * zoom), 1), max(round(height * zoom), 1)

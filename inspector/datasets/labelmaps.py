"""Turns shapes into pixels: the mask of one object, and the two lane maps of an image."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import cv2
import numpy as np

from inspector.common.errors import DatasetError
from inspector.datasets.shapes import parse_polygons, parse_rle
from inspector.structures.arrays import Array, Bools, Floats, Ints
from inspector.structures.images import check_pixels, decode_grey, decode_instances
from inspector.structures.masks import decode_rle, draw_lines, rasterize
from inspector.structures.polygons import ShapeKind, is_outlined


def object_mask(
    text: bytes, kind: int, box: Floats, size: tuple[int, int], thickness: int
) -> Bools:
    """The (H, W) mask of a shape on an image of `size` (W, H). A malformed shape gives its box."""
    check_pixels(*size, "the image")
    if kind == ShapeKind.MASK:
        with suppress(DatasetError):
            return stretched(parse_rle(text), size)
    polygons, _ = parse_polygons([text], np.array([kind]))
    rings = polygons.rings(0)
    if not rings:
        return rasterize([box[[0, 1, 2, 1, 2, 3, 0, 3]]], *size)
    if is_outlined(kind):
        return rasterize(rings, *size)
    canvas = np.zeros(size[::-1], np.uint8)
    draw_lines(
        canvas, rings if kind == ShapeKind.LINE else list(polygons.points[:, None]), 1, thickness
    )
    return canvas.view(bool)


def stretched(rle: Mapping[str, Any], size: tuple[int, int]) -> Bools:
    """Decode run lengths to an (H, W) mask, resized to `size` (W, H) if they have another size."""
    mask = decode_rle(rle)
    if mask.shape == size[::-1]:
        return mask
    check_pixels(*size, "the image")
    return cv2.resize(mask.view(np.uint8), size, interpolation=cv2.INTER_NEAREST_EXACT) > 0


def from_shapes(
    texts: Sequence[bytes], kinds: Ints, boxes: Floats, size: tuple[int, int], thickness: int
) -> tuple[Array, Array, Ints]:
    """Draw lanes. Returns the binary map, the instance map and each lane's value in the latter.

    Up to five lanes get TuSimple's values 20, 70, 120 and so on. More are numbered from 1.
    """
    check_pixels(*size, "the image")
    if len(texts) > 255:
        raise DatasetError(f"an instance map holds 255 lanes, and one image has {len(texts):,}")
    ranks = np.arange(len(texts))
    values = 20 + 50 * ranks if len(texts) <= 5 else ranks + 1
    instance = np.zeros(size[::-1], np.uint8)
    for text, kind, box, value in zip(texts, kinds, boxes, values, strict=True):
        instance[object_mask(text, kind, box, size, thickness)] = value
    return (instance > 0) * np.uint8(255), instance, values


def from_files(
    binary_file: tuple[bytes, str], instance_file: tuple[bytes, str], values: Ints
) -> tuple[Array, Array, Ints]:
    """Decode the binary and instance maps, erasing the lanes that are not in `values`.

    Each file is given as its content and its name.
    """
    binary, instance = decode_grey(*binary_file), decode_instances(*instance_file)
    unwanted = np.ones(256, np.uint8)
    unwanted[[0, *values]] = 0
    erased = cv2.LUT(instance, unwanted).view(bool)
    if erased.any():
        instance[erased] = 0
        if binary.shape == instance.shape:
            binary[erased] = 0
    return binary, instance, values

"""Parses and measures shapes, which are stored as JSON in the form of COCO's "segmentation".

A "ring" is one list of x, y points. A polygon in several pieces has several rings.
"""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

import msgspec
import numpy as np

from inspector.common.errors import DatasetError
from inspector.structures import boxes, rectangles
from inspector.structures.arrays import Bools, Floats, Ints, offsets_of, reduce_runs
from inspector.structures.masks import MAX_COORDINATE, hull_of_rle, measure_rle
from inspector.structures.polygons import Polygons, ShapeKind, is_outlined

MAX_VERTICES = 1_000_000
FEWEST_POINTS = np.array([1, 3, 2, 1, 1, 4])  # the points that a ring needs, for each ShapeKind

_ROWS_PER_PARSE = 1024  # keeps the parsed Python floats within the processor's cache
_decode_rings = msgspec.json.Decoder(list[list[list[float]]], strict=False).decode


_ANGLES = np.linspace(0, 2 * np.pi, 64, endpoint=False)
_CIRCLE = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])
_SQUARE = np.array([(-1.0, -1.0), (1, -1), (1, 1), (-1, 1)])


def parse_polygons(texts: Sequence[bytes], kinds: Ints) -> tuple[Polygons, Bools]:
    """Parse N shapes. Returns their well-formed rings, and (N,) which shapes had malformed ones.

    A shape that is left with no ring gets the kind BOX.
    """
    has_rings = (kinds != ShapeKind.BOX) & (kinds != ShapeKind.MASK)
    chosen = [texts[position] for position in np.flatnonzero(has_rings).tolist()]
    ring_counts: list[int] = []
    lengths: list[int] = []
    numbers = [np.empty(0)]
    for start in range(0, len(chosen), _ROWS_PER_PARSE):
        shapes = _parse_rings(chosen[start : start + _ROWS_PER_PARSE])
        rings = list(chain.from_iterable(shapes))
        ring_counts += map(len, shapes)
        lengths += map(len, rings)
        numbers.append(np.fromiter(chain.from_iterable(rings), np.float64))
    counts = np.zeros(len(kinds), np.int64)
    counts[has_rings] = ring_counts
    return _usable(np.concatenate(numbers), np.array(lengths, np.int64), counts, kinds)


def parse_rle(text: bytes) -> dict[str, Any]:
    try:
        return msgspec.json.decode(text, type=dict[str, Any])
    except (ValueError, RecursionError) as error:
        raise DatasetError(f"the run lengths cannot be read: {error}") from error


def measure(texts: Sequence[bytes], kinds: Ints) -> tuple[Floats, Floats]:
    """Each shape's box (N, 4) and area (N,) in pixels, or NaN where it has no usable one."""
    polygons, _ = parse_polygons(texts, kinds)
    extents = polygons.extents()
    areas = np.where(is_outlined(polygons.kinds), polygons.areas(), np.nan)
    for position in np.flatnonzero(kinds == ShapeKind.MASK).tolist():
        try:
            extents[position], areas[position] = measure_rle(parse_rle(texts[position]))
        except DatasetError:
            continue
    return extents, areas


def rectangles_of(
    texts: Sequence[bytes], kinds: Ints, fallback_boxes: Floats, sizes: Ints
) -> Floats:
    """(N, 4, 2) corners: a rotated box's own, or the tightest rectangle around any other shape.

    Args:
        fallback_boxes: (N, 4) boxes, used for the objects that have no usable shape.
        sizes: (N, 2) width and height of each object's image.
    """
    polygons, _ = parse_polygons(texts, kinds)
    corners, offsets = boxes.corners(fallback_boxes), polygons.point_offsets
    rotated = polygons.kinds == ShapeKind.ROTATED
    corners[rotated] = polygons.points[offsets[:-1][rotated, None] + np.arange(4)]
    for at in np.flatnonzero(~rotated & (polygons.kinds != ShapeKind.BOX)).tolist():
        points = polygons.points[offsets[at] : offsets[at + 1]]
        if kinds[at] == ShapeKind.MASK:
            with suppress(DatasetError):
                rle = parse_rle(texts[at])
                points, mask_size = hull_of_rle(rle), np.array(rle["size"][::-1], float)
                points = points * (sizes[at] / mask_size if sizes[at].all() else 1)
        if len(points):
            corners[at] = rectangles.around(points)
    return corners


def faults(texts: Sequence[bytes], kinds: Ints, sizes: Ints) -> Iterator[tuple[int, str, str]]:
    """Yield the position, finding code and cause of each malformed shape.

    `sizes` (N, 2) holds the width and height of each shape's image.
    """
    polygons, flawed = parse_polygons(texts, kinds)
    for position in np.flatnonzero(flawed).tolist():
        rest = "the box" if polygons.kinds[position] == ShapeKind.BOX else "the other rings"
        cause = f"a ring is not a list of 3 to {MAX_VERTICES:,} finite x, y pairs"
        yield position, "bad-polygon", f"{cause}, so only {rest} can be used"
    for position in np.flatnonzero(kinds == ShapeKind.MASK).tolist():
        try:
            rle = parse_rle(texts[position])
            measure_rle(rle)
        except DatasetError as error:
            yield position, "bad-record", f"{error}, so only the box can be used"
            continue
        (height, width), (image_width, image_height) = map(int, rle["size"]), sizes[position]
        if image_width and (width, height) != (image_width, image_height):
            cause = f"the mask is {width} × {height} on an image of {image_width} × {image_height}"
            yield position, "mask-size-mismatch", f"{cause}, and is stretched to fit"


def _parse_rings(texts: list[bytes]) -> list[list[list[float]]]:
    try:
        return _decode_rings(b"[%b]" % b",".join(texts))
    except ValueError:
        return [_parse_odd_rings(text) for text in texts]


def _parse_odd_rings(text: bytes) -> list[list[float]]:
    """Parse one shape leniently: it may lack the outer list, or have its points as pairs."""
    try:
        shape = json.loads(text)
    except (ValueError, RecursionError):
        return [[]]
    if not isinstance(shape, list):
        return [[]]
    is_one_ring = all(not isinstance(item, list) or len(item) == 2 for item in shape) and not any(
        isinstance(inner, list) for item in shape if isinstance(item, list) for inner in item
    )
    rings = []
    for ring in [shape] if is_one_ring else shape:
        try:
            rings.append(np.array(ring, np.float64).ravel().tolist())
        except (ValueError, TypeError, OverflowError):
            rings.append([])
    return rings


def _usable(numbers: Floats, lengths: Ints, counts: Ints, kinds: Ints) -> tuple[Polygons, Bools]:
    """Keep the well-formed rings. Also returns which objects lost a ring.

    Args:
        numbers: The coordinates of all the rings, end to end.
        lengths: How many numbers each ring has.
        counts: How many rings each object has.
    """
    fewest = np.repeat(FEWEST_POINTS[kinds], counts)
    good = (lengths % 2 == 0) & (lengths >= 2 * fewest) & (lengths <= 2 * MAX_VERTICES)
    good &= (fewest != 4) | ((lengths == 8) & np.repeat(counts == 1, counts))  # a rotated box
    if not -MAX_COORDINATE <= numbers.min(initial=0) <= numbers.max(initial=0) <= MAX_COORDINATE:
        good &= reduce_runs(np.maximum, np.abs(numbers), offsets_of(lengths), 0) <= MAX_COORDINATE
    if not good.all():
        numbers = numbers[np.repeat(good, lengths)]
    object_offsets = offsets_of(good.astype(np.int64))[offsets_of(counts)]
    kept = np.diff(object_offsets)
    kinds = np.where((kept > 0) | (kinds == ShapeKind.MASK), kinds, ShapeKind.BOX).astype(np.int8)
    polygons = Polygons(
        numbers.reshape(-1, 2), offsets_of(lengths[good] // 2), object_offsets, kinds
    )
    return polygons, kept < counts


def ellipse(
    x: float, y: float, half_width: float, half_height: float, degrees: float = 0
) -> Floats:
    """(64, 2) points on an ellipse with its centre at x, y, turned clockwise on screen."""
    return _scaled_and_turned(_CIRCLE, x, y, half_width, half_height, degrees)


def turned_box(x1: float, y1: float, x2: float, y2: float, degrees: float) -> Floats:
    """(4, 2) corners of a box that is turned clockwise on screen about its centre."""
    return _scaled_and_turned(
        _SQUARE, (x1 + x2) / 2, (y1 + y2) / 2, (x2 - x1) / 2, (y2 - y1) / 2, degrees
    )


def _scaled_and_turned(
    unit: Floats, x: float, y: float, rx: float, ry: float, degrees: float
) -> Floats:
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    with np.errstate(over="ignore", invalid="ignore"):  # the builder refuses what is not finite
        points: Floats = np.round(
            (unit * (rx, ry)) @ np.array([[cos, sin], [-sin, cos]]) + (x, y), 6
        )
    return points

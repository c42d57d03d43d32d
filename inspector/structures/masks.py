"""Masks from polygons, lines and COCO run lengths.

pycocotools trusts its input: a far vertex costs gigabytes and a wrong run writes out of bounds.
So polygons reach it only through `rasterize`, and run lengths from files never do.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike
from pycocotools import mask as coco_mask

from inspector.common.errors import DatasetError
from inspector.structures.arrays import Array, Bools, Floats, Ints, expand
from inspector.structures.images import MAX_PIXELS, check_pixels
from inspector.structures.polygons import Polygons

MAX_COORDINATE = 1e9
MAX_PERIMETER = 4_000_000
MAX_RUNS = 10_000_000
VOID = 255  # in a class map, a pixel that is not trained on

_DIGITS_A_RUN = 7  # five bits each


def rasterize(rings: Sequence[ArrayLike], width: int, height: int) -> Bools:
    """(H, W) union of the rings, each (vertices, 2) in pixels, filled by the COCO rule."""
    check_pixels(width, height, "a mask")
    near = [_near_canvas(np.asarray(ring, float).reshape(-1, 2), width, height) for ring in rings]
    near = [ring for ring in near if len(ring) >= 3]
    if not near or width <= 0 or height <= 0:
        return np.zeros((height, width), bool)
    if sum(np.abs(ring[1:] - ring[:-1]).max(axis=1).sum() for ring in near) > MAX_PERIMETER:
        raise DatasetError(f"a polygon's outline is over the limit of {MAX_PERIMETER:,} px long")
    parts = coco_mask.frPyObjects([ring.ravel() for ring in near], int(height), int(width))
    return _paint_runs(_parse_runs(coco_mask.merge(parts)["counts"]), width, height)


def draw_lines(canvas: Array, lines: Sequence[Floats], value: int, thickness: int) -> None:
    """Paint open polylines, each (vertices, 2) in pixels, onto a uint8 (H, W) canvas.

    A line of one point is a dot.
    """
    for line in lines:
        # OpenCV's fixed-point arithmetic overflows on points much further out.
        points = np.rint(np.clip(line, -(2**20), 2**20)).astype(np.int32)
        cv2.polylines(canvas, [np.vstack([points, points[-1:]])], False, (value,), thickness)


def encode_rle(mask: Array) -> dict[str, Any]:
    """An (H, W) mask as COCO's compressed run lengths, ready for JSON."""
    height, width = mask.shape
    check_pixels(width, height, "a mask")
    counts = coco_mask.encode(np.asfortranarray(mask != 0).view(np.uint8))["counts"]
    return {"size": [height, width], "counts": counts.decode()}


def encode_regions(values: Array, most: int, name: str) -> dict[int, dict[str, Any]]:
    """The compressed run lengths of each value of an (H, W) map, from one pass over its pixels."""
    flat = values.T.ravel()
    starts = np.append(0, np.flatnonzero(flat[1:] != flat[:-1]) + 1)
    present, owners, counts = np.unique(flat[starts], return_inverse=True, return_counts=True)
    if len(present) > most or len(starts) > MAX_RUNS // _DIGITS_A_RUN:
        limits = f"{most:,} values or {MAX_RUNS // _DIGITS_A_RUN:,} runs of pixels"
        raise DatasetError(f"{name} is over the limit of {limits}, so it is no mask")
    edges = np.column_stack([starts, np.append(starts[1:], len(flat))])
    parts = np.split(edges[np.argsort(owners, kind="stable")], np.cumsum(counts)[:-1])
    regions, size = {}, list(values.shape)
    for value, spans in zip(present.tolist(), parts, strict=True):
        runs = np.trim_zeros(np.diff(spans.ravel(), prepend=0, append=len(flat)), "b")
        text = coco_mask.frPyObjects({"size": size, "counts": runs}, *size)["counts"]
        regions[value] = {"size": size, "counts": text.decode()}
    return regions


def voc_palette() -> Array:
    """uint8 (256, 3): a value's bits are dealt to red, green and blue in turn, highest first."""
    bits = np.arange(256)[:, None, None] >> np.arange(9).reshape(3, 3).T & 1
    palette: Array = (bits << [7, 6, 5]).sum(axis=2).astype(np.uint8)
    return palette


def encode_patch(patch: Array, left: int, top: int, width: int, height: int) -> dict[str, Any]:
    """Plain run lengths of an (h, w) mask placed on a larger canvas, which is never made."""
    check_pixels(width, height, "a mask")
    left, top = min(max(left, -patch.shape[1]), width), min(max(top, -patch.shape[0]), height)
    inside = patch[max(-top, 0) : height - top, max(-left, 0) : width - left] != 0
    columns, rows = np.nonzero(np.diff(inside.T, axis=1, prepend=False, append=False))
    edges = (columns + max(left, 0)) * height + rows + max(top, 0)
    runs = np.diff(edges, prepend=0, append=width * height)
    return {"size": [height, width], "counts": runs.tolist()}


def decode_rle(rle: Mapping[str, Any]) -> Bools:
    """(H, W) mask from COCO run lengths, compressed or not, at the size that they state."""
    return _paint_runs(*_checked_runs(rle))


def measure_rle(rle: Mapping[str, Any]) -> tuple[tuple[int, int, int, int], int]:
    """The x1, y1, x2, y2 around a mask's pixels and their number, without making the mask."""
    runs, _, height = _checked_runs(rle)
    lengths, ends = runs[1::2], np.cumsum(runs)[1::2]
    if not lengths.any():
        return (0, 0, 0, 0), 0
    left, top = np.divmod((ends - lengths)[lengths > 0], height)
    right, bottom = np.divmod(ends[lengths > 0] - 1, height)
    y1, y2 = (0, height) if (left < right).any() else (int(top.min()), int(bottom.max()) + 1)
    return (int(left[0]), y1, int(right[-1]) + 1, y2), int(lengths.sum())


def hull_of_rle(rle: Mapping[str, Any]) -> Floats:
    """(P, 2) pixel corners, among which are all those of a mask's convex hull."""
    runs, _, height = _checked_runs(rle)
    lengths, ends = runs[1::2], np.cumsum(runs)[1::2]
    left, top = np.divmod((ends - lengths)[lengths > 0], height)
    right, bottom = np.divmod(ends[lengths > 0] - 1, height)
    wraps = left < right  # such a run reaches the last row, and goes on in the first
    xs = np.concatenate([left, right, left[wraps], right[wraps] - 1, left[wraps] + 1, right[wraps]])
    ys = np.concatenate([top, bottom, np.repeat([height - 1, height - 1, 0, 0], wraps.sum())])
    pixels = np.column_stack([xs, ys]).astype(np.float64)
    return (pixels[:, None] + [(0, 0), (1, 0), (1, 1), (0, 1)]).reshape(-1, 2)


def _near_canvas(ring: Floats, width: int, height: int) -> Floats:
    """The ring, cut only if it strays far, since a cut may move an edge pixel."""
    reach = np.abs(ring).max(initial=0)
    margin = 2 * max(width, height, 2048)
    if reach <= margin:
        return ring
    if not np.isfinite(reach):
        return ring[:0]
    bounded = np.clip(ring, -MAX_COORDINATE, MAX_COORDINATE)
    return Polygons.of([[bounded]]).clipped(np.array([[-1.0, -1, width + 1, height + 1]])).points


def _checked_runs(rle: Mapping[str, Any]) -> tuple[Ints, int, int]:
    """Runs that are known to cover their mask exactly, with its width and height."""
    try:
        height, width = (int(side) for side in rle["size"])
        counts = rle["counts"]
        compressed = isinstance(counts, str | bytes)
        if len(counts) > MAX_RUNS:
            raise DatasetError(f"the run lengths are over the limit of {MAX_RUNS:,} entries")
        runs = _parse_runs(counts) if compressed else np.array(counts, np.int64)
    except (KeyError, TypeError, ValueError, OverflowError) as error:
        raise DatasetError("the run lengths need a size of two numbers and valid counts") from error
    check_pixels(width, height, "the mask")
    in_range = runs.ndim == 1 and ((runs >= 0) & (runs <= MAX_PIXELS)).all()
    if min(width, height) <= 0 or not in_range or runs.sum() != width * height:
        raise DatasetError(f"the run lengths do not add up to the mask's {width} × {height} pixels")
    return runs, width, height


def _parse_runs(text: str | bytes) -> Ints:
    """COCO's string form: signed little-endian groups of five bits, with a sixth for "more"."""
    digits = np.frombuffer(text.encode() if isinstance(text, str) else text, np.uint8) - 48
    last = np.flatnonzero(digits < 32)
    lengths = np.diff(last, prepend=-1)
    if digits.max() > 63 or digits[-1] >= 32 or lengths.max() > _DIGITS_A_RUN:
        raise ValueError("not compressed run lengths")
    _, position = expand(lengths)
    runs = np.add.reduceat((digits & 31).astype(np.int64) << 5 * position, last - lengths + 1)
    runs -= (digits[last] >= 16).astype(np.int64) << 5 * lengths
    # From the fourth on, each is the difference from the run two before.
    runs[1::2] = np.cumsum(runs[1::2])
    runs[2::2] = np.cumsum(runs[2::2])
    return runs


def _paint_runs(runs: Ints, width: int, height: int) -> Bools:
    columns = np.repeat(np.arange(len(runs), dtype=np.uint8) & 1, runs).reshape(width, height)
    return cv2.transpose(columns).view(bool)

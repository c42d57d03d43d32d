"""Reads one Label Studio region, whose coordinates are percentages of its image's size."""

from __future__ import annotations

import base64
import math
from typing import Any, TypeAlias

import numpy as np

from inspector.datasets.errors import RecordError
from inspector.datasets.read.reading import number
from inspector.datasets.read.records import Size, other_keys, typed_record
from inspector.datasets.read.tabular.columns import DEFAULT_CLASS
from inspector.datasets.shapes import ellipse, turned_box
from inspector.structures.arrays import Bools
from inspector.structures.images import check_pixels, decode_image
from inspector.structures.polygons import ShapeKind

# A result's `value`, with its `id`, `parentID`, `to_name`, `origin`, `score` and original size.
Region: TypeAlias = dict[str, Any]

SHAPE_KEYS = frozenset({"x", "points", "rle", "vertices", "imageDataURL", "sequence"})

_CHANNELS = 4  # a brush mask holds the bytes of an RGBA canvas
_HEADER_BITS = 53
_READ = (
    *(*SHAPE_KEYS, "y", "width", "height", "rotation", "radiusX", "radiusY", "closed", "format"),
    *("id", "parentID", "original_width", "original_height", "image_rotation", "score", "text"),
    "to_name",
)


def label_of(region: Region) -> str:
    """A region's class, from the list that is named after its type, such as `polygonlabels`."""
    lists = (value for key, value in region.items() if key.endswith("labels") and value)
    names = next(lists, DEFAULT_CLASS)
    return str(names[0] if isinstance(names, list) else names)


def is_point(region: Region) -> bool:
    return "x" in region and "height" not in region and "radiusX" not in region


def object_of(region: Region, size: Size) -> dict[str, Any]:
    """The keywords with which `add_object` adds a region."""
    attributes = {}
    for key, value in other_keys(region, *_READ).items():
        if not key.endswith("labels") or (isinstance(value, list) and len(value) > 1):
            attributes[key] = value[0] if isinstance(value, list) and len(value) == 1 else value
    text = region.get("text") or ""
    return {
        "label": label_of(region),
        "id": None if region.get("id") is None else str(region["id"]),
        "text": "\n".join(map(str, text)) if isinstance(text, list) else str(text),
        "score": math.nan if region.get("score") is None else number(region["score"]),
        "attributes": attributes,
        **figure_of(region, size),
    }


def figure_of(region: Region, size: Size) -> dict[str, Any]:
    """The keywords for `add_object` that give a region's geometry on an image of this size."""
    if not all(size):
        raise RecordError("its image has no size to scale it by")
    across, down = size[0] / 100, size[1] / 100

    def pair(x: str, y: str, source: dict[str, Any] = region) -> tuple[float, float]:
        return number(source.get(x)) * across, number(source.get(y)) * down

    if "rle" in region:
        return {"mask": _decode_brush(typed_record(region["rle"], list[int]), *size)}
    if "imageDataURL" in region:
        return {"mask": _decode_bitmask(str(region["imageDataURL"]))}
    if "points" in region:
        points = typed_record(region["points"], list[tuple[float, float]])
        return {"rings": [[(x * across, y * down) for x, y in points]]}
    if "vertices" in region:
        vertices = typed_record(region["vertices"], list[dict[str, Any]])
        kind = ShapeKind.POLYGON if region.get("closed") else ShapeKind.LINE
        return {"rings": [[pair("x", "y", vertex) for vertex in vertices]], "kind": kind}
    if "sequence" in region:
        raise RecordError("it is a track in a video")
    (x, y), degrees = pair("x", "y"), number(region.get("rotation") or 0) % 360
    if "radiusX" in region:  # x and y are its centre
        return {"rings": [ellipse(x, y, *pair("radiusX", "radiusY"), degrees)]}
    if is_point(region):
        return {"rings": [[x, y]], "kind": ShapeKind.POINTS}
    width, height = pair("width", "height")
    if not degrees:
        return {"box": (x, y, x + width, y + height)}
    corners = turned_box(0, 0, width, height, degrees)
    with np.errstate(all="ignore"):  # the builder refuses what is not finite
        # It turns about x, y.
        return {"rings": [corners - corners[0] + (x, y)], "kind": ShapeKind.ROTATED}


def _decode_brush(stream: list[int], width: int, height: int) -> Bools:
    """Decode a brush region's `rle` to an (H, W) mask.

    The bytes are a stream of bits: a header, and then blocks. A block has one bit that says whether
    it is a run, two bits that choose the width of its count, and the count minus one. Then comes
    one value for a run, or else that many values.
    """
    check_pixels(width, height, "a mask")
    try:
        content = bytes(stream)
        bits = f"{int.from_bytes(content):0{8 * len(content)}b}"
        length, word = int(bits[:32], 2), int(bits[32:37], 2) + 1
        widths = [int(bits[at : at + 4], 2) + 1 for at in range(37, _HEADER_BITS, 4)]
        if length != width * height * _CHANNELS:
            raise RecordError(f"its brush mask is not of its image's {width} × {height} pixels")
        at, filled, values, counts = _HEADER_BITS, 0, [], []
        while filled < length:
            start = at + 3 + widths[int(bits[at + 1 : at + 3], 2)]
            count, is_run = int(bits[at + 3 : start], 2) + 1, bits[at] == "1"
            at = start + word * (1 if is_run else count)
            values += [int(bits[bit : bit + word], 2) for bit in range(start, at, word)]
            counts += [count] if is_run else [1] * count
            filled += count
    except (ValueError, TypeError, IndexError) as error:
        raise RecordError("its brush mask is cut off or damaged") from error
    # Each run covers the pixels whose last byte, their alpha, lies in it.
    pixels = np.diff(np.minimum(np.cumsum(counts), length) // _CHANNELS, prepend=0)
    return np.repeat(np.array(values) > 0, pixels).reshape(height, width)


def _decode_bitmask(address: str) -> Bools:
    """Decode a `data:` address that holds a PNG, which is transparent where nothing is painted."""
    try:
        content = base64.b64decode(address.partition("base64,")[2])
    except ValueError as error:
        raise RecordError("its bitmask is not base64") from error
    return decode_image(content, "its bitmask", alpha=True)[..., 3] > 0

"""Converts pictures and shapes to the JSON that the viewer and the gallery draw."""

from __future__ import annotations

from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike

from inspector.app.widgets.payload import Attachment
from inspector.app.widgets.pictures import Picture
from inspector.common.text import shortened
from inspector.structures.arrays import Array
from inspector.visualization.overlay import Boxes, Overlay, Points, Polyline, Raster, Shape, Text
from inspector.visualization.paint import MAX_TAG_LENGTH, encode, resized
from inspector.visualization.styles import ink_on

_FAR = 1e7  # coordinates are clipped to this many px, as JSON has no infinity


def picture_json(picture: Picture) -> dict[str, Any]:
    window = _numbers(picture.window)
    return {
        "window": window,
        "file": picture.file,
        "problem": picture.problem,
        "scale": picture.scale,
    }


def shapes_json(overlay: Overlay, raster_side: int) -> list[dict[str, Any]]:
    return [_shape_json(shape, raster_side) for shape in overlay.shapes]


def _shape_json(shape: Shape, raster_side: int) -> dict[str, Any]:
    row = None if shape.object is None else int(shape.object)
    fields: dict[str, Any] = {
        "kind": type(shape).__name__.lower(),
        "layer": shape.layer,
        "object": row,
    }
    if isinstance(shape, Text):
        text = shortened(" ".join(shape.text.split()), MAX_TAG_LENGTH)
        colors = {"color": shape.color, "ink": ink_on(shape.color)}
        return fields | colors | {"at": _numbers(shape.at), "text": text, "below": shape.below}
    fields["hover"] = shape.hover if isinstance(shape.hover, str) else [*map(str, shape.hover)]
    match shape:
        case Raster():
            window, file = _numbers(shape.window), Attachment(encode(_reduced(shape, raster_side)))
            return fields | {"window": window, "file": file, "color": shape.color}
        case Boxes():
            fields["boxes"] = _numbers(shape.boxes)
        case Polyline():
            rings = [_numbers(ring) for ring in shape.rings]
            fields |= {"rings": rings, "closed": shape.closed, "numbered": shape.numbered}
        case Points():
            fields |= {"points": _numbers(shape.points), "numbered": shape.numbered}
    return fields | vars(shape.style)


def _reduced(raster: Raster, side: int) -> Array:
    """Shrink a raster to `side` px.

    A mask is thickened first, so that a thin lane stays visible.
    """
    if (factor := max(raster.pixels.shape[:2]) / side) <= 1:
        return raster.pixels
    reach = np.ones((2 * round(factor) - 1,) * 2, np.uint8)
    return resized(cv2.dilate(raster.pixels, reach) if raster.color else raster.pixels, side)


def _numbers(values: ArrayLike) -> list[float]:
    """Flatten coordinates to a list of finite numbers with two decimals."""
    flat = np.asarray(values, float).ravel()
    numbers: list[float] = np.fmin(np.fmax(flat, -_FAR), _FAR).round(2).tolist()
    return numbers

"""Thumbnails that show a finding's fault, where the labels over the image would not."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from inspector.app.widgets.gallery import Thumbnail
from inspector.app.widgets.pictures import THUMBNAIL_SIDE, Picture, size_of
from inspector.common.errors import InspectorError
from inspector.datasets import Dataset
from inspector.structures.images import decode_image
from inspector.visualization.overlay import Boxes, Overlay, Raster, Style

_BINARY, _INSTANCE = Style("#ff3b6b", fill=0.7), Style("#2fd3ff", fill=0.7)
_DECLARED = Style("#ff3b6b", dash=(6, 4))


def showing_fault(data: Dataset, tile: Thumbnail, finding: Mapping[str, Any]) -> Thumbnail:
    """`tile` shows the finding's image or object as the gallery would. Its note is the message."""
    tile, index = replace(tile, note=finding["message"]), finding["image"]
    with suppress(InspectorError):
        match finding["code"]:
            case "size-mismatch":
                return _file_as_it_is(data, tile, index)
            case "lane-mask-mismatch":
                return _both_lane_maps(data, tile, index)
    return tile


def _file_as_it_is(data: Dataset, tile: Thumbnail, index: int) -> Thumbnail:
    """A tile that shows the file at its real size, under the frame that the labels were
    drawn for.
    """
    picture = Picture.of(decode_image(data.image_bytes(index)), THUMBNAIL_SIDE)
    declared = np.array([0, 0, *size_of(data, index)], float)
    return replace(
        tile,
        picture=picture,
        overlay=tile.overlay + Overlay([Boxes("Declared size", declared[None], _DECLARED)]),
        frame=tuple(np.maximum(declared, picture.window).tolist()),
        note=f"{tile.note}. Dashes: the declared size",
    )


def _both_lane_maps(data: Dataset, tile: Thumbnail, index: int) -> Thumbnail:
    binary, instance, _ = data.lane_maps(index)
    window = 0, 0, *size_of(data, index)
    maps = [
        Raster.of_mask("Instance map", instance > 0, _INSTANCE, window=window),
        Raster.of_mask("Binary map", binary > 0, _BINARY, window=window),
    ]
    return replace(tile, overlay=Overlay(maps), note=f"{tile.note}. Red: binary. Blue: instance")

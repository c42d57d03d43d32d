"""Close-ups of lost objects and of findings."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from inspector.common.errors import InspectorError
from inspector.datasets import Dataset
from inspector.evaluation import Evaluation
from inspector.evaluation.pictures import case_box, case_overlay
from inspector.pipeline import Pipeline
from inspector.structures import boxes
from inspector.structures.arrays import Array, Floats
from inspector.visualization.labels import image_overlay
from inspector.visualization.overlay import Boxes, Overlay, Style
from inspector.visualization.paint import paint, window_around
from inspector.visualization.styles import FATE_STYLES

_SIDE = 280
_ASPECT = 4 / 3
_BLANK = 64  # the grey that stands in for pixels that cannot be read
_WEAK = Style("#f5a623")
_NEIGHBOUR = Style("#ffffff", width=1)


def lost_picture(
    pipeline: Pipeline, case: Mapping[Any, Any], pixels: bool = True
) -> tuple[Array, str]:
    """One lost or weak appearance, on the input if it can be, and a note that says which."""
    data, row = pipeline.data, case["object"]
    chunk = pipeline.chunk([case["sample"]], case["epoch"], [case["copy"]])
    objects, size = chunk.scenes.objects, chunk.scenes.size[0]
    # A mosaic can hold an object twice.
    positions = np.flatnonzero(objects.row == row)
    box = objects.boxes[positions[np.abs(objects.visible[positions] - case["visible"]).argmin()]]
    has_target = case["fate"] in ("trained", "candidate")
    is_served = case["sample"] in pipeline.subset.usable and not chunk.scenes.failures
    on_input = is_served and boxes.areas(boxes.clip(box[None], size[None]))[0] > 0
    if on_input:
        rows, corners = objects.row[objects.kept], objects.boxes[objects.kept]
        picture, real = _pixels(lambda: chunk.picture(0), size, pixels)
    else:
        image, box = case["image"], data.boxes[row]
        rows = data.rows_of(np.array([image]))[0]
        corners = data.boxes[rows]
        picture, real = _pixels(lambda: data.read_image(image), data.sizes[image], pixels)
    taker = -1 if pd.isna(case["by"]) else case["by"]
    shapes = [
        Boxes("", corners[(rows != row) & (rows != taker)], _NEIGHBOUR),
        Boxes("", corners[rows == taker], FATE_STYLES["trained"]),
        Boxes("", box[None], _WEAK if has_target else FATE_STYLES[case["fate"]]),
    ]
    note = "on the input" if on_input else "on the original image"
    return _close_up(picture, Overlay(shapes), box), note if real else f"{note}, without pixels"


def finding_picture(data: Dataset, image: int, row: int | None) -> Array | None:
    """The object, or with no `row` the whole image. None if that cannot be read."""
    picture, real = _pixels(lambda: data.read_image(image), data.sizes[image], True)
    if not real:
        return None
    if row is None:
        return paint(picture, image_overlay(data, image), side=_SIDE)
    return _close_up(picture, image_overlay(data, image, np.array([row])), data.boxes[row])


def case_picture(result: Evaluation, case: Mapping[Any, Any], pixels: bool) -> Array:
    """A label and the prediction that contradicts it."""
    data, image, both = result.data, case["image"], (case["object"], case["prediction"])
    picture, _ = _pixels(lambda: data.read_image(image), data.sizes[image], pixels)
    return _close_up(picture, case_overlay(result, *both), case_box(result, *both))


def _pixels(read: Callable[[], Array], size: Array, wanted: bool) -> tuple[Array, bool]:
    if wanted:
        with suppress(InspectorError):
            return read(), True
    width, height = size.clip(1).tolist()
    return np.broadcast_to(np.uint8(_BLANK), (height, width, 3)), False


def _close_up(picture: Array, overlay: Overlay, box: Floats) -> Array:
    if picture.dtype != np.uint8:
        picture = np.rint(picture).clip(0, 255).astype(np.uint8)
    return paint(picture, overlay, window_around(box, picture.shape[1::-1], _ASPECT), _SIDE)

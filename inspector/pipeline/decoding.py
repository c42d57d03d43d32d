"""From targets or predictions back to shapes on the original images."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import cv2
import numpy as np
import pandas as pd

from inspector.core import affine, boxes
from inspector.core.arrays import Array, Arrays, Floats, Ints
from inspector.core.effects import Warp
from inspector.core.encoder import Encoder, Shapes
from inspector.core.errors import SampleError
from inspector.core.resampling import on_indices
from inspector.pipeline.chunk import Chunk

_COLUMNS = {
    "sample": np.int64,
    "image": np.int64,
    "encoder": str,
    "label": str,
    **dict.fromkeys(("x1", "y1", "x2", "y2", "score"), np.float64),
    "polygon": object,
    "mask": object,
}
_SAME_SHAPE = 0.999  # IoU; targets are float32, so one object's locations decode a hair apart


def as_array(values: Any) -> Array:
    """Also from a PyTorch tensor on any device."""
    return np.asarray(values.detach().cpu() if hasattr(values, "detach") else values)


def decode_batch(
    chunk: Chunk,
    arrays: Mapping[str, Any],
    single: bool,
    min_score: float,
    max_overlap: float | None,
) -> pd.DataFrame:
    encoders = {
        name: encoder
        for name, encoder in chunk.recipe.encoders.items()
        if any(encoder.prefix + key in arrays for key in encoder.outputs(num_classes=1))
    }
    if chunk.recipe.targets and not encoders:
        raise SampleError(f"none of the keys {sorted(arrays)} is one of this recipe's targets")
    rows: list[tuple[Any, ...]] = []
    for position in range(len(chunk)):
        for name, encoder in encoders.items():
            try:
                own = arrays_of(encoder, arrays, None if single else position)
                shapes = encoder.decode(own, chunk.canvas(position), min_score)
            except KeyError as error:
                raise SampleError(f"{name} needs the array {error} to decode") from error
            except (IndexError, ValueError) as error:
                raise SampleError(f"{name}: the arrays do not have its targets' shapes") from error
            if shapes is not None:
                rows += _restored(chunk, position, name, distinct(shapes, max_overlap))
    return pd.DataFrame(rows, columns=list(_COLUMNS)).astype(_COLUMNS)


def arrays_of(encoder: Encoder, arrays: Mapping[str, Any], position: int | None = None) -> Arrays:
    """One encoder's arrays without its prefix; those of one sample, if `position` is given."""
    return {
        key: as_array(values if position is None else values[position])
        for key in encoder.outputs(num_classes=1)
        if (values := arrays.get(encoder.prefix + key)) is not None
    }


def distinct(shapes: Shapes, max_overlap: float | None = None) -> Shapes:
    """The best of each group of shapes of one class that overlap by more than `max_overlap`."""
    limit = _SAME_SHAPE if max_overlap is None else max_overlap
    kept: list[int] = []
    waiting = np.argsort(-shapes.scores, kind="stable")
    if max_overlap is None and (shapes.masks is not None or shapes.polygons is not None):
        return shapes  # one an object already, and equal boxes need not mean equal shapes
    while len(waiting):
        best, rest = waiting[0], waiting[1:]
        kept.append(best)
        same = boxes.iou(shapes.boxes[rest], shapes.boxes[best]) > limit
        if shapes.classes is not None:
            same &= shapes.classes[rest] == shapes.classes[best]
        waiting = rest[~same]
    chosen = np.array(kept, np.int64)
    columns: Any = {name: None if c is None else c[chosen] for name, c in vars(shapes).items()}
    return Shapes(**columns)


def _restored(chunk: Chunk, position: int, name: str, shapes: Shapes) -> Iterator[tuple[Any, ...]]:
    scenes = chunk.scenes
    placements = scenes.placements(position)
    inverses = [affine.invert(placement.matrix) for placement in placements]
    sizes = chunk.data.sizes[[placement.index for placement in placements]]
    corners = shapes.boxes.astype(np.float64)
    for warp in scenes.history:
        if isinstance(warp, Warp) and warp.inclusive:  # the last pixel's width was not scaled
            corners[:, 2:] += warp.matrix[position, 0, 0] - 1
    for number, home in enumerate(_homes(boxes.centers(corners), inverses, sizes)):
        back, box = inverses[home], corners[number : number + 1]
        polygon = mask = label = None
        if shapes.polygons is not None:
            polygon = affine.move_points(back, shapes.polygons[number].astype(np.float64))
        if shapes.masks is not None:
            pixels, size = shapes.masks[number].astype(np.uint8), sizes[home].tolist()
            mask = cv2.warpAffine(pixels, on_indices(back), size, flags=cv2.INTER_NEAREST) > 0
        if shapes.classes is not None and 0 <= shapes.classes[number] < len(scenes.class_names):
            label = scenes.class_names[shapes.classes[number]]
        place = position, placements[home].index, name, label
        extent = affine.move_boxes(back, box)[0]
        yield *place, *extent, float(shapes.scores[number]), polygon, mask


def _homes(centers: Floats, inverses: list[Floats], sizes: Ints) -> Ints:
    """For each centre, the first image of a mosaic that lies under it, else the nearest."""
    distances = []
    for inverse, size in zip(inverses, sizes, strict=True):
        points = affine.move_points(inverse, centers)
        distances.append(np.abs(points - np.clip(points, 0, size)).sum(axis=1))
    homes: Ints = np.argmin(distances, axis=0)
    return homes

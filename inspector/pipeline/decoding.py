"""Turns targets or predictions back into shapes on the original images."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import cv2
import numpy as np
import pandas as pd

from inspector.common.errors import SampleError
from inspector.components.encoder import Encoder, Shapes
from inspector.pipeline.batching import of_sample
from inspector.pipeline.chunk import Chunk
from inspector.structures import affine, boxes, rectangles
from inspector.structures.arrays import Array, Arrays, Bools, Floats, Ints
from inspector.structures.keypoints import Keypoints
from inspector.structures.resampling import warp_array
from inspector.structures.scenes import Scenes
from inspector.structures.warp import Warp

_COLUMNS = {
    "sample": np.int64,
    "image": np.int64,
    "encoder": str,
    "label": str,
    **dict.fromkeys(("x1", "y1", "x2", "y2", "score"), np.float64),
    "polygon": object,
    "mask": object,
    "keypoints": object,
}
_SAME_SHAPE = 0.999  # IoU; targets are float32, so one object's locations decode a hair apart


def as_array(values: Any) -> Array:
    """The values as a NumPy array, even if they are a PyTorch tensor on another device."""
    if not hasattr(values, "detach"):
        return np.asarray(values)
    tensor = values.detach().cpu()
    return np.asarray(tensor.float() if str(tensor.dtype) == "torch.bfloat16" else tensor)


def decode_batch(
    chunk: Chunk,
    arrays: Mapping[str, Any],
    single: bool,
    min_score: float,
    max_overlap: float | None,
) -> pd.DataFrame:
    encoders = {}
    for name, encoder in chunk.recipe.encoders.items():
        outputs = {
            encoder.prefix + key: output for key, output in encoder.outputs(num_classes=1).items()
        }
        for key in filter(arrays.__contains__, outputs):
            encoders[name] = encoder
            if not single and not outputs[key].owners and _length(arrays[key]) != len(chunk):
                raise SampleError(f"{key!r} does not hold the batch's {len(chunk)} samples")
    if chunk.recipe.targets and not encoders:
        raise SampleError(f"none of the keys {sorted(arrays)} is one of this recipe's targets")
    rows: list[tuple[Any, ...]] = []
    for position in range(len(chunk)):
        for name, encoder in encoders.items():
            try:
                encoded = arrays_of(encoder, arrays, None if single else position)
                shapes = encoder.decode(encoded, chunk.canvas(position), min_score)
            except KeyError as error:
                raise SampleError(f"{name} needs the array {error} to decode") from error
            except (IndexError, TypeError, ValueError) as error:
                raise SampleError(f"{name}: the arrays do not have its targets' shapes") from error
            if shapes is not None:
                with np.errstate(invalid="ignore"):  # a network may predict infinity
                    rows += _restored(chunk, position, name, nms(shapes, max_overlap))
    return pd.DataFrame(rows, columns=list(_COLUMNS)).astype(_COLUMNS)


def arrays_of(encoder: Encoder, arrays: Mapping[str, Any], position: int | None = None) -> Arrays:
    """One encoder's arrays without its prefix; those of one sample, if `position` is given."""
    prefix = encoder.prefix
    return {
        key: as_array(
            values
            if position is None
            else of_sample(arrays, prefix + key, output.owners and prefix + output.owners, position)
        )
        for key, output in encoder.outputs(num_classes=1).items()
        if (values := arrays.get(prefix + key)) is not None
    }


def nms(shapes: Shapes, max_overlap: float | None = None) -> Shapes:
    """Non-maximum suppression within each class. Without `max_overlap`, only equal shapes merge."""
    details = shapes.masks, shapes.polygons, shapes.keypoints
    if max_overlap is None and any(detail is not None for detail in details):
        return shapes  # one an object already, and equal boxes need not mean equal shapes
    classes = np.zeros(len(shapes.boxes), np.int64) if shapes.classes is None else shapes.classes
    limit = _SAME_SHAPE if max_overlap is None else max_overlap
    best_first = np.argsort(-shapes.scores, kind="stable")
    kept = np.ones(len(classes), bool)
    comparable = best_first[np.isfinite(shapes.boxes[best_first]).all(axis=1)]
    for number in np.unique(classes):
        of_class = comparable[classes[comparable] == number]
        if shapes.polygons is not None and shapes.polygons.shape[1] == 4:
            kept[of_class] = _unsuppressed_rotated(
                shapes.polygons[of_class], shapes.boxes[of_class], limit
            )
        else:
            kept[of_class] = _unsuppressed(shapes.boxes[of_class].astype(np.float64), limit)
    chosen = best_first[kept[best_first]]
    columns: Any = {name: None if c is None else c[chosen] for name, c in vars(shapes).items()}
    return Shapes(**columns)


def _unsuppressed(corners: Floats, limit: float) -> Bools:
    """Greedy non-maximum suppression of boxes (K, 4), the best first.

    Each is compared only with those whose left edge is near enough for an IoU over `limit`.
    """
    widths = np.maximum(boxes.sides(corners)[:, 0], 0)
    reach = np.minimum(widths * (1 - limit) / max(limit, 1e-9), widths.max(initial=0))
    order = np.argsort(corners[:, 0])
    in_order = np.asfortranarray(corners[order])
    starts = in_order[:, 0].searchsorted(corners[:, 0] - reach, "left")
    ends = in_order[:, 0].searchsorted(corners[:, 0] + reach, "right")
    kept = np.ones(len(corners), bool)
    for best in np.flatnonzero(ends - starts > 1).tolist():
        if kept[best]:
            near = slice(starts[best], ends[best])
            same = order[near][boxes.iou(in_order[near], corners[best]) > limit]
            kept[same[same > best]] = False
    return kept


def _unsuppressed_rotated(rings: Floats, extents: Floats, limit: float) -> Bools:
    """The same for rings (K, 4, 2), whose upright `extents` may overlap where they do not."""
    kept = np.ones(len(rings), bool)
    for best in range(len(rings)):
        if kept[best]:
            near = np.flatnonzero(kept & (boxes.intersection(extents, extents[best]) > 0))
            near = near[near > best]
            kept[near] = rectangles.iou(rings[near], rings[np.full_like(near, best)]) <= limit
    return kept


def _length(values: Any) -> int | None:
    return len(values) if isinstance(values, list | tuple) or np.ndim(values) else None


def _restored(chunk: Chunk, position: int, name: str, shapes: Shapes) -> Iterator[tuple[Any, ...]]:
    """Map the shapes back to their original images, as rows of the table that `decode` gives."""
    scenes = chunk.scenes
    placements = scenes.placements(position)
    inverses = affine.invert(affine.stack([placement.matrix for placement in placements]))
    sizes = chunk.data.sizes[[placement.index for placement in placements]]
    windows = boxes.clip(np.array([placement.window for placement in placements]), sizes)
    corners = shapes.boxes - _box_error(scenes, position)
    homes = _homes(boxes.centers(corners), inverses, windows)
    extents = affine.move_boxes(inverses[homes], corners).tolist()
    keypoints = _restored_keypoints(chunk, shapes, inverses[homes])
    for number, home in enumerate(homes.tolist()):
        polygon = mask = label = None
        if shapes.polygons is not None:
            polygon = affine.move_points(inverses[home], shapes.polygons[number].astype(np.float64))
        if shapes.masks is not None:
            pixels = shapes.masks[number].astype(np.uint8)
            mask = warp_array(pixels, inverses[home], sizes[home].tolist(), cv2.INTER_NEAREST) > 0
        if shapes.classes is not None and 0 <= shapes.classes[number] < len(scenes.class_names):
            label = scenes.class_names[shapes.classes[number]]
        place = position, placements[home].index, name, label
        yield (
            *place,
            *extents[number],
            float(shapes.scores[number]),
            polygon,
            mask,
            keypoints[number],
        )


def _restored_keypoints(chunk: Chunk, shapes: Shapes, inverses: Floats) -> list[Floats | None]:
    """Each shape's (K, 3), with left and right swapped back where its sample was mirrored."""
    if shapes.keypoints is None or shapes.classes is None:
        return [None] * len(inverses)
    data, objects = chunk.data, chunk.survivors.objects
    # Steps may have renumbered the classes, which the samples' own objects show.
    in_dataset = dict(
        zip(objects.classes.tolist(), data.classes[objects.row].tolist(), strict=True)
    )
    usual = int(data.classes[data.keypoint_counts.argmax()]) if len(data.classes) else 0
    pairs = data.keypoint_pairs[
        [in_dataset.get(number, usual) for number in shapes.classes.tolist()]
    ]
    if pairs.shape != shapes.keypoints.shape[:2]:
        raise SampleError(f"the arrays must hold the dataset's {data.max_keypoints} keypoints")
    return list(Keypoints.of(shapes.keypoints, pairs).moved(inverses).triples)


def _box_error(scenes: Scenes, position: int) -> Floats:
    """(1, 4) px by which the warps, all together, leave boxes off their matrices."""
    error: Floats = np.zeros((1, 4))
    for warp in scenes.history:
        if isinstance(warp, Warp):
            linear = warp.matrix[position, :2] * [1, 1, 0]
            error = affine.move_boxes(linear, error) + warp.box_error(position)
    return error


def _homes(centers: Floats, inverses: Floats, windows: Floats) -> Ints:
    """For each centre, the image of a mosaic that it lies on, or else the nearest one."""
    distances = []
    for inverse, window in zip(inverses, windows, strict=True):
        points = affine.move_points(inverse, centers)
        distances.append(np.abs(points - np.clip(points, window[:2], window[2:])).sum(axis=1))
    homes: Ints = np.argmin(distances, axis=0)
    return homes

"""Reads one sample's image, boxes, labels, masks and poses, in any of their usual layouts."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from numbers import Integral
from os import PathLike
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from inspector.common.errors import InspectorError
from inspector.loader_audit.faults.pixels import levels_of, unscrambled
from inspector.loader_audit.items.frameworks import Outlines, member
from inspector.loader_audit.items.served import (
    BOX_FORMATS,
    MAX_LABELS,
    BoxFormat,
    Masks,
    Served,
    as_picture,
)
from inspector.pipeline.decoding import as_array
from inspector.structures.arrays import Array, Bools, Floats
from inspector.structures.images import check_pixels
from inspector.structures.rectangles import turned

IMAGE_KEYS = "image", "img", "pixel_values", "images", "imgs", "inputs"
_BOXES = "boxes", "bboxes", "bbox", "gt_boxes", "gt_bboxes", "gt_bbox", "annotation"
_LABELS = (
    *("labels", "class_labels", "cls", "gt_labels", "gt_classes", "classes"),
    *("category_ids", "category_id", "category", "categories", "bbox_labels", "label"),
)
_MASKS = "masks", "mask_labels", "gt_masks", "gt_masks_packed", "mask", "semantic_mask", "instance"
_NAMES = (
    *("path", "im_file", "file_name", "filename", "image_path", "img_path"),
    *("image_id", "img_id", "index", "idx"),
)
# Coordinates under this are fractions; a cropped point may lie several widths outside.
_MAX_FRACTION = 8
_FAR = 1e9  # px; a coordinate that is not a number is replaced by this
_MIN_MASK_SIDE = 8  # px; a smaller array is not a picture


class ItemError(InspectorError):
    """An item has a layout that the audit does not know."""


def as_served(fields: Mapping[str, Any]) -> Served:
    """Build a `Served` from a sample's fields, which may have any of the usual keys."""
    image, is_channels_first = _channels_last(member(fields, *IMAGE_KEYS))
    mended = unscrambled(image, is_channels_first)
    image = image if mended is None else mended
    size = np.array(image.shape[1::-1], float)
    is_for_a_model = is_channels_first or hasattr(fields.get("labels"), "detach")
    has_its_keys = {"is_pair", "boxes", "labels"} <= fields.keys() and "formats" not in fields
    sample = Served(
        as_picture(image),
        size,
        masks=_masks(fields, *image.shape[:2]),
        keypoints=_keypoints(fields.get("keypoints"), size),
        names=tuple(name for key in _NAMES if (name := _scalar(fields.get(key))) is not None),
        is_torchvisions=is_for_a_model and has_its_keys,
        levels=levels_of(image),
        scrambled=mended is not None,
    )
    if (given := member(fields, *_BOXES)) is None:
        return sample
    first, *others = (_with_boxes(sample, rows, fields) for rows in _readings(given, fields, size))
    if fields.get("may_be_stale"):  # DETR's successors still pass `size`, but do not scale by it
        others.append(replace(first, unit=None))
    return replace(first, other=others[0]) if others else first


class _Rows(NamedTuple):
    """One way to read a sample's boxes."""

    numbers: Floats  # (N, 4), or (N, 8) the corners of rotated boxes
    labels: Any
    formats: tuple[BoxFormat, ...]


def _readings(given: Any, fields: Mapping[str, Any], size: Floats) -> Iterator[_Rows]:
    """Yield the one or two ways to read the columns of `given`, the likelier first."""
    labels, formats = member(fields, *_LABELS), fields.get("formats", ())
    declared = getattr(getattr(given, "format", None), "name", "").lower()  # a torchvision tensor
    is_listed = is_list(given) and given and is_list(given[0])
    if is_listed and len(given[0]) > 4 and any(isinstance(cell, str) for cell in given[0]):
        at = 0 if isinstance(given[0][0], str) else 4
        given, labels = [row[not at :][:4] for row in given], [row[at] for row in given]
    rows = _rows(_numbers(given), "boxes")
    width = rows.shape[1]
    if width == 5 and (declared or "batch_idx" in fields):
        yield _Rows(_rings(rows, declared, size).reshape(-1, 8), labels, ("xyxy",))
    elif width == 8:
        yield _Rows(rows, labels, ("xyxy", "xyxyn"))
    elif width == 4:
        yield _Rows(rows, labels, tuple(f for f in BOX_FORMATS if f == declared) or formats)
    elif width in (5, 6):  # YOLO puts the class before the box, and YOLOv5 the sample before that
        yield _Rows(rows[:, :4], rows[:, 4], formats)
        yield _Rows(rows[:, -4:], rows[:, -5], formats or ("cxcywhn", "xyxy"))
    else:
        raise ItemError(f"its boxes have {width} numbers each")


def _rings(rows: Floats, declared: str, size: Floats) -> Floats:
    """Convert rotated boxes of five numbers to their corners, (N, 4, 2) in px.

    `declared` names one of torchvision's formats. If it is empty, the format is Ultralytics'.
    """
    if not declared:
        return turned(rows[:, :2] * size, rows[:, 2:4] * size, rows[:, 4])
    rings = turned(rows[:, :2], rows[:, 2:4], -np.radians(rows[:, 4]))
    return rings if declared == "cxcywhr" else rings + rows[:, None, :2] - rings[:, :1]


def _with_boxes(sample: Served, reading: _Rows, fields: Mapping[str, Any]) -> Served:
    rows, rings = reading.numbers, None
    if rows.shape[1] == 8:
        rings = rows.reshape(-1, 4, 2)
        rows = np.hstack([rings.min(axis=1), rings.max(axis=1)])
    values = None if reading.labels is None else _labels(reading.labels, len(rows))
    if values is not None and len(values) != len(rows):
        sample, values = replace(sample, spare_labels=len(values) - len(rows)), None
    real = ~_is_padding(rows, values)
    masks, keypoints = sample.masks, sample.keypoints
    if masks and not masks.from_map and len(masks.pixels) == len(rows):
        masks = replace(masks, pixels=masks.pixels[real])
    if keypoints is not None and len(keypoints) == 1 < len(rows):  # a flat list of all the points
        whole = keypoints.shape[1] % len(rows) == 0 and np.ndim(fields["keypoints"]) == 2
        keypoints = keypoints.reshape(len(rows), -1, 3) if whole else keypoints
    if keypoints is not None and len(keypoints) == len(rows):
        keypoints = keypoints[real]
    return replace(
        sample,
        numbers=rows[real],
        formats=reading.formats,
        unit=None if fields.get("unit") is None else _numbers(fields["unit"])[::-1],
        rings=None if rings is None else rings[real],
        labels=values and [value for value, kept in zip(values, real, strict=True) if kept],
        masks=masks,
        keypoints=keypoints,
    )


def _is_padding(rows: Floats, labels: list[int | str] | None) -> Bools:
    """(N,) marks the rows that only pad a batch: empty, and at the end or with a negative label."""
    empty = (rows == rows[:, :1]).all(axis=1) & (rows[:, 0] <= 0)
    negative = np.array([isinstance(v, int) and v < 0 for v in labels or [0] * len(rows)], bool)
    at_end = np.logical_and.accumulate((empty | negative)[::-1])[::-1]
    padding: Bools = empty & (at_end | negative)
    return padding


def _labels(given: Any, count: int) -> list[int | str] | None:
    values = np.array([_scalar(v) for v in given], object) if is_list(given) else as_array(given)
    if values.ndim == 2 and len(values) == count and values.shape[1] > 1:  # one-hot
        values = values.argmax(axis=1)
    labels = [label for value in values.ravel() if (label := _scalar(value)) is not None]
    return labels if len(labels) == values.size and values.ndim else None


def _masks(fields: Mapping[str, Any], height: int, width: int) -> Masks | None:
    given = member(fields, *_MASKS)
    given = given.filled(height, width) if isinstance(given, Outlines) else given
    if given is None or (is_list(given) and not given):
        return None
    stack = np.array([as_array(mask) for mask in given]) if is_list(given) else as_array(given)
    if "gt_masks_packed" in fields:
        stack = np.unpackbits(stack, axis=2)[..., :width]
    if stack.ndim == 4 and stack.shape[1] == 1:
        stack = stack[:, 0]
    if stack.ndim == 3 and stack.shape[:2] == (height, width) != stack.shape[1:]:
        stack = np.moveaxis(stack, 2, 0)
    if stack.ndim not in (2, 3) or min(stack.shape[-2:]) < _MIN_MASK_SIDE:
        return None  # too small to be pixels; perhaps a flag for each row
    if stack.ndim == 2 or (len(stack) == 1 and stack.max() > 1):
        return Masks.of_map(stack.reshape(stack.shape[-2:]))
    return Masks.of_stack(_limited(stack, "masks"))


def _keypoints(given: Any, size: Floats) -> Floats | None:
    if given is None:
        return None
    points = _numbers(given)
    if not points.size:
        return np.empty((0, 0, 3))
    if points.ndim < 3:  # a flat list of points, or COCO's rows of x, y, mark, x, y, mark, ...
        length = points.shape[-1]
        points = points[None] if length <= 5 else points.reshape(-1, length // 3, 3)
    points = _limited(points, "poses")
    places = points[..., :2] * (size if np.abs(points[..., :2]).max() < _MAX_FRACTION else 1)
    marks = points[..., 2] if points.shape[2] == 3 else np.ones(points.shape[:2])
    return np.dstack([places, marks * (places > 0).any(axis=2)])


def _channels_last(given: Any) -> tuple[Array, bool]:
    """Return the image as (H, W, C), and whether its channels came first."""
    if isinstance(given, Image.Image) and given.mode not in ("I", "F", "I;16"):
        given = given.convert("RGB")
    image = as_array(given)
    image = image[..., None] if image.ndim == 2 else image
    if image.ndim != 3 or image.dtype.kind not in "buif" or not image.size:
        raise ItemError(f"its image is {image.dtype} of the shape {image.shape}")
    is_channels_first = image.shape[0] < image.shape[2] > 4
    image = np.moveaxis(image, 0, 2) if is_channels_first else image
    check_pixels(image.shape[1], image.shape[0], "a sample")
    return image, is_channels_first


def _numbers(given: Any) -> Floats:
    values = [_numbers(row) for row in given] if is_list(given) else as_array(given)
    return np.nan_to_num(np.array(values, np.float64), nan=_FAR).clip(-_FAR, _FAR)


def _rows(values: Floats, what: str) -> Floats:
    if not values.size:
        return np.empty((0, 4))
    return _limited(values.reshape(len(values) if values.ndim > 1 else 1, -1), what)


def _limited(values: Array, what: str) -> Array:
    if len(values) > MAX_LABELS:
        raise InspectorError(f"a sample has {len(values):,} {what}; the limit is {MAX_LABELS:,}")
    return values


def _scalar(value: Any) -> int | str | None:
    if isinstance(value, str | PathLike):
        return str(value)
    if hasattr(value, "item") and np.prod(tuple(value.shape)) == 1:
        value = value.item()
    is_whole = isinstance(value, Integral) or (isinstance(value, float) and value.is_integer())
    return int(value) if is_whole else None


def is_list(value: Any) -> bool:
    return isinstance(value, list | tuple)

"""Reading the items and batches of other libraries, by the keys and shapes that they use."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from os import PathLike
from typing import Any

import numpy as np
from PIL import Image

from inspector.analysis.audit.served import (
    BOX_FORMATS,
    MAX_LABELS,
    BoxFormat,
    Masks,
    Served,
    as_picture,
)
from inspector.common.errors import InspectorError
from inspector.pipeline.decoding import as_array
from inspector.pipeline.recipe.recipe import IDENTITY_KEYS
from inspector.structures import boxes
from inspector.structures.arrays import Array, Bools, Floats
from inspector.structures.images import check_pixels

_IMAGE = "image", "img", "pixel_values", "images", "imgs"
_BOXES = "boxes", "bboxes", "bbox", "gt_boxes", "gt_bboxes", "gt_bbox", "annotation"
_LABELS = (
    *("labels", "class_labels", "cls", "gt_labels", "gt_classes", "classes"),
    *("category_ids", "category_id", "category", "categories", "bbox_labels", "label"),
)
_MASKS = "masks", "mask_labels", "gt_masks", "gt_masks_packed", "mask", "semantic_mask", "instance"
_NESTED = "target", "targets", "labels", "objects", "annotations"
_NAMES = (
    *("path", "im_file", "file_name", "filename", "image_path", "img_path"),
    *("image_id", "img_id", "index", "idx"),
)
_MOST_FRACTION = 8  # a point that was cropped away lies some widths outside
_FAR = 1e9  # px; where a coordinate goes that is not a number


class ItemError(InspectorError):
    """An item is in no form that the audit knows."""


def samples_in(item: Any) -> Iterator[Served]:
    """The one sample of an item, or each of a batch."""
    try:
        for fields in _unbatched(item):
            yield _served(_flattened(fields))
    except (ValueError, TypeError, IndexError) as error:
        raise ItemError(f"its arrays do not fit together ({error})") from error


def _unbatched(item: Any) -> Iterator[Mapping[str, Any]]:
    if _is_list(item) and item and all(map(_is_item, item)):
        for own in item:
            yield from _unbatched(own)
        return
    fields = _by_position(item) if _is_list(item) and len(item) > 1 else item
    if not isinstance(fields, Mapping):
        raise ItemError(f"it is a {type(item).__name__}")
    images = _first(fields, _IMAGE)
    if images is None:
        raise ItemError(f"it has no `image` among its keys ({', '.join(map(str, fields)):.200})")
    if not _is_batch(images):
        yield fields
    elif "batch_idx" in fields:
        yield from _by_batch_index(fields, len(images))
    else:
        yield from (_pick(fields, position, len(images)) for position in range(len(images)))


def _by_position(item: Sequence[Any]) -> Mapping[str, Any]:
    """From `(image, target)`, `(image, mask)` or `(image, boxes, labels)`."""
    image, second, *rest = item
    one = second[0] if _is_list(second) and second else second
    if isinstance(one, Mapping) or (_is_list(one) and (not one or isinstance(one[0], Mapping))):
        return {"image": image, "target": second}
    shape = np.shape(one)
    if len(shape) >= 2 and min(shape[-2:]) > 8:
        return {"image": image, "mask": second}
    has_labels = rest and (_is_list(rest[0]) or np.ndim(rest[0]))
    return {"image": image, "boxes": second} | ({"labels": rest[0]} if has_labels else {})


def _by_batch_index(fields: Mapping[str, Any], count: int) -> Iterator[Mapping[str, Any]]:
    """Ultralytics joins the rows of all samples."""
    owners = as_array(fields["batch_idx"]).ravel()
    joined = {key: as_array(fields[key]) for key in ("bboxes", "cls", "keypoints") if key in fields}
    if "masks" in fields:
        masks = as_array(fields["masks"])
        if len(masks) == len(owners) and masks.max(initial=0) <= 1:
            joined["masks"] = masks
    for position in range(count):
        rows = {key: values[owners == position] for key, values in joined.items()}
        yield _pick(fields, position, count) | rows


def _pick(value: Any, position: int, count: int) -> Any:
    if isinstance(value, Mapping):
        return {key: _pick(own, position, count) for key, own in value.items()}
    has_rows = _is_list(value) or len(getattr(value, "shape", ()))
    return value[position] if has_rows and len(value) == count else value


def _flattened(fields: Mapping[str, Any]) -> dict[str, Any]:
    """With the keys of a nested target at the top, and the box formats that its form implies."""
    flat = dict(fields)
    for key in _NESTED:
        nested: Any = fields.get(key)
        if _is_list(nested) and (key != "labels" or nested):
            if not all(isinstance(record, Mapping) for record in nested):
                continue
            columns = (name for name in ("bbox", "category_id") if all(name in r for r in nested))
            flat |= {name: [record[name] for record in nested] for name in columns}
            flat["formats"] = "xywh", "xyxy"  # COCO's own records
        elif isinstance(nested, Mapping):
            del flat[key]
            flat |= nested
            if key == "objects":  # Hugging Face datasets keep the format of their source
                flat["formats"] = "xywh", "xyxy"
            elif key == "labels" and "class_labels" in nested:  # and its processors make this
                flat |= {"formats": ("cxcywhn", "xyxy"), "unit": nested.get("size")}
    if "batch_idx" in flat:
        flat["formats"] = ("cxcywhn",)
    elif all(key in flat for key in IDENTITY_KEYS):  # a recipe chooses among these
        flat["formats"] = "xyxy", "xyxyn", "cxcywhn"
    return flat


def _served(fields: Mapping[str, Any]) -> Served:
    image = _channels_last(_first(fields, _IMAGE))
    size = np.array(image.shape[1::-1], float)
    sample = Served(
        as_picture(image),
        size,
        masks=_masks(fields, *image.shape[:2]),
        keypoints=_keypoints(fields.get("keypoints"), size),
        names=tuple(name for key in _NAMES if (name := _scalar(fields.get(key))) is not None),
    )
    given = _first(fields, _BOXES)
    return sample if given is None else _with_boxes(sample, given, fields)


def _with_boxes(sample: Served, given: Any, fields: Mapping[str, Any]) -> Served:
    labels, formats = _first(fields, _LABELS), fields.get("formats", ())
    declared = getattr(getattr(given, "format", None), "name", "").lower()  # a torchvision tensor
    if _is_list(given) and given and _is_list(given[0]) and len(given[0]) > 4:
        given, labels = [row[:4] for row in given], [row[4] for row in given]
    rows = _rows(_numbers(given), "boxes")
    is_turned = rows.shape[1] == 5 and "batch_idx" in fields
    if rotated := is_turned or rows.shape[1] == 8:
        corners = _turned(rows, sample.size) if is_turned else rows.reshape(-1, 4, 2)
        rows, formats = np.hstack([corners.min(axis=1), corners.max(axis=1)]), ("xyxy", "xyxyn")
    elif rows.shape[1] == 5 and not declared:
        rows, labels = rows[:, :4], rows[:, 4]
    if rows.shape[1] != 4:
        raise ItemError(f"its boxes have {rows.shape[1]} numbers each")
    values = None if labels is None else _labels(labels, len(rows))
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
    own: tuple[BoxFormat, ...] = tuple(name for name in BOX_FORMATS if name == declared)
    return replace(
        sample,
        numbers=rows[real],
        formats=own or formats,
        unit=None if fields.get("unit") is None else _numbers(fields["unit"])[::-1],
        rotated=rotated,
        labels=values and [value for value, kept in zip(values, real, strict=True) if kept],
        masks=masks,
        keypoints=keypoints,
    )


def _is_padding(rows: Floats, labels: list[int | str] | None) -> Bools:
    """Rows that fill a batch: empty ones at the end, or empty ones with a negative label."""
    empty = (rows == rows[:, :1]).all(axis=1) & (rows[:, 0] <= 0)
    negative = np.array([isinstance(v, int) and v < 0 for v in labels or [0] * len(rows)], bool)
    at_end = np.logical_and.accumulate((empty | negative)[::-1])[::-1]
    padding: Bools = empty & (at_end | negative)
    return padding


def _turned(rows: Floats, size: Floats) -> Floats:
    """(N, 4, 2) px from centres and sides as fractions, and an angle in radians."""
    spans = boxes.corners(boxes.from_centers(np.zeros((len(rows), 2)), rows[:, 2:4] * size))
    turned = (spans[..., 0] + 1j * spans[..., 1]) * np.exp(1j * rows[:, 4:])
    corners: Floats = np.stack([turned.real, turned.imag], axis=-1) + rows[:, None, :2] * size
    return corners


def _labels(given: Any, count: int) -> list[int | str] | None:
    values = np.array([_scalar(v) for v in given], object) if _is_list(given) else as_array(given)
    if values.ndim == 2 and len(values) == count and values.shape[1] > 1:  # one-hot
        values = values.argmax(axis=1)
    labels = [label for value in values.ravel() if (label := _scalar(value)) is not None]
    return labels if len(labels) == values.size and values.ndim else None


def _masks(fields: Mapping[str, Any], height: int, width: int) -> Masks | None:
    given = _first(fields, _MASKS)
    if given is None or (_is_list(given) and not given):
        return None
    stack = np.array([as_array(mask) for mask in given]) if _is_list(given) else as_array(given)
    if "gt_masks_packed" in fields:
        stack = np.unpackbits(stack, axis=2)[..., :width]
    if stack.ndim == 4 and stack.shape[1] == 1:
        stack = stack[:, 0]
    if stack.ndim == 3 and stack.shape[:2] == (height, width) != stack.shape[1:]:
        stack = np.moveaxis(stack, 2, 0)
    if stack.ndim not in (2, 3) or min(stack.shape[-2:]) < 8:
        return None  # no pixels, but such as a flag for each row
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
    places = points[..., :2] * (size if np.abs(points[..., :2]).max() < _MOST_FRACTION else 1)
    marks = points[..., 2] if points.shape[2] == 3 else np.ones(points.shape[:2])
    return np.dstack([places, marks * (places > 0).any(axis=2)])


def _channels_last(given: Any) -> Array:
    if isinstance(given, Image.Image) and given.mode not in ("I", "F", "I;16"):
        given = given.convert("RGB")
    image = as_array(given)
    image = image[..., None] if image.ndim == 2 else image
    if image.ndim != 3 or image.dtype.kind not in "buif" or not image.size:
        raise ItemError(f"its image is {image.dtype} of the shape {image.shape}")
    image = np.moveaxis(image, 0, 2) if image.shape[0] < image.shape[2] > 4 else image
    check_pixels(image.shape[1], image.shape[0], "a sample")
    return image


def _numbers(given: Any) -> Floats:
    values = [_numbers(row) for row in given] if _is_list(given) else as_array(given)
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


def _first(fields: Mapping[str, Any], keys: Sequence[str]) -> Any:
    return next((fields[key] for key in keys if fields.get(key) is not None), None)


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple)


def _is_picture(value: Any) -> bool:
    return isinstance(value, Image.Image) or len(getattr(value, "shape", ())) in (2, 3)


def _is_batch(images: Any) -> bool:
    return _is_list(images) or len(getattr(images, "shape", ())) == 4


def _is_item(value: Any) -> bool:
    """Whether it is a whole item, and so what holds it a batch that was never collated."""
    if isinstance(value, Mapping):
        return _first(value, _IMAGE) is not None
    is_pair = _is_list(value) and len(value) > 1 and _is_picture(value[0])
    return is_pair and (isinstance(value[1], Mapping) or _is_list(value[1]))

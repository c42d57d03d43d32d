"""Splits other libraries' items and batches into samples, by the keys and shapes they use."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from os import PathLike
from typing import Any

import numpy as np
from PIL import Image

from inspector.loader_audit.items.fields import IMAGE_KEYS, ItemError, as_served, is_list
from inspector.loader_audit.items.frameworks import lifted, member, unwrapped
from inspector.loader_audit.items.served import Served
from inspector.pipeline.decoding import as_array
from inspector.pipeline.recipe.recipe import IDENTITY_KEYS

_NESTED = "target", "targets", "labels", "objects", "annotations"


def samples_in(item: Any) -> Iterator[Served]:
    """Yield the sample in an item, or each sample of a batch."""
    try:
        for fields in _unbatched(item):
            yield as_served(_flattened(lifted(fields)))
    except (ValueError, TypeError, IndexError) as error:
        raise ItemError(f"its arrays do not fit together ({error})") from error


def _unbatched(item: Any) -> Iterator[Mapping[str, Any]]:
    if is_list(item) and item and all(map(_is_item, item)):
        for one in item:
            yield from _unbatched(one)
        return
    fields = _by_position(item) if is_list(item) and len(item) > 1 else item
    if not isinstance(fields, Mapping):
        raise ItemError(f"it is a {type(item).__name__}")
    fields = {key: unwrapped(value) for key, value in fields.items()}
    images = member(fields, *IMAGE_KEYS)
    if images is None:
        raise ItemError(f"it has no `image` among its keys ({', '.join(map(str, fields)):.200})")
    if not _is_batch(images):
        yield fields
    elif "batch_idx" in fields:
        yield from _by_batch_index(fields, len(images))
    else:
        yield from (_pick(fields, position, len(images)) for position in range(len(images)))


def _by_position(item: Sequence[Any]) -> Mapping[str, Any]:
    """Name the parts of `(image, target)`, `(image, mask)` or `(image, boxes, labels)`."""
    image, second, *rest = unwrapped(item[0]), *item[1:]
    one = second[0] if is_list(second) and second else second
    if isinstance(one, Mapping) or (is_list(one) and (not one or isinstance(one[0], Mapping))):
        return {"image": image, "target": second, "is_pair": True}
    shape = np.shape(one)
    if len(shape) >= 2 and min(shape[-2:]) > 8:
        return {"image": image, "mask": second}
    if len(shape) == 2 and shape[1] == 6 and not is_list(second) and _is_batch(image):
        rows = as_array(second)  # YOLOv5 joins a batch's rows, each with its sample's position
        fields = {"batch_idx": rows[:, 0], "cls": rows[:, 1], "bboxes": rows[:, 2:]}
        return {"image": image, "path": rest[0] if rest else None, **fields}
    if rest and isinstance(rest[0], str | PathLike):
        return {"image": image, "boxes": second, "path": rest[0]}
    has_labels = rest and (is_list(rest[0]) or np.ndim(rest[0]))
    return {"image": image, "boxes": second} | ({"labels": rest[0]} if has_labels else {})


def _by_batch_index(fields: Mapping[str, Any], count: int) -> Iterator[Mapping[str, Any]]:
    """Split an Ultralytics batch, in which `batch_idx` says whose each row of labels is."""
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
        return {key: _pick(inner, position, count) for key, inner in value.items()}
    has_rows = is_list(value) or len(getattr(value, "shape", ()))
    return value[position] if has_rows and len(value) == count else value


def _flattened(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Move a nested target's keys to the top, and note the box formats that its layout implies."""
    flat = dict(fields)
    for key in _NESTED:
        nested: Any = fields.get(key)
        if is_list(nested) and (key != "labels" or nested):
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
            # The form that Hugging Face's processors make.
            elif key == "labels" and "class_labels" in nested:
                flat |= {"formats": ("cxcywhn", "xyxy"), "unit": nested.get("size")}
            elif "size" in nested or "orig_size" in nested:  # DETR's size before padding
                flat |= {"formats": ("cxcywhn", "xyxy"), "unit": nested.get("size")}
                flat["may_be_stale"] = True
    if "batch_idx" in flat:
        flat["formats"] = ("cxcywhn",)
    elif all(key in flat for key in IDENTITY_KEYS):  # Inspector's own: the recipe picks one
        flat["formats"] = "xyxy", "xyxyn", "cxcywhn"
    return flat


def _is_picture(value: Any) -> bool:
    return isinstance(value, Image.Image) or len(getattr(value, "shape", ())) in (2, 3)


def _is_batch(images: Any) -> bool:
    return is_list(images) or len(getattr(images, "shape", ())) == 4


def _is_item(value: Any) -> bool:
    """Whether `value` is a whole item. A list of such values is a batch that was never collated."""
    if isinstance(value, Mapping):
        return member(value, *IMAGE_KEYS) is not None
    is_pair = is_list(value) and len(value) > 1 and _is_picture(value[0])
    if not is_pair:
        return False
    shape: Sequence[int] = getattr(value[1], "shape", ())
    return isinstance(value[1], Mapping) or is_list(value[1]) or (len(shape) == 2 and shape[1] <= 8)

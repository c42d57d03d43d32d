"""Unpacks the containers of mmdetection, detectron2 and DETR, without importing any of them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from inspector.pipeline.decoding import as_array
from inspector.structures.arrays import Array
from inspector.structures.rectangles import turned

_FIELDS = {
    "boxes": ("gt_boxes", "bboxes"),
    "labels": ("gt_classes", "labels"),
    "masks": ("gt_masks", "masks"),
    "keypoints": ("gt_keypoints", "keypoints"),
}


@dataclass(frozen=True)
class Outlines:
    """Masks that are still polygons: for each object, its rings as flat x and y in px."""

    rings: list[list[Any]]

    def filled(self, height: int, width: int) -> Array:
        """Draw the polygons as uint8 (N, height, width) masks."""
        stack = np.zeros((len(self.rings), height, width), np.uint8)
        for mask, rings in zip(stack, self.rings, strict=True):
            for ring in rings:
                cv2.fillPoly(mask, [(as_array(ring).reshape(-1, 2) - 0.5).round().astype(int)], 1)
        return stack


def unwrapped(value: Any) -> Any:
    """Return the contents of a framework's container. Any other value is returned as it is."""
    if type(value).__name__ == "DataContainer":  # a batch of mmdetection 2 has a part for each GPU
        parts = value.data
        is_batch = isinstance(parts, list) and parts and not isinstance(parts[0], int | float | str)
        return [unwrapped(one) for part in parts for one in part] if is_batch else parts
    if type(value).__name__ == "RotatedBoxes":  # mmrotate's angles are clockwise radians
        rows = as_array(value.tensor).astype(float)
        is_clockwise = type(value).__module__.startswith("mm")
        angles = rows[:, 4] if is_clockwise else -np.radians(rows[:, 4])
        return turned(rows[:, :2], rows[:, 2:4], angles).reshape(-1, 8)
    if type(value).__name__ == "PolygonMasks":
        return Outlines(value.polygons if hasattr(value, "polygons") else value.masks)
    if isinstance(value, Mapping) or member(value, "gt_instances", *_FIELDS["boxes"]) is not None:
        return value
    inner = member(value, "tensor", "tensors", "masks")  # boxes, DETR's padded batch, and bitmaps
    return value if inner is None else inner


def lifted(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Copy a sample's fields, and move the labels inside its `instances` to the top level."""
    flat = dict(fields)
    if (sample := member(flat, "data_samples", "data_sample")) is not None:
        flat |= {name: member(sample, name) for name in ("img_path", "img_id")}
        flat["instances"] = member(sample, "gt_instances")
    if isinstance(flat.get("img_metas"), Mapping):
        flat["filename"] = flat["img_metas"].get("filename")
    if member(instances := flat.get("instances"), *_FIELDS["boxes"]) is not None:
        flat |= {key: member(instances, *names) for key, names in _FIELDS.items()}
    return {key: unwrapped(value) for key, value in flat.items()}


def member(holder: Any, *names: str) -> Any:
    """The first of these keys or attributes that `holder` has and that is not None."""
    values = (
        holder.get(n) if isinstance(holder, Mapping) else getattr(holder, n, None) for n in names
    )
    return next((value for value in values if value is not None), None)

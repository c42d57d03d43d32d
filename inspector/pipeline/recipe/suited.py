"""The preset to begin with, for a dataset that comes without a recipe."""

from __future__ import annotations

from inspector.datasets import Dataset
from inspector.structures.polygons import ShapeKind

USUAL_PRESET = "tensorpack-fpn"

_BY_FORMAT = {
    **dict.fromkeys(("lanelist", "tusimple", "culane"), "lanenet"),
    **dict.fromkeys(("textlist", "icdar", "totaltext", "ctw1500", "paddleocr"), "tensorpack-text"),
}


def suited_preset(data: Dataset) -> str:
    """The name of a preset that trains on this kind of label, in this format."""
    has_no_box = len(data.kinds) and (data.kinds != ShapeKind.BOX).all()
    if data.max_keypoints:
        return "yolo11-pose"
    if data.has_rotated and has_no_box:
        return "yolo11-obb"
    if data.is_semantic or data.format == "coco-panoptic":
        return "semantic"
    if data.format == "yolo":
        return "yolo11-seg" if has_no_box else "yolo11"
    return _BY_FORMAT.get(data.format, USUAL_PRESET)

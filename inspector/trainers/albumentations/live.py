"""From live transforms, of any release of albumentations, to the form in which 2.0 saves them."""

from __future__ import annotations

import re
import sys
from contextlib import suppress
from typing import Any

from inspector.components.translation import OWN_CODE, Translation, not_followed
from inspector.trainers.albumentations.reading import MIRRORING_BORDERS, NAME, border_mode, parts_of

# The first release in which each of these labels the mirror images in a reflected border.
_LABELS_MIRROR_IMAGES = {
    "PadIfNeeded": (1, 4, 14),
    "Affine": (1, 4, 15),
    "ShiftScaleRotate": (1, 4, 15),
    "Rotate": (1, 4, 19),
    "SafeRotate": (1, 4, 19),
}
_SEQUENTIAL_HAS_CHANCE = (1, 4, 4)  # before this release it always ran, whatever its `p`
_PERSPECTIVE_ENLARGES = (1, 4, 18)  # from here on, it zooms in further than its quadrilateral
_HOLES_DROP_BOXES, _HOLES_TRIM_BOXES = (1, 4, 17), (2,)


def is_of_library(kind: type) -> bool:
    return kind.__module__.partition(".")[0] == "albumentations"


def as_saved(transform: Any, into: Translation) -> dict[str, Any]:
    """A live transform as `A.save` writes it. That would refuse the user's own classes."""
    kind = type(transform)
    name = kind.__name__
    if any(base.__name__ == "ImageOnlyTransform" for base in kind.__mro__):
        known = {NAME: name if is_of_library(kind) else f"your {name}"}
        with suppress(NotImplementedError):  # those that need reference images cannot be saved
            known = _arguments(transform) if is_of_library(kind) else known
        return {**known, "image_only": True}
    if not is_of_library(kind) or name == "Lambda":
        raise not_followed(name, OWN_CODE)
    if hasattr(transform, "transforms"):
        return _group(name, transform, [as_saved(part, into) for part in transform.transforms])
    saved = _arguments(transform)
    if border_mode(saved) in MIRRORING_BORDERS and _release() < _LABELS_MIRROR_IMAGES.get(name, ()):
        into.notes.append(
            f"In this release of albumentations, {name} fills its border with mirror images that"
            " have no labels, so they are taught as background. Here the border has one colour."
        )
        saved["border_mode"] = 0
    if name == "Perspective" and _release() < _PERSPECTIVE_ENLARGES:
        into.notes.append("Perspective enlarges up to a tenth more here than in this release.")
    if name in ("CoarseDropout", "Erasing") and _release() < _HOLES_TRIM_BOXES:
        saved["keeps_boxes"] = True
    return saved


def _group(name: str, transform: Any, parts: list[dict[str, Any]]) -> dict[str, Any]:
    saved = {
        key: getattr(transform, key) for key in ("p", "n", "replace") if hasattr(transform, key)
    }
    if name.endswith("Compose") and (boxes := transform.processors.get("bboxes")):
        saved["bbox_params"] = vars(boxes.params)
        has_limits = boxes.params.min_area or boxes.params.min_visibility
        has_holes = any(part.get("keeps_boxes") for part in parts_of({"transforms": parts}))
        if has_limits and has_holes and _release() >= _HOLES_DROP_BOXES:
            raise not_followed("A dropout", "it filters boxes by another rule before release 2.0")
    if name == "Sequential" and _release() < _SEQUENTIAL_HAS_CHANCE:
        saved["p"] = 1
    # Older releases take each part's `p` as its weight, and always run the parts that they pick.
    if name in ("SomeOf", "RandomOrder") and hasattr(transform, "transforms_ps"):
        if transform.n == 1:
            name = "OneOf"
        elif len(set(transform.transforms_ps)) > 1:
            raise not_followed(name, "it picks several parts, with unequal chances")
        else:
            parts = [part | {"p": 1} for part in parts]
    return saved | {NAME: name, "transforms": parts}


def _arguments(transform: Any) -> dict[str, Any]:
    save = getattr(transform, "to_dict_private", None) or transform._to_dict  # its name before 1.4
    return dict(save())


def _release() -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", sys.modules["albumentations"].__version__)))

"""Loaders as users write them, sound and with planted bugs, for the audit to be tried on."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import cv2
import numpy as np

from inspector import Dataset


class Case(NamedTuple):
    name: str
    make: Callable[[Dataset], Any]
    code: str = ""  # that the audit should give; none for a sound loader
    word: str = ""  # that its message should hold
    report: str = ""  # a public report of this kind of bug: a GitHub repository and its thread
    data: str = "objects"  # or "poses", or "splits" for training and validation images together
    box_format: str = "xyxy"


def record_of(data: Dataset, index: int, masks: bool = False, poses: bool = False) -> dict:
    """One image and its labels, without the crowds, as a dataset class would read them."""
    rows, _ = data.rows_of(np.array([index]))
    rows = rows[~data.crowd[rows] & ~data.ignore[rows]]
    image = cv2.cvtColor(cv2.imread(data.path(index)), cv2.COLOR_BGR2RGB)
    record = {"image": image}
    if poses:
        rows = rows[data.keypoints_of(rows)[..., 2].any(axis=1)]
        record["keypoints"] = data.keypoints_of(rows).astype(float)
    if masks:
        stack = np.array([data.mask(row) for row in rows], np.uint8)
        record["masks"] = stack.reshape(-1, *image.shape[:2])
    corners = data.boxes[rows].clip(0, np.tile(data.sizes[index], 2)).astype(float)
    return record | {"boxes": corners, "labels": data.classes[rows].astype(np.int64)}

"""Which faults of the labels are so plain that mending them needs no judgement."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pandas as pd

from inspector.checks.finding import rows_in
from inspector.datasets import Dataset
from inspector.datasets.editing.repairs import repeated
from inspector.datasets.naming import origins
from inspector.pipeline.splits import is_held_out
from inspector.structures import boxes
from inspector.structures.arrays import Bools, Floats
from inspector.structures.polygons import ShapeKind

_LONGEST_CLICK = 16  # px; a longer box of one pixel's width may be a pole or a wire
_SMALL_CLASS_SIDE = 8  # px; in a class of smaller objects, even a dot may be real
_FEWEST_OF_A_CLASS = 10  # objects that tell the usual size of their class
# If so many boxes are reversed or mostly off their images, the coordinates have been misread.
_MISREAD_SHARE, _FEWEST_MISREAD = 0.2, 10


class Repairs(NamedTuple):
    """What can be mended, as masks over the (N,) objects."""

    clicks: Bools
    repeats: Bools
    reversed_boxes: Bools
    past_the_edge: Bools
    polygons: Bools  # those that share a file with boxes, in a YOLO set of boxes
    copies: Bools  # (I,) training images that repeat another, with its very labels

    @classmethod
    def of(cls, data: Dataset, findings: pd.DataFrame) -> Repairs:
        """The repairs for a dataset in which `check` found these findings."""

        def objects_with(code: str) -> Bools:
            rows = rows_in(findings["object"][findings["code"] == code])
            return np.isin(np.arange(len(data.boxes)), rows)

        is_empty, is_outside = objects_with("empty-box"), objects_with("out-of-bounds")
        is_reversed = is_empty & _has_reversed_corners(data)
        clicks = (is_empty & ~is_reversed) | (objects_with("tiny-box") & _is_stray_dot(data))
        repeats = objects_with("duplicate-object") & repeated(data) & ~clicks
        may_move = ~(clicks | repeats | _may_be_misread(data, findings, is_reversed, is_outside))
        # The corner of a rotated box often has to lie outside the image.
        may_overhang = (data.kinds == ShapeKind.ROTATED) & (_visible_areas(data) > 0)
        return cls(
            clicks=clicks,
            repeats=repeats,
            reversed_boxes=is_reversed & may_move,
            past_the_edge=is_outside & may_move & ~is_reversed & ~may_overhang,
            polygons=_polygons_among_boxes(data),
            copies=_needless_copies(data, findings),
        )

    @property
    def objects(self) -> Bools:
        """(N,) the objects that are deleted, or whose boxes change."""
        return self.clicks | self.repeats | self.reversed_boxes | self.past_the_edge


def mixed_files(data: Dataset) -> Bools:
    """(I,) the images whose YOLO file holds both boxes and polygons, which no trainer can read."""
    is_box = data.kinds == ShapeKind.BOX
    mixed = np.intersect1d(data.image_of[is_box], data.image_of[~is_box])
    return np.isin(np.arange(len(data)), mixed) & (data.format == "yolo")


def unintended_copies(data: Dataset, findings: pd.DataFrame) -> pd.DataFrame:
    """The findings of repeated images, without those that an export or a video has on purpose."""
    repeats = findings[findings["code"] == "duplicate-image"]
    if repeats.empty:
        return repeats
    sources = [origin.video or origin.original for origin in origins(data.images["path"].tolist())]
    pairs = zip(repeats["image"], repeats["other"], strict=True)
    return repeats[[pd.isna(other) or sources[image] != sources[other] for image, other in pairs]]


def _has_reversed_corners(data: Dataset) -> Bools:
    """Among boxes without area, those that would have some if their corners were swapped."""
    shorter_sides = np.abs(boxes.sides(data.boxes)).min(axis=1)
    is_reversed: Bools = (shorter_sides > 1) & (data.kinds == ShapeKind.BOX)
    return is_reversed


def _is_stray_dot(data: Dataset) -> Bools:
    """Among boxes that are a pixel thick, the short ones whose class has far larger objects."""
    sides = np.abs(boxes.sides(data.boxes))
    by_class = pd.Series(sides.min(axis=1)).groupby(data.classes)
    is_of_small_class = (by_class.transform("median") < _SMALL_CLASS_SIDE) & (
        by_class.transform("size") >= _FEWEST_OF_A_CLASS
    )
    is_stray: Bools = (sides.max(axis=1) <= _LONGEST_CLICK) & ~is_of_small_class.to_numpy()
    return is_stray


def _may_be_misread(
    data: Dataset, findings: pd.DataFrame, is_reversed: Bools, is_outside: Bools
) -> Bools:
    """(N,) the boxes that may be right, while their image's size or their format is mistaken."""
    is_mostly_outside = is_outside & (2 * _visible_areas(data) < boxes.areas(data.boxes))
    far_off = np.count_nonzero(is_reversed | is_mostly_outside)
    if far_off >= max(_MISREAD_SHARE * len(data.boxes), _FEWEST_MISREAD):
        return np.ones(len(data.boxes), bool)
    has_wrong_size = findings["code"].isin(["size-mismatch", "exif-rotated"])
    return np.isin(data.image_of, rows_in(findings["image"][has_wrong_size]))


def _visible_areas(data: Dataset) -> Floats:
    return boxes.areas(boxes.clip(data.boxes, data.sizes[data.image_of]))


def _polygons_among_boxes(data: Dataset) -> Bools:
    is_box = data.kinds == ShapeKind.BOX
    is_set_of_boxes = 2 * is_box.sum() > len(is_box)
    polygons: Bools = mixed_files(data)[data.image_of] & ~is_box & is_set_of_boxes
    return polygons


def _needless_copies(data: Dataset, findings: pd.DataFrame) -> Bools:
    def labels_of(image: int) -> list[tuple[object, ...]]:
        rows = data.rows_of(np.array([image]))[0]
        parts = data.classes[rows], data.boxes[rows].tolist(), data.shape_texts(rows)
        return sorted(zip(*parts, data.keypoints_of(rows).tolist(), strict=True))

    copies, splits = np.zeros(len(data), bool), data.images["split"].tolist()
    repeats = unintended_copies(data, findings).dropna(subset="other")
    for image, other in zip(repeats["image"].tolist(), repeats["other"].tolist(), strict=True):
        is_trained = splits[image] == splits[other] and not is_held_out(splits[image])
        copies[image] = is_trained and labels_of(image) == labels_of(other)
    return copies

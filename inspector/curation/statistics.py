"""Counts what a dataset holds, as plain tables for the Overview page and the report.

A model does not learn crowds and ignored regions as objects. They are counted separately, as
`crowds`, and are left out of the statistics of shapes.
"""

from __future__ import annotations

from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from inspector.common.errors import DatasetError
from inspector.datasets import Dataset
from inspector.datasets.documents import passes
from inspector.datasets.shapes import parse_rle
from inspector.structures import boxes, rectangles
from inspector.structures.arrays import Bools, Floats, Ints, expand_in_parts
from inspector.structures.masks import measure_rle
from inspector.structures.polygons import ShapeKind
from inspector.structures.skeleton import Mark

PAIRS_AT_ONCE = 2**22

_MAX_VALUES = 50  # the commonest values that are listed for each attribute


def regions(data: Dataset) -> Bools:
    """(N,) marks the rows of `data.objects` that are crowds or ignored regions."""
    return data.crowd | data.ignore


def totals(data: Dataset) -> pd.DataFrame:
    """One row per source and split: images, empty_images, objects, crowds and classes in use."""
    groups = data.images.groupby(["source", "split"], sort=False)
    table = groups.size().reset_index(name="images")
    group_of = groups.ngroup().to_numpy()
    owners, class_count = group_of[data.image_of], max(len(data.class_names), 1)

    def tally(members: Ints) -> Ints:
        return np.bincount(members, minlength=len(table))

    return table.assign(
        empty_images=tally(group_of[objects_per_image(data) == 0]),
        objects=tally(owners[~regions(data)]),
        crowds=tally(owners[regions(data)]),
        classes=tally(np.unique(owners * class_count + data.classes) // class_count),
    )


def count_classes(classes: Ints, counted: Bools, class_count: int) -> Ints:
    """(class_count,) how many of the `counted` objects each class has. Class −1 is skipped."""
    counts = np.bincount(classes[counted & (classes >= 0)], minlength=class_count)
    if len(counts) > class_count:
        raise DatasetError(f"there is no class {len(counts) - 1} among {class_count}")
    return counts


def class_histogram(data: Dataset, by: str | None = None) -> pd.DataFrame:
    """One row per class, in class order: label, objects, crowds, and the images that show it.

    With `by`, which is "split" or "source", these rows are repeated for each value of that column.
    """
    if by is None:
        return _class_block(data, np.ones(len(data.classes), bool))
    group_of, names = pd.factorize(data.images[by] if len(data) else pd.Series([""]))
    owners = group_of[data.image_of]
    blocks = [_class_block(data, owners == n).assign(**{by: name}) for n, name in enumerate(names)]
    return pd.concat(blocks, ignore_index=True)


def box_shapes(data: Dataset) -> pd.DataFrame:
    """One row per object that has an area, indexed by its row in `data.objects`.

    `width`, `height` and `size` (the root of their product) are in pixels, and `aspect` is width
    over height. For a rotated box, the width is its long side and the height its short one. `x` and
    `y` give the centre from 0 to 1, and are NaN on an image of unknown size.
    """
    rows = np.flatnonzero(~regions(data) & (data.sides.min(axis=1) > 1e-9))
    corners = data.boxes[rows]
    width, height = data.sides[rows].T
    x, y = boxes.ratio(boxes.centers(corners), data.sizes[data.image_of[rows]] * 1.0, np.nan).T
    shapes = {"width": width, "height": height, "size": np.sqrt(width * height)}
    return (
        data.objects[["image", "label"]]
        .iloc[rows]
        .assign(**shapes, aspect=width / height, x=x, y=y)
    )


@lru_cache(maxsize=4)
def angles(data: Dataset) -> Floats:
    """(N,) the clockwise angle of each rotated box's long side, from −90° to 90°, or NaN."""
    degrees = np.full(len(data.boxes), np.nan)
    for rows in passes(np.flatnonzero(data.kinds == ShapeKind.ROTATED)):
        degrees[rows] = rectangles.measure(data.corners_of(rows))[1]
    return degrees


def keypoint_counts(data: Dataset) -> pd.DataFrame:
    """One row per keypoint of each class: label, keypoint, visible, hidden and objects."""
    table = []
    for name, skeleton in data.skeletons.items():
        rows = np.flatnonzero((data.classes == data.class_names.index(name)) & ~regions(data))
        counts = np.zeros((2, data.max_keypoints), np.int64)
        for part in passes(rows):
            marks = data.keypoints_of(part)[..., 2]
            counts += [(marks == mark).sum(axis=0) for mark in (Mark.VISIBLE, Mark.HIDDEN)]
        points = zip(skeleton.names, *counts.tolist(), strict=False)
        table += [(name, *point, len(rows)) for point in points if len(rows)]
    columns = {"label": str, "keypoint": str, "visible": int, "hidden": int, "objects": int}
    return pd.DataFrame(table, columns=list(columns)).astype(columns)


def pixel_shares(data: Dataset) -> pd.DataFrame:
    """Each class's share of a semantic dataset's pixels: label, pixels, share and is_class.

    The largest comes first. The background and void have rows too. Images without a mask do not
    count.
    """
    rows = []
    if data.is_semantic:
        areas = np.bincount(data.classes, data.area * ~regions(data), len(data.class_names))
        texts = filter(None, data.tables.images["void"].to_pylist())
        void = (
            sum(measure_rle(parse_rle(text))[1] for text in texts) + data.area[regions(data)].sum()
        )
        rest = data.sizes[~data.unparsed].prod(axis=1).sum() - areas.sum() - void
        rows = [(name, area, True) for name, area in zip(data.class_names, areas, strict=True)]
        rows += [(data.background or "unlabelled", rest, False), ("void", void, False)]
    table = pd.DataFrame(
        [row for row in rows if row[1] > 0], columns=["label", "pixels", "is_class"]
    )
    table = table.assign(share=table["pixels"] / table["pixels"].sum())
    return table.sort_values("pixels", ascending=False, kind="stable", ignore_index=True)


def objects_per_image(data: Dataset) -> Ints:
    """(I,) each image's number of objects."""
    return np.bincount(data.image_of[~regions(data)], minlength=len(data))


def attribute_texts(values: pd.Series[Any]) -> pd.Series[str]:
    """Convert a column of `data.attributes` to text, for counting and filtering. NA stays NA."""
    return values.astype("string")


def attribute_counts(data: Dataset) -> pd.DataFrame:
    """One row for each of an attribute's commonest values: attribute, value and objects."""
    table = data.attributes[~regions(data)]
    rows = [
        (name, value, count)
        for name in table.columns
        for value, count in attribute_texts(table[name]).value_counts().head(_MAX_VALUES).items()
    ]
    return pd.DataFrame(rows, columns=["attribute", "value", "objects"])


def track_counts(data: Dataset) -> pd.DataFrame:
    """One row per track of each source, the longest first: source, track, label and objects."""
    tracked = data.objects[data.objects["track"].notna() & ~regions(data)]
    tracked = tracked.assign(source=data.images["source"].array.take(tracked["image"].to_numpy()))
    tracks = tracked.groupby(["source", "track"], as_index=False, observed=True)
    counts = tracks.agg(label=("label", "first"), objects=("image", "size"))
    return counts.sort_values("objects", ascending=False, kind="stable", ignore_index=True)


def image_sizes(data: Dataset) -> pd.DataFrame:
    """One row per image size, the commonest first: width, height and images."""
    return data.images[["width", "height"]].value_counts().reset_index(name="images")


def cooccurrence(data: Dataset) -> pd.DataFrame:
    """One row per pair of classes that share an image, the commonest first.

    The columns are first, second, images and `share`, which is relative to the images that show
    either class. Pairs that never meet have no row, which keeps the table small.
    """
    count = max(len(data.class_names), 1)
    image, classes = _appearances(data, np.ones(len(data.classes), bool))
    later = np.searchsorted(image, image, side="right") - np.arange(len(image)) - 1
    together = pd.Series([], dtype=int).value_counts()
    for run, rank in expand_in_parts(later, PAIRS_AT_ONCE):
        pairs = pd.Series(classes[run] * count + classes[run + rank + 1])
        together = together.add(pairs.value_counts(), fill_value=0)
    together = together.sort_index().sort_values(ascending=False, kind="stable")
    first, second = np.divmod(together.index.to_numpy(), count)
    both, alone = together.to_numpy(np.int64), np.bincount(classes, minlength=count)
    names = pd.Index(data.class_names, dtype=str)
    share = both / (alone[first] + alone[second] - both)
    return pd.DataFrame(
        {"first": names[first], "second": names[second], "images": both, "share": share}
    )


def _class_block(data: Dataset, chosen: Bools) -> pd.DataFrame:
    count = len(data.class_names)
    return pd.DataFrame(
        {
            "label": pd.Series(data.class_names, dtype=str),
            "objects": count_classes(data.classes, chosen & ~regions(data), count),
            "crowds": count_classes(data.classes, chosen & regions(data), count),
            "images": np.bincount(_appearances(data, chosen)[1], minlength=count),
        }
    )


def _appearances(data: Dataset, chosen: Bools) -> tuple[Ints, Ints]:
    """The distinct pairs of image and class among the `chosen` objects, as two sorted arrays."""
    count = max(len(data.class_names), 1)
    return np.divmod(np.unique(data.image_of[chosen] * count + data.classes[chosen]), count)

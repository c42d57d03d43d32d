"""What a dataset holds, as plain tables for the overview and the report.

Crowds and ignored regions are no objects to learn, so they are counted apart, as `crowds`, and left
out of the shapes.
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

_MOST_VALUES = 50  # of one attribute


def regions(data: Dataset) -> Bools:
    """(N,) which rows of `data.objects` are crowds or ignored regions."""
    return data.crowd | data.ignore


def totals(data: Dataset) -> pd.DataFrame:
    """A row for each source and split: images, empty_images, objects, crowds, classes in use."""
    groups = data.images.groupby(["source", "split"], sort=False)
    table = groups.size().reset_index(name="images")
    group_of = groups.ngroup().to_numpy()
    owners, class_count = group_of[data.image_of], max(len(data.class_names), 1)

    def tally(members: Ints) -> Ints:
        return np.bincount(members, minlength=len(table))

    return table.assign(
        empty_images=tally(group_of[objects_an_image(data) == 0]),
        objects=tally(owners[~regions(data)]),
        crowds=tally(owners[regions(data)]),
        classes=tally(np.unique(owners * class_count + data.classes) // class_count),
    )


def count_classes(classes: Ints, counted: Bools, class_count: int) -> Ints:
    """(class_count,) how many `counted` objects each class has. Background, −1, is no class."""
    counts = np.bincount(classes[counted & (classes >= 0)], minlength=class_count)
    if len(counts) > class_count:
        raise DatasetError(f"there is no class {len(counts) - 1} among {class_count}")
    return counts


def class_histogram(data: Dataset, by: str | None = None) -> pd.DataFrame:
    """A row a class, in class order: label, objects, crowds, and the images that show it.

    With `by`, which is "split" or "source", there is such a block for each value of that column.
    """
    if by is None:
        return _class_block(data, np.ones(len(data.classes), bool))
    group_of, names = pd.factorize(data.images[by] if len(data) else pd.Series([""]))
    owners = group_of[data.image_of]
    blocks = [_class_block(data, owners == n).assign(**{by: name}) for n, name in enumerate(names)]
    return pd.concat(blocks, ignore_index=True)


def box_shapes(data: Dataset) -> pd.DataFrame:
    """A row for each object with some area, indexed by its row in `data.objects`.

    `width`, `height` and `size` (the root of their product) are in pixels, and `aspect` is width
    over height. Of a rotated box, they are its long and its short side.
    `x` and `y` place the centre from 0 to 1, and are NaN on an image of unknown size.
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
    """(N,) degrees of each rotated box's long side, clockwise from −90 up to 90; else NaN."""
    degrees = np.full(len(data.boxes), np.nan)
    for rows in passes(np.flatnonzero(data.kinds == ShapeKind.ROTATED)):
        degrees[rows] = rectangles.measure(data.corners_of(rows))[1]
    return degrees


def keypoint_counts(data: Dataset) -> pd.DataFrame:
    """A row for each keypoint of each class: label, keypoint, visible, hidden, objects."""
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
    """Each class's share of a semantic dataset's pixels: label, pixels, share, is_class.

    The largest comes first.

    The background and void have rows too. Images without a mask do not count.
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


def objects_an_image(data: Dataset) -> Ints:
    """(I,) each image's number of objects."""
    return np.bincount(data.image_of[~regions(data)], minlength=len(data))


def attribute_texts(values: pd.Series[Any]) -> pd.Series[str]:
    """A column of `data.attributes` as text, by which it is counted and filtered. NA stays NA."""
    return values.astype("string")


def attribute_counts(data: Dataset) -> pd.DataFrame:
    """A row for each of an attribute's commonest values: attribute, value, objects."""
    table = data.attributes[~regions(data)]
    rows = [
        (name, value, count)
        for name in table.columns
        for value, count in attribute_texts(table[name]).value_counts().head(_MOST_VALUES).items()
    ]
    return pd.DataFrame(rows, columns=["attribute", "value", "objects"])


def track_counts(data: Dataset) -> pd.DataFrame:
    """A row for each source's track, the longest first: source, track, label, objects."""
    tracked = data.objects[data.objects["track"].notna() & ~regions(data)]
    tracked = tracked.assign(source=data.images["source"].array.take(tracked["image"].to_numpy()))
    tracks = tracked.groupby(["source", "track"], as_index=False, observed=True)
    counts = tracks.agg(label=("label", "first"), objects=("image", "size"))
    return counts.sort_values("objects", ascending=False, kind="stable", ignore_index=True)


def image_sizes(data: Dataset) -> pd.DataFrame:
    """A row for each size in use, the commonest first: width, height, images."""
    return data.images[["width", "height"]].value_counts().reset_index(name="images")


def cooccurrence(data: Dataset) -> pd.DataFrame:
    """A row for each two classes that share an image, the commonest first.

    Columns: first, second, images, and `share`, of the images that show either. Pairs that never
    meet have no row, which keeps the table small with thousands of classes.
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
    """The distinct images and classes of the `chosen` objects, sorted by image and then class."""
    count = max(len(data.class_names), 1)
    return np.divmod(np.unique(data.image_of[chosen] * count + data.classes[chosen]), count)

"""Measures the traits of each evaluated object that may set apart those which a model misses."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import cv2
import numpy as np
import pandas as pd

from inspector.common.errors import ImageError
from inspector.common.parallel import map_chunks
from inspector.datasets import Dataset
from inspector.datasets.documents import IMAGE_KEYS
from inspector.datasets.views import attribute_frame
from inspector.evaluation.pairs import Boxes, highest, overlapping
from inspector.structures import boxes
from inspector.structures.arrays import Floats, Ints

MAX_PICTURES = 1000  # with more images, the pixels of a random sample are read

_MAX_VALUES = 100  # a text attribute with more values names things, and is no grouping
_FEW_NUMBERS = 5  # an attribute with at most this many values is a code, and not a quantity
_PICTURE_SIDE = 1024  # px; a much larger JPEG is reduced while it is decoded


class Measure(NamedTuple):
    """A trait that is a number.

    `low` and `high` are titles for its two ends, with a placeholder for the limit. An end with an
    empty title is not tested.
    """

    trait: str
    values: Floats  # (N,) NaN where it is unknown
    low: str
    high: str


class Grouping(NamedTuple):
    """A trait that is a category. `title` has a placeholder for the value."""

    trait: str
    values: pd.Series[Any]  # (N,) NA where it is unknown
    title: str


class Traits:
    """The traits of the objects at `rows`. Each is worked out when it is first asked for."""

    def __init__(self, data: Dataset, rows: Ints) -> None:
        self.data, self.rows, self.images = data, rows, data.image_of[rows]

    @cached_property
    def size(self) -> Measure:
        sides = np.sqrt(self.data.sides_of(self.rows).clip(0).prod(axis=1))
        return Measure("size", sides, "Small objects, up to {} px", "Large objects, from {} px")

    @cached_property
    def label(self) -> Grouping:
        names = np.array(self.data.class_names, object)[self.data.classes[self.rows]]
        return Grouping("class", pd.Series(names), "The class {}")

    @cached_property
    def others(self) -> list[Measure | Grouping]:
        """Every trait but size and class. If two select the same objects, the first is reported."""
        return [*self._from_label_files(), *self._geometry(), *self._pixels()]

    def _from_label_files(self) -> Iterator[Measure | Grouping]:
        data = self.data
        for name in "source", "split":
            values = data.images[name].take(self.images)
            yield Grouping("source", values.mask(values == ""), f"The {name} {{}}")
        difficult = (
            pd.Series(data.difficult[self.rows]).map({True: "difficult"}).fillna("not difficult")
        )
        yield Grouping("attribute", difficult, "Objects that are marked as {}")
        images, owners = np.unique(self.images, return_inverse=True)
        of_images = (
            {key: value for key, value in record.items() if key not in IMAGE_KEYS}
            for record in data.documents.records("images", images)
        )
        tables = {
            "Objects": attribute_frame(
                data.documents.records("objects", self.rows), len(self.rows)
            ),
            "Objects in images": attribute_frame(of_images, len(images)).take(owners),
        }
        for noun, table in tables.items():
            for key, values in table.items():
                whose = f"{noun} whose {key} is ".replace("{", "{{").replace("}", "}}")
                values = values.astype("string") if values.dtype == object else values
                if pd.api.types.is_numeric_dtype(values) and values.nunique() > _FEW_NUMBERS:
                    numbers = values.to_numpy(float, na_value=np.nan)
                    yield Measure("attribute", numbers, whose + "{} or less", whose + "{} or more")
                elif values.nunique() <= _MAX_VALUES:
                    yield Grouping("attribute", values, whose + "{}")

    def _geometry(self) -> Iterator[Measure]:
        data, corners = self.data, self.data.boxes[self.rows]
        width, height = boxes.sides(corners).clip(1).T
        yield Measure("aspect", height / width, "", "Tall objects, from {} times their width")
        yield Measure("aspect", width / height, "", "Wide objects, from {} times their height")
        sides = data.sides_of(self.rows).clip(1)
        yield Measure(
            "aspect",
            sides.max(axis=1) / sides.min(axis=1),
            "Squarish objects, up to {} times as long as wide",
            "Thin objects, from {} times as long as wide",
        )
        yield Measure(
            "crowding",
            np.bincount(self.images)[self.images].astype(float),
            "Objects in sparse images, with {} or fewer",
            "Objects in crowded images, with {} or more",
        )
        pairs = overlapping(Boxes(self.images, corners), self.images, corners)
        pairs = pairs.take(pairs.prediction != pairs.object)
        for shares, title in (
            (pairs.iou, "Objects that overlap another, by an IoU of {}% or more"),
            (pairs.inside, "Objects that overlap another's box with {}% or more of their own"),
        ):
            yield Measure(
                "overlap", 100 * highest(shares, pairs.prediction, len(corners)), "", title
            )
        sizes = np.tile(data.sizes[self.images], 2).clip(1)
        margins = (corners / sizes * [1, 1, -1, -1] + [0, 0, 1, 1]).min(axis=1).clip(0)
        yield Measure("edge", 100 * margins, "Objects near the image's edge, within {}% of it", "")

    def _pixels(self) -> Iterator[Measure]:
        by_image = pd.Series(self.rows).groupby(self.images).indices
        members = list(by_image.values())
        chosen = [members[at] for at in np.random.default_rng(0).permutation(len(members))]
        values, chosen = np.full((len(self.rows), 4), np.nan), chosen[:MAX_PICTURES]
        for positions, found in zip(
            chosen, map_chunks(Traits._measure_picture, self, chosen), strict=True
        ):
            values[positions] = found
        for first, (dark, bright, blurred) in (
            (
                0,
                ("Objects in dark images", "Objects in bright images", "Objects in blurred images"),
            ),
            (2, ("Dark objects", "Bright objects", "Blurred objects")),
        ):
            grey = ", with a mean grey of {} or "
            yield Measure(
                "brightness", values[:, first], f"{dark}{grey}less", f"{bright}{grey}more"
            )
            title = blurred + ", with a sharpness of {} or less"
            yield Measure("sharpness", values[:, first + 1], title, "")

    def _measure_picture(self, positions: Any) -> Floats:
        """(len(positions), 4) the brightness and sharpness of one image, then of each object."""
        data, image = self.data, int(self.images[positions[0]])
        shrink = max(
            (n for n in (2, 4, 8) if data.sizes[image].max() >= n * _PICTURE_SIDE), default=1
        )
        try:
            grey = cv2.cvtColor(data.read_image(image, shrink=shrink), cv2.COLOR_RGB2GRAY)
        except ImageError:
            return np.full((len(positions), 4), np.nan)
        size = np.array(grey.shape[::-1])
        corners = data.boxes[self.rows[positions]] * np.tile(size / data.sizes[image], 2)
        whole, measures = _brightness_and_sharpness(grey), []
        for x1, y1, x2, y2 in boxes.clip(np.nan_to_num(corners), size).round().astype(int).tolist():
            measures.append((*whole, *_brightness_and_sharpness(grey[y1:y2, x1:x2])))
        return np.array(measures)


def _brightness_and_sharpness(grey: Any) -> tuple[float, float]:
    """Measure brightness as the mean grey, from 0 to 255, and sharpness in percent.

    Sharpness is the Laplacian's standard deviation divided by that of the pixels, so it stays the
    same when a picture is darkened.
    """
    if min(grey.shape) < 3:
        return (float(grey.mean()) if grey.size else np.nan), np.nan
    mean, spread = (value.item() for value in cv2.meanStdDev(grey))
    detail = cv2.meanStdDev(cv2.Laplacian(grey, cv2.CV_16S))[1].item()
    return mean, 100 * detail / max(spread, 1)

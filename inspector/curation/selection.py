"""Filters and sorts a dataset's images and objects, for browsing."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated, Literal

import msgspec
import numpy as np
import pandas as pd

from inspector.curation.histograms import GRID_SIDE, grid_cells
from inspector.curation.statistics import (
    angles,
    attribute_texts,
    box_shapes,
    objects_per_image,
    regions,
)
from inspector.datasets import Dataset
from inspector.datasets.documents import passes
from inspector.structures import boxes
from inspector.structures.arrays import Array, Bools, Floats, Ints

Crowd = Literal["only", "without"]
ImageOrder = Literal["file", "name", "most", "fewest", "largest", "smallest", "random"]
ObjectOrder = Literal["file", "name", "largest", "smallest", "widest", "tallest", "score", "random"]

_Count = Annotated[int, msgspec.Meta(ge=0, lt=2**31)]


class Filters(msgspec.Struct, frozen=True, omit_defaults=True):
    """The conditions that an object or an image must meet. Every filter that is set applies.

    A filter with a tuple of values is met by any one of them. A `max_` bound is exclusive. In a
    link, the fields have their encoded names.
    """

    label: tuple[str, ...] = ()
    # In a link, `split` is what to open.
    split: tuple[str, ...] = msgspec.field(default=(), name="in_split")
    source: tuple[str, ...] = ()
    min_size: float | None = None  # px; the root of the box's area
    max_size: float | None = None
    min_aspect: float | None = None  # width over height
    max_aspect: float | None = None
    min_angle: float | None = None  # degrees, of a rotated box
    max_angle: float | None = None
    keypoint: str = ""  # the name of a keypoint that must be labelled
    # The grid cell that holds the box's centre.
    cell: Annotated[int, msgspec.Meta(ge=0, lt=GRID_SIDE**2)] | None = None
    crowd: Crowd | None = None  # ignored regions count as crowds
    finding: tuple[str, ...] = ()
    fate: tuple[str, ...] = ()
    status: tuple[str, ...] = ()  # an evaluation's status, such as "missed"
    name: str = ""  # part of the file's name or, with a slash, of its path; in any letter case
    text: str = ""  # part of the transcription, in any letter case
    attribute: tuple[str, ...] = ()  # "name=value" pairs; each name must have one of its values
    track: Annotated[int, msgspec.Meta(gt=-(2**53), lt=2**53)] | None = None
    together: tuple[str, ...] = ()  # the image shows every one of these classes
    min_objects: _Count | None = None  # the image's number of objects, without crowds
    max_objects: _Count | None = None
    image_width: _Count | None = None
    image_height: _Count | None = None


@dataclass(frozen=True, eq=False)
class Selection:
    data: Dataset
    images: Bools  # (I,) marks the matching images
    objects: Bools  # (N,) marks the matching objects, which all lie on those images

    def image_rows(self, order: ImageOrder = "file") -> Ints:
        """The selected images' rows, sorted. `most` and `fewest` count the matching objects."""
        data, rows = self.data, np.flatnonzero(self.images)
        key: Array
        match order:
            case "name":
                key = data.images["path"].iloc[rows].rank(method="first").to_numpy()
            case "most" | "fewest":
                key = np.bincount(data.image_of[self.objects], minlength=len(data))[rows]
            case "largest" | "smallest":
                key = data.sizes[rows].prod(axis=1, dtype=np.int64)
            case _:
                key = rows
        return _sorted(rows, key, order)

    def object_rows(self, order: ObjectOrder = "file") -> Ints:
        """The selected objects' rows, sorted. `name` is the class's, and `score` rises."""
        data, rows = self.data, np.flatnonzero(self.objects)
        key: Array
        match order:
            case "name":
                key = np.argsort(np.argsort(data.class_names))[data.classes[rows]]
            case "largest" | "smallest":
                key = _areas(data)[rows]
            case "widest" | "tallest":
                width, height = data.sides[rows].T
                key = np.arctan2(width, height)
            case "score":
                key = data.score[rows]
            case _:
                key = rows
        return _sorted(rows, key, order)


def select(
    data: Dataset,
    filters: Filters,
    *,
    objects: Ints | None = None,
    findings: pd.DataFrame | None = None,
    fates: pd.DataFrame | None = None,
    statuses: pd.Series[str] | None = None,
) -> Selection:
    """Select the images and objects that pass `filters`, among the rows `objects` if given.

    If any filter concerns objects, an image passes only if it has a matching object. The filters
    `finding`, `fate` and `status` need the results of `check`, `coverage` and `evaluate`, which are
    passed as `findings`, `fates` and `statuses`.
    """
    chosen = _images_passing(data, filters)
    tests = _object_tests(data, filters)
    if objects is not None:
        tests.append(_marked(objects, len(data.boxes)))
    if filters.fate:
        assert fates is not None
        tests.append(_marked(fates["object"][fates["fate"].isin(filters.fate)], len(data.boxes)))
    if filters.status:
        assert statuses is not None
        rows = statuses.index[statuses.isin(filters.status)].to_numpy()
        tests.append(_marked(rows, len(data.boxes)))
    matching = np.logical_and.reduce([chosen[data.image_of], *tests])
    if filters.finding:
        assert findings is not None
        found = findings[findings["code"].isin(filters.finding)]
        whole = _marked(found["image"][found["object"].isna()].dropna(), len(data))
        matching &= whole[data.image_of] | _marked(found["object"].dropna(), len(data.boxes))
        chosen &= whole | _marked(data.image_of[matching], len(data))
    if tests:
        chosen &= _marked(data.image_of[matching], len(data))
    return Selection(data, chosen, matching)


def _images_passing(data: Dataset, filters: Filters) -> Bools:
    chosen, table = np.ones(len(data), bool), data.images
    for column, wanted in ("split", filters.split), ("source", filters.source):
        if wanted:
            chosen &= table[column].isin(wanted).to_numpy()
    for label in filters.together:
        chosen &= _marked(data.image_of[_labelled(data, (label,))], len(data))
    if (filters.min_objects, filters.max_objects) != (None, None):
        chosen &= _within(objects_per_image(data), filters.min_objects, filters.max_objects)
    for sides, side in zip(data.sizes.T, (filters.image_width, filters.image_height), strict=True):
        if side is not None:
            chosen &= sides == side
    if filters.name:
        paths = table["path"].str.replace("\\", "/", regex=False)
        names = paths if "/" in filters.name else paths.str.replace(".*/", "", regex=True)
        chosen &= _contains(names, filters.name)
    return chosen


def _object_tests(data: Dataset, filters: Filters) -> list[Bools]:
    tests = []
    if filters.label:
        tests.append(_labelled(data, filters.label))
    if (filters.min_size, filters.max_size) != (None, None):
        tests.append(_within(np.sqrt(_areas(data)), filters.min_size, filters.max_size))
    if (filters.min_aspect, filters.max_aspect) != (None, None):
        tests.append(_within(_aspects(data), filters.min_aspect, filters.max_aspect))
    if (filters.min_angle, filters.max_angle) != (None, None):
        tests.append(_within(angles(data), filters.min_angle, filters.max_angle))
    if filters.keypoint:
        tests.append(_with_keypoint(data, filters.keypoint))
    if filters.cell is not None:
        shapes = box_shapes(data)
        cells = grid_cells(shapes["x"].to_numpy(), shapes["y"].to_numpy())
        tests.append(_marked(shapes.index.to_numpy()[cells == filters.cell], len(data.boxes)))
    if filters.crowd:
        tests.append(regions(data) == (filters.crowd == "only"))
    if filters.text:
        tests.append(_contains(data.objects["text"], filters.text))
    if filters.track is not None:
        tests.append((data.objects["track"] == filters.track).to_numpy(bool, na_value=False))
    return tests + _attribute_tests(data, filters.attribute)


def _attribute_tests(data: Dataset, pairs: tuple[str, ...]) -> list[Bools]:
    wanted: dict[str, list[str]] = {}
    for name, _, value in (pair.partition("=") for pair in pairs):
        wanted.setdefault(name, []).append(value)
    return [
        attribute_texts(data.attributes[name]).isin(values).to_numpy(bool)
        if name in data.attributes
        else np.zeros(len(data.boxes), bool)
        for name, values in wanted.items()
    ]


def _labelled(data: Dataset, labels: tuple[str, ...]) -> Bools:
    return np.array([name in labels for name in data.class_names], bool)[data.classes]


def _with_keypoint(data: Dataset, point: str) -> Bools:
    labelled = np.zeros(len(data.boxes), bool)
    for name, skeleton in data.skeletons.items():
        for rows in (
            passes(np.flatnonzero(_labelled(data, (name,)))) if point in skeleton.names else ()
        ):
            labelled[rows] = data.keypoints_of(rows)[:, skeleton.names.index(point), 2] > 0
    return labelled


def _areas(data: Dataset) -> Floats:
    areas: Floats = np.maximum(data.sides, 0).prod(axis=1)
    return areas


def _aspects(data: Dataset) -> Floats:
    """(N,) each box's width over its height, or NaN if it has no area."""
    width, height = data.sides.T
    return boxes.ratio(width, height * (width > 0), np.nan)


def _within(values: Array, low: float | None, high: float | None) -> Bools:
    inside: Bools = values >= (-np.inf if low is None else low)
    return inside if high is None else inside & (values < high)


def _contains(texts: pd.Series[str], part: str) -> Bools:
    return texts.str.lower().str.contains(part.lower(), regex=False).to_numpy(bool)


def _marked(rows: Ints | pd.Series[int], count: int) -> Bools:
    marks = np.zeros(count, bool)
    marks[np.asarray(rows, np.int64)] = True
    return marks


def _sorted(rows: Ints, key: Array, order: str) -> Ints:
    if order == "random":
        return np.random.default_rng(0).permutation(rows)
    descending = order in ("most", "largest", "widest")
    return rows[np.argsort(-key if descending else key, kind="stable")]

"""The fast path for tasks that hold only upright boxes or only polygons, which are added in
bulk.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain, pairwise
from operator import attrgetter
from typing import Annotated, Any, Generic, TypeVar

import msgspec
import numpy as np
import pyarrow as pa
from msgspec import Meta

from inspector.datasets.read.fastjson import as_array, to_json
from inspector.datasets.read.reading import MAX_DECLARED_SIDE, Reading
from inspector.datasets.read.records import ImageRecord, Size
from inspector.datasets.shapes import MAX_VERTICES
from inspector.structures.arrays import Floats, offsets_of
from inspector.structures.polygons import Polygons, ShapeKind

_REGIONS_AT_ONCE = 2000

_Percent = Annotated[float, Meta(ge=-1000, le=1000)]  # so that it is in range on any image
_Side = Annotated[int, Meta(gt=0, le=MAX_DECLARED_SIDE)]

Value = TypeVar("Value")


class Box(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    x: _Percent
    y: _Percent
    width: _Percent
    height: _Percent
    labels: tuple[str] = msgspec.field(name="rectanglelabels")
    rotation: Annotated[float, Meta(ge=0, le=0)] = 0


class Polygon(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    points: Annotated[list[tuple[_Percent, _Percent]], Meta(min_length=3, max_length=MAX_VERTICES)]
    labels: tuple[str] = msgspec.field(name="polygonlabels")
    closed: bool = True


class FlatBox(Box, gc=False, kw_only=True):
    original_width: _Side
    original_height: _Side


class FlatPolygon(Polygon, gc=False, kw_only=True):
    original_width: _Side
    original_height: _Side


class Result(msgspec.Struct, Generic[Value], gc=False):
    """One region of the full JSON export. JSON-MIN has `FlatBox` and `FlatPolygon` instead."""

    id: str
    value: Value
    original_width: _Side
    original_height: _Side
    to_name: str = ""
    origin: str = ""
    score: None = None


class PlainRegions:
    """Collects plain regions, and adds them in bulk.

    Call `flush` before adding any other object, so that objects keep the order of the file.
    """

    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._images: list[tuple[int, Size, ImageRecord]] = []
        self._regions: list[Any] = []
        self._kind: type | None = None

    def take(self, row: int, size: Size, image: ImageRecord) -> bool:
        """Collect an image's regions if they are all plain.

        Returns False if the caller must add them.
        """
        if not image.objects:
            return True
        if isinstance(first := image.objects[0], dict):
            return False
        kind = type(getattr(first, "value", first))
        if kind is not self._kind or len(self._regions) >= _REGIONS_AT_ONCE:
            self.flush()
        self._kind = kind
        self._images.append((row, size, image))
        self._regions += image.objects
        return True

    def flush(self) -> None:
        images, values = self._images, self._regions
        self._images, self._regions = [], []
        if not values:
            return
        rows, sizes, records = zip(*images, strict=True)
        counts = [len(record.objects) for record in records]
        fields: dict[str, Any] = {}
        if isinstance(values[0], Result):
            fields, values = _result_fields(values), [result.value for result in values]
        else:
            places = [(len(record.objects), record.name) for record in records]
            fields["place"] = [f"{n + 1} of {name}" for count, name in places for n in range(count)]
        scales = np.repeat(np.array(sizes) / 100, counts, axis=0)
        fields |= (_boxes if isinstance(values[0], Box) else _polygons)(values, scales)
        labels = pa.array([value.labels[0] for value in values], pa.string()).dictionary_encode()
        names, classes = labels.dictionary.to_pylist(), labels.indices.to_numpy()
        self._reading.add_boxes(np.repeat(rows, counts), names, classes, **fields)


def _result_fields(results: Sequence[Result[Any]]) -> dict[str, Any]:
    origins = pa.array([result.origin for result in results], pa.string()).dictionary_encode()
    names = origins.dictionary.to_pylist()
    extras = pa.array(
        [to_json({"attributes": {"origin": name}}) if name else b"" for name in names]
    )
    ids = pa.array([result.id for result in results], pa.string())
    return {"id": ids, "extra": extras.take(origins.indices)}


def _boxes(values: Sequence[Box], scales: Floats) -> dict[str, Any]:
    """The `add_boxes` keywords for boxes. `scales` (N, 2) are the pixels per percent in x and y."""
    columns = (list(map(attrgetter(name), values)) for name in ("x", "y", "width", "height"))
    corners = np.column_stack([as_array("d", column) for column in columns]) * np.tile(scales, 2)
    corners[:, 2:] += corners[:, :2]
    return {"corners": corners}


def _polygons(values: Sequence[Polygon], scales: Floats) -> dict[str, Any]:
    """The `add_boxes` keywords for polygons.

    `scales` (N, 2) are the pixels per percent in x and y.
    """
    lengths = np.array([len(value.points) for value in values])
    percents = list(chain.from_iterable(chain.from_iterable(value.points for value in values)))
    points = as_array("d", percents).reshape(-1, 2) * np.repeat(scales, lengths, axis=0)
    kinds = np.full(len(values), ShapeKind.POLYGON, np.int8)
    polygons = Polygons(points, offsets_of(lengths), np.arange(len(values) + 1), kinds)
    numbers, ends = points.ravel().tolist(), (2 * offsets_of(lengths)).tolist()
    shapes = [msgspec.json.encode([numbers[start:end]]) for start, end in pairwise(ends)]
    return {"corners": polygons.extents(), "area": polygons.areas(), "kind": kinds, "shape": shapes}

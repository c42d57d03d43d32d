"""Most tasks hold upright boxes and nothing else. Those are parsed and added many at a time."""

from __future__ import annotations

from collections.abc import Sequence
from operator import attrgetter
from typing import Annotated, Any

import msgspec
import numpy as np
from msgspec import Meta

from inspector.datasets.io.fastjson import as_array, to_json
from inspector.datasets.io.records import ImageRecord, Size
from inspector.datasets.reading import MAX_DECLARED_SIDE, Reading

_BOXES_AT_ONCE = 2000

_Percent = Annotated[float, Meta(ge=-1000, le=1000)]  # so that it is in range on any image
_Side = Annotated[int, Meta(gt=0, le=MAX_DECLARED_SIDE)]


class _Box(msgspec.Struct, forbid_unknown_fields=True, gc=False, kw_only=True):
    x: _Percent
    y: _Percent
    width: _Percent
    height: _Percent
    rectanglelabels: tuple[str]
    rotation: Annotated[float, Meta(ge=0, le=0)] = 0


class FlatBox(_Box, gc=False, kw_only=True):
    """A box of JSON-MIN."""

    original_width: _Side
    original_height: _Side


class BoxResult(msgspec.Struct, gc=False):
    """A box of the whole export."""

    id: str
    value: _Box
    original_width: _Side
    original_height: _Side
    to_name: str = ""
    origin: str = ""
    score: None = None


class PlainBoxes:
    """Call `flush` before any other object is added, so that all stay in the order of the file."""

    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._images: list[tuple[int, Size, ImageRecord]] = []
        self._boxes: list[Any] = []

    def take(self, row: int, size: Size, image: ImageRecord) -> bool:
        """Whether the image's objects are such boxes."""
        if image.objects and not isinstance(image.objects[0], FlatBox | BoxResult):
            return False
        self._images.append((row, size, image))
        self._boxes += image.objects
        if len(self._boxes) >= _BOXES_AT_ONCE:
            self.flush()
        return True

    def flush(self) -> None:
        images, boxes = self._images, self._boxes
        self._images, self._boxes = [], []
        if not boxes:
            return
        rows, sizes, records = zip(*images, strict=True)
        counts = [len(record.objects) for record in records]
        if isinstance(boxes[0], BoxResult):
            fields, boxes = _result_fields(boxes), [result.value for result in boxes]
        else:
            places = zip(counts, records, strict=True)
            fields = {
                "place": [f"{n + 1} of {at.name}" for count, at in places for n in range(count)]
            }
        sides = ("x", "y", "width", "height")
        percents = np.column_stack(
            [as_array("d", list(map(attrgetter(side), boxes))) for side in sides]
        )
        corners = percents * np.tile(np.repeat(np.array(sizes) / 100, counts, axis=0), 2)
        corners[:, 2:] += corners[:, :2]
        labels = [box.rectanglelabels[0] for box in boxes]
        numbers = {label: number for number, label in enumerate(dict.fromkeys(labels))}
        classes = as_array("q", list(map(numbers.__getitem__, labels)))
        self._reading.add_boxes(np.repeat(rows, counts), list(numbers), classes, corners, **fields)


def _result_fields(results: Sequence[BoxResult]) -> dict[str, list[Any]]:
    origins = [result.origin for result in results]
    extras = {
        name: to_json({"attributes": {"origin": name}}) if name else b"" for name in set(origins)
    }
    return {"id": [result.id for result in results], "extra": list(map(extras.get, origins))}

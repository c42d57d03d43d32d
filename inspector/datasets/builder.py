"""Collects images and objects one by one, for readers and for datasets made in memory."""

from __future__ import annotations

import math
import struct
import sys
from collections.abc import Iterable, Mapping, Sequence
from operator import mul
from typing import Any

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from inspector.core.arrays import Array
from inspector.core.errors import DatasetError
from inspector.core.masks import MAX_COORDINATE, encode_rle, measure_rle
from inspector.core.outlines import ShapeKind
from inspector.datasets.files import AnyPath
from inspector.datasets.shapes import FEWEST_POINTS, MAX_VERTICES
from inspector.datasets.tables import (
    FINDINGS,
    IMAGES,
    NO_ROW,
    OBJECTS,
    Tables,
    make_table,
    table_of_rows,
    with_columns,
)

_IMAGE_COLUMNS = ("path", "size", "split", "source", "label_file", "key", "binary", "instance")
_NUMBERS = np.dtype(
    {
        "names": [
            "image",
            "class",
            "box",
            "area",
            "score",
            "crowd",
            "ignore",
            "difficult",
            "kind",
            "value",
        ],
        "formats": ["i8", "i4", "4f8", "f8", "f8", "u1", "u1", "u1", "i1", "u1"],
    }
)
_pack_numbers = struct.Struct("=qi4ddd???bB").pack


class RecordError(DatasetError):
    """One record cannot be used. Readers turn it into a finding of this `code`."""

    def __init__(self, message: str, code: str = "bad-record") -> None:
        super().__init__(message)
        self.code = code


class Builder:
    """Makes the tables of a dataset.

    >>> builder = Builder(class_names=["cup"])
    >>> image = builder.add_image("a.png", 64, 48)
    >>> builder.add_object(image, "cup", rings=[[(4, 6), (24, 6), (24, 30)]])
    0

    Then `Dataset(builder.tables())` is the dataset.
    """

    def __init__(self, format: str = "memory", class_names: Iterable[str] = ()) -> None:
        self.format = format
        self.classes = {name: index for index, name in enumerate(dict.fromkeys(class_names))}
        self._images: list[tuple[object, ...]] = []
        self._numbers = bytearray()  # a tuple for each object would take five times the memory
        self._texts: list[str] = []
        self._places: list[str] = []
        self._shapes: list[bytes] = []
        self._findings: list[tuple[str, int, int, str]] = []
        self.unparsed: set[int] = set()  # rows of the images whose objects are unknown

    def add_image(
        self,
        path: AnyPath,
        width: int,
        height: int,
        *,
        split: str = "",
        source: str = "",
        label_file: AnyPath = "",
        key: int = NO_ROW,
        binary: AnyPath = "",
        instance: AnyPath = "",
    ) -> int:
        """Returns the image's row. The keywords are columns of `tables.IMAGES`."""
        maps = str(binary), str(instance)
        self._images.append(
            (str(path), (width, height), split, source, str(label_file), key, *maps)
        )
        return len(self._images) - 1

    def add_object(
        self,
        image: int,
        label: str,
        box: Sequence[float] | None = None,
        *,
        rings: Sequence[ArrayLike] = (),
        mask: Array | Mapping[str, Any] | None = None,
        kind: ShapeKind = ShapeKind.POLYGON,
        crowd: bool = False,
        ignore: bool = False,
        difficult: bool = False,
        area: float | None = None,
        score: float = math.nan,
        text: str = "",
        value: int = 0,
        place: int | str = "",
    ) -> int:
        """Returns the object's row, or raises `RecordError` if it cannot be placed.

        `box` is x1, y1, x2, y2 in pixels, and by default lies around the shape. A `mask` is (H, W)
        or run lengths. Each ring is x, y pairs, flat or (vertices, 2), joined as `kind` says.
        """
        if mask is not None:
            rle = mask if isinstance(mask, Mapping) else encode_rle(mask)
            extent: Sequence[float]
            extent, own_area = measure_rle(rle)
            kind, shape, measured = ShapeKind.MASK, msgspec.json.encode(rle), float(own_area)
        elif len(rings):
            flat = [checked_ring(ring, kind) for ring in rings]
            xs, ys = ([number for ring in flat for number in ring[axis::2]] for axis in (0, 1))
            extent, shape = (min(xs), min(ys), max(xs), max(ys)), msgspec.json.encode(flat)
            measured = sum(map(_ring_area, flat)) if kind == ShapeKind.POLYGON else 0.0
        elif box is not None:
            _check_range(box)
            kind, shape, extent = ShapeKind.BOX, b"", box
            measured = max(box[2] - box[0], 0) * max(box[3] - box[1], 0)
        else:
            raise RecordError("it has no box and no shape")
        number = self.classes.setdefault(label, len(self.classes))
        box, area = extent if box is None else box, measured if area is None else area
        flags = crowd, ignore, difficult
        self._numbers += _pack_numbers(image, number, *box, area, score, *flags, kind, value)
        self._texts.append(text)
        self._places.append(sys.intern(str(place)))
        self._shapes.append(shape)
        return len(self._shapes) - 1

    def report(self, code: str, message: str, image: int = NO_ROW, row: int = NO_ROW) -> None:
        """Note a finding, on an image row and an object row if it has them."""
        self._findings.append((code, image, row, message))

    def tables(self) -> Tables:
        images = table_of_rows(IMAGES, _IMAGE_COLUMNS, self._images)
        numbers = np.frombuffer(self._numbers, _NUMBERS)
        columns = {name: numbers[name].copy() for name in _NUMBERS.names or ()}
        texts = {"text": self._texts, "place": self._places, "shape": self._shapes}
        return Tables(
            self.format,
            tuple(self.classes),
            with_columns(
                images,
                format=self.format,
                unparsed=np.isin(np.arange(len(images)), list(self.unparsed)),
            ),
            make_table(OBJECTS, len(numbers), **columns, **texts),
            table_of_rows(FINDINGS, FINDINGS.names, self._findings),
        )


def _check_range(numbers: Sequence[float]) -> None:
    if not math.isfinite(sum(numbers)) or max(map(abs, numbers)) > MAX_COORDINATE:
        raise RecordError(f"a coordinate is not a number within ±{MAX_COORDINATE:,.0f}")


def checked_ring(ring: ArrayLike, kind: ShapeKind) -> list[float]:
    flat: list[float] = np.asarray(ring, np.float64).ravel().tolist()
    points, fewest = len(flat) // 2, FEWEST_POINTS[kind]
    if len(flat) % 2:
        raise RecordError(f"its {len(flat)} coordinates do not make x, y pairs", "bad-polygon")
    if not fewest <= points <= MAX_VERTICES:
        cause = f"a {kind.name.lower()} needs {fewest} to {MAX_VERTICES:,} points, not {points:,}"
        raise RecordError(cause, "bad-polygon")
    _check_range(flat)
    return flat


def _ring_area(flat: list[float]) -> float:
    xs, ys = flat[::2], flat[1::2]
    twice: float = sum(map(mul, xs, ys[1:] + ys[:1])) - sum(map(mul, ys, xs[1:] + xs[:1]))
    return abs(twice) / 2

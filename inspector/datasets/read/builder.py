"""Collects images and objects one by one, for readers and for datasets made in memory."""

from __future__ import annotations

import math
import struct
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from operator import mul
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike

from inspector.datasets.errors import RecordError
from inspector.datasets.files import AnyPath
from inspector.datasets.keypoints import checked as checked_keypoints
from inspector.datasets.read.fastjson import to_json
from inspector.datasets.schema import (
    DOCUMENTS,
    FINDINGS,
    IMAGES,
    JSON,
    NO_ROW,
    OBJECTS,
    TEXT,
    Schema,
    id_columns,
    valid_text,
)
from inspector.datasets.shapes import FEWEST_POINTS, MAX_VERTICES
from inspector.datasets.tables import Tables
from inspector.structures import boxes
from inspector.structures.arrays import Array, Floats, Ints
from inspector.structures.masks import MAX_COORDINATE, encode_rle, measure_rle
from inspector.structures.polygons import ShapeKind, is_outlined
from inspector.structures.skeleton import Skeleton

# The numbers that every object has, packed as bytes. Tuples would take five times the memory.
_NUMBERS = np.dtype(
    [("image", "i8"), ("class", "i4"), ("box", "4f8"), ("area", "f8"), ("kind", "i1")]
)
_pack_numbers = struct.Struct("=qi4ddb").pack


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
        self.unparsed: set[int] = set()  # rows of the images whose objects are unknown
        self.skeletons: dict[str, Skeleton] = {}  # by class name
        self._images = _Cells(IMAGES)
        self._objects = _Cells(OBJECTS)
        self._numbers = bytearray()
        self._findings: list[tuple[str, int, int, str]] = []
        self._headers: list[bytes] = []

    @property
    def next_image(self) -> int:
        return self._images.count

    def image_sizes(self) -> Ints:
        """(I, 2) width and height of the images so far."""
        return np.array(self._images.column("size"), np.int64).reshape(-1, 2)

    def add_image(self, path: AnyPath, width: int, height: int, **fields: Any) -> int:
        """Add an image, and return its row. The keywords are fields of `schema.IMAGES`."""
        return self._images.add(fields | {"path": path, "size": (width, height)})

    def add_images(self, paths: list[str], sizes: list[tuple[int, int]], **columns: Any) -> int:
        """Add many images at once, and return the row of the first.

        Each keyword is a field of `schema.IMAGES`, with a list of one stored value per image.
        """
        return self._images.extend(len(paths), columns | {"path": paths, "size": sizes})

    def describe_image(self, extra: Mapping[str, Any]) -> None:
        """Attach to the last image the keys of its record that are not fields."""
        self._images.amend({"extra": extra})

    def add_document(self, header: Mapping[str, Any]) -> int:
        """Store what a label file says about the whole dataset.

        Returns the number to pass as `document` when adding that file's images.
        """
        self._headers.append(to_json(header))
        return len(self._headers) - 1

    def add_object(
        self,
        image: int,
        label: str,
        box: Sequence[float] | None = None,
        *,
        rings: Sequence[ArrayLike] = (),
        mask: Array | Mapping[str, Any] | None = None,
        kind: ShapeKind = ShapeKind.POLYGON,
        keypoints: ArrayLike | None = None,
        area: float | None = None,
        attributes: Mapping[str, Any] | None = None,
        **fields: Any,
    ) -> int:
        """Add an object, and return its row. Raises `RecordError` if it has no usable box or shape.

        Args:
            image: The row of its image.
            label: The name of its class.
            box: x1, y1, x2, y2 in pixels. By default, the box around the shape.
            rings: Lists of x, y pairs, each flat or (vertices, 2).
            mask: An (H, W) array, or COCO's run lengths.
            kind: What the rings are: a polygon, a line, points or a rotated box.
            keypoints: (K, 3) x, y and mark.
            area: Its area in pixels. By default, that of the shape.
            attributes: Whatever else the file says about it.
            fields: Other fields of `schema.OBJECTS`.
        """
        if keypoints is not None and len(points := checked_keypoints(keypoints)):
            fields["keypoints"] = points.ravel()
        if mask is not None:
            rle = mask if isinstance(mask, Mapping) else encode_rle(mask)
            extent: Sequence[float]
            extent, mask_area = measure_rle(rle)
            kind, shape, measured = ShapeKind.MASK, msgspec.json.encode(rle), float(mask_area)
        elif len(rings):
            flat = [checked_ring(ring, kind) for ring in rings]
            xs, ys = ([number for ring in flat for number in ring[axis::2]] for axis in (0, 1))
            extent, shape = (min(xs), min(ys), max(xs), max(ys)), msgspec.json.encode(flat)
            measured = sum(map(_ring_area, flat)) if is_outlined(kind) else 0.0
        elif box is not None:
            _check_range(box)
            kind, shape, extent = ShapeKind.BOX, b"", box
            measured = max(box[2] - box[0], 0) * max(box[3] - box[1], 0)
        else:
            raise RecordError("it has no box and no shape")
        number = self.classes.setdefault(label, len(self.classes))
        box, area = extent if box is None else box, measured if area is None else area
        self._numbers += _pack_numbers(image, number, *box, area, kind)
        if attributes:
            fields["extra"] = {**fields.get("extra", {}), "attributes": attributes}
        if shape:
            fields["shape"] = shape
        return self._objects.add(fields)

    def add_boxes(
        self,
        images: Ints,
        labels: Sequence[str],
        classes: Ints,
        corners: Floats,
        **columns: Any,
    ) -> int:
        """Add N valid boxes at once, and return the row of the first.

        Args:
            images: (N,) the row of each box's image.
            labels: Class names.
            classes: (N,) each box's position in `labels`.
            corners: (N, 4) x1, y1, x2, y2 in pixels.
            columns: Other fields of `schema.OBJECTS`, each with N values as they are stored.
        """
        numbers = [self.classes.setdefault(label, len(self.classes)) for label in labels]
        rows = np.zeros(len(images), _NUMBERS)
        rows["image"], rows["class"] = images, np.array(numbers, np.int32)[classes]
        rows["box"], rows["area"] = corners, columns.pop("area", boxes.areas(corners))
        rows["kind"] = columns.pop("kind", ShapeKind.BOX)
        self._numbers += rows.tobytes()
        return self._objects.extend(len(rows), columns)

    def report(self, code: str, message: str, image: int = NO_ROW, row: int = NO_ROW) -> None:
        """Record a finding. Give `image` and `row` if it is about one image or object."""
        self._findings.append((code, image, row, message))

    def tables(self) -> Tables:
        numbers = np.frombuffer(self._numbers, _NUMBERS)
        unparsed = np.isin(np.arange(self.next_image), list(self.unparsed))
        return Tables(
            self.format,
            tuple(self.classes),
            self._images.table(format=self.format, unparsed=unparsed),
            self._objects.table(**{name: numbers[name].copy() for name in _NUMBERS.names or ()}),
            FINDINGS.of_rows(self._findings),
            DOCUMENTS.table(len(self._headers), format=self.format, header=self._headers),
            skeletons=self.skeletons,
        )


class _Cells:
    """A table that grows row by row. A field takes no memory until a row sets it.

    Text that is added in bulk goes into Arrow arrays at once, as Python strings take far more
    memory.
    """

    def __init__(self, schema: Schema) -> None:
        self.count = 0
        self._schema = schema
        self._columns: dict[str, list[Any]] = defaultdict(list)  # the cells after the packed ones
        self._packed: dict[str, list[pa.Array]] = defaultdict(list)
        self._packed_rows: dict[str, int] = defaultdict(int)

    def add(self, fields: dict[str, Any]) -> int:
        for name, value in fields.items():
            if len(cells := self._columns[name]) + self._packed_rows[name] < self.count:
                self._fill(name)
            cells.append((to_json(value) if value else b"") if name == "extra" else value)
        self.count += 1
        return self.count - 1

    def extend(self, count: int, columns: Mapping[str, Sequence[Any] | pa.Array]) -> int:
        """Add `count` rows, with `count` values in each column. Returns the number of the first."""
        for name, values in columns.items():
            self._fill(name)
            if self._is_packable(name):
                self._pack(name, values)
            else:
                self._columns[name] += values
        self.count += count
        return self.count - count

    def column(self, name: str) -> list[Any]:
        """The values so far of a numeric field that every row sets."""
        return self._columns.get(name, [])

    def amend(self, fields: dict[str, Any]) -> None:
        """Set fields that the last row has not set yet."""
        self.count -= 1
        self.add(fields)

    def table(self, **columns: Any) -> pa.Table:
        for name, cells in self._columns.items():
            self._fill(name)
            if not self._is_packable(name):
                columns[name] = cells
                continue
            self._pack(name, [])
            parts = self._packed[name] or [pa.nulls(0, self._schema[name].type)]
            if len({part.type for part in parts}) > 1:  # ids that are numbers, and others
                parts = [part.cast(TEXT) for part in parts]
            values = pa.concat_arrays(parts) if parts[1:] else parts[0]
            columns |= id_columns(values) if name == "id" else {name: values}
        return self._schema.table(self.count, **columns)

    def _fill(self, name: str) -> None:
        """Give a field its default in the rows that have not set it."""
        cells = self._columns[name]
        cells += [self._schema[name].default] * (self.count - self._packed_rows[name] - len(cells))

    def _is_packable(self, name: str) -> bool:
        return name == "id" or self._schema[name].type in (TEXT, JSON)

    def _pack(self, name: str, more: Sequence[Any] | pa.Array) -> None:
        """Move a field's Python values, followed by `more`, into Arrow arrays."""
        for cells in filter(len, (self._columns[name], more)):
            self._packed[name].append(
                _as_ids(cells) if name == "id" else _as_text(cells, self._schema[name].type)
            )
            self._packed_rows[name] += len(cells)
        self._columns[name].clear()


def _as_ids(cells: Sequence[Any] | pa.Array) -> pa.Array:
    """Convert ids to an array of integers or of text, with null for a missing or empty id."""
    with suppress(pa.ArrowException, OverflowError, UnicodeError):
        ids = cells if isinstance(cells, pa.Array) else pa.array(cells)
        if pa.types.is_integer(ids.type):
            return ids.cast(pa.int64())
        if ids.type == pa.string():
            return pc.if_else(pc.equal(ids, ""), None, ids).cast(TEXT)
    return pa.array([None if cell in (None, "") else valid_text(str(cell)) for cell in cells], TEXT)


def _as_text(cells: Sequence[Any] | pa.Array, kind: pa.DataType) -> pa.Array:
    """Convert cells to an array of text.

    Arrow formats integers five times as fast as `str` does.
    """
    if isinstance(cells, pa.Array):
        return cells.cast(kind)
    with suppress(pa.ArrowException, OverflowError, UnicodeError):
        return pa.array(cells, pa.int64() if type(cells[0]) is int else kind).cast(kind)
    with suppress(UnicodeError):
        return pa.array(list(map(str, cells)), kind)
    return pa.array([valid_text(str(cell)) for cell in cells], kind)


def _check_range(numbers: Sequence[float]) -> None:
    if not math.isfinite(sum(numbers)) or max(map(abs, numbers)) > MAX_COORDINATE:
        raise RecordError(f"a coordinate is not a number within ±{MAX_COORDINATE:,.0f}")


def checked_ring(ring: ArrayLike, kind: ShapeKind) -> list[float]:
    """Return a ring as a flat list, or raise `RecordError` if it is not valid for its kind."""
    flat: list[float] = np.asarray(ring, np.float64).ravel().tolist()
    points, fewest = len(flat) // 2, FEWEST_POINTS[kind]
    if len(flat) % 2:
        raise RecordError(f"its {len(flat)} coordinates do not make x, y pairs", "bad-polygon")
    if kind == ShapeKind.ROTATED and points != 4:
        raise RecordError(f"a rotated box has 4 corners, not {points:,}", "bad-polygon")
    if not fewest <= points <= MAX_VERTICES:
        cause = f"a {kind.name.lower()} needs {fewest} to {MAX_VERTICES:,} points, not {points:,}"
        raise RecordError(cause, "bad-polygon")
    _check_range(flat)
    return flat


def _ring_area(flat: list[float]) -> float:
    xs, ys = flat[::2], flat[1::2]
    twice: float = sum(map(mul, xs, ys[1:] + ys[:1])) - sum(map(mul, ys, xs[1:] + xs[:1]))
    return abs(twice) / 2

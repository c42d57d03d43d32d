"""Gives access to what the label files say beyond the columns. It is parsed only on request."""

from __future__ import annotations

import io
import mmap
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from inspector.datasets.files import Files
from inspector.datasets.read.fastjson import JsonStream, parse_json
from inspector.datasets.schema import NO_ROW, column
from inspector.datasets.tables import Tables
from inspector.structures.arrays import Ints

# The keys of COCO's records that are read into fields, and so are no attributes.
IMAGE_KEYS = frozenset({"id", "file_name", "width", "height"})
OBJECT_KEYS = frozenset(
    {"id", "image_id", "category_id", "bbox", "area", "segmentation"}
    | {"iscrowd", "ignore", "difficult", "score", "text"}
    | {"keypoints", "num_keypoints", "is_rotated_box", "polylines", "point_sets"}
)

_ROWS_PER_PASS = 5000


class Documents:
    """Gives each object's shape and whole record, from the tables or from a COCO file's text.

    A "document" is a label file that describes a whole dataset. Its rows are in `Tables.documents`.
    """

    def __init__(self, tables: Tables) -> None:
        self._tables = tables
        self._spans = column(tables.objects, "span")
        self._owners = column(tables.objects, "document")
        self._indexes: dict[int, dict[bytes, Ints]] = {}

    def of_edited(self, tables: Tables) -> Documents:
        """Make a `Documents` for edited tables of the same files, reusing this one's indexes."""
        documents = Documents(tables)
        documents._indexes = self._indexes
        return documents

    def shapes(self, rows: Ints) -> list[bytes]:
        """Each object's shape as JSON in the form of COCO's "segmentation", or b"" for a box."""
        spans = self._spans[rows]
        texts: list[bytes] = self._tables.objects["shape"].take(rows).to_pylist()
        owners = np.where(spans[:, 1], self._owners[rows], NO_ROW)
        return self._filled(texts, owners, lambda document, chosen: spans[chosen])

    def texts(self, part: Literal["images", "objects"], rows: Ints) -> list[bytes]:
        """Each row's record as JSON in COCO's form, or b"" if it holds nothing beyond the
        columns.
        """
        table, key = getattr(self._tables, part), b"images" if part == "images" else b"annotations"
        positions = column(table, "record")[rows]
        owners = np.where(positions == NO_ROW, NO_ROW, column(table, "document")[rows])
        return self._filled(
            table["extra"].take(rows).to_pylist(),
            owners,
            lambda document, chosen: self._index(document)[key][positions[chosen]],
        )

    def records(self, part: Literal["images", "objects"], rows: Ints) -> Iterator[dict[str, Any]]:
        """Each row's record as a dict.

        Where a column differs from the record, the column is right.
        """
        for some in passes(rows):
            yield from (parse_json(text) if text else {} for text in self.texts(part, some))

    def header(self, document: int) -> dict[str, Any]:
        return dict(parse_json(self._cell("header", document)))

    def _filled(
        self, texts: list[bytes], owners: Ints, spans_of: Callable[[int, Ints], Ints]
    ) -> list[bytes]:
        """Fill in the `texts` that lie in a document, whose number is in `owners`."""
        for document in np.unique(owners[owners != NO_ROW]).tolist():
            positions = np.flatnonzero(owners == document)
            with self._content(document) as content:
                starts, ends = spans_of(document, positions).T.tolist()
                for position, start, end in zip(positions.tolist(), starts, ends, strict=True):
                    texts[position] = bytes(content[start:end])
        return texts

    def _content(self, document: int) -> mmap.mmap | memoryview:
        """Map a document for one use. Windows lets nobody replace a file while it is mapped."""
        if copy := self._copy(document):
            return memoryview(copy)
        files, path = Files(self._cell("root", document)), self._cell("path", document)
        files.require_unchanged(path, self._cell("stamp", document))
        return files.mapped(path)

    def _index(self, document: int) -> dict[bytes, Ints]:
        """Find where each record of a COCO file lies, in one pass.

        Returns the (N, 2) start and end bytes of the records under b"images" and b"annotations".
        """
        if document not in self._indexes:
            index: dict[bytes, Ints] = {}
            with self._open(document) as stream:
                source = JsonStream(stream, self._cell("path", document))
                for key in source.keys():  # noqa: SIM118
                    if key in (b"images", b"annotations") and source.at_list():
                        index[key] = np.vstack(
                            [index.get(key, np.empty((0, 2), int)), source.spans()]
                        )
                    else:
                        source.value()
            self._indexes[document] = index
        return self._indexes[document]

    def _open(self, document: int) -> AbstractContextManager[io.BufferedIOBase]:
        if copy := self._copy(document):
            return io.BytesIO(copy)
        return Files(self._cell("root", document)).open(self._cell("path", document))

    def _copy(self, document: int) -> pa.Buffer:
        return self._tables.documents["content"][document].as_buffer()

    def _cell(self, name: str, document: int) -> Any:
        return self._tables.documents[name][document].as_py()


def passes(rows: Ints) -> list[Ints]:
    """Split rows into parts that are small enough to parse at once."""
    return np.split(rows, range(_ROWS_PER_PASS, len(rows), _ROWS_PER_PASS))


def other_keys(record: dict[str, Any]) -> dict[str, Any]:
    """The keys of an object's record that are not columns, with those of `attributes` among
    them.
    """
    others = {key: value for key, value in record.items() if key not in OBJECT_KEYS}
    if isinstance(others.get("attributes"), dict):
        nested = others.pop("attributes")
        others |= nested
    if whole_number(others.get("track_id")) is not None:
        del others["track_id"]
    return others


def records_in(value: object) -> list[dict[str, Any]]:
    """The dicts in `value`, which should be a list of them. Anything else is ignored."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def whole_number(value: Any) -> int | None:
    """Return 7 for 7, 7.0 and "7". Anything else, or a number beyond int64, gives None."""
    is_digits = isinstance(value, str) and len(value) < 20 and value.removeprefix("-").isdecimal()
    if is_digits or (isinstance(value, float) and value.is_integer()):
        value = int(value)
    return value if type(value) is int and abs(value) < 2**63 else None

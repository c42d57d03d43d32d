"""Parquet files with an image in each row. The images are read only when they are asked for."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from inspector.common.errors import DatasetError
from inspector.datasets.files import Files, Stamp, base_name
from inspector.datasets.read.fastjson import parse_json
from inspector.datasets.read.reading import MAX_DECLARED_SIDE
from inspector.datasets.read.tabular.columns import CLASS_NAMES, Columns, named
from inspector.structures.arrays import Ints, offsets_of
from inspector.structures.images import IMAGE_SUFFIXES, read_header

_IMAGES_AT_ONCE = 32  # read at once, when sizes must come from the images' headers
_BUFFER_BYTES = 2**20
# A few compressed bytes can stand for any number of values, so the file's size is no limit.
MAX_ROWS = 10_000_000
MAX_VALUES = 100_000_000  # in all the columns of one file


class ParquetImages:
    """One file as Hugging Face writes it, where an image is a record of `bytes` and `path`."""

    def __init__(self, files: Files, file: Path) -> None:
        self._files = files
        self._file = file
        with readable(file), files.open(file) as stream:
            self._metadata = pq.read_metadata(stream)
            self._schema = self._metadata.schema.to_arrow_schema()
            values = sum(chunk.num_values for chunk in self._chunks())
        self.count: int = self._metadata.num_rows
        self.column = _image_column(self._schema)
        for count, limit, noun in (self.count, MAX_ROWS, "rows"), (values, MAX_VALUES, "values"):
            if count > limit:
                raise DatasetError(
                    f"{file} has {count:,} {noun}, over the limit of {limit:,}; save it as"
                    " several files"
                )

    @property
    def has_bytes(self) -> bool:
        """Whether the images lie in the file. Otherwise its rows only name them."""
        return any(
            not chunk.is_stats_set or (chunk.statistics.null_count or 0) < chunk.num_values
            for chunk in self._chunks()
            if chunk.path_in_schema == f"{self.column}.bytes"
        )

    def labels(self) -> Columns:
        """Every column that holds no image or other bytes."""
        return self._read([field.name for field in self._schema if "binary" not in str(field.type)])

    def names(self) -> pa.Array:
        """Each image's `path`, which may be null."""
        return self._read([f"{self.column}.path"])[self.column].field("path")

    def class_names(self) -> dict[int, str]:
        """The names of the objects' `ClassLabel`, from the description in the schema."""
        with suppress(DatasetError):
            described = parse_json((self._schema.metadata or {}).get(b"huggingface", b"{}"))
            # An image may have a class too, which lies less deep than that of its objects.
            lists = sorted(_class_lists(described, ()), key=lambda pair: -len(pair[0]))
            for group in CLASS_NAMES:
                for keys, names in lists:
                    if named(keys, group) and len(keys) == len(lists[0][0]):
                        return dict(enumerate(map(str, names)))
        return {}

    def paths(self, names: list[str]) -> list[str]:
        """Make up a path for each embedded image, below the file's.

        A repeated name gets its row too.
        """
        names = list(map(base_name, names))
        counts = Counter(names)
        return [
            f"{self._file}/{name}"
            if counts[name] == 1 and name.lower().endswith(IMAGE_SUFFIXES)
            else f"{self._file}/{row}/{name}"
            if name.lower().endswith(IMAGE_SUFFIXES)
            else f"{self._file}/{self._file.stem}-{row}.jpg"
            for row, name in enumerate(names)
        ]

    def sizes(self, declared: list[tuple[Any, Any]]) -> list[tuple[int, int]]:
        """The declared sizes or, if any is missing, those in the images' headers."""
        if all(side and 0 < side <= MAX_DECLARED_SIDE for size in declared for side in size):
            return declared
        sizes: list[tuple[int, int]] = []
        with readable(self._file), self._files.open(self._file) as stream:
            source = pq.ParquetFile(stream, buffer_size=_BUFFER_BYTES, pre_buffer=False)
            for batch in source.iter_batches(_IMAGES_AT_ONCE, None, [self.column], False):
                sizes += map(_size_of, batch[0].field("bytes").to_pylist())
        return sizes

    def _chunks(self) -> Iterator[pq.ColumnChunkMetaData]:
        """The metadata of each column in each row group."""
        for group in map(self._metadata.row_group, range(self._metadata.num_row_groups)):
            yield from map(group.column, range(group.num_columns))

    def _read(self, names: list[str]) -> Columns:
        with readable(self._file), self._files.open(self._file) as stream:
            source = pq.ParquetFile(stream, metadata=self._metadata, pre_buffer=False)
            table = source.read(names, use_threads=False)
            table.validate(full=True)
            return {name: table[name].combine_chunks() for name in table.column_names}


def fetch(files: Files, file: str, key: int, part: str) -> bytes:
    """Read the image in one row. Parquet reads whole row groups, so the last two are cached."""
    with readable(file):
        identity = files.root, file, files.stamp(file)
        group, row = row_in_group(*identity, key)
        content: bytes | None = _images_of_group(*identity, group)[row].as_py()
    if not content:
        raise DatasetError(f"{file}, row {key + 1}: it holds no image")
    return content


def row_in_group(root: str, file: str, stamp: Stamp, row: int) -> tuple[int, int]:
    """The row group that holds a row of the file, and the row's position in it."""
    starts = footer(root, file, stamp)[1]
    group = int(np.searchsorted(starts, row, side="right")) - 1
    return group, row - int(starts[group])


@lru_cache(maxsize=1024)
def footer(root: str, file: str, stamp: Stamp) -> tuple[pq.FileMetaData, Ints]:
    """A file's metadata, and the first row of each row group.

    `stamp` is only part of the cache's key, so that a rewritten file is read again.
    """
    with Files(root).open(file) as stream:
        metadata = pq.read_metadata(stream)
    lengths = [metadata.row_group(n).num_rows for n in range(metadata.num_row_groups)]
    return metadata, offsets_of(np.array(lengths, np.int64))


@contextmanager
def readable(file: Path | str) -> Iterator[None]:
    """Turn whatever Arrow raises for a damaged file into an error that names it."""
    try:
        yield
    except (pa.ArrowException, OSError, ValueError, LookupError) as error:
        cause = " ".join(str(error).split())
        raise DatasetError(f"{file} is cut off or damaged; copy it again ({cause})") from error


@lru_cache(maxsize=2)
def _images_of_group(root: str, file: str, stamp: Stamp, group: int) -> pa.ChunkedArray:
    metadata, _ = footer(root, file, stamp)
    with Files(root).open(file) as stream:
        source = pq.ParquetFile(stream, metadata=metadata)
        column = f"{_image_column(source.schema_arrow)}.bytes"
        return source.read_row_group(group, [column], use_threads=False).flatten()[0]


def _image_column(schema: pa.Schema) -> str:
    """The name of the column of images, or "". If there are several, the one named `image` wins."""
    records = [field for field in schema if pa.types.is_struct(field.type)]
    names = [
        field.name for field in records if {"bytes", "path"} <= {part.name for part in field.type}
    ]
    return "image" if "image" in names else next(iter(names), "")


def _size_of(content: bytes | None) -> tuple[int, int]:
    """An encoded image's width and height, or zeros if it is unreadable, as `check` will report."""
    with suppress(DatasetError):
        return read_header(content or b"")[:2]
    return 0, 0


def _class_lists(node: Any, keys: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], list[Any]]]:
    """Yield the keys that lead to each `ClassLabel` in a feature description, and its class
    names.
    """
    if isinstance(node, dict) and isinstance(node.get("names"), list):
        yield keys, node["names"]
    elif isinstance(node, dict | list) and len(keys) < 12:
        for key, child in node.items() if isinstance(node, dict) else enumerate(node):
            yield from _class_lists(child, (*keys, str(key)))

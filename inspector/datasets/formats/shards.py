"""Our own record shards: Parquet files with a row an image, its bytes and all its labels."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Literal

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from inspector.core.arrays import Ints, offsets_of
from inspector.core.errors import DatasetError
from inspector.core.masks import MAX_COORDINATE
from inspector.core.outlines import ShapeKind
from inspector.datasets.files import Files, Stamp
from inspector.datasets.reading import MAX_SIDE, Reading, listed
from inspector.datasets.tables import FINDINGS, IMAGES, OBJECTS, Tables, column, make_table

# These are the format. They are spelled out, so that no change to `tables` can alter it.
VERSION = 1
SUMMARY_KEY = b"inspector.shards"
OBJECT = pa.struct(
    {
        "row": pa.int64(),
        "class": pa.int32(),
        "box": pa.list_(pa.float64(), 4),
        "crowd": pa.bool_(),
        "ignore": pa.bool_(),
        "difficult": pa.bool_(),
        "area": pa.float64(),
        "score": pa.float64(),
        "text": pa.string(),
        "kind": pa.int8(),
        "value": pa.uint8(),
        "shape": pa.binary(),
    }
)
SCHEMA = pa.schema(
    {
        "name": pa.string(),
        "size": pa.list_(pa.int64(), 2),
        "split": pa.string(),
        "source": pa.string(),
        "has_maps": pa.bool_(),
        "objects": pa.list_(OBJECT),
        "image": pa.binary(),
        "binary_map": pa.binary(),
        "instance_map": pa.binary(),
    }
)
BLOBS: dict[Literal["path", "binary", "instance"], str] = {
    "path": "image",
    "binary": "binary_map",
    "instance": "instance_map",
}

_NAME = re.compile(r"shard-\d{5}-of-\d{5}\.parquet")


class Versioned(msgspec.Struct):
    version: int


class Summary(Versioned):
    """In each shard's metadata."""

    dataset: str  # the same in all the shards of a set
    number: int
    count: int
    class_names: list[str]


def shard_name(number: int, count: int) -> str:
    return f"shard-{number:05}-of-{count:05}.parquet"


def recognises(path: Path, head: str) -> bool:
    """By name alone, so that a shard that is cut to nothing is still missed."""
    return bool(_NAME.fullmatch(path.name))


def read(reading: Reading, labels: list[Path]) -> Tables:
    """A folder is the whole set, and a file is that shard alone."""
    parts = [_read_labels(reading.files, path) for path in labels]
    first = parts[0][0]
    if reading.files.is_folder(reading.request.path):
        _require_one_set(labels, [summary for summary, _, _ in parts])
    images = pa.concat_tables([images for _, images, _ in parts])
    objects = pa.concat_tables([objects for _, _, objects in parts])
    counts = column(images, "count")
    objects = objects.append_column("image", pa.array(np.repeat(np.arange(len(images)), counts)))
    objects = objects.sort_by("row").combine_chunks()
    columns = {name: objects[name] for name in objects.column_names}
    return Tables(
        reading.format,
        tuple(first.class_names),
        images.select(IMAGES.names).combine_chunks(),
        make_table(OBJECTS, len(objects), place=objects["row"], **columns),
        make_table(FINDINGS, 0),
    )


def fetch(files: Files, shard: str, key: int, part: str) -> bytes:
    """One image or lane map, by reading one column of one row group."""
    with _naming(shard), files.open(shard) as stream:
        metadata, starts = _footer(files.root, shard, files.stamp(shard))
        group = int(np.searchsorted(starts, key, side="right")) - 1
        source = pq.ParquetFile(stream, metadata=metadata, page_checksum_verification=True)
        name = next(name for own, name in BLOBS.items() if own == part)
        blobs = source.read_row_group(group, [name], use_threads=False)[name]
        content: bytes | None = blobs[key - starts[group]].as_py()
    if not content:
        raise DatasetError(f"{shard}, row {key}: its {name} was missing when it was packed")
    return content


@lru_cache(maxsize=1024)
def _footer(root: str, shard: str, stamp: Stamp) -> tuple[pq.FileMetaData, Ints]:
    """With the first row of each row group. `stamp` keeps a rewritten file out of the cache."""
    with Files(root).open(shard) as stream:
        metadata = pq.read_metadata(stream)
    lengths = [metadata.row_group(n).num_rows for n in range(metadata.num_row_groups)]
    return metadata, offsets_of(np.array(lengths, np.int64))


@contextmanager
def _naming(shard: Path | str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, ValueError, LookupError) as error:
        cause = " ".join(str(error).split())
        raise DatasetError(f"{shard} is cut off or damaged; copy it again ({cause})") from error


def _read_labels(files: Files, path: Path) -> tuple[Summary, pa.Table, pa.Table]:
    """A shard's summary, its images with the `count` of each one's objects, and those objects."""
    with _naming(path), files.open(path) as stream:
        source = pq.ParquetFile(stream, page_checksum_verification=True)
        summary = _summary(path, source.schema_arrow)
        names = [name for name in SCHEMA.names if name not in BLOBS.values()]
        table = source.read(names, use_threads=False)
        table.validate(full=True)
        objects = pa.Table.from_struct_array(table["objects"].combine_chunks().flatten())
        _validate(table, objects, len(summary.class_names))
    paths = [f"{path.parent}/{name}" for name in table["name"].to_pylist()]
    has_maps = table["has_maps"].to_pylist()
    maps = {
        part: [f"{own} ({part} map)" * has for own, has in zip(paths, has_maps, strict=True)]
        for part in ("binary", "instance")
    }
    images = make_table(
        IMAGES,
        len(table),
        path=paths,
        format="shards",
        label_file=str(path),
        key=np.arange(len(table)),
        **{name: table[name] for name in ("size", "split", "source")},
        **maps,
    )
    return summary, images.append_column("count", pc.list_value_length(table["objects"])), objects


def _summary(path: Path, schema: pa.Schema) -> Summary:
    if (text := (schema.metadata or {}).get(SUMMARY_KEY)) is None:
        raise DatasetError(f"{path} is Parquet, but not a shard that `inspector pack` wrote")
    if (version := msgspec.json.decode(text, type=Versioned).version) != VERSION:
        raise DatasetError(
            f"{path} is a shard of version {version}, and this release reads version {VERSION};"
            " upgrade Inspector"
        )
    if not schema.equals(SCHEMA):
        raise ValueError("its columns are not those of its version")
    return msgspec.json.decode(text, type=Summary)


def _validate(images: pa.Table, objects: pa.Table, class_count: int) -> None:
    """The rest of the program indexes with these numbers, and trusts them."""
    if any(values.null_count for values in (*images.columns, *objects.columns)):
        raise ValueError("a value is null")
    for table, name, low, high in (
        (images, "size", 0, MAX_SIDE),
        (objects, "class", 0, class_count - 1),
        (objects, "kind", min(ShapeKind), max(ShapeKind)),
        (objects, "box", -MAX_COORDINATE, MAX_COORDINATE),
    ):
        values = column(table, name)
        if not ((low <= values) & (values <= high)).all():
            raise ValueError(f"a {name} is out of range")


def _require_one_set(paths: list[Path], summaries: list[Summary]) -> None:
    first, folder = summaries[0], paths[0].parent
    for path, summary in zip(paths, summaries, strict=True):
        own = msgspec.structs.replace(summary, number=first.number)
        if own != first or path != folder / shard_name(summary.number, summary.count):
            raise DatasetError(
                f"{path} is not of the same set as {paths[0]}; open one set's folder"
            )
    numbers = set(range(min(first.count, 10**5))) - {summary.number for summary in summaries}
    if missing := [shard_name(number, first.count) for number in sorted(numbers)]:
        raise DatasetError(f"{folder} is missing {listed(missing)}")

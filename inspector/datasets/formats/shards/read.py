"""Reads shards of every version. A field that a shard lacks gets its default."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any, Literal

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from inspector.common.errors import DatasetError
from inspector.datasets.files import Files
from inspector.datasets.read.reading import MAX_DECLARED_SIDE, Reading, some_of
from inspector.datasets.read.tabular.parquet import footer, readable, row_in_group
from inspector.datasets.schema import (
    DOCUMENTS,
    FINDINGS,
    IMAGES,
    NO_ROW,
    OBJECTS,
    Schema,
    column,
    with_columns,
)
from inspector.datasets.tables import Tables, stacked
from inspector.structures.arrays import offsets_of
from inspector.structures.masks import MAX_COORDINATE
from inspector.structures.polygons import ShapeKind
from inspector.structures.skeleton import MAX_KEYPOINTS, Skeleton

VERSION = 2
SUMMARY_KEY = b"inspector.shards"
# Beside these, a shard has a column for each field of an image that is not local to a machine.
NEEDED = ["name", "size", "has_maps", "objects"]
BLOBS: dict[Literal["path", "binary", "instance"], str] = {
    "path": "image",
    "binary": "binary_map",
    "instance": "instance_map",
}

_NAME = re.compile(r"shard-\d{5}-of-\d{5}\.parquet")


class Versioned(msgspec.Struct):
    version: int


class ShardSummary(Versioned):
    """What each shard's metadata says about its whole set."""

    dataset: str  # the same in all the shards of a set
    number: int
    count: int
    class_names: list[str]
    class_ids: dict[str, str] = {}
    strays: int = 0  # how many of the last `class_names` are in no class list
    documents: list[tuple[str, bytes]] = []  # the format and header of each file of the source
    skeletons: dict[str, Skeleton] = {}
    background: str = "background"


def shard_name(number: int, count: int) -> str:
    return f"shard-{number:05}-of-{count:05}.parquet"


def recognises(path: Path, head: str) -> bool:
    """Whether a file has a shard's name. A shard that is cut to nothing must still be noticed."""
    return bool(_NAME.fullmatch(path.name))


def read(reading: Reading, labels: list[Path]) -> Tables:
    """Read a whole set of shards from a folder, or one shard from its file."""
    parts = [_read_labels(reading.files, path) for path in labels]
    first = parts[0][0]
    if reading.files.is_folder(reading.request.path):
        _require_one_set(labels, [summary for summary, _, _ in parts])
    images = stacked([images for _, images, _ in parts])
    starts = offsets_of(np.array([len(images) for _, images, _ in parts]))
    objects = stacked(
        [
            with_columns(shard_objects, image=column(shard_objects, "image") + start)
            for (_, _, shard_objects), start in zip(parts, starts, strict=False)
        ]
    )
    objects = objects.take(pc.sort_indices(objects["place"].cast(pa.int64())))
    formats, headers = ([pair[n] for pair in first.documents] for n in (0, 1))
    return Tables(
        reading.format,
        tuple(first.class_names),
        images,
        objects,
        FINDINGS.table(0),
        DOCUMENTS.table(len(headers), format=formats, header=headers),
        first.class_ids,
        tuple(first.class_names[len(first.class_names) - first.strays :]),
        skeletons=first.skeletons,
        background=first.background,
    )


def fetch(files: Files, shard: str, key: int, part: str) -> bytes:
    """Read one image or lane map. Only one column of one row group is loaded."""
    with readable(shard), files.open(shard) as stream:
        identity = files.root, shard, files.stamp(shard)
        metadata, (group, row) = footer(*identity)[0], row_in_group(*identity, key)
        source = pq.ParquetFile(stream, metadata=metadata, page_checksum_verification=True)
        name = next(name for blob_part, name in BLOBS.items() if blob_part == part)
        blobs = source.read_row_group(group, [name], use_threads=False)[name]
        content: bytes | None = blobs[row].as_py()
    if not content:
        raise DatasetError(f"{shard}, row {key}: its {name} was missing when it was packed")
    return content


def _read_labels(files: Files, path: Path) -> tuple[ShardSummary, pa.Table, pa.Table]:
    """A shard's summary, images and objects. An object's place is its row in the whole set."""
    with readable(path), files.open(path) as stream:
        source = pq.ParquetFile(stream, page_checksum_verification=True)
        summary = _summary(path, source.schema_arrow)
        names = [name for name in source.schema_arrow.names if name not in BLOBS.values()]
        table = source.read(names, use_threads=False)
        table.validate(full=True)
        if any(table[name].null_count for name in NEEDED):
            raise ValueError("a value is null")
        paths = [f"{path.parent}/{name}" for name in table["name"].to_pylist()]
        has_maps = table["has_maps"].to_pylist()
        maps = {
            part: [
                f"{image_path} ({part} map)" if has else ""
                for image_path, has in zip(paths, has_maps, strict=True)
            ]
            for part in ("binary", "instance")
        }
        local_columns = {
            "path": paths,
            "format": "shards",
            "label_file": str(path),
            "key": np.arange(len(table)),
        }
        images = _table(IMAGES, table, **local_columns, **maps)
        lists = table["objects"].combine_chunks()
        flat = pa.Table.from_struct_array(lists.flatten())
        objects = _table(
            OBJECTS, flat, image=pc.list_parent_indices(lists), place=flat["row"].cast(pa.int64())
        )
        _validate(images, objects, summary)
    return summary, images, objects


def _table(schema: Schema, stored: pa.Table, **columns: Any) -> pa.Table:
    known = [name for name in stored.column_names if name in schema and not schema[name].local]
    table = schema.table(len(stored), **{name: stored[name] for name in known}, **columns)
    if any(table[name].null_count for name in schema if schema[name].default is not None):
        raise ValueError("a value is null")
    return table


def _summary(path: Path, schema: pa.Schema) -> ShardSummary:
    if (text := (schema.metadata or {}).get(SUMMARY_KEY)) is None:
        raise DatasetError(f"{path} is Parquet, but not a shard that `inspector pack` wrote")
    if not 1 <= (version := msgspec.json.decode(text, type=Versioned).version) <= VERSION:
        raise DatasetError(
            f"{path} is a shard of version {version}, and this release reads up to {VERSION};"
            " upgrade Inspector"
        )
    return msgspec.json.decode(text, type=ShardSummary)


def _validate(images: pa.Table, objects: pa.Table, summary: ShardSummary) -> None:
    """Raise ValueError if a number is out of range, since later code indexes with them
    unchecked.
    """
    for table, name, low, high in (
        (images, "size", 0, MAX_DECLARED_SIDE),
        (images, "document", NO_ROW, len(summary.documents) - 1),
        (objects, "class", 0, len(summary.class_names) - 1),
        (objects, "kind", min(ShapeKind), max(ShapeKind)),
        (objects, "box", -MAX_COORDINATE, MAX_COORDINATE),
    ):
        values = column(table, name)
        if not ((low <= values) & (values <= high)).all():
            raise ValueError(f"a {name} is out of range")
    lengths = pc.list_value_length(objects["keypoints"]).fill_null(0).to_numpy()
    numbers = pc.list_flatten(objects["keypoints"]).to_numpy()
    if (lengths % 3).any() or lengths.max(initial=0) > 3 * MAX_KEYPOINTS:
        raise ValueError("a list of keypoints has a wrong length")
    ends = [
        (end, len(skeleton))
        for skeleton in summary.skeletons.values()
        for e in skeleton.edges
        for end in e
    ]
    if not (np.abs(numbers) <= MAX_COORDINATE).all() or not all(0 <= n < k for n, k in ends):
        raise ValueError("a keypoint is out of range")


def _require_one_set(paths: list[Path], summaries: list[ShardSummary]) -> None:
    first, folder = summaries[0], paths[0].parent
    for path, summary in zip(paths, summaries, strict=True):
        renumbered = msgspec.structs.replace(summary, number=first.number)
        if renumbered != first or path != folder / shard_name(summary.number, summary.count):
            raise DatasetError(
                f"{path} does not belong to the same set as {paths[0]}; open one set's folder"
            )
    numbers = set(range(min(first.count, 10**5))) - {summary.number for summary in summaries}
    if missing := [shard_name(number, first.count) for number in sorted(numbers)]:
        raise DatasetError(f"{folder} is missing {some_of(missing)}")

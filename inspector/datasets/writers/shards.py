"""Writes Parquet shards, in the layout that `formats.shards` declares and reads."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from inspector.core.arrays import Ints, offsets_of
from inspector.datasets.dataset import Dataset
from inspector.datasets.formats.shards import (
    BLOBS,
    OBJECT,
    SCHEMA,
    SUMMARY_KEY,
    VERSION,
    Summary,
    shard_name,
)
from inspector.datasets.writers.job import Job

# To fetch one image is to read its row group, and to open the set is to visit every row group.
_GROUP_BYTES = 2**21
_GROUP_IMAGES = 256


def write(job: Job, count: int) -> None:
    data = job.data
    names = _short_names(data.images["path"].tolist())
    for number, images in enumerate(np.array_split(np.arange(len(data)), count)):
        summary = Summary(VERSION, data.fingerprint, number, count, data.class_names)
        with pq.ParquetWriter(
            job.folder / shard_name(number, count),
            SCHEMA.with_metadata({SUMMARY_KEY: msgspec.json.encode(summary)}),
            compression="zstd",
            use_dictionary=False,
            write_statistics=False,
            write_page_checksum=True,
        ) as writer:
            for group in _row_groups(job, images, names):
                indices = np.array([record["index"] for record in group])
                table = pa.Table.from_pylist(group, SCHEMA)
                position = SCHEMA.get_field_index("objects")
                writer.write_table(table.set_column(position, "objects", _objects(data, indices)))


def _short_names(paths: list[str]) -> list[str]:
    """Without the folder that all share, which is of no use elsewhere and may be private."""
    paths = [path.replace("\\", "/") for path in paths]
    shared = os.path.commonprefix(paths).rfind("/") + 1  # noqa: RUF071
    return [path[shared:] for path in paths]


def _row_groups(job: Job, images: Ints, names: list[str]) -> Iterator[list[dict[str, Any]]]:
    group: list[dict[str, Any]] = []
    weight = 0
    known = job.data.tables.images.select(["size", "split", "source", "binary"]).take(images)
    for index, record in zip(images.tolist(), known.to_pylist(), strict=True):
        has_maps = bool(record.pop("binary"))
        blobs = {
            column: job.content(index, part)
            for part, column in BLOBS.items()
            if has_maps or part == "path"
        }
        group.append(record | blobs | {"index": index, "name": names[index], "has_maps": has_maps})
        weight += sum(map(len, blobs.values()))
        if weight >= _GROUP_BYTES or len(group) == _GROUP_IMAGES or index == images[-1]:
            yield group
            group, weight = [], 0


def _objects(data: Dataset, images: Ints) -> pa.Array:
    """A list of structs for each image."""
    rows, counts = data.rows_of(images)
    table = data.tables.objects.take(rows)
    own = {"row": pa.array(rows), "shape": pa.array(data.shape_texts(rows), pa.binary())}
    fields = [own[f.name] if f.name in own else table[f.name].combine_chunks() for f in OBJECT]
    typed = [values.cast(field.type) for values, field in zip(fields, OBJECT, strict=True)]
    structs = pa.StructArray.from_arrays(typed, fields=list(OBJECT))
    return pa.ListArray.from_arrays(offsets_of(counts).astype(np.int32), structs)

"""Writes shards, with a column for each field of the schema that is not local to a machine."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from inspector.datasets.dataset import Dataset
from inspector.datasets.formats.shards.read import (
    BLOBS,
    SUMMARY_KEY,
    VERSION,
    ShardSummary,
    shard_name,
)
from inspector.datasets.schema import FLAG, IMAGES, JSON, OBJECTS, TEXT, Schema, with_columns
from inspector.datasets.write.layout import shared_folder
from inspector.datasets.write.writing import Writing
from inspector.structures.arrays import Ints, offsets_of

# Fetching an image reads its whole row group, and opening a set visits every group. These sizes
# keep both quick.
_GROUP_BYTES = 2**21
_GROUP_IMAGES = 256
_STORED_AS = {FLAG: pa.bool_(), TEXT: pa.string(), JSON: pa.binary()}
_decode_keys = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


def write(writing: Writing, count: int) -> None:
    data, tables = writing.data, writing.data.tables
    # Leave out the folder that all paths share. It is useless elsewhere, and may be private.
    paths = [path.replace("\\", "/") for path in data.images["path"].tolist()]
    names = pc.utf8_slice_codeunits(pa.array(paths), len(shared_folder(paths)))
    documents = list(
        zip(*(tables.documents[n].to_pylist() for n in ("format", "header")), strict=True)
    )
    schema = _group_table(data, np.arange(0), names, []).schema
    for number, images in enumerate(np.array_split(np.arange(len(data)), count)):
        summary = ShardSummary(
            VERSION,
            data.fingerprint,
            number,
            count,
            data.class_names,
            tables.class_ids,
            len(tables.strays),
            documents,
            tables.skeletons,
            tables.background,
        )
        with pq.ParquetWriter(
            writing.folder / shard_name(number, count),
            schema.with_metadata({SUMMARY_KEY: msgspec.json.encode(summary)}),
            compression="zstd",
            use_dictionary=False,
            write_statistics=False,
            write_page_checksum=True,
        ) as writer:
            for group in _row_groups(writing, images):
                writer.write_table(
                    _group_table(data, np.array(list(group)), names, list(group.values()))
                )


def _row_groups(writing: Writing, images: Ints) -> Iterator[dict[int, dict[str, bytes]]]:
    """Yield the files of each row group, as {image row: {column name: content}}."""
    group: dict[int, dict[str, bytes]] = {}
    weight = 0
    for index, maps in zip(
        images.tolist(), writing.data.tables.images["binary"].take(images).to_pylist(), strict=True
    ):
        group[index] = {
            name: writing.content(index, part)
            for part, name in BLOBS.items()
            if maps or part == "path"
        }
        weight += sum(map(len, group[index].values()))
        if weight >= _GROUP_BYTES or len(group) == _GROUP_IMAGES or index == images[-1]:
            yield group
            group, weight = {}, 0


def _group_table(
    data: Dataset, images: Ints, names: pa.Array, files: list[dict[str, bytes]]
) -> pa.Table:
    rows, counts = data.rows_of(images)
    shapes = data.shape_texts(rows)
    extras = list(map(_without_shape, data.documents.texts("objects", rows), shapes))
    fields = {
        "row": pa.array(rows),
        **_stored(OBJECTS, data.tables.objects.take(rows), shape=shapes, extra=extras),
    }
    objects = pa.StructArray.from_arrays(list(fields.values()), list(fields))
    return pa.table(
        {
            "name": names.take(images),
            **_stored(
                IMAGES,
                data.tables.images.take(images),
                extra=data.documents.texts("images", images),
            ),
            "has_maps": pa.array([len(blobs) > 1 for blobs in files], pa.bool_()),
            "objects": pa.ListArray.from_arrays(offsets_of(counts).astype(np.int32), objects),
            **{
                name: pa.array([blobs.get(name) for blobs in files], pa.binary())
                for name in BLOBS.values()
            },
        }
    )


def _stored(schema: Schema, table: pa.Table, **columns: Any) -> dict[str, pa.Array]:
    table = with_columns(table, **columns)
    return {
        name: table[name].combine_chunks().cast(_STORED_AS.get(field.type, field.type))
        for name, field in schema.items()
        if not field.local
    }


def _without_shape(record: bytes, shape: bytes) -> bytes:
    """Remove the shape from an object's record, as it is large and has a column of its own."""
    with suppress(ValueError, KeyError):
        keys = _decode_keys(record)
        if bytes(keys.pop("segmentation")) == shape:
            return msgspec.json.encode(keys)
    return record

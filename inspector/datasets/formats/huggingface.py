"""Hugging Face's datasets: Parquet files with their images inside, or `metadata.jsonl`.

Both have a row for each image, and its objects as a record of lists or a list of records.
"""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from inspector.common.errors import DatasetError
from inspector.datasets.errors import naming
from inspector.datasets.read.fastjson import parse_json
from inspector.datasets.read.listing import ListedImages
from inspector.datasets.read.numbering import names_file, names_in, numbered
from inspector.datasets.read.reading import Reading, some_of
from inspector.datasets.read.records import json_records
from inspector.datasets.read.tabular.box_columns import box_columns, is_list, take_sizes
from inspector.datasets.read.tabular.box_rows import BoxRows, add_rows
from inspector.datasets.read.tabular.columns import (
    ANY_CLASS_NAME,
    Columns,
    as_json_objects,
    as_text,
    columns_of,
    named,
    objects_in,
    take_named,
)
from inspector.datasets.read.tabular.parquet import ParquetImages
from inspector.datasets.tables import Tables
from inspector.structures.arrays import Ints

_BOXES = re.compile(r'"(?:bbox|bboxes|box|boxes|objects)"\s*:\s*[\[{]')
_LOADED = (".parquet", "metadata.jsonl")
_NAMES = ("filename", "imagefilename", "imagepath", "image")


def recognises(path: Path, head: str) -> bool:
    """Claim every Parquet file: its columns are described at its end, so `head` cannot show
    boxes.
    """
    if path.suffix.lower() == ".parquet":
        return True
    return 'file_name"' in head and bool(_BOXES.search(head))


def read(reading: Reading, labels: list[Path]) -> Tables:
    # Hugging Face loads only these two kinds. Other JSON lines beside them are their source.
    labels = [file for file in labels if file.name.lower().endswith(_LOADED)] or labels
    _refuse_configurations(reading, labels)
    images, parts, names = ListedImages(reading, labels), [], dict[int, str]()
    for file in labels:
        if file.suffix.lower() == ".parquet":
            parquet = ParquetImages(reading.files, file)
            columns = parquet.labels()
            places: Ints = np.arange(parquet.count) + 1
            names = names or parquet.class_names()
        else:
            parquet, (columns, places) = None, _read_lines(reading, file)
        with naming(file):
            cells = _take_objects(columns)
            first = _add_images(reading, images, file, columns, parquet)
            objects, owners = _one_object_per_row(reading, file, cells, first, places)
            parts.append(BoxRows(file, objects, owners + first, places[owners]))
    near = [labels[0].parent, reading.top]
    numbering = add_rows(reading, parts, names or names_in(reading, names_file(reading, near)))
    return numbered(images.tables(), [numbering] if numbering else [])


def _refuse_configurations(reading: Reading, labels: list[Path]) -> None:
    """Raise if two folders hold the same split, as `full/` and `mini/` of one download do."""
    folders: dict[str, Path] = {}
    for file in labels:
        first = folders.setdefault(reading.split_of(file), file.parent)
        if file.suffix.lower() == ".parquet" and first != file.parent and reading.split_of(file):
            raise DatasetError(f"{first} and {file.parent} hold the same split; open one of them")


def _read_lines(reading: Reading, file: Path) -> tuple[Columns, Ints]:
    """The columns of a `metadata.jsonl`, and each row's line."""
    records = {}
    for line, record in json_records(reading, file):
        if isinstance(record, dict) and any(record[key] for key in named(record, _NAMES)):
            records[line] = record
        else:
            cause = "it has no file_name, so it is left out"
            reading.report("bad-record", f"{file}, line {line}: {cause}")
    return columns_of(list(records.values())), np.array(list(records), np.int64)


def _take_objects(columns: Columns) -> pa.Array:
    """Remove and return the column that lists each image's objects.

    If boxes and classes are in separate list columns, those are joined into one.
    """
    for name, values in columns.items():
        record = values.type.value_type if is_list(values) else values.type
        if pa.types.is_struct(record) and box_columns(field.name for field in record):
            return columns.pop(name)
    if box := box_columns(columns):
        listed = [name for name, values in columns.items() if is_list(values)]
        labels = named(columns, ANY_CLASS_NAME)
        names = list(dict.fromkeys([*box.names, *labels, *listed]))
        return pa.StructArray.from_arrays([columns.pop(name) for name in names], names)
    if (objects := take_named(columns, ("objects",))) is not None:  # empty, or of mixed types
        return objects
    raise DatasetError(f"none of its columns holds boxes: {some_of(list(columns))}")


def _one_object_per_row(
    reading: Reading, file: Path, cells: pa.Array, first_image: int, places: Ints
) -> tuple[Columns, Ints]:
    """Flatten each image's objects into columns. Also returns each object's row in the file."""
    if is_list(cells) and pa.types.is_struct(cells.type.value_type):
        flat = cells.flatten()
        fields = dict(zip(flat.type.names, flat.flatten(), strict=True))
        return fields, pc.list_parent_indices(cells).to_numpy()
    if isinstance(cells, pa.StructArray) and all(map(is_list, lists := cells.flatten())):
        lengths = [pc.list_value_length(values).fill_null(0) for values in lists]
        if len(lists) > 1 and all(map(lengths[0].equals, lengths)):
            fields = {
                name: values.flatten() for name, values in zip(cells.type.names, lists, strict=True)
            }
            return fields, np.repeat(np.arange(len(cells)), lengths[0].to_numpy())
    records, owners = [], []
    for row, cell in enumerate(cells.to_pylist()):
        with reading.record(file, int(places[row]), first_image + row):
            found = objects_in(parse_json(cell.encode()) if isinstance(cell, str) else cell)
            records += found
            owners += [row] * len(found)
    return columns_of(records), np.array(owners, np.int64)


def _add_images(
    reading: Reading,
    images: ListedImages,
    file: Path,
    columns: Columns,
    parquet: ParquetImages | None,
) -> int:
    """Add an image for each row, with the remaining columns as its record.

    Returns the first row.
    """
    written = parquet.names() if parquet and parquet.column else take_named(columns, _NAMES)
    if written is None:
        raise DatasetError(f"none of its columns holds images: {some_of(list(columns))}")
    names = as_text(written).to_pylist()
    for name in named(columns, ("imagesize",)):
        if isinstance(size := columns[name], pa.StructArray):
            del columns[name]
            columns |= {f"image_{side}": size.field(side) for side in size.type.names}
    declared = take_sizes(columns, np.arange(len(names)))
    fields: dict[str, Any] = {}
    if (ids := take_named(columns, ("imageid", "id"))) is not None:
        fields["id"] = as_text(ids).to_pylist()
    splits = take_named(columns, ("split",))
    if columns:
        fields["extra"] = as_json_objects(columns)
    if parquet and parquet.has_bytes:
        shard = re.fullmatch(r"(.+?)-\d{5}-of-\d{5}.*", file.name)
        split = reading.split_of(file) or (shard[1] if shard else "")
        return reading.add_images(
            parquet.paths(names),
            parquet.sizes(declared),
            split=[split] * len(names),
            label_file=[str(file)] * len(names),
            key=list(range(len(names))),
            **fields,
        )
    words = () if splits is None else as_text(splits).to_pylist()
    return images.add(file, names, declared, words, **fields)[0]

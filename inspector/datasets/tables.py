"""A dataset's columns, as Arrow tables, and the ways to cut and join them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa

from inspector.core.arrays import Array, Ints

_TEXT = pa.large_string()

IMAGES = pa.schema(
    {
        "path": _TEXT,
        "size": pa.list_(pa.int64(), 2),  # width, height
        "split": _TEXT,
        "source": _TEXT,
        "format": _TEXT,
        "label_file": _TEXT,
        "id": _TEXT,  # in a COCO file
        "stamp": _TEXT,  # of the label file, where shapes are read from it on demand
        "key": pa.int64(),  # 0 or more if the pixels lie inside the label file, for `Format.fetch`
        "binary": _TEXT,  # paths of a lane set's two maps
        "instance": _TEXT,
        "root": _TEXT,  # the folder that reading must stay inside
        "unparsed": pa.uint8(),  # its labels could not be read, so its objects are unknown
    }
)
OBJECTS = pa.schema(
    {
        "image": pa.int64(),
        "class": pa.int32(),
        "box": pa.list_(pa.float64(), 4),
        "crowd": pa.uint8(),  # not Arrow's packed bits, which NumPy cannot view
        "ignore": pa.uint8(),
        "difficult": pa.uint8(),
        "area": pa.float64(),
        "score": pa.float64(),
        "text": _TEXT,
        "kind": pa.int8(),
        "value": pa.uint8(),  # in the instance map
        "place": _TEXT,  # line number or id in the label file
        "shape": pa.large_binary(),  # JSON, in the form of COCO's "segmentation"
        "span": pa.list_(pa.int64(), 2),  # or its first and last byte in the label file
    }
)
FINDINGS = pa.schema({"code": _TEXT, "image": pa.int64(), "object": pa.int64(), "message": _TEXT})

NO_ROW = -1


@dataclass(frozen=True)
class Tables:
    """Everything that a reader found. No cell is null: absence is "", NaN or `NO_ROW`."""

    format: str
    class_names: tuple[str, ...]
    images: pa.Table
    objects: pa.Table
    findings: pa.Table
    class_ids: dict[str, str] = field(default_factory=dict)  # COCO's, by name
    other_files: tuple[str, ...] = ()  # those read that no image names, such as `data.yaml`

    def take(self, images: Ints, objects: Ints) -> Tables:
        """Those image rows, without repeats, and those of `objects` that lie on them."""
        new_image = _renumbering(images, len(self.images))
        owners = new_image[column(self.objects, "image")[objects]]
        objects, owners = objects[owners != NO_ROW], owners[owners != NO_ROW]
        findings = self.findings
        for name, rows in (
            ("image", new_image),
            ("object", _renumbering(objects, len(self.objects))),
        ):
            old = column(findings, name)
            findings = with_columns(findings, **{name: rows[old]})
            findings = findings.filter(pa.array((old == NO_ROW) | (rows[old] != NO_ROW)))
        return replace(
            self,
            images=self.images.take(images),
            objects=with_columns(self.objects.take(objects), image=owners),
            findings=findings,
        )

    def with_classes(self, names: Iterable[str]) -> Tables:
        """The same objects, numbered by `names` and then by the classes that those leave out."""
        names = tuple(dict.fromkeys((*names, *self.class_names)))
        position = {name: index for index, name in enumerate(names)}
        moved = np.array([position[name] for name in self.class_names], np.int32)
        objects = with_columns(self.objects, **{"class": moved[column(self.objects, "class")]})
        return replace(self, class_names=names, objects=objects)


def join(parts: Sequence[Tables]) -> Tables:
    """The parts one after another, with classes matched by name."""
    if len(parts) == 1:
        return parts[0]
    names = tuple(dict.fromkeys(name for part in parts for name in part.class_names))
    objects, findings = [], []
    first_image = first_object = 0
    for part in parts:
        objects.append(_shifted(part.with_classes(names).objects, image=first_image))
        findings.append(_shifted(part.findings, image=first_image, object=first_object))
        first_image += len(part.images)
        first_object += len(part.objects)
    images = [part.images for part in parts]
    class_ids = agreed_ids(pair for part in parts for pair in part.class_ids.items())
    return Tables(
        "+".join(dict.fromkeys(name for part in parts for name in part.format.split("+"))),
        names,
        _stacked(images),
        _stacked(objects),
        _stacked(findings),
        class_ids,
        tuple(dict.fromkeys(path for part in parts for path in part.other_files)),
    )


def agreed_ids(pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Each name's id, or "" for a name that has several."""
    ids: dict[str, str] = {}
    for name, own in pairs:
        if ids.setdefault(name, own) != own:
            ids[name] = ""
    return ids


def make_table(schema: pa.Schema, length: int, **columns: Any) -> pa.Table:
    """A table from sequences, arrays or single values. Columns not given are empty or zero."""
    arrays = [_as_arrow(columns.get(one.name), one.type, length) for one in schema]
    return pa.Table.from_arrays(arrays, schema=schema)


def table_of_rows(schema: pa.Schema, names: Sequence[str], rows: Sequence[Any]) -> pa.Table:
    """A table from tuples whose items are the columns `names`."""
    columns = {name: [row[index] for row in rows] for index, name in enumerate(names)}
    return make_table(schema, len(rows), **columns)


def with_columns(table: pa.Table, **columns: Any) -> pa.Table:
    for name, values in columns.items():
        array = _as_arrow(values, table.schema.field(name).type, len(table))
        table = table.set_column(table.schema.get_field_index(name), name, array)
    return table


def column(table: pa.Table, name: str) -> Array:
    """A read-only NumPy view of a numeric column: (rows,), or (rows, width) for a list."""
    chunks = table[name]
    values = chunks.chunk(0) if chunks.num_chunks == 1 else chunks.combine_chunks()
    if pa.types.is_fixed_size_list(values.type):
        return np.asarray(values.flatten().to_numpy()).reshape(-1, values.type.list_size)
    return np.asarray(values.to_numpy())


def _as_arrow(values: Any, kind: pa.DataType, length: int) -> pa.Array:
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values.cast(kind)
    if kind in (_TEXT, pa.large_binary()):
        if values is None or (isinstance(values, str) and not values):
            offsets = pa.py_buffer(np.zeros(length + 1, np.int64))
            return pa.Array.from_buffers(kind, length, [None, offsets, pa.py_buffer(b"")])
        try:
            if isinstance(values, str):
                return pa.repeat(pa.scalar(values, kind), length)
            return pa.array(values, kind)
        except UnicodeEncodeError:  # half a surrogate pair, or a file name that is not UTF-8
            texts = [values] * length if isinstance(values, str) else values
            return pa.array([text.encode(errors="replace").decode() for text in texts], kind)
    if pa.types.is_fixed_size_list(kind):
        flat = None if values is None else np.ravel(values)
        items = _as_arrow(flat, kind.value_type, length * kind.list_size)
        return pa.FixedSizeListArray.from_arrays(items, type=kind)
    numbers = np.asarray(0 if values is None else values, kind.to_pandas_dtype())
    return pa.array(numbers if numbers.ndim else np.full(length, numbers))


def _renumbering(kept: Ints, count: int) -> Ints:
    """(count + 1,) the new row of each old one. The last entry takes `NO_ROW` to itself."""
    rows = np.full(count + 1, NO_ROW)
    rows[kept] = np.arange(len(kept))
    return rows


def _stacked(tables: list[pa.Table]) -> pa.Table:
    return pa.concat_tables(tables).combine_chunks()


def _shifted(table: pa.Table, **shifts: int) -> pa.Table:
    for name, shift in shifts.items():
        rows = column(table, name)
        table = with_columns(table, **{name: np.where(rows == NO_ROW, NO_ROW, rows + shift)})
    return table

"""Declares the fields of an image and of an object.

The builder, the cache, `select`, `concat`, `replace`, shards and the lists of what an export loses
all follow these declarations. To add a field, add its line here, and pass it to
`Builder.add_object`.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from inspector.structures.arrays import Array, Bools

NO_ROW = -1

TEXT = pa.large_string()
JSON = pa.large_binary()
NUMBERS = pa.large_list(pa.float64())
FLAG = pa.uint8()  # not Arrow's packed bits, which NumPy cannot view


class Field(NamedTuple):
    type: pa.DataType
    default: Any = 0
    noun: str = ""  # its name in the list of losses, if an export cannot hold it
    shown: bool = False  # whether it is a column of the user's DataFrame
    local: bool = False  # it points into this machine's files, so shards leave it out


class Schema(dict[str, Field]):
    """A table's fields, by name."""

    def table(self, length: int, **columns: Any) -> pa.Table:
        """Make a table from sequences, arrays or single values. Other columns get their default."""
        assert columns.keys() <= self.keys(), columns.keys() - self.keys()
        arrays = {
            name: _as_arrow(columns.get(name, field.default), field.type, length)
            for name, field in self.items()
        }
        return pa.table(arrays)

    def of_rows(self, rows: Sequence[tuple[Any, ...]]) -> pa.Table:
        """Make a table from tuples that hold every field in order."""
        return self.table(len(rows), **dict(zip(self, zip(*rows, strict=True), strict=False)))

    def is_set(self, table: pa.Table, name: str) -> Bools:
        """Which rows hold something other than the field's default."""
        values, default = table[name], self[name].default
        if default is None:
            differs = values.is_valid()
        elif default is math.nan:
            differs = pc.invert(pc.is_nan(values))
        else:
            differs = pc.not_equal(values, pa.scalar(default, values.type))
        return np.asarray(differs.to_numpy(), bool)


# What a file says of a record beyond the fields below stays JSON until someone asks for it.
_AS_WRITTEN = {
    "id": Field(pa.int64(), None, "ids"),
    "text_id": Field(TEXT, "", "ids"),  # in place of `id`, where that is not a whole number
    "extra": Field(JSON, b""),  # the record's other keys, in COCO's form
    "document": Field(pa.int32(), NO_ROW),  # the row in `DOCUMENTS` of the file that it is from
    "record": Field(pa.int32(), NO_ROW, local=True),  # its position in that file, if no `extra`
}

IMAGES = Schema(
    path=Field(TEXT, "", local=True),
    size=Field(pa.list_(pa.int64(), 2)),  # width, height
    split=Field(TEXT, "", shown=True),
    source=Field(TEXT, "", shown=True),
    unparsed=Field(FLAG),  # its labels could not be read, so its objects are unknown
    **_AS_WRITTEN,
    format=Field(TEXT, "", local=True),
    label_file=Field(TEXT, "", local=True),
    key=Field(pa.int64(), NO_ROW, local=True),  # where `Format.fetch` finds embedded pixels
    stamp=Field(TEXT, "", local=True),  # the label file's version, if it embeds the pixels
    binary=Field(TEXT, "", local=True),  # paths of a lane set's two maps
    instance=Field(TEXT, "", local=True),
    void=Field(JSON, b"", "void regions"),  # run lengths of the pixels that a class map leaves out
    root=Field(TEXT, "", local=True),  # the folder that reading must stay inside
)
OBJECTS = Schema(
    {"class": Field(pa.int32())},
    image=Field(pa.int64(), local=True),
    box=Field(pa.list_(pa.float64(), 4)),
    crowd=Field(FLAG, 0, "the crowd flag", shown=True),
    ignore=Field(FLAG, 0, "the ignore flag", shown=True),
    difficult=Field(FLAG, 0, "the difficult flag", shown=True),
    area=Field(pa.float64(), shown=True),
    score=Field(pa.float64(), math.nan, "scores", shown=True),
    text=Field(TEXT, "", "transcriptions", shown=True),
    track=Field(pa.int64(), None, "track ids", shown=True),
    kind=Field(pa.int8()),  # ShapeKind
    layer=Field(pa.int32()),  # where objects overlap, the higher layer is in front
    value=Field(pa.int16(), 0, "the values of instance maps"),
    shape=Field(JSON, b""),  # in the form of COCO's "segmentation"
    # The shape's bytes in the document, if no `shape`.
    span=Field(pa.list_(pa.int64(), 2), local=True),
    keypoints=Field(NUMBERS, None, "keypoints"),  # x, y, mark triples
    place=Field(TEXT, "", local=True),  # where it is in its file, such as a line number
    **_AS_WRITTEN,
)
OBJECT_FLAGS = "crowd", "ignore", "difficult"
# The files that describe a whole dataset.
DOCUMENTS = Schema(
    format=Field(TEXT, ""),
    header=Field(JSON, b"{}"),  # the file's keys other than images and annotations
    path=Field(TEXT, "", local=True),
    content=Field(JSON, b"", local=True),  # a copy of the file; if empty, it is read from `path`
    stamp=Field(TEXT, "", local=True),
    root=Field(TEXT, "", local=True),
)
FINDINGS = Schema(
    code=Field(TEXT, ""),
    image=Field(pa.int64(), NO_ROW),
    object=Field(pa.int64(), NO_ROW),
    message=Field(TEXT, ""),
)


def with_columns(table: pa.Table, **columns: Any) -> pa.Table:
    """The table with these columns replaced, each by an array, a sequence or one value for all."""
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


def id_columns(ids: pa.Array) -> dict[str, pa.Array]:
    """Split ids into the fields `id`, for whole numbers, and `text_id`, for all others."""
    if ids.type == pa.int64():
        return {"id": ids}
    ids = ids.cast(TEXT)
    # Far quicker than the regular expression.
    if not pc.any(pc.ascii_is_decimal(pc.ascii_ltrim(ids, "-"))).as_py():
        return {"id": pa.nulls(len(ids), pa.int64()), "text_id": ids.fill_null("")}
    whole = pc.match_substring_regex(ids, r"^(0|-?[1-9][0-9]{0,17})$")
    return {
        "id": pc.if_else(whole, ids, None).cast(pa.int64()),
        "text_id": pc.if_else(whole, None, ids).fill_null(""),
    }


def place_in(objects: pa.Table, row: int) -> str:
    """What identifies an object within its file: its line, id or position, or else ""."""
    place, *ids, position = (objects[n][row].as_py() for n in ("place", "id", "text_id", "record"))
    names = [place, *ids, "" if position == NO_ROW else f"number {position + 1}"]
    return next((str(name) for name in names if name not in ("", None)), "")


def valid_text(text: str) -> str:
    """Replace with `?` what UTF-8 cannot encode, such as a stray byte in a file name."""
    return text.encode(errors="replace").decode()


def _as_arrow(values: Any, kind: pa.DataType, length: int) -> pa.Array:
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values.cast(kind)
    if values is None:
        return pa.nulls(length, kind)
    if kind in (TEXT, JSON):
        return _as_arrow_text(values, kind, length)
    if kind == NUMBERS:
        return pa.array(values, kind)
    if pa.types.is_fixed_size_list(kind):
        flat = np.ravel(values) if np.ndim(values) else values
        items = _as_arrow(flat, kind.value_type, length * kind.list_size)
        return pa.FixedSizeListArray.from_arrays(items, type=kind)
    if isinstance(values, list) and None in values:
        return pa.array(values, kind)
    numbers = np.asarray(values, kind.to_pandas_dtype())
    if not numbers.ndim:  # zeros take no memory until they are written to
        numbers = np.full(length, numbers) if numbers else np.zeros(length, numbers.dtype)
    return pa.array(numbers)


def _as_arrow_text(values: Any, kind: pa.DataType, length: int) -> pa.Array:
    if not isinstance(values, str | bytes):
        try:
            return pa.array(values, kind)
        except UnicodeEncodeError:
            return pa.array(map(valid_text, values), kind)
    if values:
        return pa.repeat(_as_arrow_text([values], kind, 1)[0], length)
    offsets = pa.py_buffer(np.zeros(length + 1, np.int64))
    return pa.Array.from_buffers(kind, length, [None, offsets, pa.py_buffer(b"")])

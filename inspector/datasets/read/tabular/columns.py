"""The columns of a user's table, as Arrow arrays, and what their names mean."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from inspector.datasets.errors import RecordError
from inspector.datasets.read.fastjson import to_json
from inspector.datasets.schema import valid_text
from inspector.structures.arrays import Bools, Floats

Columns: TypeAlias = dict[str, pa.Array]  # by their names as written

DEFAULT_CLASS = "object"
# Names of the class's column, as `plain_name` spells them. An earlier group is the likelier.
CLASS_NAMES = (
    {"classname", "labelname", "categoryname", "classnames", "labelnames", "categorynames"},
    {"class", "label", "category", "classes", "labels", "categories", "cls"},
    {"name", "object", "objects", "objectname", "objectclass", "annotationtag", "tag", "species"},
    {"classid", "labelid", "categoryid", "classids", "labelids", "categoryids", "classindex"},
    {"type", "objecttype"},
)
ANY_CLASS_NAME = sorted(set().union(*CLASS_NAMES))
NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"

_BLANKS = pa.array(["", "nan", "na", "n/a", "null", "none", "-", "[]", "no_box"])
_JSON_VALUE = r"^(?:-?(?:0|[1-9]\d{0,14})(?:\.\d+)?|true|false)$"
_NOT_A_LETTER = re.compile(r"[\W_]+")


def plain_name(name: str) -> str:
    """Reduce a column's name to lower-case letters and digits: "X Min" and "x_min" give "xmin"."""
    return _NOT_A_LETTER.sub("", name.lower())


def named(columns: Iterable[str], wanted: Collection[str]) -> list[str]:
    """The columns that have one of these plain names, in the order of `wanted`."""
    plain = [(plain_name(name), name) for name in columns]
    return [name for word in wanted for spelling, name in plain if spelling == word]


def take_named(columns: Columns, wanted: Sequence[str]) -> pa.Array | None:
    """Remove and return the first column that has one of these plain names, if there is one."""
    return next((columns.pop(name) for name in named(columns, wanted)), None)


def as_text(values: pa.Array) -> pa.Array:
    """Each cell as text, with "" for a null and JSON for a list or a record."""
    if not pa.types.is_nested(values.type):
        with suppress(pa.ArrowException):
            return values.cast(pa.string()).fill_null("")
    cells = values.to_pylist()
    return pa.array(["" if cell is None else to_json(cell).decode() for cell in cells], pa.string())


def as_numbers(values: pa.Array) -> Floats:
    """(N,) the cells as floats, with NaN where a cell is blank or holds no number."""
    try:
        numbers = values.cast(pa.float64(), safe=False)
    except pa.ArrowException:
        text = as_text(values)
        is_number = pc.match_substring_regex(text, f"^{NUMBER}$")
        numbers = pc.if_else(is_number, text, None).cast(pa.float64())
    return np.asarray(numbers.to_numpy(zero_copy_only=False), np.float64)


def are_blank(values: pa.Array) -> Bools:
    """(N,) which cells are empty, or say so with a word such as "NaN" or "null"."""
    blank = pc.is_in(pc.utf8_lower(as_text(values)), _BLANKS)
    return np.asarray(blank.to_numpy(zero_copy_only=False), bool)


def has_match(cells: pa.Array, pattern: str) -> bool:
    """Whether a regular expression is found in any cell of text."""
    return bool(pc.any(pc.match_substring_regex(cells, pattern)).as_py())


def as_json_objects(columns: Columns, wrapper: str = "%s") -> pa.Array:
    """Write each row's cells as a JSON object inside `wrapper`, or "" if all are empty.

    Text that spells a number or a boolean is written as one.
    """
    members = []
    for name, values in columns.items():
        encoded = as_text(values).dictionary_encode()
        cells = encoded.dictionary
        if not pa.types.is_nested(values.type):
            is_text = pc.invert(pc.match_substring_regex(cells, _JSON_VALUE))
            quoted = [to_json(cell).decode() for cell in cells.filter(is_text).to_pylist()]
            cells = pc.replace_with_mask(cells, is_text, pa.array(quoted, pa.string()))
        member = pc.binary_join_element_wise(f",{to_json(name).decode()}:", cells, "")
        member = pc.if_else(pc.equal(encoded.dictionary, ""), "", member)
        members.append(member.cast(pa.large_string()).take(encoded.indices))
    start, end = (pa.scalar(part, pa.large_string()) for part in (wrapper % "{%}").split("%"))
    nothing = pa.scalar("", pa.large_string())
    body = pc.utf8_ltrim(pc.binary_join_element_wise(*members, nothing), ",")
    return pc.if_else(
        pc.equal(body, ""), nothing, pc.binary_join_element_wise(start, body, end, nothing)
    )


def objects_in(cell: Any) -> list[Mapping[str, Any]]:
    """One record per object, from a cell that holds a list of records or boxes, or a record of
    lists.
    """
    if isinstance(cell, Mapping):
        lists = {key: value for key, value in cell.items() if isinstance(value, list)}
        is_one_box = len(lists) == 1 and _is_box(*lists.values())
        if not lists or is_one_box:
            return [cell] if any(value is not None for value in cell.values()) else []
        if len(set(map(len, lists.values()))) > 1:
            lengths = ", ".join(f"{len(value):,} in {key}" for key, value in lists.items())
            raise RecordError(f"its lists differ in length: {lengths:.200}")
        rows = zip(*lists.values(), strict=True)
        return [{**cell, **dict(zip(lists, row, strict=True))} for row in rows]
    items = [] if cell is None else cell if isinstance(cell, list) and not _is_box(cell) else [cell]
    return [item if isinstance(item, Mapping) else {"bbox": item} for item in items]


def columns_of(records: Sequence[Mapping[str, Any]]) -> Columns:
    """Turn records into one column per key. A column of mixed types becomes text."""
    columns = {}
    for key in dict.fromkeys(chain.from_iterable(records)):
        cells = [record.get(key) for record in records]
        try:
            values = pa.array(cells)
        except (pa.ArrowException, OverflowError, UnicodeError, TypeError, RecursionError):
            values = pa.array(map(_cell_text, cells), pa.string())
        columns[valid_text(str(key))] = values
    return columns


def _is_box(value: list[Any]) -> bool:
    return len(value) == 4 and all(isinstance(item, int | float) for item in value)


def _cell_text(cell: Any) -> str | None:
    if isinstance(cell, str):
        return valid_text(cell)
    return None if cell is None else to_json(cell).decode()

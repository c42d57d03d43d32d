"""Matching COCO's ids, which may be numbers, text or a mix of both."""

from __future__ import annotations

import struct
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from inspector.datasets.read.fastjson import as_array
from inspector.datasets.schema import NO_ROW, valid_text
from inspector.structures.arrays import Ints

Id: TypeAlias = int | float | str | None


def id_text(value: Id) -> str | None:
    """One spelling for 7, 7.0 and "7"."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return None if value is None else valid_text(str(value))


def id_column(values: list[Id]) -> pa.Array:
    """Whole numbers as they are, since they match faster, and anything else as text."""
    try:
        return pa.array(as_array("q", values))
    except struct.error:
        return pa.array(map(id_text, values), pa.large_string())


def join_ids(arrays: list[pa.Array]) -> pa.Array:
    return pa.concat_arrays(_alike(arrays))


def positions_in(ids: pa.Array, known: pa.Array) -> Ints:
    """Where each id first stands in `known`, or `NO_ROW`."""
    ids, known = _alike([ids, known])
    found = pc.index_in(ids, known, skip_nulls=True).fill_null(NO_ROW)
    return np.asarray(found.to_numpy(), np.int64)


def repeated_rows(ids: pa.Array) -> list[int]:
    """The rows whose id stands in an earlier row too."""
    if ids.type == pa.int64() and not ids.null_count and np.diff(np.sort(ids.to_numpy())).all():
        return []  # the usual case, which sorting shows ten times faster than hashing
    first = positions_in(ids, ids)
    return np.flatnonzero((first != NO_ROW) & (first != np.arange(len(ids)))).tolist()


def _alike(arrays: list[pa.Array]) -> list[pa.Array]:
    """Id columns of one type: whole numbers if all are, or else text."""
    whole = all(array.type == pa.int64() or array.null_count == len(array) for array in arrays)
    kind = pa.int64() if whole else pa.large_string()
    return [array if array.type == kind else array.cast(kind) for array in arrays]

"""A dataset's tables as the DataFrames that users see."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from inspector.datasets.documents import other_keys
from inspector.datasets.schema import FLAG, IMAGES, OBJECTS, TEXT, Schema, column
from inspector.datasets.tables import Tables
from inspector.structures.polygons import ShapeKind

BOX_COLUMNS = ["x1", "y1", "x2", "y2"]
KIND_NAMES = [kind.name.lower() for kind in ShapeKind]


def image_frame(tables: Tables) -> pd.DataFrame:
    images = tables.images
    width, height = column(images, "size").T
    first = {"path": images["path"].to_pandas(), "width": width, "height": height}
    return pd.DataFrame(first | _shown(IMAGES, images) | {"id": _ids(images)}, copy=False)


def object_frame(tables: Tables) -> pd.DataFrame:
    objects, names = tables.objects, pd.Index(tables.class_names, dtype=str)
    columns = {
        "image": column(objects, "image"),
        "label": pd.Categorical.from_codes(column(objects, "class"), names),
        **dict(zip(BOX_COLUMNS, column(objects, "box").T, strict=True)),
    }
    for name, values in _shown(OBJECTS, objects).items():
        columns[name] = values
        if name == "text":
            columns["id"] = _ids(objects)
            columns["kind"] = pd.Categorical.from_codes(
                column(objects, "kind"), pd.Index(KIND_NAMES)
            )
    return pd.DataFrame(columns, copy=False)


def attribute_frame(records: Iterable[dict[str, Any]], count: int) -> pd.DataFrame:
    """A column for each attribute in the objects' records.

    A list or a dict counts as an attribute only if it stands under the record's "attributes".
    """
    columns: dict[str, list[Any]] = {}
    for row, record in enumerate(records):
        for name, value in other_keys(record).items():
            if name not in record or not isinstance(value, list | dict):
                if name not in columns:
                    columns[name] = [None] * count
                columns[name][row] = value
    series = {name: _typed(values) for name, values in columns.items()}
    return pd.DataFrame(series, pd.RangeIndex(count))


def _typed(values: list[Any]) -> pd.Series[Any]:
    """Make a series of a nullable type, so that a missing value does not turn 3 into 3.0."""
    kinds = set(map(type, values)) - {type(None)}
    dtypes = {bool: "boolean", int: "Int64", float: "Float64", str: "str"}
    try:
        (kind,) = {float} if kinds == {int, float} else kinds
        return pd.Series(values, dtype=dtypes[kind])
    except (KeyError, OverflowError, TypeError, ValueError):
        return pd.Series(values, dtype=object)


def _shown(schema: Schema, table: pa.Table) -> dict[str, Any]:
    """The DataFrame columns of the fields that the schema marks as `shown`."""
    columns: dict[str, Any] = {}
    for name, field in schema.items():
        if field.shown and (field.default is None or field.type == TEXT):
            columns[name] = _series(table[name])
        elif field.shown:
            values = column(table, name)
            columns[name] = values.view(bool) if field.type == FLAG else values
    return columns


def _ids(table: pa.Table) -> pd.Series[Any]:
    """The ids as whole numbers, or all as text if any of them is text."""
    ids, texts = table["id"], table["text_id"]
    if ids.null_count and pc.any(is_text := pc.not_equal(texts, "")).as_py():
        ids = pc.if_else(is_text, texts, ids.cast(TEXT))
    return _series(ids)


def _series(values: pa.ChunkedArray) -> pd.Series[Any]:
    whole = {pa.int64(): pd.Int64Dtype()}.get if values.type == pa.int64() else None
    series: pd.Series[Any] = values.to_pandas(types_mapper=whole)
    return series

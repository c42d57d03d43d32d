"""Saves tables as CSV and Parquet."""

from __future__ import annotations

import csv
import os
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from typing import BinaryIO, Literal

import pandas as pd
import pyarrow.parquet as pq

from inspector.common.errors import InspectorError
from inspector.common.writing import replacing
from inspector.datasets import Dataset

TableFormat = Literal["csv", "parquet"]

_FORMULA = r"^(\s*[=+\-@＝＋－＠]|[\t\r\n])"  # noqa: RUF001


def named(table: pd.DataFrame, data: Dataset) -> pd.DataFrame:
    """Add each object's image `path` and its `label` to a table that has an `object` column."""
    rows = table["object"].to_numpy()
    paths = pd.Categorical(data.images["path"]).take(data.image_of[rows])
    return table.assign(path=paths, label=data.objects["label"].array.take(rows))


def format_of(path: str | os.PathLike[str]) -> TableFormat:
    suffix = Path(path).suffix.lower()
    if suffix not in (".csv", ".parquet"):
        raise InspectorError(f"{path}: a table's name must end in .csv or .parquet")
    return "csv" if suffix == ".csv" else "parquet"


def save_table(table: pd.DataFrame, path: str | os.PathLike[str]) -> None:
    """Save a table as CSV or Parquet, as the file's suffix says.

    In CSV, text that a spreadsheet would run as a formula gets an apostrophe in front.
    """
    format = format_of(path)
    with replacing(path) as file:
        _write(table, file, format)


def is_saved_coverage(path: Path) -> bool:
    """Whether a file holds a table of appearances, as `save_table` writes it."""
    with suppress(OSError, ValueError):
        if format_of(path) == "parquet":
            columns = pq.read_schema(path).names
        else:
            columns = pd.read_csv(path, nrows=0).columns
        return {"object", "encoder", "fate", "recipe"} <= set(columns)
    return False


def table_bytes(table: pd.DataFrame, format: TableFormat) -> bytes:
    """The bytes that `save_table` would write, for a download."""
    _write(table, file := BytesIO(), format)
    return file.getvalue()


def _write(table: pd.DataFrame, file: BinaryIO, format: TableFormat) -> None:
    table = table.reset_index(drop=table.index.name is None)
    if format == "parquet":
        table.to_parquet(file, index=False)
        return
    texts = table.select_dtypes(["object", "string", "category"])
    table = table.assign(**{str(name): _inert(column) for name, column in texts.items()})
    # Excel needs the byte order mark to read UTF-8.
    table.to_csv(
        file,
        index=False,
        header=_inert(pd.Series(table.columns)).tolist(),
        encoding="utf-8-sig",
        quoting=csv.QUOTE_NONNUMERIC,
    )


def _inert(texts: pd.Series[str]) -> pd.Series[str]:
    return texts.astype("string").str.replace(_FORMULA, r"'\1", regex=True)

"""What the coverage commands share: their options, and printing tables as text or as JSON."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Annotated, Any

import pandas as pd
import typer
from rich.cells import cell_len

from inspector.analysis.coverage import MAX_EPOCHS
from inspector.cli.options import console, plain
from inspector.core.errors import InspectorError

EpochsOption = Annotated[
    int, typer.Option(min=1, max=MAX_EPOCHS, help="Epochs to scan, each with its own draws.")
]
SchedulerOption = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler.")
]


def print_table(table: pd.DataFrame) -> None:
    """A table of text whose first column names the rows. No cell is cut to fit the terminal."""
    rows = [[plain(cell) for cell in row] for row in (table.columns, *table.to_numpy())]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    console.print()
    for number, row in enumerate(rows):
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        cells = [row[0] + gaps[0], *map(str.__add__, gaps[1:], row[1:])]
        console.print("  ".join(cells), style=None if number else "bold")


def records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """The rows in JSON's types, with null for NaN."""
    rows: list[dict[str, Any]] = json.loads(table.to_json(orient="records", double_precision=15))
    return rows


def require_writable(path: Path | None) -> None:
    """Refuse now, rather than after the long work, a path that cannot be written."""
    if path and path.is_dir():
        raise InspectorError(f"{path}: this is a folder; name a file")
    if path and not path.parent.is_dir():
        raise InspectorError(f"{path}: there is no folder {path.parent}")
    if path and not os.access(path if path.exists() else path.parent, os.W_OK):
        raise InspectorError(f"{path}: it cannot be written")

"""Prints tables as text or JSON, and holds the options and checks of the measuring commands."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Container, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import pandas as pd
import typer
from pandas.api.types import is_numeric_dtype
from rich.cells import cell_len

from inspector.cli.terminal import console, plain
from inspector.common.errors import InspectorError
from inspector.common.yamltext import MAX_BYTES, parse_yaml
from inspector.datasets import Dataset
from inspector.datasets.files import EDITS_SUFFIX
from inspector.datasets.identity import was_read_from
from inspector.pipeline import Recipe
from inspector.pipeline.recipe.recipe import MAX_EPOCHS
from inspector.recipe_coverage.wording import NO_VALUE

EpochsOption = Annotated[
    int | None,
    typer.Option(min=1, max=MAX_EPOCHS, help="The number of epochs. By default, the recipe's."),
]
ModelOption = Annotated[
    Path | None,
    typer.Option("--model", metavar="FILE", help="A YOLOv8 or YOLO11 model, exported to ONNX."),
]
SchedulerOption = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler.")
]


def print_headline(lines: Iterable[str], scope: str) -> None:
    """Print the first line in bold, then the others, and then `scope`, which says what counted."""
    for number, line in enumerate(lines):
        console.print(plain(line), style=None if number else "bold")
    console.print(plain(scope), style="dim")


def print_table(table: pd.DataFrame, left: Container[int] = (0,)) -> None:
    """Print a table of text, aligned right except in the `left` columns. No cell is cut to fit."""
    rows = [[plain(cell) for cell in row] for row in (table.columns, *table.to_numpy())]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    console.print()
    for number, row in enumerate(rows):
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        cells = [cell + gaps[at] if at in left else gaps[at] + cell for at, cell in enumerate(row)]
        console.print("  ".join(cells).rstrip(), style=None if number else "bold")


def print_values(table: pd.DataFrame) -> None:
    """Print a table of numbers and text, without its empty columns."""
    table = table.loc[:, (table.notna() & (table != "")).any()]
    if not table.empty:
        texts = [at for at, dtype in enumerate(table.dtypes) if not is_numeric_dtype(dtype)]
        print_table(table.astype(object).map(_written), left=texts)


def _written(value: Any) -> str:
    if pd.isna(value):
        return NO_VALUE
    if not isinstance(value, float):
        return str(value)
    return f"{value:.0f}" if 1e3 <= abs(value) < 1e10 else f"{value:.4g}"


def records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """Convert a table's rows to JSON's types, with None for NaN."""
    rows: list[dict[str, Any]] = json.loads(table.to_json(orient="records", double_precision=15))
    return rows


def require_writable(
    path: Path | None,
    data: Dataset,
    *inputs: str,
    is_ours: Callable[[Path], bool] = lambda path: False,
) -> None:
    """Refuse now, rather than after the long work, a path that cannot or must not be written.

    Args:
        inputs: The names or paths of recipes and other files that the command reads.
        is_ours: Whether a file is of the kind that the command writes. No other is replaced.
    """
    if path and path.name.lower().endswith(EDITS_SUFFIX):
        raise InspectorError(f"{path}: this is the name of a file of edits; name another")
    if path and path.is_file():
        if was_read_from(data, path):
            raise InspectorError(f"{path}: this is a file of the dataset; name another")
        if any(Path(name).is_file() and path.samefile(name) for name in inputs):
            raise InspectorError(f"{path}: this command reads that file; name another")
        if path.stat().st_size and not is_ours(path):
            raise InspectorError(
                f"{path}: this file exists, and is not an earlier output of this kind; name another"
            )
    if path and path.is_dir():
        raise InspectorError(f"{path}: this is a folder; name a file")
    if path and not path.parent.is_dir():
        raise InspectorError(f"{path}: there is no folder {path.parent}")
    if path and not os.access(path if path.exists() else path.parent, os.W_OK):
        raise InspectorError(f"{path}: it cannot be written")


def is_recipe(path: Path) -> bool:
    """Whether a file is a recipe, and not a run's arguments or some other YAML."""
    with suppress(InspectorError, ValueError), path.open("rb") as file:
        Recipe(document := parse_yaml(file.read(MAX_BYTES + 1)))
        return bool(document)
    return False

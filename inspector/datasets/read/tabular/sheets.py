"""Reads CSV as people and spreadsheets save it: any separator, title rows and decimal commas."""

from __future__ import annotations

import csv
import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from inspector.common.errors import DatasetError
from inspector.datasets.read.reading import Reading, quoted
from inspector.datasets.read.tabular.columns import Columns
from inspector.structures.arrays import Ints

SEPARATORS = ",;\t|"

_MAX_TITLE_ROWS = 30
_GROUPED = r"^-?[1-9]\d{{0,2}}(?:{0}\d{{3}})+(?:{1}\d+)?$"  # with marks for thousands and decimals


class Layout(NamedTuple):
    """How a table is laid out."""

    separator: str
    names: list[str]  # of its columns
    skipped: int  # rows before the first one of data


def first_rows(head: str, separator: str) -> list[list[str]]:
    """The trimmed cells of the rows among which a header may be, blank rows included."""
    rows = []
    with suppress(csv.Error):
        for row in islice(_rows(head, separator), _MAX_TITLE_ROWS):
            rows.append([cell.strip() for cell in row])
    return rows


def find_header(head: str, separators: str, fits: Callable[[list[str]], bool]) -> Layout | None:
    """Find the first row that `fits` as a header, trying each separator in turn."""
    for separator in separators:
        for number, row in enumerate(first_rows(head, separator), 1):
            if len(row) > 1 and fits(row):
                return Layout(separator, row, number)
    return None


def read_sheet(reading: Reading, file: Path, layout: Layout) -> tuple[Columns, Ints]:
    """Return a table's named columns as trimmed text, and each row's number as in a spreadsheet."""
    text = reading.files.text(file).replace("\ufeff", "").removesuffix("\x1a")
    try:
        table, numbers = _parse(text, layout)
    except (pa.ArrowException, csv.Error) as error:
        raise DatasetError(f"{file} is not a table: {error!s:.200}") from error
    del text
    width = len(layout.names)
    if (is_long := pc.not_equal(table[width], "")).num_chunks and pc.any(is_long).as_py():
        for number in numbers[is_long.to_numpy()].tolist():
            cause = f"it has more cells than the {width} columns, so it is left out"
            reading.report("bad-record", f"{reading.where(file, number)}: {cause}")
        table, numbers = table.filter(pc.invert(is_long)), numbers[~is_long.to_numpy()]
    columns: Columns = {}
    for name, cells in zip(layout.names, table.columns, strict=False):
        trimmed = pc.utf8_trim_whitespace(cells.combine_chunks())
        if name in columns and not columns[name].equals(trimmed):
            raise DatasetError(f"{file} has two columns named {quoted(name)}; rename one")
        if name and not name.startswith("Unnamed: "):  # pandas' name for its index column
            columns[name] = trimmed
    return columns, numbers


def class_tables(reading: Reading, folders: Iterable[Path]) -> Iterator[list[tuple[str, str]]]:
    """Yield the rows of each two-column CSV file in these folders that has "class" in its name."""
    for folder in folders:
        for name in reading.files.names(folder, (".csv",)):
            head = reading.files.head(folder / name) if "class" in name.lower() else ""
            for separator in SEPARATORS:
                if {len(row) for row in first_rows(head, separator) if any(row)} == {2}:
                    columns, _ = read_sheet(
                        reading, folder / name, Layout(separator, ["a", "b"], 0)
                    )
                    pairs = zip(columns["a"].to_pylist(), columns["b"].to_pylist(), strict=True)
                    yield list(filter(all, pairs))


def with_decimal_points(columns: Columns, deciding: Sequence[str]) -> Columns:
    """Rewrite numbers with decimal points and no thousands marks.

    The columns named in `deciding` show which convention the table uses.
    """

    def first(pattern: str, but: str = "$^") -> str | None:
        for cells in (columns[name] for name in deciding):
            fits = pc.match_substring_regex(cells, pattern)
            if len(found := cells.filter(pc.and_not(fits, pc.match_substring_regex(cells, but)))):
                return str(found[0].as_py())
        return None

    if not any(_has_marks(columns[name]) for name in deciding):
        return columns
    spaced = _GROUPED.format(r"[\s\x{a0}\x{202f}']", "[.,]")
    columns = _replaced(columns, spaced, r"[^-\d.,]", "")
    with_commas, with_points = _GROUPED.format(",", r"\."), _GROUPED.format(r"\.", ",")
    if first(r"^-?[\d.]*,\d+$", but=with_commas):
        columns = _replaced(columns, with_points, r"\.", "")
        return _replaced(columns, r"^-?\d*,\d+(?:[eE][-+]?\d+)?$", ",", ".")
    if (doubtful := first(with_commas)) and not first(r"^-?[\d,]*\.\d+$", but=with_points):
        raise DatasetError(
            f"{quoted(doubtful)} may have a decimal comma or a mark for thousands;"
            " save its numbers with decimal points and no other marks"
        )
    return _replaced(columns, with_commas, ",", "")


def _has_marks(cells: pa.Array) -> bool:
    """Whether any cell may hold a comma or a space. It scans the raw bytes, which is fast."""
    content = np.frombuffer(cells.buffers()[2] or b"", np.uint8)
    return bool(((content <= ord(",")) | (content > 127)).any())


def _replaced(columns: Columns, whole: str, part: str, replacement: str) -> Columns:
    """Replace `part` in the cells that match `whole`."""
    return {
        name: pc.if_else(
            pc.match_substring_regex(cells, whole),
            pc.replace_substring_regex(cells, part, replacement),
            cells,
        )
        for name, cells in columns.items()
    }


def _rows(text: str, separator: str) -> Iterator[list[str]]:
    return csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)


def _parse(text: str, layout: Layout) -> tuple[pa.Table, Ints]:
    """Parse the rows of data. Returns them and their row numbers.

    One extra column holds whatever lies beyond the last named one. Arrow parses a regular table.
    Python's slower parser takes over for short rows, and for spaces before quotes.
    """
    width = len(layout.names)
    names = [str(number) for number in range(width + 1)]
    with suppress(pa.ArrowInvalid):
        if f'{layout.separator} "' not in text:
            table = pyarrow.csv.read_csv(
                pa.py_buffer(text.encode()),
                pyarrow.csv.ReadOptions(
                    use_threads=False, column_names=names[:-1], skip_rows_after_names=layout.skipped
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=layout.separator, newlines_in_values=True, ignore_empty_lines=False
                ),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
            )
            table = table.append_column(names[-1], pa.repeat("", len(table)))
            return table, np.arange(len(table)) + layout.skipped + 1
    batches, rows = [], islice(_rows(text, layout.separator), layout.skipped, None)
    schema = pa.schema(dict.fromkeys(names, pa.string()))
    while batch := list(islice(rows, 10_000)):
        padded = (
            [*row[:width], *[""] * (width - len(row)), "".join(row[width:]).strip()]
            for row in batch
        )
        batches.append(pa.record_batch(list(zip(*padded, strict=True)), schema))
    table = pa.Table.from_batches(batches, schema)
    return table, np.arange(len(table)) + layout.skipped + 1

"""Total-Text: polygons in the original `x: [[…]], y: [[…]]` syntax, or as `x1,y1,…,word`."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from inspector.datasets.errors import RecordError
from inspector.datasets.read.lines import (
    add_text,
    count_numbers,
    first_lines,
    may_have_ids,
    separator_of,
    split_outline,
)
from inspector.datasets.read.pairing import paired_images
from inspector.datasets.read.reading import Reading, numbers
from inspector.datasets.tables import Tables

_START = re.compile(r"x\s*:\s*\[")
_AXES = re.compile(r"x\s*:\s*\[++([^\]]*+)\]++\s*,?\s*y\s*:\s*\[++([^\]]*+)\]")
_WORD = re.compile(r"""transcriptions\s*:\s*\[\s*u?(['"])(.*)\1\s*\]""")
_ORIENTATION = re.compile(r"""ornt\s*:\s*\[\s*u?['"](.)['"]""")
_AMOUNT = re.compile(r"\d{1,3}(?:(?:,\d{3})+(?:\.\d+)?|,\d\d)")
_DBNET_NAME = re.compile(r"img\d+\.\w+\.txt", re.IGNORECASE)


def recognises(path: Path, head: str) -> bool:
    """Claim files with outlines of more than four points. Quadrilaterals alone could be ICDAR's."""
    lines = first_lines(head)
    counts = [count_numbers(line.split(separator_of(line))) for line in lines]
    fewest = 6 if _DBNET_NAME.fullmatch(path.name) else 12 if path.name.startswith("gt_") else 10
    return any(map(_START.match, lines)) or (
        max(counts, default=0) >= fewest and not may_have_ids(head)
    )


def read(reading: Reading, labels: list[Path]) -> Tables:
    for image, file in paired_images(reading, labels):
        records = list(_records(reading.lines(file, image)))
        has_words = any(re.search(r"[^\d\s,;.+-]", line) for _, line in records)
        for number, line in records:
            with reading.record(file, number, image):
                ring, text = _original(line) if _START.match(line) else _plain(line, has_words)
                turn = match[1] if (match := _ORIENTATION.search(line)) else None
                add_text(reading, image, ring, text, number, unreadable=text == "#", ornt=turn)
    return reading.tables()


def _records(lines: list[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    """Yield each record with its line number.

    The original files wrap long records over several lines.
    """
    number, pieces = 0, list[str]()
    for line_number, line in lines:
        if pieces and (
            _START.match(line) or not _START.match(pieces[0]) or _WORD.search(pieces[-1][-999:])
        ):
            yield number, " ".join(pieces)
            pieces = []
        number = number if pieces else line_number
        pieces.append(line)
    if pieces:
        yield number, " ".join(pieces)


def _plain(line: str, has_words: bool) -> tuple[list[float], str]:
    separator = separator_of(line)
    fields = line.split(separator)
    if separator == "," and (start := _start_of_amount(line.rstrip(",").split(","), has_words)):
        return numbers(fields[:start]), ",".join(fields[start:]).rstrip(",").strip()
    ring, text = split_outline(fields, separator)
    # A spreadsheet pads each line to the longest outline, by two fields a point.
    padding = len(text) - len(text.rstrip(separator))
    return ring, text[: len(text) - padding // 2 * 2]


def _start_of_amount(fields: list[str], has_words: bool) -> int | None:
    """Find the field at which a text such as "1,000" begins, which would pass for one more
    vertex.
    """
    start = len(fields) // 2 * 2 - 2
    if start < 6 or count_numbers(fields) < len(fields):
        return None
    if not _AMOUNT.fullmatch(",".join(fields[start:]).strip()):
        return None
    ring, vertex = np.reshape(numbers(fields[:start]), (-1, 2)), numbers(fields[start : start + 2])
    is_far = np.abs(vertex - ring.mean(axis=0)).max() > 2 * np.ptp(ring, axis=0).max()
    is_padded = re.match(r"0\d", fields[start + 1]) and not re.match(r"0\d", fields[0])
    lacks_word = has_words and len(fields) % 2 == 0
    return start if is_padded or lacks_word or is_far else None


def _original(record: str) -> tuple[list[float], str]:
    if not (axes := _AXES.match(record)):
        raise RecordError("it is not x: [[…]], y: [[…]]")
    xs, ys = (numbers(axis.replace(",", " ").split()) for axis in axes.groups())
    if len(xs) != len(ys):
        raise RecordError(f"it has {len(xs)} x and {len(ys)} y values", "bad-polygon")
    word = _WORD.search(record[axes.end() :][:2000])
    ring = [value for point in zip(xs, ys, strict=True) for value in point]
    return ring, word[2].replace("\\'", "'") if word else "#"

"""ICDAR Robust Reading: each line has four corners and a text, or (in 2013) a box and a quoted
text.
"""

from __future__ import annotations

import re
from pathlib import Path

from inspector.datasets.errors import RecordError
from inspector.datasets.read.lines import add_text, count_numbers, may_have_ids, mostly
from inspector.datasets.read.pairing import labelled_lines
from inspector.datasets.read.reading import Reading, numbers
from inspector.datasets.tables import Tables

_MARK = re.compile("[,;]")
_SEPARATOR = re.compile(r"\s*+[,;]\s*+|\s++")
_THOUSANDS = re.compile(r"(?<=\d)[^\S\t](?=\d{3}(?!\d))")  # as in 1 013
_BOX_AND_QUOTE = re.compile(r"((?:-?[\d.]++[,;\s]++){4})\"(.*)\"")
# The multi-lingual sets write one of these before the transcription.
SCRIPT = re.compile(r"^(?:Arabic|Latin|Chinese|Japanese|Korean|Bangla|Hindi|Symbols|Mixed|None),")


def recognises(path: Path, head: str) -> bool:
    separator = _SEPARATOR if path.name.lower().startswith("gt_") else _MARK
    return not may_have_ids(head) and mostly(
        head,
        lambda line: count_numbers(separator.split(line, 8)) >= 8 or _BOX_AND_QUOTE.fullmatch(line),
    )


def read(reading: Reading, labels: list[Path]) -> Tables:
    for image, file, number, line in labelled_lines(reading, labels):
        with reading.record(file, number, image):
            script = None
            if match := _BOX_AND_QUOTE.fullmatch(line):
                x1, y1, x2, y2 = numbers(_MARK.sub(" ", match[1]).split())
                ring, text = [x1, y1, x2, y1, x2, y2, x1, y2], match[2].replace('\\"', '"')
            elif len(fields := _fields(line)) >= 8:
                ring, text = numbers(fields[:8]), "".join(fields[8:]).strip()
                if match := SCRIPT.match(text):
                    script, text = match[0][:-1], text[match.end() :]
            else:
                raise RecordError(f"it has {len(fields)} fields, and four corners need 8")
            add_text(reading, image, ring, text, number, script=script)
    return reading.tables()


def _fields(line: str) -> list[str]:
    """Split a line into eight coordinates and the text.

    If commas or semicolons separate the coordinates, a space inside one marks thousands.
    """
    fields = _MARK.split(line, 8)
    if len(fields) >= 8 and any(
        len(field.split()) > 1 for field in fields[: min(len(fields) - 1, 8)]
    ):
        corners = [_THOUSANDS.sub("", field.strip()) for field in fields[:8]]
        if count_numbers(corners) == 8:
            return corners + fields[8:]
        if count_numbers(_SEPARATOR.split(line, 9)[:9]) == 9:
            raise RecordError("a coordinate has a space in it, so the line has more than 8")
    return _SEPARATOR.split(line, 8)

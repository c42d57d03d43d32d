"""DOTA: four corners, a class name and a difficulty on each line, after two header lines."""

from __future__ import annotations

import re
from pathlib import Path

from inspector.datasets.builder import RecordError
from inspector.datasets.lines import count_numbers, first_lines, mostly
from inspector.datasets.pairing import labelled_lines
from inspector.datasets.reading import Reading, is_number, numbers
from inspector.datasets.tables import Tables

_HEADER = re.compile(r"""['"]?(?:imagesource|gsd|acquisition dates?)['"]?\s*:""", re.IGNORECASE)


def recognises(path: Path, head: str) -> bool:
    is_icdar = path.name.lower().startswith("gt_")
    return any(map(_HEADER.match, first_lines(head))) or (not is_icdar and mostly(head, _is_row))


def read(reading: Reading, labels: list[Path]) -> Tables:
    for image, file, number, line in labelled_lines(reading, labels):
        if _HEADER.match(line):
            continue
        with reading.record(file, number, image):
            fields = line.replace(",", " ").split()
            if len(fields) < 9:
                raise RecordError(f"it has {len(fields)} fields, and corners and a class need 9")
            # The tiling tool writes 2 for an object that a tile cuts.
            difficult = len(fields) > 9 and is_number(fields[-1]) and float(fields.pop()) > 0
            if (count := count_numbers(fields)) > 9:
                raise RecordError(f"it starts with {count} numbers, and four corners are 8")
            ring, label = numbers(fields[:8]), " ".join(fields[8:])
            reading.add_object(image, label, rings=[ring], difficult=difficult, place=number)
    tables = reading.tables()
    return tables.with_classes(sorted(tables.class_names))


def _is_row(line: str) -> bool:
    fields = line.split()
    count = count_numbers(fields)
    return count == 8 < len(fields) or (count == len(fields) == 10 and fields[9] in "012")

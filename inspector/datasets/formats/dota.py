"""DOTA: four corners, a class name and a difficulty on each line, after two header lines."""

from __future__ import annotations

import re
from functools import partial
from pathlib import Path

from inspector.datasets.errors import RecordError
from inspector.datasets.formats.icdar import SCRIPT
from inspector.datasets.formats.yolo.layout import YoloConfig
from inspector.datasets.read.lines import cells_of, count_numbers, first_lines, mostly, separator_of
from inspector.datasets.read.pairing import paired_images
from inspector.datasets.read.reading import Reading, is_number, numbers
from inspector.datasets.tables import Tables
from inspector.structures.polygons import ShapeKind

_HEADER = re.compile(r"""['"]?(?:imagesource|gsd|acquisition dates?)['"]?\s*:""", re.IGNORECASE)


def recognises(path: Path, head: str) -> bool:
    is_icdar = path.name.lower().startswith("gt_")
    fits = partial(_is_row, in_place=path.parent.name.lower().startswith("labeltxt"))
    return any(map(_HEADER.match, first_lines(head))) or (not is_icdar and mostly(head, fits))


def read(reading: Reading, labels: list[Path]) -> Tables:
    if config := YoloConfig.nearby(reading, [reading.top, *reading.enclosing_folders()]):
        reading.list_classes(name for _, name in sorted(config.names().items()))
    for image, file in paired_images(reading, labels):
        header = {}
        for number, line in reading.lines(file, image):
            if _HEADER.match(line):
                key, _, value = line.partition(":")
                header[key.strip("'\" ")] = value.strip()
                continue
            with reading.record(file, number, image):
                _add_object(reading, image, cells_of(line), number)
        reading.describe_image(header)
    return reading.tables()


def _add_object(reading: Reading, image: int, fields: list[str], line: int) -> None:
    if len(fields) < 9:
        raise RecordError(f"it has {len(fields)} fields, and corners and a class need 9")
    level = float(fields.pop()) if len(fields) > 9 and is_number(fields[-1]) else 0
    if (count := count_numbers(fields)) > 9:
        raise RecordError(f"it starts with {count} numbers, and four corners are 8")
    ring, label = numbers(fields[:8]), " ".join(fields[8:])
    attributes = {"difficulty": level} if level > 1 else {}  # 2 is an object that a tile cuts
    reading.add_object(
        image,
        label,
        rings=[ring],
        kind=ShapeKind.ROTATED,
        difficult=level > 0,
        place=line,
        attributes=attributes,
    )


def _is_row(line: str, in_place: bool) -> bool:
    """Whether a line is in DOTA's format.

    With commas it looks like ICDAR's, so it must end in a difficulty or be `in_place`, under
    `labelTxt`.
    """
    fields = line.split()
    count = count_numbers(fields)
    if count == 8 < len(fields):
        return True
    if count == len(fields) == 10:  # other rows of ten numbers end in flags, which repeat
        values = numbers(fields)
        return (
            fields[9] in "012"
            and len(set(zip(values[:8:2], values[1:8:2], strict=True))) == 4
            and max(values[4:8]) > 2
        )
    fields = [field.strip('" ') for field in line.rstrip(",;").split(separator_of(line))]
    if count_numbers(fields) < 8 or len(fields) not in (9, 10):
        return False
    has_level = fields[9:] in (["0"], ["1"], ["2"]) and not is_number(fields[8])
    return in_place or (has_level and not SCRIPT.match(f"{fields[8]},"))

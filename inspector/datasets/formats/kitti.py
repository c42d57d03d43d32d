"""KITTI's object labels: a class, then 14 numbers, of which the fourth to seventh are the box."""

from __future__ import annotations

import math
from pathlib import Path

from inspector.datasets.errors import RecordError
from inspector.datasets.read.lines import mostly, split_name
from inspector.datasets.read.pairing import labelled_lines
from inspector.datasets.read.reading import Reading
from inspector.datasets.tables import Tables

_BEFORE_BOX = ("truncated", "occluded", "alpha")
_AFTER_BOX = ("height_3d", "width_3d", "length_3d", "x_3d", "y_3d", "z_3d", "rotation_y")
_COUNTS = (14, 15)  # of numbers; the fifteenth is a score


def recognises(path: Path, head: str) -> bool:
    return mostly(head, _is_row)


def read(reading: Reading, labels: list[Path]) -> Tables:
    for image, file, line, text in labelled_lines(reading, labels):
        with reading.record(file, line, image):
            name, values = split_name(text)
            if not name or len(values) not in _COUNTS:
                raise RecordError("it must be a class and 14 numbers, perhaps with a score")
            attributes = dict(zip(_BEFORE_BOX, values, strict=False))
            if any(values[7:14]):  # a set of 2-D boxes has zeros there
                attributes |= zip(_AFTER_BOX, values[7:14], strict=True)
            reading.add_object(
                image,
                name,
                values[3:7],
                ignore=name.lower() == "dontcare",
                score=values[14] if values[14:] else math.nan,
                attributes={
                    key: int(value) if key == "occluded" and value.is_integer() else value
                    for key, value in attributes.items()
                },
                place=line,
            )
    return reading.tables()


def _is_row(line: str) -> bool:
    name, values = split_name(line)
    # KITTI's tracking lines start with one.
    is_named = bool(name) and not name.endswith(":") and not name[0].isdigit()
    return is_named and len(values) in _COUNTS and values[1] in (-1, 0, 1, 2, 3)

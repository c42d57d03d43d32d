"""WIDER FACE: a line with an image's path, a line with its number of faces, then one per face."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from inspector.datasets.errors import RecordError
from inspector.datasets.read.lines import IMAGE_END, cells_of, image_paths
from inspector.datasets.read.reading import Reading, number
from inspector.datasets.read.records import ImageRecord, Size, read_listed
from inspector.datasets.tables import Tables

_START = re.compile(rf"{IMAGE_END}\s+\d+[ \t]*[\r\n]\s*(?:-?\d+[ \t]+){{3}}-?\d+(?:\s|$)")
_ATTRIBUTES = ("blur", "expression", "illumination", "invalid", "occlusion", "pose")


def recognises(path: Path, head: str) -> bool:
    return bool(_START.search(head[:4000]))


def read(reading: Reading, labels: list[Path]) -> Tables:
    reading.classes["face"] = 0
    return read_listed(reading, labels, lambda image: image, _face, _images)


def _images(reading: Reading, file: Path) -> Iterator[tuple[int, ImageRecord]]:
    """Yield each image with its lines of faces.

    Blocks end at the next path, so a wrong count is harmless.
    """
    blocks: list[tuple[int, str, list[str]]] = []
    for line, text in reading.lines(file):
        if text[-1].isalpha() and (paths := image_paths(text)):
            blocks.append((line, paths[0], []))
        elif blocks:
            blocks[-1][2].append(text)
        else:
            cause = "no image is named before it, so it is left out"
            reading.report("bad-record", f"{file}, line {line}: {cause}")
    for line, name, rows in blocks:
        count = rows.pop(0) if rows and rows[0].isdecimal() else None
        if count == "0":  # one row of zeros follows all the same
            rows = [row for row in rows if row.strip("0 \t")]
        if count != str(len(rows)):
            cause = f"{name} is said to have {count or 'no number of'} faces, and has {len(rows)}"
            reading.report("bad-record", f"{file}, line {line}: {cause}")
        yield line, ImageRecord(name, rows)


def _face(row: str, size: Size) -> dict[str, Any]:
    if len(cells := cells_of(row)) not in (4, 10):
        raise RecordError(f"it has {len(cells)} fields, and a face has 10")
    x, y, width, height, *grades = map(number, cells)
    attributes = dict(zip(_ATTRIBUTES, map(int, grades), strict=False))
    return {
        "label": "face",
        "box": (x, y, x + width, y + height),
        "ignore": bool(attributes.pop("invalid", 0)),
        "attributes": attributes,
    }

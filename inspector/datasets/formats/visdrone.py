"""VisDrone: lines of `left,top,width,height,score,class,truncation,occlusion`.

In its videos, a frame's number and a track id come first.
"""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from inspector.datasets.errors import RecordError
from inspector.datasets.read.frames import Frames
from inspector.datasets.read.lines import cells_of, count_numbers, first_lines, mostly
from inspector.datasets.read.numbering import Numbering, numbered
from inspector.datasets.read.pairing import labelled_lines
from inspector.datasets.read.reading import Reading, number
from inspector.datasets.tables import Tables

_CLASSES = (
    *("ignored regions", "pedestrian", "people", "bicycle", "car", "van", "truck", "tricycle"),
    *("awning-tricycle", "bus", "motor", "others"),
)


def recognises(path: Path, head: str) -> bool:
    """Claim lines that end in four small codes, which no outline of text does."""
    return mostly(head, _is_row)


def read(reading: Reading, labels: list[Path]) -> Tables:
    numbering = Numbering(reading, dict(enumerate(_CLASSES)))
    for image, file, line, cells in _rows(reading, labels):
        with reading.record(file, line, image):
            if len(cells) not in (8, 10):
                raise RecordError(f"it has {len(cells)} fields, and an object needs 8")
            *ids, left, top, width, height, score, kind, cut, hidden = map(number, cells)
            row = reading.add_object(
                image,
                numbering.label(cells[-3]),
                (left, top, left + width, top + height),
                ignore=score == 0 or kind == 0,
                track=int(ids[1]) if ids and 0 <= ids[1] < 2**53 else None,
                attributes={"truncation": int(cut), "occlusion": int(hidden)},
                place=line,
            )
            numbering.flag_unknown(cells[-3], file, line, image, row)
    return numbered(reading.tables(), [numbering])


def _is_row(line: str) -> bool:
    cells = cells_of(line)
    has_spaces = " ".join(cells) == line
    if has_spaces or len(cells) not in (8, 10) or count_numbers(cells) < len(cells):
        return False
    score, kind, cut, hidden = map(float, cells[-4:])
    return score in (0, 1) and kind in range(len(_CLASSES)) and {cut, hidden} <= {-1, 0, 1, 2}


def _rows(reading: Reading, labels: list[Path]) -> Iterator[tuple[int, Path, int, list[str]]]:
    lines = (line for label in labels for line in first_lines(reading.files.head(label)))
    if len(cells_of(next(filter(_is_row, lines), ""))) < 10:
        for image, file, line, text in labelled_lines(reading, labels):
            yield image, file, line, cells_of(text)
        return
    for file in labels:
        home = reading.request.images or file.parent.parent / "sequences"
        frames = Frames(reading, home / file.stem, file, "{:07}.jpg")
        yield from ((image, file, line, cells) for image, line, cells in frames.rows(fewest=10))

"""SCUT-CTW1500: each line of text has 14 points, in a text file or in XML."""

from __future__ import annotations

from pathlib import Path

from inspector.datasets.errors import RecordError
from inspector.datasets.read.lines import add_text, count_numbers, mostly, separator_of
from inspector.datasets.read.markup import read_xml
from inspector.datasets.read.pairing import paired_images
from inspector.datasets.read.reading import Reading, numbers
from inspector.datasets.tables import Tables


def recognises(path: Path, head: str) -> bool:
    return "<segs>" in head if path.suffix.lower() == ".xml" else mostly(head, _is_row)


def read(reading: Reading, labels: list[Path]) -> Tables:
    for image, file in paired_images(reading, labels):
        if file.suffix.lower() == ".xml":
            with reading.record(file, image=image):
                _add_boxes(reading, image, file)
            continue
        for number, line in reading.lines(file, image):
            with reading.record(file, number, image):
                add_text(reading, image, *_parse(line), number)
    return reading.tables()


def _is_row(line: str) -> bool:
    separator = separator_of(line)
    fields = line.rstrip(separator).split(separator)
    count = count_numbers(fields)
    rest = separator.join(fields[count:])
    if separator == ";":  # it could be a textlist, so ask for stronger evidence
        return (count == 28 and rest.startswith("####")) or (count == 32 and _fills_box(fields))
    if count == 28:
        return not rest or rest.startswith("####")
    return count == 32 and (not rest or min(numbers(fields[4:32])) <= 1)  # offsets begin at 0


def _fills_box(fields: list[str]) -> bool:
    """Whether the 14 offsets span the box that the line's first four numbers give."""
    x1, y1, x2, y2, *offsets = map(float, fields[:32])
    xs, ys = offsets[::2], offsets[1::2]
    gaps = min(xs), min(ys), x2 - x1 - max(xs), y2 - y1 - max(ys)
    return all(abs(gap) <= 2 for gap in gaps)


def _parse(line: str) -> tuple[list[float], str]:
    """Return a line's ring and text.

    The line holds either a box and 14 offsets from its corner, or 14 points and `####` before the
    text.
    """
    separator = separator_of(line)
    fields = line.split(separator)
    count = count_numbers(fields)
    if count == 28:
        return numbers(fields[:28]), separator.join(fields[28:]).removeprefix("####")
    if count < 32:
        raise RecordError(f"it starts with {count} numbers, not 32 or 28", "bad-polygon")
    values = numbers(fields[:32])
    ring = [offset + values[index % 2] for index, offset in enumerate(values[4:])]
    return ring, separator.join(fields[32:]).strip('"')


def _add_boxes(reading: Reading, image: int, file: Path) -> None:
    for position, box in enumerate(read_xml(reading, file).iter("box"), 1):
        place = f"of box {position}"
        with reading.record(file, place, image):
            ring = numbers(box.findtext("segs", "").split(","))
            add_text(reading, image, ring, box.findtext("label", ""), place)

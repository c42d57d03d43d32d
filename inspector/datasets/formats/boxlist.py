"""One list for all images: `name x1,y1,x2,y2,class …` on each line."""

from __future__ import annotations

import re
from pathlib import Path

from inspector.datasets.errors import RecordError
from inspector.datasets.read.lines import IMAGE_END
from inspector.datasets.read.numbering import Numbering, names_file, names_in, numbered
from inspector.datasets.read.reading import Reading, numbers, quoted
from inspector.datasets.tables import Tables

_NAME_END = re.compile(rf"""({IMAGE_END})["']?(?=[\s;|:#]|$)""")
_EARLY_BOX = re.compile(rf"""{IMAGE_END}["']?[ \t;|:#]++(?:\S++ )?(?:[-+\d.eE]++ ?, ?){{4}}\w""")


def recognises(path: Path, head: str) -> bool:
    return bool(_EARLY_BOX.search(head))


def read(reading: Reading, labels: list[Path]) -> Tables:
    numbering = Numbering(
        reading, names_in(reading, names_file(reading, [labels[0].parent, reading.top]))
    )
    for file in reading.one_per_split(labels):
        rows = []
        for line, text in reading.lines(file):
            with reading.record(file, line):
                if not text.startswith("#") or _NAME_END.search(text):
                    rows.append((line, *_split(text, reading.request.separator)))
        locator, split = reading.locator(file, [row[1] for row in rows[:8]]), reading.split_of(file)
        for line, name, boxes in rows:
            path = locator.path(name)
            image = reading.add_image(path, *reading.size_of(path), split=split, label_file=file)
            for box in boxes:
                with reading.record(file, line, image):
                    if len(fields := box.split(",")) != 5:
                        raise RecordError(f"{quoted(box)} is not x1,y1,x2,y2,class")
                    label = numbering.label(fields[4])
                    row = reading.add_object(image, label, numbers(fields[:4]), place=line)
                    numbering.flag_unknown(fields[4], file, line, image, row)
    return numbered(reading.tables(), [numbering])


def _split(line: str, separator: str | None) -> tuple[str, list[str]]:
    """Split a line into the image's name, which may hold spaces, and the text of each box."""
    if separator:
        name, *boxes = (field.strip() for field in line.split(separator))
        return name, [box for box in boxes if box]
    if not (end := _NAME_END.search(line)):
        raise RecordError("it does not start with an image's name")
    rest = ",".join(piece.strip() for piece in line[end.end() :].split(","))
    return line[: end.end(1)].lstrip("\"'"), re.findall(r"[^\s;|:#]+", rest)

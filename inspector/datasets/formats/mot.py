"""MOTChallenge: a sequence's `gt/gt.txt` has an object a line, and `img1` its frames."""

from __future__ import annotations

import re
from pathlib import Path

from inspector.datasets.io.frames import Frames
from inspector.datasets.io.lines import cells_of, count_numbers, mostly
from inspector.datasets.io.locating import descend, parts_of
from inspector.datasets.io.numbering import Numbering, names_in, numbered
from inspector.datasets.reading import Reading, number
from inspector.datasets.tables import Tables

_CLASSES = (
    *("pedestrian", "person on vehicle", "car", "bicycle", "motorbike", "non motorized vehicle"),
    *("static person", "distractor", "occluder", "occluder on the ground", "occluder full"),
    *("reflection", "crowd"),
)
_SETTING = re.compile(r'(\w+)\s*=\s*"?([^"]*)"?')


def recognises(path: Path, head: str) -> bool:
    """Detections are claimed too, or they would pass for text outlines."""
    name, folder = path.name.lower(), path.parent.name.lower()
    is_named = name in ("gt.txt", "det.txt") or (
        folder in ("gt", "det") and re.fullmatch(rf"{folder}_\w+_half\.txt", name)
    )
    return bool(is_named) and mostly(head, _is_row)


def read(reading: Reading, labels: list[Path]) -> Tables:
    sequences: dict[Path, Path | None] = {}
    for path in labels:
        home = path.parents[path.parent.name.lower() in ("gt", "det")]
        is_truth = path.name.lower() == "gt.txt" or path == reading.request.path
        sequences[home] = path if is_truth else sequences.get(home)
    numberings = [_read_sequence(reading, home, file) for home, file in sequences.items()]
    return numbered(reading.tables(), numberings)


def _is_row(line: str) -> bool:
    cells = cells_of(line)
    return 6 <= count_numbers(cells) == len(cells) <= 10


def _read_sequence(reading: Reading, home: Path, file: Path | None) -> Numbering:
    files = reading.files
    lines = (
        line
        for name in files.names(home, ("seqinfo.ini",))
        for _, line in reading.lines(home / name)
    )
    settings = {match[1].lower(): match[2] for line in lines if (match := _SETTING.fullmatch(line))}
    own = home / "gt" / "labels.txt"  # CVAT writes the list
    pictures = settings.get("imdir", "img1")
    names = names_in(reading, own) if files.is_file(own) else dict(enumerate(_CLASSES))
    numbering = Numbering(reading, names, first=1)
    frames = Frames(
        reading,
        reading.request.images or descend(files, home, parts_of(pictures)) or home / "img1",
        file,
        f"{{:06}}{settings.get('imext', '.jpg').replace('{', '').replace('}', '')}",
        (settings.get("imwidth"), settings.get("imheight")),
    )
    for image, line, cells in frames.rows(fewest=6):
        with reading.record(file or home, line, image):
            track, left, top, width, height, *rest = map(number, cells[1:])
            has_class = len(cells) in (8, 9) and rest[1] >= 0  # MOT15 ends in world coordinates
            written = cells[7] if has_class else "1"
            row = reading.add_object(
                image,
                numbering.label(written),
                (left - 1, top - 1, left - 1 + width, top - 1 + height),
                ignore=rest[:1] == [0],
                track=int(track) if 0 <= track < 2**53 else None,
                attributes={"visibility": rest[2]} if len(cells) == 9 and rest[2] >= 0 else {},
                place=line,
            )
            numbering.flag_unknown(written, file or home, line, image, row)
    return numbering

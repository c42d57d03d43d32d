"""MOTChallenge: each sequence has one object per line in `gt/gt.txt`, and its frames in `img1`.

MOT counts frames, pixels and classes from 1. CVAT's export counts pixels from 0, and
X-AnyLabeling's counts both pixels and classes from 0. Both tools take a frame's number from its
file name.
"""

from __future__ import annotations

import re
from pathlib import Path

from inspector.datasets.read.frames import Frames
from inspector.datasets.read.lines import cells_of, count_numbers, mostly
from inspector.datasets.read.locating import descend, parts_of
from inspector.datasets.read.numbering import Numbering, names_file, names_in, numbered
from inspector.datasets.read.reading import Reading, number
from inspector.datasets.tables import Tables
from inspector.structures.images import IMAGE_SUFFIXES

_CLASSES = (
    *("pedestrian", "person on vehicle", "car", "bicycle", "motorbike", "non motorized vehicle"),
    *("static person", "distractor", "occluder", "occluder on the ground", "occluder full"),
    *("reflection", "crowd"),
)
_WHOLE_NAME, _END_OF_NAME = re.compile(r"^\d{1,18}$"), re.compile(r"\d{1,18}$")
_SETTING = re.compile(r'(\w+)\s*=\s*"?([^"]*)"?')


def recognises(path: Path, head: str) -> bool:
    """Claim `gt.txt`, and also `det.txt`, which would otherwise be taken for outlines of text."""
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
    class_list, pictures = home / "gt" / "labels.txt", settings.get("imdir", "img1")
    is_cvat = files.is_file(class_list)
    is_anylabeling = not is_cvat and settings.get("name") == "MOT" and pictures != "img1"
    places = [parts_of(pictures), ["img1"], ["images"], [], *[[".."]] * is_anylabeling]
    folders = filter(None, (descend(files, home, parts) for parts in places))
    folder = next((place for place in folders if files.names(place, IMAGE_SUFFIXES)), None)
    frames = Frames(
        reading,
        reading.request.images or folder or home / "img1",
        file,
        f"{{:06}}{settings.get('imext', '.jpg').replace('{', '').replace('}', '')}",
        (settings.get("imwidth"), settings.get("imheight")),
        _WHOLE_NAME if is_cvat else _END_OF_NAME if settings.get("name") == "MOT" else None,
    )
    rows = list(frames.rows(fewest=6))
    has_class_0 = any(len(cells) in (8, 9) and cells[7] == "0" for _, _, cells in rows)
    is_anylabeling |= has_class_0 and settings.get("name") == "MOT" and not is_cvat
    if is_cvat:
        numbering = Numbering(reading, names_in(reading, class_list), first=1)
    elif is_anylabeling or has_class_0:
        near = [home, home.parent, reading.top]
        numbering = Numbering(reading, names_in(reading, names_file(reading, near)))
    else:
        numbering = Numbering(reading, dict(enumerate(_CLASSES)), first=1)
    first_pixel = 0 if is_cvat or is_anylabeling else 1
    for image, line, cells in rows:
        with reading.record(file or home, line, image):
            track, left, top, width, height, *rest = map(number, cells[1:])
            has_class = len(cells) in (8, 9) and rest[1] >= 0  # MOT15 ends in world coordinates
            written, x, y = cells[7] if has_class else "1", left - first_pixel, top - first_pixel
            row = reading.add_object(
                image,
                numbering.label(written),
                (x, y, x + width, y + height),
                ignore=rest[:1] == [0],
                track=int(track) if 0 <= track < 2**53 else None,
                attributes={"visibility": rest[2]} if len(cells) == 9 and rest[2] >= 0 else {},
                place=line,
            )
            numbering.flag_unknown(written, file or home, line, image, row)
    return numbering

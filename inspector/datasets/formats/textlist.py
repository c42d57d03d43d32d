"""Text outlines as `id;x1;y1;…;text`, one file per image.

A list may pair images with those files.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

from inspector.datasets.read.lines import (
    IMAGE_END,
    SEPARATOR,
    add_text,
    count_numbers,
    mostly,
    split_outline,
)
from inspector.datasets.read.locating import Locator
from inspector.datasets.read.pairing import labelled_lines
from inspector.datasets.read.reading import Reading
from inspector.datasets.tables import Tables

_PAIR = re.compile(rf"""["']?(.+?{IMAGE_END}){SEPARATOR}(.+\.(?i:txt))["']?[,;]*""")


def recognises(path: Path, head: str) -> bool:
    return _is_list(head) or mostly(head, lambda line: count_numbers(line.split(";")[1:]) >= 6)


def read(reading: Reading, labels: list[Path]) -> Tables:
    lists = [path for path in labels if _is_list(reading.files.head(path))]
    lines = _listed_lines(reading, lists) if lists else labelled_lines(reading, labels)
    for image, file, number, line in lines:
        with reading.record(file, number, image):
            ring, text = split_outline(line.split(";")[1:], ";")
            unreadable = text.partition("@")[0].strip() == "###"
            add_text(
                reading,
                image,
                ring,
                text,
                number,
                unreadable=unreadable,
                line_id=line.partition(";")[0],
            )
    return reading.tables()


def _is_list(head: str) -> bool:
    return mostly(head, lambda line: len(line) < 2000 and _PAIR.fullmatch(line))


def _listed_lines(reading: Reading, lists: list[Path]) -> Iterator[tuple[int, Path, int, str]]:
    separator = reading.request.separator
    for file in reading.one_per_split(lists):
        locator, split = reading.locator(file), reading.split_of(file)
        label_files = Locator(reading.files, file.parents[:2], (".txt",))
        for number, line in reading.lines(file):
            match = _PAIR.fullmatch(line[:2000])
            fields = line.split(separator) if separator else match.groups() if match else ()
            if len(fields) != 2:
                cause = "it is not an image and its label file, so it is left out"
                reading.report("bad-record", f"{reading.where(file, number)}: {cause}")
                continue
            path = locator.path(fields[0].strip())
            label = Path(label_files.path(fields[1].strip()))
            image = reading.add_image(path, *reading.size_of(path), split=split, label_file=label)
            for place, text in reading.lines(label, image):
                yield image, label, place, text

"""PaddleOCR and PPOCRLabel: on each line an image's path, a tab, and a JSON list of its words."""

from __future__ import annotations

import json
import re
from itertools import groupby
from pathlib import Path
from typing import Any

from inspector.datasets.errors import RecordError
from inspector.datasets.read.lines import IMAGE_END, first_lines, unquoted
from inspector.datasets.read.reading import Reading, is_true, number
from inspector.datasets.tables import Tables

_START = re.compile(rf'"?(.+?{IMAGE_END})"?[\t ,;]++(?="?\[\s*+[{{\]])')
_READ = ("transcription", "points", "difficult")
_UNREADABLE = ("###", "*")


def recognises(path: Path, head: str) -> bool:
    lines = [line[:2000] for line in first_lines(head)]
    return '"points"' in head and any(map(_START.match, lines))


def read(reading: Reading, labels: list[Path]) -> Tables:
    reading.classes["text"] = 0
    for _, files in groupby(labels, lambda label: label.parent):
        for file in reading.one_per_split(list(files)):
            _read_list(reading, file)
    return reading.tables()


def _read_list(reading: Reading, file: Path) -> None:
    rows = []
    for line, text in reading.lines(file):
        with reading.record(file, line):
            if not (start := _START.match(text[:5000])):
                raise RecordError("it is not an image's path, a tab and a list")
            rows.append((line, start[1], unquoted(text[start.end() :].rstrip("\t,;"))))
    locator, split = reading.locator(file, [row[1] for row in rows[:8]]), reading.split_of(file)
    for line, name, text in rows:
        path = locator.path(name)
        image = reading.add_image(path, *reading.size_of(path), split=split, label_file=file)
        with reading.record(file, line, image):
            for position, word in enumerate(_words(text), 1):
                with reading.record(file, place := f"{line}, word {position}", image):
                    _add_word(reading, image, word, place)


def _words(text: str) -> Any:
    try:
        return json.loads(text, strict=False)
    except (ValueError, RecursionError) as error:
        raise RecordError(f"it is not valid JSON ({error})") from error


def _add_word(reading: Reading, image: int, word: Any, place: str) -> None:
    try:
        ring = [(number(x), number(y)) for x, y in word["points"]]
    except (KeyError, TypeError, ValueError) as error:
        raise RecordError("its points are not x, y pairs") from error
    text = "" if word.get("transcription") is None else str(word["transcription"])
    reading.add_object(
        image,
        "text",
        rings=[ring],
        text=text,
        crowd=text in _UNREADABLE,
        difficult=is_true(word.get("difficult")),
        attributes={key: value for key, value in word.items() if key not in _READ},
        place=place,
    )

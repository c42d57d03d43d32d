"""CULane: `NAME.lines.txt` lies beside each frame, and has one lane per line, as x y pairs."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

from inspector.datasets.read.lines import IMAGE_END
from inspector.datasets.read.locating import Locator, split_named
from inspector.datasets.read.pairing import Pairing
from inspector.datasets.read.reading import Reading, numbers
from inspector.datasets.tables import Tables
from inspector.structures.polygons import ShapeKind

_SUFFIX = ".lines.txt"
_LISTED_FRAME = re.compile(rf"[/\\]?driver_\w+[/\\]\S+{IMAGE_END}")
_LISTS = ("train.txt", "val.txt", "test.txt")


def recognises(path: Path, head: str) -> bool:
    return _holds_lanes(path) or bool(_LISTED_FRAME.match(head.lstrip()[:1000]))


def read(reading: Reading, labels: list[Path]) -> Tables:
    reading.classes["lane"] = 0
    for path, split, label in _frames(reading, labels):
        image = reading.add_image(path, *reading.size_of(path), split=split, label_file=label or "")
        for line, text in reading.lines(label, image) if label else ():
            with reading.record(label or path, line, image):
                lane = numbers(text.replace(",", " ").split())
                reading.add_object(image, "lane", rings=[lane], kind=ShapeKind.LINE, place=line)
    return reading.tables()


def _holds_lanes(path: Path) -> bool:
    return path.name.lower().endswith(_SUFFIX)


def _frames(reading: Reading, labels: list[Path]) -> Iterator[tuple[str, str, Path | None]]:
    """Yield the path, split and label file of each frame in the opened folder or list."""
    if not (lanes := list(filter(_holds_lanes, labels))):
        for file in reading.one_per_split([p for p in labels if p.name in _LISTS] or labels):
            for path in _listed(reading, file):
                yield path, split_named(file.name), Path(path).with_suffix(_SUFFIX)
        return
    home = reading.top / "list"
    lists = [home / name for name in reading.files.names(home, _LISTS) if name in _LISTS]
    splits = {path: split_named(file.name) for file in lists for path in _listed(reading, file)}
    pairing = Pairing(reading, lanes)
    for label in lanes:
        path = pairing.find(label) or f"{str(label)[: -len(_SUFFIX)]}.jpg"
        split = pairing.take(label, path)
        yield path, splits.get(path, split), label
    yield from ((path, splits.get(path, split), None) for path, split in pairing.unlabelled())


def _listed(reading: Reading, file: Path) -> list[str]:
    """The frames that a list names.

    Each line starts with a slash and a path from the dataset's root.
    """
    locator = Locator(reading.files, [reading.request.images or file.parent.parent, file.parent])
    names = (line.split()[0].lstrip("/\\") for _, line in reading.lines(file))
    return [locator.path(name) for name in names if Path(name).name]

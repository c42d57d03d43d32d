"""Gives names to the classes in formats that write a class as a number."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import TypeVar

from inspector.common.errors import DatasetError
from inspector.datasets.errors import RecordError
from inspector.datasets.files import AnyPath, folded
from inspector.datasets.read.locating import Locator
from inspector.datasets.read.reading import Reading, is_number, quoted, some_of
from inspector.datasets.tables import Tables, canonical

MOST_CLASSES = 100_000

_NAME_FILES = ("classes.txt", ".names", "_darknet.labels")
_DARKNET_NAMES = re.compile(r"(?m)^\s*names\s*=\s*(.*\S)")
_STOCK_NAMES = ("coco.names", "voc.names", "openimages.names", "9k.names")  # come with Darknet
_MAX_GAPS = 10_000  # without a class list, a higher number is more likely a typo than a class

Key = TypeVar("Key")


class Numbering:
    """Maps class numbers to names. The user's `class_names` override those of the dataset."""

    def __init__(
        self, reading: Reading, names: dict[int, str], first: int = 0, overridable: bool = True
    ) -> None:
        """The keys of `names` count from 0, and the numbers in the label files from `first`."""
        self._reading = reading
        self._first = first
        if overridable:
            names = dict(enumerate(reading.request.class_names or ())) or names
        if not 0 <= min(names, default=0) <= max(names, default=0) < MOST_CLASSES:
            cause = f"class numbers must lie between 0 and {MOST_CLASSES - 1:,}"
            raise DatasetError(f"{reading.request.path}: {cause}")
        self._named = names.keys()
        self._names = kept_apart(reading, _without_gaps(names), reading.request.path)
        self._labels = {name: name for name in self._names.values() if not is_number(name)}
        self._unnamed: dict[str, int] = {}  # by spelling

    def label(self, written: str) -> str:
        """The class name for a field that holds a whole number, in any spelling, or a known
        name.
        """
        if written not in self._labels:
            if not is_number(written) or float(written) % 1 or abs(float(written)) > 2**53:
                raise RecordError(f"the class {quoted(written)} is not a whole number")
            number = int(float(written)) - self._first
            if number not in self._named:
                self._unnamed[written] = number
            self._labels[written] = self._names.get(number) or name_for(
                number + self._first, self._names.values()
            )
        return self._labels[written]

    def is_unknown(self, written: str) -> bool:
        """Whether a field, already passed to `label`, is a number that the class list lacks."""
        return written in self._unnamed and bool(self._named)

    def flag_unknown(
        self, written: str, file: AnyPath, line: int | str, image: int, row: int
    ) -> None:
        if self.is_unknown(written):
            number = self._unnamed[written] + self._first
            cause = f"class {number} is not among the {len(self._named):,} that have names"
            self._reading.report(
                "unknown-class", f"{self._reading.where(file, line)}: {cause}", image, row
            )

    def classes(self) -> tuple[list[str], list[str]]:
        """Return the class list, and the names of the numbers in use that are not on it
        (strays).
        """
        numbers = sorted(set(self._unnamed.values()))
        plausible = {number: str(number) for number in numbers if 0 <= number < _MAX_GAPS}
        names = self._names or _without_gaps(plausible)
        beyond = [
            name_for(number + self._first, self._names.values())
            for number in numbers
            if number not in names
        ]
        return (list(names.values()), beyond) if names else (beyond, [])


def numbered(tables: Tables, numberings: Iterable[Numbering]) -> Tables:
    """Put the tables' classes in the order of their numbers. Several lists are matched by name."""
    lists = [numbering.classes() for numbering in numberings]
    return tables.with_classes(
        (name for names, _ in lists for name in names),
        (name for _, strays in lists for name in strays),
    )


def kept_apart(reading: Reading, names: Mapping[Key, str], file: Path) -> dict[Key, str]:
    """Make repeated class names unique, by adding its number to the later one.

    ImageNet, for one, has two classes named "crane".
    """
    distinct, seen = {}, set()
    for key, written in names.items():
        name = canonical(written)
        while name in seen:
            name = numbered_name(name, key)
            cause = f"two classes are named {quoted(written)}, so one is read as {quoted(name)}"
            reading.report("similar-class-names", f"{file}: {cause}")
        seen.add(name)
        distinct[key] = name
    return distinct


def name_for(number: object, taken: Collection[str]) -> str:
    """Name a class after its number, or "unknown (9)" if another class already has the name "9"."""
    return numbered_name("unknown", number) if str(number) in taken else str(number)


def numbered_name(name: str, number: object) -> str:
    return f"{name} ({number})"


def names_file(reading: Reading, folders: Iterable[Path]) -> Path | None:
    """Find the class list in the first of these folders that has one.

    `classes.txt` comes first, then the file that Darknet's `*.data` names, then any `*.names`.
    """
    files = reading.files
    for folder in folders:
        lists = [folder / name for name in files.names(folder, _NAME_FILES)]
        lists = (
            [path for path in lists if folded(path.name) == "classes.txt"]
            or _without_stock(_named_by_darknet(reading, folder))
            or _without_stock(lists)
        )
        if len(lists) > 1 and len({files.text(path).strip() for path in lists}) > 1:
            if reading.request.class_names:
                return None
            raise DatasetError(
                f"{folder} holds several class lists: {some_of([path.name for path in lists])};"
                " name one with class_names= or --classes"
            )
        if lists:
            return lists[0]
    return None


def _named_by_darknet(reading: Reading, folder: Path) -> list[Path]:
    files = reading.files
    texts = (files.head(folder / name) for name in files.names(folder, (".data",)))
    written = [path for text in texts for path in _DARKNET_NAMES.findall(text)]
    locator = Locator(files, [folder], (".names", ".txt", ".labels", ".list"))
    return [Path(path) for path in dict.fromkeys(map(locator.find, written)) if path]


def _without_stock(lists: list[Path]) -> list[Path]:
    return [path for path in lists if folded(path.name) not in _STOCK_NAMES] or lists


def names_in(reading: Reading, file: Path | None) -> dict[int, str]:
    return dict(enumerate(line for _, line in reading.lines(file))) if file else {}


def _without_gaps(names: dict[int, str]) -> dict[int, str]:
    """Name each missing number after itself, so that the later classes keep their numbers."""
    taken, numbers = set(names.values()), range(max(names, default=-1) + 1)
    return {number: names.get(number) or name_for(number, taken) for number in numbers}

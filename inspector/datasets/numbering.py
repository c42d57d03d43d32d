"""Names for the formats that write a class as a number."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from inspector.datasets.builder import RecordError
from inspector.datasets.reading import Reading, is_number, quoted
from inspector.datasets.tables import Tables

_NAME_FILES = ("classes.txt", ".names", "_darknet.labels")
_MOST_GAPS = 10_000


class Numbering:
    """The user's class names or, failing that, the dataset's own, by number."""

    def __init__(self, reading: Reading, names: dict[int, str]) -> None:
        self._reading = reading
        self._names = dict(enumerate(reading.request.class_names or ())) or names
        self._known = set(self._names.values())
        self._unnamed: set[int] = set()
        for name, count in Counter(self._names.values()).items():
            if count > 1:
                cause = f"{count} classes are named {quoted(name)}, and are read as one"
                reading.report("duplicate-id", f"{reading.request.path}: {cause}")

    def label(self, written: str) -> str:
        """The class that a field means: a whole number in any spelling, or a known name."""
        if not is_number(written) and written in self._known:
            return written
        if not is_number(written) or float(written) % 1 or abs(float(written)) > 2**53:
            raise RecordError(f"the class {quoted(written)} is not a whole number")
        number = int(float(written))
        if number not in self._names:
            self._unnamed.add(number)
        return self._names.get(number, str(number))

    def flag_unknown(self, written: str, file: Path, line: int, image: int, row: int) -> None:
        if self._unnamed and self._names and is_number(written):
            number = int(float(written))
            if number in self._unnamed:
                cause = f"class {number} is not among the {len(self._names):,} that have names"
                message = f"{self._reading.where(file, line)}: {cause}"
                self._reading.report("unknown-class", message, image, row)

    def tables(self, *, from_zero: bool = False) -> Tables:
        """With `from_zero` and no names, absent numbers get a class too, so that none shifts."""
        unnamed = self._unnamed
        if from_zero and not self._names and max(unnamed, default=_MOST_GAPS) < _MOST_GAPS:
            unnamed = unnamed | set(range(max(unnamed)))
        named = [self._names[number] for number in sorted(self._names)]
        order = sorted(unnamed, key=lambda number: (number < 0, number))
        return self._reading.tables().with_classes([*named, *map(str, order)])


def names_beside(reading: Reading, folders: Iterable[Path]) -> dict[int, str]:
    """From the first `classes.txt`, `*.names` or the like in these folders, one name a line."""
    for folder in dict.fromkeys(folders):
        for name in reading.files.names(folder, _NAME_FILES):
            return dict(enumerate(line for _, line in reading.lines(folder / name)))
    return {}

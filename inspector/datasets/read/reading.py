"""What every format's reader works with: the user's request, the files, and a builder."""

from __future__ import annotations

import json
import math
import re
import reprlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Literal, TypeAlias

from inspector.common.errors import DatasetError
from inspector.datasets.errors import RecordError
from inspector.datasets.files import AnyPath, Files, base_name
from inspector.datasets.read.builder import Builder
from inspector.datasets.read.locating import (
    IMAGE_FOLDERS,
    Locator,
    holds_maps,
    is_split,
    split_named,
)
from inspector.datasets.schema import NO_ROW

Sizes: TypeAlias = Literal["declared", "files", "rescale"]

MAX_DECLARED_SIDE = 2**24
NOT_UTF8 = "some bytes are not UTF-8 and are read as \ufffd; save the file as UTF-8"

_ABRIDGED = reprlib.Repr()
_ABRIDGED.maxstring, _ABRIDGED.maxlevel = 80, 2
_PART_FOLDER = re.compile(
    r"label|annotation|^gts?$|^images$|^masks?$|^segmentationclass", re.IGNORECASE
)
_LINE_END = re.compile(r"\r\n?|\n")


@dataclass(frozen=True)
class Request:
    """The arguments of `open_dataset` for one path, with every path absolute."""

    path: Path
    source: str
    format: str | None = None
    images: Path | None = None
    split: str | None = None
    class_names: tuple[str, ...] | None = None
    relative: bool = False
    separator: str | None = None
    sizes: Sizes = "declared"
    root: Path | None = None

    def keywords(self) -> dict[str, Any]:
        """The keywords with which `open_dataset` would repeat this request, as JSON values.

        Options at their defaults are left out. So is `root`, which is the server's setting and not
        the dataset's.
        """
        chosen: dict[str, Any] = {"path": [self.path]}
        for field in fields(self):
            if (
                field.name not in ("path", "source", "root")
                and (value := getattr(self, field.name)) != field.default
            ):
                chosen[field.name] = value
        return dict(json.loads(json.dumps(chosen, default=str)))


class Reading(Builder):
    """A builder for one dataset that is being read. It turns bad records into findings."""

    def __init__(
        self, format: str, unit: str, request: Request, files: Files, has_file_per_image: bool
    ) -> None:
        super().__init__(format)
        self.request = request
        self.files = files
        self.has_class_list = False
        self._unit = unit
        self._has_file_per_image = has_file_per_image
        self._splits: dict[Path, str] = {}
        self.top = request.path if files.is_folder(request.path) else request.path.parent

    def fresh(self) -> Reading:
        """A new, empty `Reading` of the same request, for reading one part of the dataset."""
        return Reading(self.format, self._unit, self.request, self.files, self._has_file_per_image)

    def list_classes(self, names: Iterable[str]) -> None:
        """Number the classes in this order, in a format that would otherwise sort them by name."""
        for name in names:
            self.classes.setdefault(name, len(self.classes))
        self.has_class_list = bool(self.classes)

    @contextmanager
    def record(self, file: AnyPath, place: int | str = "", image: int = NO_ROW) -> Iterator[None]:
        """Report a `DatasetError` raised in this block as a finding on one record, and carry on."""
        try:
            yield
        except DatasetError as error:
            code = error.code if isinstance(error, RecordError) else "bad-record"
            cause = str(error).removeprefix(f"{file} ")
            self.report(code, f"{self.where(file, place)}: {cause}, so it is left out", image)
            if code == "bad-record" and self._has_file_per_image:
                self.unparsed.add(image)

    def where(self, file: AnyPath, place: int | str = "") -> str:
        return f"{file}, {self._unit} {place}" if place != "" else str(file)

    def lines(self, file: AnyPath, image: int = NO_ROW) -> list[tuple[int, str]]:
        """The number and trimmed text of each non-blank line.

        An unreadable file is reported, and gives [].
        """
        lines = []
        with self.record(file, image=image):
            text = self.files.text(file)
            lines = numbered_lines(text)
            if "\ufffd" in text:
                number = next(number for number, line in lines if "\ufffd" in line)
                self.report("bad-record", f"{file}, line {number}: {NOT_UTF8}", image)
        return lines

    def size_of(self, path: AnyPath) -> tuple[int, int]:
        """The width and height in an image's header, or zeros if it is unreadable, as `check` will
        report.
        """
        try:
            return self.files.image_size(path)
        except DatasetError:
            return 0, 0

    def resolve_size(self, path: str, width: object, height: object, image: int) -> tuple[int, int]:
        """The declared size of the image in row `image` if it is valid, or else the size of its
        file.
        """
        try:
            declared = number(width), number(height)
        except RecordError:
            declared = 0, 0
        if all(1 <= side <= MAX_DECLARED_SIDE for side in declared):
            return round(declared[0]), round(declared[1])
        size = self.size_of(path)
        if any(size) and (width, height) != (None, None):
            written = f"{quoted(width)} × {quoted(height)}"
            cause = f"is declared as {written}, so its own size of {size[0]} × {size[1]} is used"
            self.report("size-mismatch", f"{path} {cause}", image)
        return size

    def split_of(self, path: Path) -> str:
        """The split in a file's or folder's name, or else in the nearest folder above it.

        The dataset's own folder counts only if it is named for a split and nothing else.
        """
        if path not in self._splits:
            top = self.top
            inner = [p.name for p in (path, *path.parents) if not top.is_relative_to(p)]
            outer = [top.name, top.parent.name] if _PART_FOLDER.search(top.name) else [top.name]
            named = split_named(*inner, *filter(is_split, outer))
            self._splits[path] = named or self._exported_split(path)
        return self._splits[path]

    def _exported_split(self, path: Path) -> str:
        """The split NAME in `annotations/instances_NAME.json` beside `images/NAME`, or else ""."""
        kind, _, name = path.stem.partition("_")
        is_exported = (path.parent.name, kind) == ("annotations", "instances")
        is_exported &= name not in ("", "default")  # CVAT's word for no split
        return (
            name if is_exported and self.files.is_folder(path.parents[1] / "images" / name) else ""
        )

    def enclosing_folders(self) -> Iterator[Path]:
        """Yield the folders above the opened one, as long as that is only a part such as
        `train/labels`.
        """
        folder = self.top
        while is_split(folder.name) or _PART_FOLDER.search(folder.name):
            yield (folder := folder.parent)

    def one_per_split(self, labels: list[Path]) -> list[Path]:
        """Check that these whole-dataset label files are for different splits, and return them."""
        labels = self.without_unions(labels)
        splits = Counter(map(self.split_of, labels))
        if len(labels) > 1 and (splits[""] or max(splits.values()) > 1):
            names = some_of([str(path.relative_to(self.top)) for path in labels])
            raise DatasetError(
                f"{self.top} holds several {self.format} files that are not one per split: {names};"
                " open one, or several as a list"
            )
        return labels

    def without_unions(self, lists: list[Path]) -> list[Path]:
        """Leave out `trainval.txt` beside `train.txt` and `val.txt`, as it would repeat them."""
        splits = [self.split_of(path) for path in lists]
        repeats = "trainval" if {"train", "val"} <= set(splits) else None
        return [path for path, split in zip(lists, splits, strict=True) if split != repeats]

    def locator(self, label_file: Path, sample: Sequence[str] = ()) -> Locator:
        """Make a `Locator` for a label file's images.

        It tries the usual folders. If none has any of the names in `sample`, nearby folders are
        searched.
        """
        here, chosen = label_file.parent, self.request.images
        homes = [chosen] if chosen else list(dict.fromkeys([here, here.parent, self.top]))
        stem, split = label_file.stem, self.split_of(label_file)
        hints = [name for name in (stem.partition("_")[2], stem, split) if name.strip(".")]
        usual: list[AnyPath] = [
            *(Path(outer, name) for outer in ("", *IMAGE_FOLDERS) for name in hints),
            "",
            *IMAGE_FOLDERS,
        ]
        bases: list[Path] = []
        for home in homes:
            bases += [home / name for name in usual if self.files.is_folder(home / name)]
            if any(map((locator := Locator(self.files, bases)).find, sample)):
                return locator
        parents = [home / inner for home in homes[:2] for inner in ("", "images")]
        if not chosen and here == self.top and not _PART_FOLDER.search(here.name):
            parents = [
                parent for parent in parents if parent != here.parent
            ]  # it holds other datasets
        for written in sample[:3]:
            name = base_name(written)
            found = [Path(path) for parent in parents for path in self.files.holders(parent, name)]
            found = [
                path for path in dict.fromkeys(found) if self._may_hold(path, label_file, name)
            ]
            # Splits reuse file names, so of several folders only one named for the split will do.
            named = [path for path in found if split and split_named(path.name) == split]
            if matching := named or (found if len(found) == 1 else []):
                return Locator(self.files, matching[:1])
        return locator

    def _may_hold(self, folder: Path, label_file: Path, name: str) -> bool:
        """Whether the image `name` in `folder` may be this label file's, and not another label
        file's.
        """
        if holds_maps(folder):
            return False
        theirs, ours = split_named(folder.name), self.split_of(label_file)
        if folder.name.lower() in label_file.stem.lower() or (theirs and theirs in ours):
            return True
        rivals = [
            path
            for other in self.files.names(label_file.parent, (label_file.suffix.lower(),))
            if (path := label_file.parent / other) != label_file
            and (folder.name.lower() in path.stem.lower() or (split_named(other) or None) == theirs)
        ]
        if not rivals:
            return not (theirs and ours)
        # One folder may serve two files, as when a validation set was cut from a training set.
        return not any(self.files.mentions(path, name) for path in rivals)


def numbered_lines(text: str) -> list[tuple[int, str]]:
    """The number and trimmed text of each non-blank line."""
    # Joining files with `cat` leaves byte-order marks inside, and DOS ends a file with Ctrl-Z.
    lines = _LINE_END.split(text.replace("\ufeff", "").removesuffix("\x1a"))
    return [(index, trimmed) for index, line in enumerate(lines, 1) if (trimmed := line.strip())]


def number(value: object) -> float:
    """Parse a finite number, which may be written as text, or raise `RecordError`."""
    try:
        if isinstance(value, str | int | float) and math.isfinite(result := float(value)):
            return result
    except (ValueError, OverflowError):
        pass
    raise RecordError(
        f"{quoted(value)} is not a number" if value is not None else "a number is missing"
    )


def numbers(values: Sequence[str]) -> list[float]:
    try:
        return list(map(float, values))
    except ValueError:
        return list(map(number, values))


def is_number(text: str) -> bool:
    try:
        return math.isfinite(float(text)) and "_" not in text
    except ValueError:
        return False


def quoted(value: object) -> str:
    """A piece of a user's file, short and safe enough to put in a message."""
    # A Windows path is shown as it was typed, and not with Python's doubled backslashes.
    return _ABRIDGED.repr(value).replace("\\\\", "\\")


def some_of(names: Sequence[str]) -> str:
    """The first names of a list that may be long, joined for a message."""
    more = f" and {len(names) - 12:,} more" if len(names) > 12 else ""
    return ", ".join(names[:12]) + more


def is_true(value: object) -> bool:
    """Whether a value spells "true" as label files do: 1, "1.0", "true" or "yes"."""
    text = str(value).strip().lower()
    return text in ("true", "yes") or (is_number(text) and float(text) != 0)

"""The images of the formats in which one label file names many, wherever those lie in the set."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import takewhile
from operator import eq
from pathlib import Path
from typing import Any

import numpy as np

from inspector.common.errors import DatasetError
from inspector.datasets.files import FOLDERS, MAX_DEPTH, folded
from inspector.datasets.io.locating import (
    PICTURE_FOLDER,
    UPLOAD_PREFIX,
    holds_maps,
    is_split,
    parts_of,
    refuse_dicom,
    split_named,
)
from inspector.datasets.reading import MAX_DECLARED_SIDE, NOT_UTF8, Reading
from inspector.datasets.tables import Tables
from inspector.structures.images import IMAGE_SUFFIXES

_LONE_FILE_DEPTH = 3  # it may lie anywhere, even in a home folder, so look only close to it
_NOT_IN_UPLOADS = re.compile(r"[^-\w.]")  # Label Studio drops these, and turns spaces into _

_Folders = tuple[str, ...]  # text, since a `Path` is slow to make and to hash


class ListedImages:
    """Finds the images that label files name, adds them, and at last gives the tables."""

    def __init__(self, reading: Reading, labels: list[Path]) -> None:
        self._reading = reading
        self._labels = labels
        self._surveyed: dict[Path, list[str]] = {}  # each folder's images
        self._holders: dict[str, _Folders] = {}  # the folders that hold each name
        self._aliases: dict[str, dict[str, str]] = {}  # for other spellings: name by folder
        # By label file and written folder: the likeliest among each set of holders.
        self._choices: dict[tuple[Path, str], dict[_Folders, _Folders]] = {}
        self._widened: set[Path] = set()
        self._named: dict[Path, set[str]] = defaultdict(set)  # the paths that each file names
        self._splits: dict[tuple[Path, str], str] = {}  # by label file and folder in use
        self._found_any = False
        is_whole = reading.request.images or reading.request.path == reading.top
        self._survey(
            reading.request.images or reading.top, MAX_DEPTH if is_whole else _LONE_FILE_DEPTH
        )

    def find(self, file: Path, written: str) -> list[str]:
        """The image that a label file means, or none, or several that fit equally well.

        `written` may lack its suffix, and may start with the folders of another machine.
        """
        folder, _, name = written.replace("\\", "/").rpartition("/")
        if (choices := self._choices.get((file, folder))) is None:
            choices = self._choices[file, folder] = {}
            self._survey_written(file, folder)
        if (holders := self._holders.get(name)) and (
            chosen := choices.get(holders) or self._choose(file, folder, holders, name)
        ):
            self._found_any = True
            return [f"{home}{os.sep}{name}" for home in chosen]
        for alias in _spellings(name) if self._holders else ():
            if (names := self._alias_index().get(alias)) and (
                chosen := self._choose(file, folder, tuple(names), name)
            ):
                self._found_any = True
                return [f"{home}{os.sep}{names[home]}" for home in chosen]
        return self.find(file, written) if self._widen(file) else []

    def add(
        self,
        file: Path,
        names: Sequence[str],
        declared: Sequence[tuple[Any, Any]],
        splits: Sequence[str] = (),
        **columns: list[Any],
    ) -> tuple[int, list[tuple[int, int]]]:
        """Add the images that a label file names. Returns the first row, and each one's size.

        Args:
            declared: Each one's width and height as written, or None for both.
            splits: Each one's split as written. Without it, the file's or the folder's is taken.
            columns: Other fields of `schema.IMAGES`, as `Builder.add_images` takes them.
        """
        reading, first = self._reading, self._reading.next_image
        paths, sizes = [], []
        for row, (name, (width, height)) in enumerate(zip(names, declared, strict=True), first):
            found = self.find(file, name)
            paths.append(path := found[0] if found else self._expected(file, name))
            if len(found) > 1:
                cause = f"could be {path} or {found[1]}; write its folder, or name it with --images"
                reading.report("ambiguous-image", f"{file}: the image {name} {cause}", row)
                reading.unparsed.add(row)
            is_whole = type(width) is type(height) is int
            if is_whole and 0 < width <= MAX_DECLARED_SIDE >= height > 0:
                sizes.append((width, height))
            else:
                sizes.append(reading.settle_size(path, width, height, row))
        self._named[file].update(paths)
        folders = [path.rpartition(os.sep)[0] for path in paths]
        by_folder = {folder: self._split(file, folder) for folder in dict.fromkeys(folders)}
        by_place = list(map(by_folder.__getitem__, folders))
        by_word = {split: split_named(split) if is_split(split) else split for split in set(splits)}
        chosen = [by_word[word] or split for word, split in zip(splits, by_place, strict=False)]
        files = [str(file)] * len(paths)
        reading.add_images(paths, sizes, split=chosen or by_place, label_file=files, **columns)
        return first, sizes

    def add_unlisted(self) -> None:
        """Add the other images of the folders in use, unless one file was opened alone."""
        reading = self._reading
        splits = defaultdict(set)
        for (_, folder), split in self._splits.items():
            splits[folder].add(split)
        for file in (file for file, paths in self._named.items() if not paths):
            splits[str(file.parent)].add(reading.split_of(file))  # none of its images has objects
        named = set().union(*self._named.values())
        for folder in splits if reading.request.path == reading.top else ():
            split = splits[folder].pop() if len(splits[folder]) == 1 else ""
            for name in self._surveyed.get(Path(folder), ()):
                if (path := f"{folder}{os.sep}{name}") not in named:
                    reading.add_image(path, *reading.size_of(path), split=split)

    def tables(self) -> Tables:
        """What was read, without a file that only joins the files of the splits."""
        reading = self._reading
        if not reading.next_image and not len(reading.tables().findings):
            raise DatasetError(f"{self._labels[0]} names no image")
        if self._named and not self._found_any:
            refuse_dicom(reading.files, self._surveyed)
        if garbled := [name for name in reading.classes if "\ufffd" in name]:
            reading.report("bad-record", f"{self._labels[0]}, class {garbled[0]}: {NOT_UTF8}")
        unions = self._unions() if len(self._named) > 1 else []
        tables = reading.tables()
        if not unions:
            return tables
        is_kept = ~np.isin(tables.images["label_file"].to_pylist(), list(map(str, unions)))
        return tables.take(np.flatnonzero(is_kept), np.arange(len(tables.objects)))

    def _unions(self) -> list[Path]:
        """The files that name only images of the splits' files. Other overlaps are refused."""
        reading = self._reading
        splits = {file: reading.split_of(file).replace("trainval", "") for file in self._named}
        owners: dict[str, Path] = {}
        unions = []
        for file in sorted(self._named, key=lambda file: not splits[file]):
            paths = self._named[file]
            others = {owners[path] for path in paths if path in owners}
            is_covered = bool(others) and owners.keys() >= paths
            if is_covered and not splits[file] and all(map(splits.get, others)):
                cause = "names only images that the files of the splits name, so it is not read"
                reading.report("unused-record", f"{file} {cause}")
                unions.append(file)
            elif rivals := [other for other in others if splits[file] in ("", splits[other])]:
                raise DatasetError(
                    f"{min(rivals)} and {file} label the same images, and are not one a split;"
                    " open one of them"
                )
            else:
                owners.update(dict.fromkeys(paths, file))
        return unions

    def _split(self, file: Path, folder: str) -> str:
        if (file, folder) not in self._splits:
            split_of = self._reading.split_of
            self._splits[file, folder] = split_of(file) or split_of(Path(folder))
        return self._splits[file, folder]

    def _expected(self, file: Path, written: str) -> str:
        """Where a missing image would be. It stays in the set's folder, whatever is written."""
        parts = [part for part in parts_of(written) if part != ".."] or ["_"]
        name = os.sep.join(parts) + ("" if "." in parts[-1] else ".jpg")  # noqa: PTH118
        return f"{self._reading.request.images or file.parent}{os.sep}{name}"

    def _survey(self, top: Path, depth: int) -> None:
        for folder in self._reading.files.walk(top, depth):
            if folder not in self._surveyed:
                names = self._surveyed[folder] = self._reading.files.names(folder, IMAGE_SUFFIXES)
                home = (str(folder),)
                shared = {name: self._holders[name] + home for name in self._holders.keys() & names}
                self._holders |= dict.fromkeys(names, home) | shared
                self._aliases = {} if names else self._aliases

    def _survey_written(self, file: Path, folder: str) -> None:
        """A written folder may lie outside the set's, as `../images` or a full path does."""
        for base in file.parents[:2] if folder and not self._reading.request.images else ():
            if self._reading.files.is_folder(home := Path(os.path.normpath(base / folder))):
                self._survey(home, 0)

    def _widen(self, file: Path) -> bool:
        """Until an image is found, look once in the folders beside the one that was opened."""
        reading = self._reading
        if self._found_any or reading.request.images or file in self._widened:
            return False
        self._widened.add(file)
        split = reading.split_of(file)
        for above in [*reading.enclosing_folders(), reading.top.parent]:
            self._survey(above, 0)
            for name in reading.files.names(above, FOLDERS):
                is_for_split = bool(split) and split_named(name) == split
                if is_for_split or PICTURE_FOLDER.search(name.lower()):
                    self._survey(above / name, _LONE_FILE_DEPTH)
        return True

    def _alias_index(self) -> dict[str, dict[str, str]]:
        if not self._aliases:
            for folder, names in self._surveyed.items():
                home = str(folder)
                for name in names:
                    for alias in _aliases_of(name):
                        self._aliases.setdefault(alias, {}).setdefault(home, name)
        return self._aliases

    def _choose(self, file: Path, written: str, holders: _Folders, name: str) -> _Folders:
        """The likeliest of the folders that hold an image's name. One name decides for all."""
        if holders not in (choices := self._choices[file, written]):
            ranks = {home: self._rank(file, written, Path(home), name) for home in holders}
            best = max(filter(None, ranks.values()), default=())
            choices[holders] = tuple(home for home, rank in ranks.items() if rank == best)
        return choices[holders]

    def _rank(self, file: Path, written: str, home: Path, name: str) -> tuple[int, ...] | None:
        """How well a folder fits, or None if its image of this name is another split's."""
        reading = self._reading
        tail = _shared_length(map(folded, parts_of(written)[::-1]), map(folded, home.parts[::-1]))
        ours = split_named(*parts_of(written)[::-1]) or reading.split_of(file)
        theirs = reading.split_of(home)
        # One folder may serve two files, as when a validation set was cut from a training set.
        if ours and theirs and theirs not in ours:
            rivals = (other for other in self._labels if reading.split_of(other) == theirs)
            if any(reading.files.mentions(other, name) for other in rivals):
                return None
        nearness = _shared_length(home.parts, file.parent.parts)
        is_named = bool(PICTURE_FOLDER.search(home.name.lower()))
        is_ours = bool(theirs) and theirs in ours
        return tail, not holds_maps(home), is_ours, nearness, -len(home.parts), is_named


def _shared_length(one: Iterable[str], other: Iterable[str]) -> int:
    return sum(takewhile(bool, map(eq, one, other)))


def _aliases_of(name: str) -> list[str]:
    """The other ways in which a label file may name the image that has this name on disk."""
    name = folded(name)
    stem = name.rpartition(".")[0]
    as_uploaded = _NOT_IN_UPLOADS.sub("", name.replace(" ", "_"))
    # A spreadsheet drops the zeros before a number. The marks keep the kinds of alias apart.
    return [name, f"stem/{stem}", f"number/{stem.lstrip('0')}", f"upload/{as_uploaded}"] + (
        [f"bare/{name[match.end() :]}"] if (match := UPLOAD_PREFIX.match(name)) else []
    )


def _spellings(written: str) -> list[str]:
    """The aliases to look for, likeliest first. Two different prefixes never match each other."""
    name = folded(written.strip())
    if not name.endswith(IMAGE_SUFFIXES):
        stem = name.removesuffix(".0")
        return [f"stem/{name}", *[f"number/{stem.lstrip('0')}"] * stem.isdecimal()]
    bare = UPLOAD_PREFIX.sub("", name)
    return [name, f"bare/{name}", bare, f"upload/{bare}"]

"""Finds the images for the formats in which one label file names many images.

The images may lie anywhere in the dataset's folder, so all its folders are indexed first.
"""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import takewhile
from operator import eq
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from inspector.common.errors import DatasetError
from inspector.datasets.files import FOLDERS, MAX_DEPTH, folded
from inspector.datasets.read.locating import (
    PICTURE_FOLDER,
    UPLOAD_PREFIX,
    holds_maps,
    is_split,
    parts_of,
    refuse_dicom,
    split_named,
)
from inspector.datasets.read.reading import MAX_DECLARED_SIDE, NOT_UTF8, Reading
from inspector.datasets.tables import Tables
from inspector.structures.images import IMAGE_SUFFIXES

# A label file that is opened alone may lie in a home folder, so the search stays this shallow.
_LONE_FILE_DEPTH = 3
# How many of a written path's last folders are compared with real folders.
_LONGEST_TAIL = 4
# A written folder that fits more real folders than this, such as `images`, is no clue.
_MAX_LIKELY = 8
_NOT_IN_UPLOADS = re.compile(r"[^-\w.]")  # Label Studio drops these, and turns spaces into _

_Folders = tuple[str, ...]  # text, since a `Path` is slow to make and to hash


class _Index:
    """Maps a spelling of an image's name to the folders that have it, and to its real name in
    each.
    """

    def __init__(self) -> None:
        self.names: dict[str, dict[str, str]] = {}
        self.holders: dict[str, list[str]] = {}

    def add(self, folder: str, names: dict[str, str]) -> None:
        self.names[folder] = names
        shared = names.keys() & self.holders.keys()
        for key in shared:
            if len(holders := self.holders[key]) == 1:  # the list may be shared with other names
                holders = self.holders[key] = holders.copy()
            holders.append(folder)
        self.holders |= dict.fromkeys(names.keys() - shared if shared else names, [folder])  # noqa: RUF024


class _Search(NamedTuple):
    """What is known so far about where the images of one label file and written folder are."""

    likely: list[str]  # the folders to try before all others
    choices: dict[_Folders, _Folders]  # the best of each set of candidate folders


class ListedImages:
    """Finds and adds the images that label files name. Call `tables` when all are added."""

    def __init__(self, reading: Reading, labels: list[Path]) -> None:
        self._reading = reading
        self._labels = labels
        self._surveyed: dict[Path, list[str]] = {}  # each folder's images
        # The image folders, by the last parts of their paths.
        self._by_tail: dict[tuple[str, ...], list[str]] = defaultdict(list)
        self._exact, self._aliases = _Index(), _Index()
        self._searches: dict[tuple[Path, str], _Search] = {}
        self._widened: set[Path] = set()
        self._named: dict[Path, set[str]] = defaultdict(set)  # the paths that each file names
        self._splits: dict[tuple[Path, str], str] = {}  # by label file and folder in use
        self._found_any = False
        is_whole = reading.request.images or reading.request.path == reading.top
        self._survey(
            reading.request.images or reading.top, MAX_DEPTH if is_whole else _LONE_FILE_DEPTH
        )

    def find(self, file: Path, written: str) -> list[str]:
        """Return the path of the image that a label file names: none, one, or several that fit
        alike.

        `written` may lack its suffix, and may start with the folders of another machine.
        """
        folder, _, name = written.replace("\\", "/").rpartition("/")
        search = self._searches.get((file, folder)) or self._start_search(file, folder)
        index, keys = self._exact, [name]
        while keys:
            key = keys.pop(0)
            holders = [home for home in search.likely if key in index.names.get(home, ())]
            if homes := tuple(holders or index.holders.get(key, ())):
                if homes not in search.choices:
                    search.choices[homes] = self._likeliest(file, folder, homes, name)
                if chosen := search.choices[homes]:
                    self._found_any = True
                    return [f"{home}{os.sep}{index.names[home][key]}" for home in chosen]
            if index is self._exact:
                index, keys = self._alias_index(), _spellings(name)
        return self.find(file, written) if self._widen(file) else []

    def add(
        self,
        file: Path,
        names: Sequence[str],
        declared: Sequence[tuple[Any, Any]],
        splits: Sequence[str] = (),
        **columns: list[Any],
    ) -> tuple[int, list[tuple[int, int]]]:
        """Add the images that a label file names. Returns the first one's row, and each one's size.

        Args:
            declared: Each image's width and height as written, or (None, None).
            splits: Each image's split as written. By default, that of the file or the folder.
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
                sizes.append(reading.resolve_size(path, width, height, row))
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
        """Add the images that no label file names, but that share a folder with named ones.

        Nothing is added if a single label file was opened.
        """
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
        """The finished tables, without any label file that only repeats the splits' files."""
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
        """Find the label files, such as `all.json`, that only repeat the images of the splits'
        files.

        Raises `DatasetError` if two files name the same images in any other way.
        """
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
                    f"{min(rivals)} and {file} label the same images, and are not one per split;"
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
        """The path to give an image that was not found.

        It is always inside the dataset's folder.
        """
        parts = [part for part in parts_of(written) if part != ".."] or ["_"]
        name = os.sep.join(parts) + ("" if "." in parts[-1] else ".jpg")  # noqa: PTH118
        return f"{self._reading.request.images or file.parent}{os.sep}{name}"

    def _survey(self, top: Path, depth: int) -> None:
        """Index the images in `top`, and down to `depth` levels below it."""
        for folder in self._reading.files.walk(top, depth):
            if folder not in self._surveyed:
                names = self._surveyed[folder] = self._reading.files.names(folder, IMAGE_SUFFIXES)
                if names:
                    self._exact.add(str(folder), dict(zip(names, names, strict=True)))
                    for tail in _tails(folder.parts):
                        self._by_tail[tail].append(str(folder))

    def _start_search(self, file: Path, folder: str) -> _Search:
        """Choose the folders to try first: those that match the written one, or else the nearest.

        The order matters, because the frames of different videos have the same names.
        """
        for base in file.parents[:2] if folder and not self._reading.request.images else ():
            # It may lie outside the set's folder, as `../images` or a full path does.
            if self._reading.files.is_folder(home := Path(os.path.normpath(base / folder))):
                self._survey(home, 0)
        tails = filter(self._by_tail.__contains__, _tails(parts_of(folder)))
        likely = self._by_tail[tail] if (tail := next(tails, None)) else []
        if not 0 < len(likely) <= _MAX_LIKELY:
            near = (file.parent / inner for inner in (folder, "", "images"))
            likely = [*dict.fromkeys(str(home) for home in near if not holds_maps(home))]
        search = self._searches[file, folder] = _Search(likely, {})
        return search

    def _widen(self, file: Path) -> bool:
        """Index the image folders beside the opened one, if no image has been found so far.

        This happens once per label file. Returns whether it happened now.
        """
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

    def _alias_index(self) -> _Index:
        if len(self._aliases.names) < len(self._exact.names):
            for folder in sorted(self._exact.names.keys() - self._aliases.names.keys()):
                names = reversed(self._exact.names[folder])
                self._aliases.add(
                    folder, {key: name for name in names for key in _aliases_of(name)}
                )
        return self._aliases

    def _likeliest(self, file: Path, written: str, holders: _Folders, name: str) -> _Folders:
        """The folders that fit best among those that hold an image's name."""
        ranks = {home: self._rank(file, written, Path(home), name) for home in holders}
        best = max(filter(None, ranks.values()), default=())
        return tuple(home for home, rank in ranks.items() if rank == best)

    def _rank(self, file: Path, written: str, home: Path, name: str) -> tuple[int, ...] | None:
        """Score how well a folder fits a written path, or return None if its image is another
        split's.
        """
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


def _tails(parts: Sequence[str]) -> list[tuple[str, ...]]:
    """The endings of a folder's path, from the longest to the shortest."""
    last = tuple(map(folded, parts[-_LONGEST_TAIL:]))
    return [last[start:] for start in range(len(last))]


def _shared_length(one: Iterable[str], other: Iterable[str]) -> int:
    return sum(takewhile(bool, map(eq, one, other)))


def _aliases_of(name: str) -> list[str]:
    """The other ways in which a label file may name the image that has this name on disk."""
    name = folded(name)
    stem = name.rpartition(".")[0]
    as_uploaded = _NOT_IN_UPLOADS.sub("", name.replace(" ", "_"))
    # A spreadsheet drops a number's leading zeros. The prefixes keep the kinds of alias apart.
    return [name, f"stem/{stem}", f"number/{stem.lstrip('0')}", f"upload/{as_uploaded}"] + (
        [f"bare/{name[match.end() :]}"] if (match := UPLOAD_PREFIX.match(name)) else []
    )


def _spellings(written: str) -> list[str]:
    """The aliases under which to look up a written name, the likeliest first.

    An upload prefix may be on one side only. Two names with different prefixes never match.
    """
    name = folded(written.strip())
    if not name.endswith(IMAGE_SUFFIXES):
        stem = name.removesuffix(".0")
        return [f"stem/{name}", *[f"number/{stem.lstrip('0')}"] * stem.isdecimal()]
    bare = UPLOAD_PREFIX.sub("", name)
    return [name, f"bare/{name}", bare, f"upload/{bare}"]

"""Finds a dataset's edit files, by whichever path the dataset was opened.

An edit file lies beside the path that was open when the first edit was made: `cups.edits.jsonl` for
`cups/`. The folder, its label file, a run that uses it and a symlink to it all lead to the same
label files. So the search starts at the label files, and goes up through the folders that open as
this dataset.
"""

from __future__ import annotations

import os
import zlib
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from weakref import WeakKeyDictionary

from inspector.common.errors import DatasetError
from inspector.components.trainer import find_run
from inspector.datasets.dataset import Dataset, unedited
from inspector.datasets.editing.edits import EditFile
from inspector.datasets.files import EDITS_SUFFIX, AnyPath, Files
from inspector.datasets.formats.yolo.layout import CONFIG_SUFFIXES
from inspector.datasets.read.recognition import recognise

_FOLDERS_ABOVE = 4  # as deep as labels lie in a dataset's folder, such as gtFine/train/CITY/
_MAX_PARTS = 32  # with more label files or folders, none is likely to be opened alone


def beside(dataset: AnyPath) -> Path:
    """The edit file beside a dataset: `cups.edits.jsonl` for `cups/` or `cups.json`."""
    path = Path(os.path.normpath(Path(dataset).absolute()))
    return path.parent / ((path.name if path.is_dir() else path.stem) + EDITS_SUFFIX)


class EditPlaces:
    """The places where one dataset's edit files may be. Get an instance from `places_of`."""

    def __init__(self, data: Dataset) -> None:
        self._root = data.origins[0][0] if data.origins else None
        self._opened = [Path(path) for path in (data.opened_with or {}).get("path", ())]
        self._other_files = [Path(path) for path in data.tables.other_files]
        images = data.tables.images
        paths = [*filter(None, images["label_file"].unique().to_pylist())]
        if not 0 < len(paths) <= _MAX_PARTS or len(paths) == len(data) > 1:
            paths = [*{*map(os.path.dirname, paths or images["path"].to_pylist())}]
        # The label files or, where there is one for each image, their folders.
        self._parts = sorted(map(self._real, paths))
        self._opens_as_this = cache(self._recognises)

    def saved(self) -> list[Path]:
        """The edit files that exist, in the order in which they apply."""
        files = Files(self._root)
        return [
            file
            for file, folder in self._candidates.items()
            if files.is_file(file) and (folder is None or self._opens_as_this(folder))
        ]

    def with_edits(self) -> Path | None:
        """The edit file to open the dataset with, or None if no edit is saved."""
        saved = self.saved()
        with suppress(DatasetError):  # a damaged file may still hold edits
            if not any(EditFile(file, self._root).refresh().lines for file in saved):
                return None
        return saved[-1]

    def is_usual(self, file: Path) -> bool:
        """Whether `file` is one that the dataset finds by itself, without `--edits`."""
        return file in self.saved() or (bool(self._opened) and file == self.for_new_edits())

    def for_new_edits(self) -> Path:
        """The file to which the next edit is saved. Every path that opens the dataset finds it."""
        if len(self._opened) > 1:  # its edits would be stale in each part alone
            return self._writable(self._joint)
        shared = {file for path in self._above_all_labels for file in self._files_for(path)}
        if saved := [file for file in self.saved() if file in shared]:
            return saved[-1]
        for path in *map(self._real, self._opened), *(path.parent for path in self._settings):
            if path in self._above_all_labels and self._opens_as_this(path):
                return self._writable(path)
        return self._writable(self._above_all_labels[0])

    def holds_more(self, file: Path) -> bool:
        """Whether an edit file belongs to a folder above the opened path, and so may cover more
        splits.
        """
        above = (folder for path in self._opened for folder in self._real(path).parents)
        return any(file in self._files_for(folder) for folder in above)

    @cached_property
    def _candidates(self) -> dict[Path, Path | None]:
        """Every possible edit file, from the innermost path to the outermost.

        A file that maps to a folder applies only if that folder opens as this dataset.
        """
        labels, *folders = self._above_all_labels
        parts = self._parts if len(self._parts) <= _MAX_PARTS else []
        below = {path for part in parts for path in (part, *part.parents) if labels in path.parents}
        named = [*self._opened, *self._settings, *sorted(below, reverse=True), labels]
        if len(self._opened) > 1:
            named, folders = [*self._opened, *map(self._real, self._opened), self._joint], []
        candidates: dict[Path, Path | None] = {}
        for path, folder in *((path, None) for path in named), *zip(folders, folders, strict=True):
            for file in self._files_for(path):
                candidates.pop(file, None)
                candidates[file] = folder
        return candidates if self._opened else {}

    @cached_property
    def _above_all_labels(self) -> list[Path]:
        """The deepest path that holds all the labels, followed by the folders above it."""
        with suppress(ValueError):  # there are no labels, or they lie on two drives
            labels = Path(os.path.commonpath(self._parts))
            return [labels, *labels.parents[:_FOLDERS_ABOVE]]
        return [self._real(self._opened[0]) if self._opened else Path()]

    @cached_property
    def _settings(self) -> list[Path]:
        """Files such as `data.yaml`, by which the dataset can be opened too."""
        paths = (path for path in self._other_files if path.suffix.lower() in CONFIG_SUFFIXES)
        return [self._real(path) for path in paths if not find_run(path, Files(self._root))]

    @property
    def _joint(self) -> Path:
        """A made-up path for several datasets that are opened as one, to name their edit file
        after.
        """
        first, *others = self._opened
        names = [*(path.stem for path in others[:3]), beside(first).name.removesuffix(EDITS_SUFFIX)]
        return first.with_name("+".join(names) + ".joint")

    def _real(self, path: AnyPath) -> Path:
        """Resolve symlinks, except that of a file inside an opened folder: DVC links those to its
        cache.
        """
        path = Path(path)
        is_followed = path in self._opened or path.is_dir()
        return path.resolve() if is_followed else path.parent.resolve() / path.name

    def _recognises(self, path: Path) -> bool:
        """Whether opening this path would read this dataset's labels."""
        if path == self._above_all_labels[0] or path in map(self._real, self._opened):
            return True
        ours = {*self._parts, *self._settings}
        with suppress(DatasetError):
            _, labels = recognise(path, Files(self._root), None)
            settings = {file for file in labels if file.suffix.lower() in CONFIG_SUFFIXES}
            is_only_ours = settings <= ours  # a folder with two such files opens as neither
            return is_only_ours and any(file in ours or file.parent in ours for file in labels)
        return False

    def _files_for(self, path: Path) -> tuple[Path, Path]:
        """The edit file beside a path, and the one to use if that folder is read-only.

        The latter lies in the root or the working folder.
        """
        file = beside(path)
        # Datasets of one name may lie in several places.
        name = f"{zlib.crc32(os.fsencode(path)):08x}-{file.name}"
        return file.resolve(), Path(self._root or Path.cwd(), name).resolve()

    def _writable(self, path: Path) -> Path:
        file, fallback = self._files_for(path)
        is_free = os.access(file.parent, os.W_OK) or file.exists()
        return file if is_free and Files(self._root).allows(file) else fallback


_known: WeakKeyDictionary[Dataset, EditPlaces] = WeakKeyDictionary()


def places_of(data: Dataset) -> EditPlaces:
    source = unedited(data)
    if source not in _known:
        _known[source] = EditPlaces(source)
    return _known[source]

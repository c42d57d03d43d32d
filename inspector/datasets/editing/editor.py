"""Keeps a dataset up to date with its edit files, and adds or removes edits in them."""

from __future__ import annotations

import threading
from pathlib import Path

from inspector.common.errors import DatasetError
from inspector.datasets.dataset import Dataset
from inspector.datasets.editing.changes import edited_dataset
from inspector.datasets.editing.edits import Edit, EditFile, Line
from inspector.datasets.editing.places import places_of
from inspector.datasets.editing.replay import Replay


class Editor:
    """Gives a dataset with its saved edits applied, and saves new ones.

    When the file grows, only the new edits are applied. If `file` is in one of the dataset's usual
    places, the files in the other usual places apply too. A dataset therefore has the same edits by
    whichever path it is opened.
    """

    def __init__(self, source: Dataset, file: EditFile) -> None:
        self.source = source
        self._named = file
        self._known = {self._named.path: self._named}
        self._lock = threading.RLock()  # the app's tabs share one editor
        self._files: list[Path] = []
        self._lines: list[Line] = []
        self._replay = Replay(source)
        self._result: Dataset | None = None

    def current(self) -> Dataset:
        """The edited dataset. The same object is returned until the edit files change."""
        with self._lock:
            self._follow()
            if self._result is None:
                edits = [line.edit for line in self._lines]
                self._result = edited_dataset(self.source, self._replay.changes, edits, self._files)
            return self._result

    def record(self, edit: Edit) -> None:
        """Save an edit.

        If any of its images or objects is gone, nothing is saved and this raises.
        """
        with self._lock:
            places = places_of(self.source)
            path = places.for_new_edits() if places.is_usual(self._named.path) else self._named.path
            self._follow()
            with self._file(path).changing(
                other for other in self._files if other != path
            ) as edits:
                self._follow()
                if not self._replay.can_apply(edit):
                    raise DatasetError(f"cannot {edit}: the labels have been changed meanwhile")
                edits.append(edit)

    def remove(self, edit: Edit) -> None:
        """Remove the last occurrence of an edit from its file, even if other edits follow it.

        Raises `DatasetError` if a later edit needs it, such as one that moves an object that it
        added.
        """
        with self._lock:
            self._follow()
            if not (paths := [line.file for line in self._lines if line.edit == edit]):
                return
            with self._file(paths[-1]).changing() as edits:
                self._follow()
                if edit in edits:
                    position = len(edits) - 1 - edits[::-1].index(edit)
                    self._require_unneeded(self._file(paths[-1]).lines[position])
                    del edits[position]

    def _require_unneeded(self, removed: Line) -> None:
        position = self._lines.index(removed)
        if not (later := self._lines[position + 1 :]):
            return
        stale_now, replay = set(self._replay.changes.stale), self._replayed(self._lines[:position])
        for line in later:
            count = len(replay.changes.stale)
            replay.apply(line)
            if not stale_now.issuperset(replay.changes.stale[count:]):
                cause = f"a later decision builds on it ({line.edit})"
                raise DatasetError(f"cannot take back “{removed.edit}”, as {cause}")

    def _follow(self) -> None:
        """Read the edit files again, and apply the lines that are new."""
        files = self._all_files()
        lines = [line for file in files for line in self._file(file).lines]
        if (files, lines) == (self._files, self._lines):
            return
        done = len(self._lines)
        if files != self._files or lines[:done] != self._lines:
            self._files = files
            self._replay, done = self._replayed([]), 0
        for line in lines[done:]:
            self._replay.apply(line)
        self._lines, self._result = lines, None

    def _replayed(self, lines: list[Line]) -> Replay:
        is_part = any(map(places_of(self.source).holds_more, self._files))
        replay = Replay(self.source, is_part)
        for line in lines:
            replay.apply(line)
        return replay

    def _all_files(self) -> list[Path]:
        """The edit files that apply, in order, after reading each again."""
        places, named = places_of(self.source), self._named.path
        paths = saved if (saved := places.saved()) and places.is_usual(named) else [named]
        earlier = [other for path in paths for other in self._file(path).refresh().earlier_files]
        for path in set(earlier).difference(paths):
            self._file(path).refresh()
        return list(dict.fromkeys([*earlier, *paths]))

    def _file(self, path: Path) -> EditFile:
        if path not in self._known:
            self._known[path] = EditFile(path, self._named.root)
        return self._known[path]

"""A dataset under its saved edits: following their files, and adding or removing a decision."""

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
    """Follows a file of edits, and applies only what is new there.

    A file in one of the dataset's usual places stands for all of them, so that a dataset has one
    set of edits under any name.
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
        """The edited dataset. It is the same object for as long as the files say the same."""
        with self._lock:
            self._follow()
            if self._result is None:
                edits = [line.edit for line in self._lines]
                self._result = edited_dataset(self.source, self._replay.changes, edits, self._files)
            return self._result

    def record(self, edit: Edit) -> None:
        """Save one more decision. It is refused whole if any of its targets is gone."""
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
        """Take back the latest such decision, wherever other tabs have left it in the file.

        It is refused if a later decision needs it, as one about an object that it added does.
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
        """The files that apply, in order, each read afresh."""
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

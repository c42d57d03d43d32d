"""Applies edits in order. Each finds its targets as those before it have left them."""

from __future__ import annotations

import threading
from dataclasses import dataclass, field

import numpy as np
from msgspec.structs import replace

from inspector.common.errors import DatasetError
from inspector.datasets.dataset import Dataset
from inspector.datasets.editing.changes import ChangedObject, Changes, edited_dataset
from inspector.datasets.editing.edits import Edit, EditFile, Target, as_line
from inspector.datasets.editing.targets import StaleError, find_image, id_in, is_at, rest_of
from inspector.datasets.io.locating import split_named
from inspector.datasets.tables import canonical
from inspector.structures.arrays import Floats


class Editor:
    """A dataset under a file of edits. It follows the file, and redoes only what is new there."""

    def __init__(self, source: Dataset, file: EditFile) -> None:
        self.source = source
        self.file = file
        self._lock = threading.RLock()  # the app's tabs share one editor
        self._replay = _Replay(source, Changes.none(source))
        self._texts: list[str] = []
        self._edits: list[Edit] = []
        self._result: Dataset | None = None

    def current(self) -> Dataset:
        """The same object for as long as the file says the same."""
        with self._lock:
            self._follow()
            if self._result is None:
                changes = self._replay.changes
                self._result = edited_dataset(self.source, changes, self._edits, self.file.path)
            return self._result

    def record(self, edit: Edit) -> None:
        """Save one more decision, unless none of its targets is there any longer."""
        with self._lock, self.file.changing() as texts:
            self._follow()
            number = len(texts) + 2
            line = as_line(edit)
            stale = self._replay.changes.stale
            known, edit = len(stale), self.file.parsed(number, line)
            if not self._replay.apply(edit, f"{self.file.path}, line {number}"):
                del stale[known:]
                raise DatasetError(f"cannot {edit}: it has been changed meanwhile")
            texts.append(line)
            # If the file cannot be written, it no longer starts with these, and all is replayed.
            self._texts, self._edits, self._result = texts.copy(), [*self._edits, edit], None

    def remove(self, edit: Edit) -> None:
        """Take back the latest such decision, wherever another tab has left it in the file."""
        with self._lock, self.file.changing() as texts:
            self._follow()
            if edit in self._edits:
                del texts[len(texts) - 1 - self._edits[::-1].index(edit)]

    def _follow(self) -> None:
        lines = self.file.lines()
        texts, done = [text for _, text in lines], len(self._texts)
        if texts == self._texts:
            return
        known = dict(zip(self._texts, self._edits, strict=True))
        edits = [known.get(text) or self.file.parsed(number, text) for number, text in lines]
        if texts[:done] != self._texts:
            self._replay, done = _Replay(self.source, Changes.none(self.source)), 0
        for (number, _), edit in zip(lines[done:], edits[done:], strict=True):
            self._replay.apply(edit, f"{self.file.path}, line {number}")
        self._texts, self._edits, self._result = texts, edits, None


@dataclass
class _Replay:
    source: Dataset
    changes: Changes
    _on_image: dict[int, list[ChangedObject]] = field(default_factory=dict)
    _boxes: dict[int, Floats] = field(default_factory=dict)  # of those, during one edit

    def apply(self, edit: Edit, place: str) -> bool:
        """Whether any of it could be done. The rest is noted as stale."""
        changes = self.changes
        if edit.do == "rename":
            assert edit.was and edit.label
            if not (is_done := changes.rename(canonical(edit.was), canonical(edit.label))):
                changes.stale.append(f"{place}: cannot {edit}, as there is no such class")
            return is_done
        # All are found before any is changed, or deleting one twin would hide the other.
        found: list[tuple[Target, int, ChangedObject | None]] = []
        taken: set[int] = set()
        self._boxes.clear()
        for target in filter(self._is_opened, edit.on):
            try:
                index = find_image(self.source, target, changes.dropped)
                own = self._find_object(index, target, taken) if target.box else None
                found.append((target, index, own))
            except StaleError as error:
                changes.stale.append(f"{place}: cannot {replace(edit, on=(target,))}, as {error}")
        for target, index, own in found:
            self._change(edit, target, index, own)
        return bool(found)

    def _is_opened(self, target: Target) -> bool:
        """With `split=`, the edits of the other splits are not stale, but beside the point."""
        wanted = (self.source.opened_with or {}).get("split")
        return not (wanted and target.split) or target.split in (wanted, split_named(wanted))

    def _change(self, edit: Edit, target: Target, index: int, own: ChangedObject | None) -> None:
        changes = self.changes
        if edit.do == "drop":
            changes.dropped.add(index)
        elif edit.do == "fine":
            changes.approved.append((edit.code, index, own.row if own else None))
        elif own is None:
            assert edit.label and target.to
            row = len(self.source.boxes) + changes.added
            own = ChangedObject(row, index, changes.slot(canonical(edit.label)), target.to)
            own.corners, changes.added = target.corners, changes.added + 1
            self._objects(index).append(own)
            changes.objects[row] = own
        else:
            changes.objects[own.row] = own
            if edit.do == "delete":
                own.is_deleted = True
            elif edit.do == "relabel" and edit.label:
                own.slot = changes.slot(canonical(edit.label))
            elif edit.do == "move" and target.to:
                own.box, own.corners = target.to, target.corners or own.corners
            elif edit.do == "flag":
                own.crowd = own.crowd if edit.crowd is None else edit.crowd
                own.ignore = own.ignore if edit.ignore is None else edit.ignore

    def _find_object(self, index: int, target: Target, taken: set[int]) -> ChangedObject:
        source, names = self.source, self.changes.names
        label = canonical(target.label or "")
        objects = self._objects(index)
        if index not in self._boxes:
            self._boxes[index] = np.reshape([own.box for own in objects], (-1, 4))
        alike = [objects[at] for at in np.flatnonzero(is_at(self._boxes[index], target))]
        alike = [own for own in alike if names[own.slot] == label and not own.is_deleted]
        rows = {own.row: own.row if own.row < len(source.boxes) else None for own in alike}
        if target.rest:
            rests = (rest_of(source, rows[own.row], own.crowd, own.ignore) for own in alike)
            alike = [own for own, rest in zip(alike, rests, strict=True) if rest == target.rest]
        if not alike:
            raise StaleError("there is no such object")
        # Had one of two twins been deleted in the source too, the one that is left must stay.
        if len(alike) != target.twins:
            raise StaleError(f"the image now has {len(alike):,} such objects, not {target.twins:,}")
        if not (free := [own for own in alike if own.row not in taken]):
            raise StaleError("the same decision names it twice")
        table = source.tables.objects
        named = [
            own
            for own in free
            if target.id is not None and rows[own.row] is not None
            if id_in(table, own.row) == target.id
        ]
        taken.add((chosen := (named or free)[-1]).row)
        return chosen

    def _objects(self, index: int) -> list[ChangedObject]:
        if index not in self._on_image:
            data, (rows, _) = self.source, self.source.rows_of(np.array([index]))
            columns = (
                rows,
                data.classes[rows],
                data.boxes[rows],
                data.crowd[rows],
                data.ignore[rows],
            )
            self._on_image[index] = [
                ChangedObject(row, index, *others)
                for row, *others in zip(*(own.tolist() for own in columns), strict=True)
            ]
        return self._on_image[index]

"""Applies edits one after another, and records what they change."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from inspector.datasets.dataset import Dataset
from inspector.datasets.editing.changes import ChangedObject, Changes
from inspector.datasets.editing.edits import Box, Edit, Line, Target
from inspector.datasets.editing.reshaping import Shape
from inspector.datasets.editing.targets import StaleError, find_image, id_in, is_at, rest_of
from inspector.datasets.read.locating import split_named
from inspector.datasets.tables import canonical
from inspector.structures import boxes, rectangles
from inspector.structures.arrays import Floats

# An added box is skipped if a box of its class overlaps it this much. The check for repeated
# objects uses the same threshold, so an "add" never causes that finding.
_REPEAT_IOU = 0.95


class _Found(NamedTuple):
    target: Target
    image: int
    object: ChangedObject | None


class Replay:
    """Collects in `changes` what a series of edits does to the dataset `source`.

    If `is_part`, or if the dataset was opened with `split=`, it may lack some splits. Edits on
    those splits are then skipped, and not reported as stale.
    """

    def __init__(self, source: Dataset, is_part: bool = False) -> None:
        self.source = source
        self.changes = Changes.none(source)
        self._splits: set[str] | None = None  # the opened splits, if others may exist
        if is_part or (source.opened_with or {}).get("split"):
            self._splits = set(source.tables.images["split"].unique().to_pylist())
        self._on_image: dict[int, list[ChangedObject]] = {}
        self._added: dict[tuple[int, str | None, Box | None], ChangedObject] = {}
        self._boxes: dict[int, Floats] = {}  # each image's boxes, cached for one edit
        self._first_file: Path | None = None
        self._is_later_file = False

    def can_apply(self, edit: Edit) -> bool:
        """Whether every image and object that an edit names can be found now."""
        self._is_later_file = False  # a new edit is made with all the files applied
        return not self._find(edit)[1]

    def apply(self, line: Line) -> None:
        """Apply an edit to the targets that can be found, and record the others as stale."""
        self._first_file = self._first_file or line.file
        self._is_later_file = line.file != self._first_file
        # Find all targets first. Deleting one of two identical objects would hide the other.
        found, problems = self._find(line.edit)
        self.changes.stale += [f"{line.place}: {problem}" for problem in problems]
        if line.edit.do == "rename":
            self.changes.rename(*self._classes(line.edit))
        for each in found:
            self._change(line.edit, each)

    def _classes(self, edit: Edit) -> tuple[str, str]:
        """The present names of the classes that an edit gives as `was` and `label`."""
        return (
            self._name_now(edit.was, edit.first_was, edit.as_edited),
            self._name_now(edit.label, edit.first_label, edit.as_edited),
        )

    def _name_now(self, name: str | None, first_name: str | None, as_edited: bool) -> str:
        name = canonical(name or "")
        if as_edited and self._is_later_file and name not in self.changes.names:
            first_name = name  # this file did not know of the other files' renames
        return self.changes.name_now(name, first_name)

    def _find(self, edit: Edit) -> tuple[list[_Found], list[str]]:
        """Return the targets of an edit that are found, and a message for each that is not."""
        if edit.do == "rename":
            is_known = self._classes(edit)[0] in self.changes.names
            return [], [] if is_known else [f"cannot {edit}, as there is no such class"]
        found, problems, taken = [], [], set[int]()
        self._boxes.clear()
        for target in filter(self._is_opened, edit.on):
            try:
                image = find_image(self.source, target, self.changes.dropped)
                changed = self._find_object(edit, target, image, taken) if target.box else None
                found.append(_Found(target, image, changed))
            except StaleError as error:
                problems.append(f"cannot {replace(edit, on=(target,))}, as {error}")
        return found, problems

    def _is_opened(self, target: Target) -> bool:
        if self._splits is None or not target.split:
            return True
        return not self._splits.isdisjoint({target.split, split_named(target.split), ""})

    def _find_object(
        self, edit: Edit, target: Target, image: int, taken: set[int]
    ) -> ChangedObject:
        changed = None
        if edit.as_edited:
            try:
                changed = self._as_edited(target, image, taken)
            except StaleError:
                if not self._is_later_file:  # else another file may have changed the object
                    raise
        changed = changed or self._as_in_source(target, image)
        if changed.is_deleted and not (edit.do == "delete" and self._is_later_file):
            raise StaleError("that object is deleted")
        taken.add(changed.row)
        return changed

    def _as_in_source(self, target: Target, image: int) -> ChangedObject:
        if target.added:
            if (added := self._added.get((image, target.label, target.box))) is None:
                raise StaleError("no such object was added")
            return added
        source, label = self.source, canonical(target.label or "")
        rows = source.rows_of(np.array([image]))[0]
        positions = [
            at
            for at in np.flatnonzero(is_at(source.boxes[rows], target)).tolist()
            if source.class_names[source.classes[rows[at]]] == label
            if not target.rest or target.rest == self._checksum_in_source(rows[at])
        ]
        twins = self._twins(target, [self._objects(image)[at] for at in positions])
        named = self._with_id(target, twins)
        return named[0] if len(named) == 1 else twins[target.twin % len(twins)]

    def _checksum_in_source(self, row: int) -> str:
        return rest_of(self.source, row, self.source.crowd[row], self.source.ignore[row])

    def _as_edited(self, target: Target, image: int, taken: set[int]) -> ChangedObject:
        label, objects = self._name_now(target.label, None, True), self._objects(image)
        if image not in self._boxes:
            self._boxes[image] = np.reshape([each.box for each in objects], (-1, 4))
        alike = [objects[at] for at in np.flatnonzero(is_at(self._boxes[image], target))]
        alike = [each for each in alike if self._is_live(each, label)]
        if target.rest:
            alike = [each for each in alike if self._checksum_as_edited(each) == target.rest]
        if not (free := [each for each in self._twins(target, alike) if each.row not in taken]):
            raise StaleError("the same decision names it twice")
        return (self._with_id(target, free) or free)[-1]

    def _checksum_as_edited(self, changed: ChangedObject) -> str:
        row = changed.row if changed.row < len(self.source.boxes) else None
        return rest_of(self.source, row, changed.crowd, changed.ignore)

    def _is_live(self, changed: ChangedObject, label: str) -> bool:
        return self.changes.names[changed.slot] == label and not changed.is_deleted

    @staticmethod
    def _twins(target: Target, alike: list[ChangedObject]) -> list[ChangedObject]:
        if not alike:
            raise StaleError("there is no such object")
        # If the label file has since lost one of two identical objects, an edit that deleted one
        # must not delete the other too.
        if len(alike) != target.twins:
            raise StaleError(f"the image now has {len(alike):,} such objects, not {target.twins:,}")
        return alike

    def _with_id(self, target: Target, twins: list[ChangedObject]) -> list[ChangedObject]:
        table = self.source.tables.objects
        read = [each for each in twins if target.id is not None and each.row < len(table)]
        return [each for each in read if id_in(table, each.row) == target.id]

    def _change(self, edit: Edit, found: _Found) -> None:
        changes, (target, image, changed) = self.changes, found
        if edit.do == "drop":
            changes.dropped.add(image)
        elif edit.do == "fine":
            changes.approved.append((edit.code, image, changed.row if changed else None))
        elif changed is None:
            self._add(edit, target, image)
        else:
            changes.objects[changed.row] = changed
            if edit.do == "delete":
                changed.is_deleted = True
            elif edit.do == "relabel":
                changed.slot = changes.slot(self._classes(edit)[1])
            elif edit.do == "move" and target.to:
                changed.box, changed.shape = target.to, Shape.given_by(target) or changed.shape
            elif edit.do == "flag":
                changed.crowd = changed.crowd if edit.crowd is None else edit.crowd
                changed.ignore = changed.ignore if edit.ignore is None else edit.ignore

    def _add(self, edit: Edit, target: Target, image: int) -> None:
        assert target.to
        changes, label = self.changes, self._classes(edit)[1]
        if (added := self._already_there(target, image, label)) is None:
            row = len(self.source.boxes) + len(changes.added)
            added = ChangedObject(row, image, changes.slot(label), target.to)
            added.shape, added.keypoints = Shape.given_by(target), target.keypoints
            self._objects(image).append(added)
            changes.objects[row] = added
            on_image = Target(target.image, target.size, target.split, target.image_id)
            changes.added.append(replace(on_image, label=edit.label, box=target.to, added=True))
        self._added[image, edit.label, target.to] = added

    def _already_there(self, target: Target, image: int, label: str) -> ChangedObject | None:
        """The existing object that an "add" would duplicate, if there is one.

        Rotated boxes are compared by their corners, as two that cross can have the same upright
        box.
        """
        rivals = [each for each in self._objects(image) if self._is_live(each, label)]
        edges = np.reshape([each.box for each in rivals], (-1, 4))
        is_same = boxes.iou(edges, np.array(target.to)) >= _REPEAT_IOU
        for at in np.flatnonzero(is_same | is_at(edges, replace(target, box=target.to))).tolist():
            if not target.corners or self._has_corners(rivals[at], target.corners):
                return rivals[at]
        return None

    def _has_corners(self, changed: ChangedObject, corners: tuple[float, ...]) -> bool:
        if changed.shape:
            present = changed.shape.corners
        elif changed.row < len(self.source.boxes):
            present = self.source.corners(changed.row)
        else:
            present = boxes.corners(np.array(changed.box))
        overlap = rectangles.iou(present[None], np.reshape(corners, (1, 4, 2)))
        return bool(overlap[0] >= _REPEAT_IOU)

    def _objects(self, image: int) -> list[ChangedObject]:
        """An image's objects as they are now: the source's in their order, then the added ones."""
        if image not in self._on_image:
            data, (rows, _) = self.source, self.source.rows_of(np.array([image]))
            columns = data.classes[rows], data.boxes[rows], data.crowd[rows], data.ignore[rows]
            cells = zip(rows.tolist(), *(values.tolist() for values in columns), strict=True)
            self._on_image[image] = [ChangedObject(row, image, *others) for row, *others in cells]
        return self._on_image[image]

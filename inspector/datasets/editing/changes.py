"""Holds what a series of edits has changed, and makes the edited dataset from that.

The "source" is the dataset before any edit. A "slot" is a position in `Changes.names`. A class
keeps its slot when it is renamed or merged, and gets its final number only at the end.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from inspector.datasets.dataset import Dataset
from inspector.datasets.editing.edits import Edit, Target
from inspector.datasets.editing.reshaping import Shape, shapes_after
from inspector.datasets.keypoints import counts_of
from inspector.datasets.schema import FINDINGS, NO_ROW, OBJECTS, column, with_columns
from inspector.datasets.tables import Tables, stacked
from inspector.structures import boxes
from inspector.structures.arrays import Ints
from inspector.structures.polygons import ShapeKind
from inspector.structures.skeleton import Skeleton


@dataclass(eq=False)
class ChangedObject:
    """One object as the edits so far have left it."""

    row: int  # in the source; added objects are numbered after the last one
    image: int
    slot: int  # its class, as a position in `Changes.names`
    box: Sequence[float]
    crowd: bool = False
    ignore: bool = False
    shape: Shape | None = None  # set if an edit replaced its shape
    keypoints: Sequence[float] | None = None  # only for an added object
    is_deleted: bool = False


@dataclass(eq=False)
class Changes:
    """What edits have changed so far.

    It holds only changed rows, so its size is that of the edits.
    """

    names: list[str]  # the present name of each class, the source's first
    first_names: list[str]  # the original name of each class
    listed: set[int]  # the slots that are in the class list, and not merged away or strays
    objects: dict[int, ChangedObject] = field(default_factory=dict)
    added: list[Target] = field(default_factory=list)  # the target of each added object
    dropped: set[int] = field(default_factory=set)
    approved: list[tuple[str, int, int | None]] = field(default_factory=list)  # code, image, row
    stale: list[str] = field(default_factory=list)

    @classmethod
    def none(cls, source: Dataset) -> Changes:
        return cls(
            list(source.class_names), list(source.class_names), set(range(source.num_classes))
        )

    def name_now(self, name: str, first_name: str | None) -> str:
        """The present name of the class that an edit called `name`, and that began as
        `first_name`.
        """
        pairs = zip(self.first_names, self.names, strict=True)
        names = [now for first, now in pairs if first == first_name]
        return name if name in names or not names else names[0]

    def slot(self, name: str) -> int:
        """Return the position of `name` in the class list, after appending it if it is new."""
        if name not in self.names:
            self.listed.add(len(self.names))
            self.names.append(name)
            self.first_names.append(name)
        return self.names.index(name)

    def rename(self, old: str, new: str) -> bool:
        """Rename a class, or merge it if `new` exists. Returns whether `old` was found."""
        slots = [slot for slot, name in enumerate(self.names) if name == old]
        if old != new and new in self.names:
            if self.listed.isdisjoint(n for n, name in enumerate(self.names) if name == new):
                self.listed.update(slots[:1])
            else:
                self.listed.difference_update(slots)
        elif self.listed.isdisjoint(slots):  # naming a stray makes it a class
            self.listed.update(slots[:1])
        for slot in slots:
            self.names[slot] = new
        return bool(slots)


@dataclass(frozen=True, eq=False)
class Edited:
    """How the rows of a dataset after `edits` relate to those of its `source`."""

    source: Dataset
    edits: tuple[Edit, ...]
    stale: tuple[str, ...]
    images: Ints  # (I,) each image's row in the source, ascending
    objects: Ints  # (N,) each object's source row; added ones follow the last
    touched: Ints  # source rows of the objects that were changed, added or deleted
    touched_images: Ints  # source rows of the images that those objects lie on
    is_renamed: bool  # whether any class was renamed
    added: tuple[Target, ...]  # the target of each added object
    first_names: dict[str, str]  # each class's original name, by its present name
    present_names: dict[str, str]  # each class's present name, by its original name
    files: tuple[Path, ...]  # the files that hold the edits

    @property
    def renumbered(self) -> list[str]:
        """The classes whose numbers a merge has changed."""
        old = self.source.class_names[: self.source.num_classes]
        return [
            name
            for number, (name, first) in enumerate(self.first_names.items())
            if first in old and old.index(first) != number
        ]

    def image_rows(self, rows: Ints) -> Ints:
        """The present rows of these images of the source, with `NO_ROW` for a dropped one."""
        return _positions(self.images, rows)

    def object_rows(self, rows: Ints) -> Ints:
        return _positions(self.objects, rows)


def edited_dataset(
    source: Dataset, changes: Changes, edits: Sequence[Edit], files: Sequence[Path]
) -> Dataset:
    """Apply `changes` to `source`, and return the new dataset.

    The dataset's `opened_with` names the last of `files`, which refers to the earlier ones.
    """
    changed = sorted(changes.objects.values(), key=lambda change: change.row)
    touched = np.array([change.row for change in changed], np.int64)
    tables = _with_objects(source, changed, len(changes.added))
    approved = [
        (code, image, NO_ROW if row is None else row, "") for code, image, row in changes.approved
    ]
    stale = [("stale-edit", NO_ROW, NO_ROW, message) for message in changes.stale]
    tables = replace(
        tables,
        findings=stacked([tables.findings, FINDINGS.of_rows(stale)]),
        approved=stacked([tables.approved, FINDINGS.of_rows(approved)]),
        other_files=(*tables.other_files, *map(str, files)),
    )
    has_image, has_object = np.ones(len(source), bool), np.ones(len(tables.objects), bool)
    has_image[list(changes.dropped)] = False
    has_object[[change.row for change in changed if change.is_deleted]] = False
    if changes.dropped:
        has_object &= has_image[column(tables.objects, "image")]
    images, objects = np.flatnonzero(has_image), np.flatnonzero(has_object)
    if len(images) < len(has_image) or len(objects) < len(has_object):
        tables = _without_mended_ids(tables.take(images, objects))
    opened_with = source.opened_with and source.opened_with | {"edits": str(files[-1])}
    places = _class_list(changes, column(tables.objects, "class"))
    tables = _with_skeletons_for_new_classes(_with_classes(tables, changes, places), source)
    data = Dataset(tables, None, opened_with, source.origins)
    data.documents = source.documents.of_edited(data.tables)
    data.edited = Edited(
        source,
        tuple(edits),
        tuple(changes.stale),
        images,
        objects,
        touched,
        np.unique(np.array([change.image for change in changed], np.int64)),
        changes.names[: len(source.class_names)] != source.class_names,
        tuple(changes.added),
        {name: changes.first_names[slot] for name, slot in places.items()},
        dict(zip(source.class_names, changes.names, strict=False)),
        tuple(files),
    )
    return data


def _without_mended_ids(tables: Tables) -> Tables:
    """Drop each `duplicate-id` finding whose earlier object with that id was deleted."""
    findings = tables.findings
    rows, mended = column(findings, "object"), np.zeros(len(findings), bool)
    repeats = np.flatnonzero(
        pc.equal(findings["code"], "duplicate-id").to_numpy() & (rows != NO_ROW)
    )
    if not len(repeats):
        return tables
    keys = tables.objects.select(["document", "id", "text_id"]).to_pandas()
    mended[repeats] = ~keys.duplicated().to_numpy()[rows[repeats]]
    return replace(tables, findings=findings.filter(pa.array(~mended)))


def _with_objects(source: Dataset, changed: list[ChangedObject], added: int) -> Tables:
    """The source's tables with the changed and added objects. Classes are still given as slots."""
    tables, table = source.tables, source.tables.objects
    if added:
        new = changed[-added:]
        columns = {"image": [o.image for o in new], "keypoints": [o.keypoints for o in new]}
        table = stacked([table, OBJECTS.table(added, place="added by an edit", **columns)])
    changed = [change for change in changed if not change.is_deleted]
    rows = np.array([change.row for change in changed], np.int64)
    new_boxes = np.reshape([change.box for change in changed], (-1, 4))
    is_moved = (new_boxes != column(table, "box")[rows]).any(axis=1)
    is_plain = column(table, "kind")[rows] == ShapeKind.BOX
    slots = [change.slot for change in changed]
    relabelled = rows[column(table, "class")[rows] != slots]
    cells = {
        "class": slots,
        "box": new_boxes,
        "crowd": [change.crowd for change in changed],
        "ignore": [change.ignore for change in changed],
        "area": np.where(is_moved & is_plain, boxes.areas(new_boxes), column(table, "area")[rows]),
    }
    given = {change.row: change.shape for change in changed if change.shape}
    moved = [change for change, has_moved in zip(changed, is_moved, strict=True) if has_moved]
    shapes = shapes_after(source, {c.row: (c.image, c.box) for c in moved}, given)
    table = _with_shapes(_with_cells(table, rows, cells), shapes)
    findings = _without_unknown_classes(tables.findings, relabelled)
    return replace(tables, objects=table, findings=findings)


def _without_unknown_classes(findings: pa.Table, mended: Ints) -> pa.Table:
    is_mended = pc.field("object").isin(mended) & (pc.field("code") == "unknown-class")
    return findings.filter(~is_mended) if len(mended) and len(findings) else findings


def _with_shapes(table: pa.Table, shapes: dict[int, Shape]) -> pa.Table:
    if not shapes:
        return table
    rows, texts = np.array(list(shapes)), table["shape"].to_numpy().copy()
    texts[rows] = [shape.text for shape in shapes.values()]
    cells = {
        "kind": [shape.kind for shape in shapes.values()],
        "area": [shape.area for shape in shapes.values()],
        "span": 0,
    }
    return with_columns(_with_cells(table, rows, cells), shape=texts)


def _with_cells(table: pa.Table, rows: Ints, cells: dict[str, object]) -> pa.Table:
    for name, values in cells.items():
        if len(rows) and ((old := column(table, name))[rows] != values).any():
            new = old.copy()
            new[rows] = values
            table = with_columns(table, **{name: new})
    return table


def _class_list(changes: Changes, slots: Ints) -> dict[str, int]:
    """Map each name in the new class list to its slot, in order. `slots` (N,) are the objects'."""
    listed = {changes.names[slot]: slot for slot in sorted(changes.listed, reverse=True)}
    places = dict(sorted(listed.items(), key=lambda pair: pair[1]))
    for slot, name in enumerate(changes.names):
        if name not in places and (slots == slot).any():  # a stray class stays only while in use
            places[name] = slot
    return places


def _with_classes(tables: Tables, changes: Changes, places: dict[str, int]) -> Tables:
    """The tables with class numbers in place of slots.

    A renamed class keeps its id and skeleton.
    """
    old, names, slots = tables.class_names, changes.names, column(tables.objects, "class")
    listed = {names[slot] for slot in changes.listed}
    new_names = {old[slot]: name for name, slot in places.items() if slot < len(old)}
    # A class that was merged away keeps its id, so that no export brings its category back.
    ids = {name: id_ for name, id_ in tables.class_ids.items() if name not in new_names | places}
    ids |= {new: tables.class_ids[was] for was, new in new_names.items() if was in tables.class_ids}
    skeletons = {
        new: tables.skeletons[was]
        for was, new in zip(old, names, strict=False)
        if was in tables.skeletons
    }
    skeletons |= {
        new: tables.skeletons[was] for was, new in new_names.items() if was in tables.skeletons
    }
    number_of = {name: number for number, name in enumerate(places)}
    numbers = np.array([number_of.get(name, slot) for slot, name in enumerate(names)], np.int32)
    objects = tables.objects
    if (numbers != np.arange(len(names))).any():
        objects = with_columns(objects, **{"class": numbers[slots]})
    findings = tables.findings
    if tables.strays:
        rows = np.flatnonzero(slots >= len(tables.listed_classes))
        findings = _without_unknown_classes(findings, rows[numbers[slots[rows]] < len(listed)])
    return replace(
        tables,
        class_names=tuple(places),
        strays=tuple(places)[len(listed) :],
        class_ids=ids,
        skeletons=skeletons,
        objects=objects,
        findings=findings,
    )


def _with_skeletons_for_new_classes(tables: Tables, source: Dataset) -> Tables:
    """A new class takes the names and mirror pairs of the source's keypoints, where all agree."""
    inherited: dict[str, Skeleton] = {}
    for number, name in enumerate(tables.class_names if source.tables.skeletons else ()):
        if name in tables.skeletons or name in source.class_names:
            continue
        rows = np.flatnonzero(column(tables.objects, "class") == number)
        count = counts_of(tables.objects["keypoints"].take(rows)).max(initial=0)
        skeletons = list(source.tables.skeletons.values())
        # YOLO gives every class the same points, even one whose objects have none labelled.
        is_shared = len(skeletons) >= source.num_classes
        fitting = [each for each in skeletons if len(each) == count or (is_shared and not count)]
        if fitting and all(each == fitting[0] for each in fitting):
            inherited[name] = fitting[0]
    return replace(tables, skeletons=tables.skeletons | inherited)


def _positions(ascending: Ints, rows: Ints) -> Ints:
    positions = np.searchsorted(ascending, rows)
    there = positions < len(ascending)
    there[there] = ascending[positions[there]] == np.asarray(rows)[there]
    return np.where(there, positions, NO_ROW)

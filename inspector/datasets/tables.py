"""The Arrow tables behind a dataset, and the ways to cut and join them."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from inspector.common.errors import DatasetError
from inspector.datasets.schema import (
    DOCUMENTS,
    FINDINGS,
    JSON,
    NO_ROW,
    TEXT,
    column,
    valid_text,
    with_columns,
)
from inspector.structures.arrays import Ints
from inspector.structures.skeleton import Skeleton

# Slicing beats `take` once the runs of consecutive rows are this long on average.
_ROWS_PER_RUN = 200


@dataclass(frozen=True)
class Tables:
    """Everything that a reader found, in the columns that `schema` declares."""

    format: str
    class_names: tuple[str, ...]
    images: pa.Table
    objects: pa.Table
    findings: pa.Table
    documents: pa.Table = field(default_factory=lambda: DOCUMENTS.table(0))
    class_ids: dict[str, str] = field(default_factory=dict)  # COCO's category ids, by class name
    strays: tuple[str, ...] = ()  # the last of `class_names`: in use, but in no class list
    other_files: tuple[str, ...] = ()  # files read besides labels and images, such as `data.yaml`
    skeletons: dict[str, Skeleton] = field(default_factory=dict)  # by class name
    background: str = "background"  # what 0 means in a class map; "" if it is the first class
    # The findings that the user has marked as fine. An empty code means all findings on that row.
    approved: pa.Table = field(default_factory=lambda: FINDINGS.table(0))

    def take(self, images: Ints, objects: Ints) -> Tables:
        """Keep only these images and these objects. An object on another image is left out too."""
        new_image = _renumbering(images, len(self.images))
        owners = new_image[column(self.objects, "image")[objects]]
        objects, owners = objects[owners != NO_ROW], owners[owners != NO_ROW]
        rows = {"image": new_image, "object": _renumbering(objects, len(self.objects))}
        return replace(
            self,
            images=_rows_of(self.images, images),
            objects=with_columns(_rows_of(self.objects, objects), image=owners),
            findings=renumbered(self.findings, rows),
            approved=renumbered(self.approved, rows),
        )

    def with_images(self, **columns: Any) -> Tables:
        """The tables with other values in these fields of `schema.IMAGES`."""
        return replace(self, images=with_columns(self.images, **columns))

    def with_objects(self, **columns: Any) -> Tables:
        """The tables with other values in these fields of `schema.OBJECTS`."""
        return replace(self, objects=with_columns(self.objects, **columns))

    def with_notes(self, code: str, messages: Iterable[str]) -> Tables:
        """The tables with more findings, each about the whole dataset and not one row."""
        rows = FINDINGS.of_rows([(code, NO_ROW, NO_ROW, message) for message in messages])
        return replace(self, findings=stacked([self.findings, rows]))

    def with_classes(self, names: Iterable[str], strays: Iterable[str] | None = None) -> Tables:
        """Renumber the classes: `names` first, then the other classes, and `strays` last.

        A stray is a class that objects use but no class list has. By default they stay as they are.
        """
        listed = dict.fromkeys(names)
        last = dict.fromkeys(
            n for n in (self.strays if strays is None else strays) if n not in listed
        )
        order = listed | dict.fromkeys(n for n in self.class_names if n not in last) | last
        position = {name: index for index, name in enumerate(order)}
        moved = np.array([position[name] for name in self.class_names], np.int32)
        objects = with_columns(self.objects, **{"class": moved[column(self.objects, "class")]})
        return replace(self, class_names=tuple(order), objects=objects, strays=tuple(last))

    def with_skeletons(self, skeletons: Mapping[str, Skeleton]) -> Tables:
        """Set these classes' skeletons, and reorder their objects' keypoints to match."""
        orders = {
            number: [new.names.index(point) for point in old.names]
            for number, name in enumerate(self.class_names)
            if (old := self.skeletons.get(name)) and (new := skeletons.get(name))
        }
        objects = self.objects
        if orders:
            cells = objects["keypoints"].to_pylist()
            for row, number in enumerate(column(objects, "class").tolist()):
                if cells[row] and len(cells[row]) <= 3 * len(order := orders.get(number, [])):
                    old_points = np.reshape(cells[row], (-1, 3))
                    points = np.zeros((len(skeletons[self.class_names[number]]), 3))
                    points[order[: len(old_points)]] = old_points
                    cells[row] = points.ravel()
            objects = with_columns(objects, keypoints=cells)
        return replace(self, objects=objects, skeletons=self.skeletons | dict(skeletons))

    @property
    def listed_classes(self) -> tuple[str, ...]:
        return self.class_names[: len(self.class_names) - len(self.strays)]


def join(parts: Sequence[Tables]) -> Tables:
    """Join the tables of several datasets, matching their classes by name."""
    if len(parts) == 1:
        return parts[0]
    names = [name for part in parts for name in part.listed_classes]
    strays = [name for part in parts for name in part.strays]
    skeletons = _shared_skeletons(parts)
    parts = [part.with_classes(names, strays) for part in parts]
    parts = [part.with_skeletons(_reordered(part.skeletons, skeletons)) for part in parts]
    images, objects, findings, approved = [], [], [], []
    image = row = document = 0
    for part in parts:
        images.append(_shifted(part.images, document=document))
        objects.append(_shifted(part.objects, image=image, document=document))
        findings.append(_shifted(part.findings, image=image, object=row))
        approved.append(_shifted(part.approved, image=image, object=row))
        image += len(part.images)
        row += len(part.objects)
        document += len(part.documents)
    return replace(
        parts[0],
        format="+".join(dict.fromkeys(name for part in parts for name in part.format.split("+"))),
        images=stacked(images),
        objects=stacked(objects),
        findings=stacked(findings),
        approved=stacked(approved),
        documents=stacked([part.documents for part in parts]),
        class_ids=agreed_ids(pair for part in parts for pair in part.class_ids.items()),
        skeletons=skeletons,
        other_files=tuple(dict.fromkeys(path for part in parts for path in part.other_files)),
    )


def _shared_skeletons(parts: Sequence[Tables]) -> dict[str, Skeleton]:
    """One skeleton per class for all parts.

    If parts name a class's keypoints differently, the first part's names come first.
    """
    shared: dict[str, Skeleton] = {}
    for name, skeleton in (pair for part in parts for pair in part.skeletons.items()):
        first = shared.setdefault(name, skeleton)
        if len(skeleton) == len(first) and not (skeleton.is_named and first.is_named):
            # Points that are only numbered take the other skeleton's names.
            shared[name] = skeleton if skeleton.is_named else first
        elif more := [point for point in skeleton.names if point not in first.names]:
            shared[name] = Skeleton((*first.names, *more), first.edges)
    return shared


def _reordered(skeletons: dict[str, Skeleton], shared: dict[str, Skeleton]) -> dict[str, Skeleton]:
    """The shared skeletons of those classes whose keypoints need another order."""
    return {
        name: shared[name]
        for name, old in skeletons.items()
        if old.names != shared[name].names and set(old.names) <= set(shared[name].names)
    }


def agreed_ids(pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Map each class name to its id, or to "" if the pairs give it several."""
    ids: dict[str, str] = {}
    for name, class_id in pairs:
        if ids.setdefault(name, class_id) != class_id:
            ids[name] = ""
    return ids


def canonical(name: str) -> str:
    """Normalise a class name, as macOS and Windows encode accents differently."""
    return unicodedata.normalize("NFC", valid_text(name))


def chosen_rows(choice: ArrayLike | None, count: int, what: str) -> Ints:
    """The rows that a user chose, by numbers or a mask, among `count` "images" or "objects"."""
    if choice is None:
        return np.arange(count)
    rows = np.atleast_1d(choice)
    if rows.dtype == bool:
        if rows.shape != (count,):
            raise DatasetError(f"a mask for {count:,} {what} has the shape {rows.shape}")
        return np.flatnonzero(rows)
    if rows.ndim != 1 or (rows.size and rows.dtype.kind not in "iu"):
        raise DatasetError(f"select {what} by a list of row numbers or a boolean mask")
    rows = rows.astype(np.int64)
    if (outside := rows[(rows < -count) | (rows >= count)]).size:
        raise DatasetError(f"there is no row {outside[0]} among {count:,} {what}")
    rows = np.where(rows < 0, rows + count, rows)
    if len(np.unique(rows)) < len(rows):
        raise DatasetError(f"a row of {what} is selected twice; use concat to repeat data")
    return rows


def stacked(tables: list[pa.Table]) -> pa.Table:
    return pa.concat_tables(tables).combine_chunks()


def renumbered(findings: pa.Table, rows: Mapping[str, Ints]) -> pa.Table:
    """Point findings at their rows' new numbers, and drop those whose row is gone.

    `rows` maps "image" and "object" to an array of the new row of each old one.
    """
    for name, new_row in rows.items():
        old = column(findings, name)
        findings = with_columns(findings, **{name: new_row[old]})
        findings = findings.filter(pa.array((old == NO_ROW) | (new_row[old] != NO_ROW)))
    return findings


def _rows_of(table: pa.Table, rows: Ints) -> pa.Table:
    """Take rows from a table. This is faster than `take` for long runs, as left by a deletion."""
    starts = np.flatnonzero(np.diff(rows, prepend=-2) != 1)
    if not 0 < len(starts) * _ROWS_PER_RUN < len(rows):
        return table.take(rows)
    runs = list(zip(rows[starts].tolist(), np.diff(starts, append=len(rows)).tolist(), strict=True))
    if len(runs) == 1:
        return table.slice(*runs[0])
    columns = [
        values[: len(rows)]
        if _is_blank(values)
        else pa.concat_arrays([chunk for run in runs for chunk in values.slice(*run).chunks])
        for values in table.columns
    ]
    return pa.table(columns, schema=table.schema)


def _is_blank(values: pa.ChunkedArray) -> bool:
    """Whether a column holds only nulls or only empty texts. No cell has to be read to tell."""
    if values.null_count or values.type not in (TEXT, JSON):
        return bool(values.null_count == len(values))
    return all(not chunk.buffers()[2] or not chunk.buffers()[2].size for chunk in values.chunks)


def _renumbering(kept: Ints, count: int) -> Ints:
    """(count + 1,) the new number of each old row, or `NO_ROW` if it is not kept.

    The extra last entry maps `NO_ROW`, which is -1, to itself.
    """
    rows = np.full(count + 1, NO_ROW)
    rows[kept] = np.arange(len(kept))
    return rows


def _shifted(table: pa.Table, **shifts: int) -> pa.Table:
    for name, shift in shifts.items():
        rows = column(table, name)
        table = with_columns(table, **{name: np.where(rows == NO_ROW, NO_ROW, rows + shift)})
    return table

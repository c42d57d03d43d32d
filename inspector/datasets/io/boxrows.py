"""Adds the objects of tables that have a row for each, by the names of their columns."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from inspector.common.errors import DatasetError
from inspector.datasets import keypoints
from inspector.datasets.documents import whole_number
from inspector.datasets.errors import RecordError
from inspector.datasets.io.boxcolumns import box_columns
from inspector.datasets.io.boxforms import in_pixels
from inspector.datasets.io.columns import (
    CLASS_NAMES,
    DEFAULT_CLASS,
    Columns,
    are_blank,
    as_json_objects,
    as_numbers,
    as_text,
    named,
    take_named,
)
from inspector.datasets.io.numbering import Numbering
from inspector.datasets.reading import Reading, is_number, is_true, quoted, some_of
from inspector.structures import boxes
from inspector.structures.arrays import Bools, Floats, Ints
from inspector.structures.masks import MAX_COORDINATE
from inspector.structures.polygons import ShapeKind

_FLAGS = {
    "crowd": ("iscrowd", "crowd", "isgroupof"),
    "ignore": ("ignore",),
    "difficult": ("difficult",),
}
_IDS = ("id", "ids", "annotationid", "annid", "bboxid", "boxid", "objectid")
_ANGLES = ("angle", "rotation", "theta")
_MOST_REPORTS = 1000  # for one file, after which one finding counts the rest


class BoxRows:
    """The objects of one file. The columns that mean nothing here become their attributes.

    Args:
        columns: A value for each of N rows. A row with no number of a box is no object.
        owners: (N,) the position of each row's image among those of its file.
        places: (N,) the number of each row in the file.
    """

    def __init__(self, file: Path, columns: Columns, owners: Ints, places: Ints) -> None:
        self.file = file
        self.first_image = 0  # the reader sets this once it has added the file's images
        columns = _without_nesting(columns)
        if len(owners) and not box_columns(columns):
            raise DatasetError(f"none of the columns {some_of(list(columns))} holds a box")
        box = box_columns(columns) or box_columns(columns := {"bbox": pa.nulls(0)})
        assert box
        numbers = box.numbers(columns)
        is_blank = np.asarray(np.isnan(numbers).all(axis=1))
        for name in box.names:
            is_blank[is_blank] = are_blank(columns[name].filter(is_blank))
        if is_blank.any():
            columns = {name: values.filter(~is_blank) for name, values in columns.items()}
        self.forms = box.forms
        self.numbers: Floats = numbers[~is_blank]  # (N, 4) as written
        self.owners, self.places = owners[~is_blank], places[~is_blank]
        self._written = [columns.pop(name) for name in box.names]
        self._columns = columns
        self._refuse_angles()
        self.labels = self._take_labels()
        areas = take_named(columns, ("area", "areas"))
        self.areas = np.full(len(self.owners), np.nan) if areas is None else as_numbers(areas)

    def class_ids(self) -> dict[str, float]:
        """Each class's number, where one column names the classes and another numbers them."""
        for name in named(self._columns, sorted(set().union(*CLASS_NAMES))):
            _, rows = np.unique(self.labels.indices.to_numpy(), return_index=True)
            numbers = as_numbers(self._columns[name].take(rows))
            if not np.isnan(numbers).any():
                return dict(zip(self.labels.take(rows).to_pylist(), numbers.tolist(), strict=True))
        return {}

    def add(self, reading: Reading, corners: Floats, numbering: Numbering | None) -> None:
        """Add the objects at these (N, 4) corners, and report those that cannot be placed."""
        written = self.labels.dictionary.to_pylist()
        classes, images = self.labels.indices.to_numpy(), self.owners + self.first_image
        has_class = np.array([bool(label) for label in written], bool)[classes]
        is_sound = has_class & (np.abs(corners) <= MAX_COORDINATE).all(axis=1)
        self._report(reading, np.flatnonzero(~is_sound), has_class)
        used, classes = np.unique(classes[is_sound], return_inverse=True)
        written = [written[number] for number in used.tolist()]
        places, images, corners = self.places[is_sound], images[is_sound], corners[is_sound]
        columns = {name: values.filter(is_sound) for name, values in self._columns.items()}
        fields = _fields(
            columns, is_as_written=np.array_equal(corners[:, :2], self.numbers[is_sound, :2])
        )
        areas = self.areas[is_sound]
        # The area of a box in fractions is one too.
        fields["area"] = np.where(np.isfinite(areas) & (areas > 1), areas, boxes.areas(corners))
        labels = list(map(numbering.label, written)) if numbering else written
        first = reading.add_boxes(
            images, labels, classes, corners, place=_told_apart(places), **fields
        )
        if numbering:
            unknown = np.array(list(map(numbering.is_unknown, written)), bool)
            for at in np.flatnonzero(unknown[classes]).tolist():
                place = int(places[at]), int(images[at]), first + at
                numbering.flag_unknown(written[classes[at]], self.file, *place)

    def _report(self, reading: Reading, rows: Ints, has_class: Bools) -> None:
        images = self.owners[rows] + self.first_image
        reading.unparsed.update(images.tolist())
        for row, image in zip(rows[:_MOST_REPORTS].tolist(), images.tolist(), strict=False):
            with reading.record(self.file, int(self.places[row]), image):
                if not has_class[row]:
                    raise RecordError("it has a box and no class")
                if (np.abs(self.numbers[row]) <= MAX_COORDINATE).all() and self.numbers[
                    row
                ].max() < 2:
                    raise RecordError("its image has no size to scale it by")
                cells = [values[row].as_py() for values in self._written]
                raise RecordError(f"{quoted(cells if cells[1:] else cells[0])} is not a box")
        if (more := len(rows) - _MOST_REPORTS) > 0:
            reading.report("bad-record", f"{self.file}: {more:,} more boxes are left out")

    def _refuse_angles(self) -> None:
        for name in named(self._columns, _ANGLES):
            if np.nan_to_num(as_numbers(self._columns[name])).any():
                raise DatasetError(
                    f"nothing says in which unit or about which point its column {name} turns a"
                    " box; export rotated boxes as YOLO-OBB or DOTA, or rename the column"
                )

    def _take_labels(self) -> pa.DictionaryArray:
        """The likeliest column of classes. Within a group of names, text comes before numbers."""
        for group in CLASS_NAMES:
            texts = {
                name: as_text(self._columns[name]) for name in named(self._columns, sorted(group))
            }
            texts = {
                name: text for name, text in texts.items() if not are_blank(text.unique()).all()
            }
            words = [n for n, text in texts.items() if not _are_numbers(text.unique().to_pylist())]
            if names := words or list(texts):
                if rivals := [name for name in names if not texts[name].equals(texts[names[0]])]:
                    raise DatasetError(
                        f"both {names[0]} and {rivals[0]} could be the class;"
                        " rename the one that is to class_name"
                    )
                del self._columns[names[0]]
                return texts[names[0]].dictionary_encode()
        return pa.repeat(DEFAULT_CLASS, len(self.owners)).dictionary_encode()


def add_rows(
    reading: Reading, parts: Sequence[BoxRows], names: Mapping[int, str]
) -> Numbering | None:
    """Add the objects of all a set's files, once their images are added.

    `names` are those of numbered classes. Returns the numbering, if the classes are numbers.
    """
    labels = [label for part in parts for label in part.labels.dictionary.to_pylist()]
    numbering = Numbering(reading, dict(names)) if _are_numbers(labels) else None
    ids = {label: number for part in parts for label, number in part.class_ids().items() if label}
    if not numbering:
        reading.list_classes(
            [*(names[n] for n in sorted(names)), *sorted(ids, key=ids.__getitem__)]
        )
    reading.has_class_list |= bool(numbering)
    sizes = reading.image_sizes()
    for forms in dict.fromkeys(part.forms for part in parts):
        alike = [part for part in parts if part.forms == forms]
        corners = in_pixels(
            reading,
            np.vstack([part.numbers for part in alike]),
            np.vstack([sizes[part.owners + part.first_image] for part in alike]),
            forms,
            np.concatenate([part.areas for part in alike]),
        )
        ends = np.cumsum([len(part.numbers) for part in alike])
        for part, piece in zip(alike, np.split(corners, ends), strict=False):
            part.add(reading, piece, numbering)
    return numbering


def _told_apart(places: Ints) -> pa.Array:
    """Each object's place in its file, from (N,) rising rows. A row may list several."""
    rows = pa.array(places).cast(pa.string())
    if not (ranks := np.arange(len(places)) - np.searchsorted(places, places)).any():
        return rows
    return pc.binary_join_element_wise(rows, pa.array(ranks + 1).cast(pa.string()), ", box ")


def _are_numbers(labels: list[str]) -> bool:
    whole = (
        is_number(label) and abs(float(label)) < 2**53 and not float(label) % 1
        for label in labels
        if label
    )
    return all(whole)


def _without_nesting(columns: Columns) -> Columns:
    """A box that is a record of named sides becomes four columns."""
    flat = dict(columns)
    for name in named(columns, ("bbox", "box", "boundingbox", "coordinates")):
        if isinstance(records := columns[name], pa.StructArray):
            del flat[name]
            flat |= {
                f"bbox_{field.name}": values
                for field, values in zip(records.type, records.flatten(), strict=True)
            }
    return flat


def _fields(columns: Columns, is_as_written: bool) -> dict[str, Any]:
    """The keywords for `add_boxes`. Shapes count only beside boxes that needed no scaling."""
    fields: dict[str, Any] = {}
    for flag, names in _FLAGS.items():
        if (values := take_named(columns, names)) is not None:
            encoded = as_text(values).dictionary_encode()
            flags = np.array(list(map(is_true, encoded.dictionary.to_pylist())), bool)
            fields[flag] = flags[encoded.indices.to_numpy()].tolist()
    for name in named(columns, ("score", "scores", "confidence", "conf"))[:1]:
        if ((scores := as_numbers(columns[name])) != 1).any():  # labels by people all have 1
            fields["score"] = np.where(np.isfinite(scores), scores, np.nan).tolist()
            del columns[name]
    if (ids := take_named(columns, _IDS)) is not None:
        fields["id"] = ids if pa.types.is_signed_integer(ids.type) else as_text(ids)
    if (tracks := take_named(columns, ("trackid", "track"))) is not None:
        fields["track"] = list(map(whole_number, as_text(tracks).to_pylist()))
    if (texts := take_named(columns, ("text", "transcription"))) is not None:
        fields["text"] = as_text(texts)
    if is_as_written and (shapes := take_named(columns, ("segmentation",))) is not None:
        cells = [
            b"" if cell in ("", "[]", "[[]]") else cell.encode()
            for cell in as_text(shapes).to_pylist()
        ]
        kinds = {b"": ShapeKind.BOX, b"{": ShapeKind.MASK}
        fields["kind"] = [kinds.get(cell[:1], ShapeKind.POLYGON) for cell in cells]
        fields["shape"] = cells
    for name in named(columns, ("keypoints",)) if is_as_written else ():
        with suppress(RecordError):  # in another form than COCO's, they stay an attribute
            cells = columns[name].to_pylist()
            fields["keypoints"] = [
                keypoints.checked(cell).ravel() if cell else None for cell in cells
            ]
            del columns[name]
    if columns:
        fields["extra"] = as_json_objects(columns, '{"attributes":%s}')
    return fields

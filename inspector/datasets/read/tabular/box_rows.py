"""Adds the objects of a table that has one row per object, going by the names of its columns."""

from __future__ import annotations

import re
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
from inspector.datasets.read.numbering import Numbering
from inspector.datasets.read.reading import Reading, is_true, quoted, some_of
from inspector.datasets.read.tabular.box_columns import box_columns
from inspector.datasets.read.tabular.box_forms import in_pixels
from inspector.datasets.read.tabular.columns import (
    ANY_CLASS_NAME,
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
_WHOLE_NUMBER = re.compile(r"-?[0-9]{1,15}(?:\.0*)?")
_MAX_REPORTS = 1000  # for one file, after which one finding counts the rest


class BoxRows:
    """The objects of one table. Columns that are not recognised become their attributes.

    Args:
        columns: The table's N rows. A row whose box is blank is no object.
        images: (N,) the dataset's row for each row's image.
        places: (N,) the number of each row in the file.
    """

    def __init__(self, file: Path, columns: Columns, images: Ints, places: Ints) -> None:
        self.file = file
        columns = _without_nesting(columns) if len(images) else {"bbox": pa.nulls(0)}
        if not (box := box_columns(columns)):
            raise DatasetError(f"none of the columns {some_of(list(columns))} holds a box")
        numbers = box.numbers(columns)
        is_blank = np.asarray(np.isnan(numbers).all(axis=1))
        for name in box.names:
            is_blank[is_blank] = are_blank(columns[name].filter(is_blank))
        if is_blank.any():
            columns = {name: values.filter(~is_blank) for name, values in columns.items()}
        self.forms = box.forms
        self.numbers: Floats = numbers[~is_blank]  # (N, 4) as written
        self.images, self.places = images[~is_blank], places[~is_blank]
        self._written = [columns.pop(name) for name in box.names]
        self._columns = columns
        self._refuse_angles()
        self.labels = self._take_labels()
        areas = take_named(columns, ("area", "areas"))
        self.areas = np.full(len(self.images), np.nan) if areas is None else as_numbers(areas)

    def class_ids(self) -> dict[str, float]:
        """Each class's number, where one column names the classes and another numbers them."""
        for name in named(self._columns, ANY_CLASS_NAME):
            _, rows = np.unique(self.labels.indices.to_numpy(), return_index=True)
            numbers = as_numbers(self._columns[name].take(rows))
            if not np.isnan(numbers).any():
                return dict(zip(self.labels.take(rows).to_pylist(), numbers.tolist(), strict=True))
        return {}

    def add(self, reading: Reading, corners: Floats, numbering: Numbering | None) -> None:
        """Add the objects at these (N, 4) corners, and report those that cannot be placed."""
        written = self.labels.dictionary.to_pylist()
        classes, images = self.labels.indices.to_numpy(), self.images
        has_class = np.array([bool(label) for label in written], bool)[classes]
        is_sound = has_class & (np.abs(corners) <= MAX_COORDINATE).all(axis=1)
        self._report(reading, np.flatnonzero(~is_sound), has_class)
        used, classes = np.unique(classes[is_sound], return_inverse=True)
        written = [written[number] for number in used.tolist()]
        places, images, corners = self.places[is_sound], images[is_sound], corners[is_sound]
        columns = {name: values.filter(is_sound) for name, values in self._columns.items()}
        is_as_written = np.array_equal(corners[:, :2], self.numbers[is_sound, :2])
        fields = _shapes(columns) if is_as_written else {}  # they would need scaling too
        fields |= _fields(columns) | {"place": _told_apart(places)}
        areas = self.areas[is_sound]
        # The area of a box in fractions is one too.
        fields["area"] = np.where(np.isfinite(areas) & (areas > 1), areas, boxes.areas(corners))
        labels = list(map(numbering.label, written)) if numbering else written
        first = reading.add_boxes(images, labels, classes, corners, **fields)
        if numbering:
            unknown = np.array(list(map(numbering.is_unknown, written)), bool)
            for at in np.flatnonzero(unknown[classes]).tolist():
                place = int(places[at]), int(images[at]), first + at
                numbering.flag_unknown(written[classes[at]], self.file, *place)

    def _report(self, reading: Reading, rows: Ints, has_class: Bools) -> None:
        images = self.images[rows]
        reading.unparsed.update(images.tolist())
        for row, image in zip(rows[:_MAX_REPORTS].tolist(), images.tolist(), strict=False):
            with reading.record(self.file, int(self.places[row]), image):
                if not has_class[row]:
                    raise RecordError("it has a box and no class")
                if (np.abs(self.numbers[row]) < 2).all():  # fractions
                    raise RecordError("its image has no size to scale it by")
                cells = [values[row].as_py() for values in self._written]
                raise RecordError(f"{quoted(cells if cells[1:] else cells[0])} is not a box")
        if (more := len(rows) - _MAX_REPORTS) > 0:
            reading.report("bad-record", f"{self.file}: {more:,} more boxes are left out")

    def _refuse_angles(self) -> None:
        for name in named(self._columns, _ANGLES):
            if np.nan_to_num(as_numbers(self._columns[name])).any():
                raise DatasetError(
                    f"nothing says in which unit or about which point its column {name} turns a"
                    " box; export rotated boxes as YOLO-OBB or DOTA, or rename the column"
                )

    def _take_labels(self) -> pa.DictionaryArray:
        """Remove and return the column that most likely holds the class. Names beat numbers."""
        for group in CLASS_NAMES:
            texts = {n: as_text(self._columns[n]) for n in named(self._columns, sorted(group))}
            texts = {n: text for n, text in texts.items() if not are_blank(text.unique()).all()}
            words = [n for n, text in texts.items() if not _are_numbers(text.unique().to_pylist())]
            if names := words or list(texts):
                if rivals := [name for name in names if not texts[name].equals(texts[names[0]])]:
                    raise DatasetError(
                        f"both {names[0]} and {rivals[0]} could be the class;"
                        " rename the right one to class_name"
                    )
                del self._columns[names[0]]
                return texts[names[0]].dictionary_encode()
        return pa.repeat(DEFAULT_CLASS, len(self.images)).dictionary_encode()


def add_rows(
    reading: Reading, parts: Sequence[BoxRows], names: Mapping[int, str]
) -> Numbering | None:
    """Add the objects of all a dataset's tables. Their images must have been added already.

    `names` maps class numbers to names. Returns the `Numbering` if the classes are numbers.
    """
    labels = [label for part in parts for label in part.labels.dictionary.to_pylist()]
    numbering = Numbering(reading, dict(names)) if _are_numbers(labels) else None
    ids = {label: number for part in parts for label, number in part.class_ids().items() if label}
    listed = [name for _, name in sorted(names.items())] + sorted(ids, key=ids.__getitem__)
    reading.list_classes(() if numbering else listed)
    reading.has_class_list |= bool(numbering)
    sizes = reading.image_sizes()
    for forms in dict.fromkeys(part.forms for part in parts):
        alike = [part for part in parts if part.forms == forms]
        corners = in_pixels(
            reading,
            np.vstack([part.numbers for part in alike]),
            np.vstack([sizes[part.images] for part in alike]),
            forms,
            np.concatenate([part.areas for part in alike]),
        )
        ends = np.cumsum([len(part.numbers) for part in alike])
        for part, piece in zip(alike, np.split(corners, ends), strict=False):
            part.add(reading, piece, numbering)
    return numbering


def _told_apart(places: Ints) -> pa.Array:
    """Describe each object's place, from its row in the file: "7", or "7, box 2" if rows hold
    several.
    """
    rows = pa.array(places).cast(pa.string())
    if not (ranks := np.arange(len(places)) - np.searchsorted(places, places)).any():
        return rows
    return pc.binary_join_element_wise(rows, pa.array(ranks + 1).cast(pa.string()), ", box ")


def _are_numbers(labels: list[str]) -> bool:
    """Whether every label that is not empty is a whole number."""
    return all(map(_WHOLE_NUMBER.fullmatch, filter(None, labels)))


def _without_nesting(columns: Columns) -> Columns:
    """Split a column of records such as {"xmin": …} into one column per key."""
    flat = dict(columns)
    for name in named(columns, ("bbox", "box", "boundingbox", "coordinates")):
        if isinstance(records := columns[name], pa.StructArray):
            del flat[name]
            flat |= {
                f"bbox_{field.name}": values
                for field, values in zip(records.type, records.flatten(), strict=True)
            }
    return flat


def _fields(columns: Columns) -> dict[str, Any]:
    """Turn the remaining columns into keywords for `add_boxes`: known fields, and attributes."""
    fields: dict[str, Any] = {}
    for flag, names in _FLAGS.items():
        if (values := take_named(columns, names)) is not None:
            encoded = as_text(values).dictionary_encode()
            flags = np.array(list(map(is_true, encoded.dictionary.to_pylist())), bool)
            fields[flag] = flags[encoded.indices.to_numpy()].tolist()
    for name in named(columns, ("score", "scores", "confidence", "conf"))[:1]:
        # A column of all 1s marks labels, not predictions.
        if ((scores := as_numbers(columns[name])) != 1).any():
            fields["score"] = np.where(np.isfinite(scores), scores, np.nan).tolist()
            del columns[name]
    if (ids := take_named(columns, _IDS)) is not None:
        fields["id"] = ids if pa.types.is_signed_integer(ids.type) else as_text(ids)
    if (tracks := take_named(columns, ("trackid", "track"))) is not None:
        fields["track"] = list(map(whole_number, as_text(tracks).to_pylist()))
    if (texts := take_named(columns, ("text", "transcription"))) is not None:
        fields["text"] = as_text(texts)
    if columns:
        fields["extra"] = as_json_objects(columns, '{"attributes":%s}')
    return fields


def _shapes(columns: Columns) -> dict[str, Any]:
    """Remove the columns of COCO-style shapes and keypoints, and return them as `add_boxes`
    keywords.
    """
    fields: dict[str, Any] = {}
    if (shapes := take_named(columns, ("segmentation",))) is not None:
        texts = [text.encode() if text.strip("[]") else b"" for text in as_text(shapes).to_pylist()]
        kinds = {b"": ShapeKind.BOX, b"{": ShapeKind.MASK}
        fields = {"shape": texts, "kind": [kinds.get(t[:1], ShapeKind.POLYGON) for t in texts]}
    for name in named(columns, ("keypoints",)):
        with suppress(RecordError):  # in another form, they stay an attribute
            points = (keypoints.checked(cell or ()).ravel() for cell in columns[name].to_pylist())
            fields["keypoints"] = [triples if len(triples) else None for triples in points]
            del columns[name]
    return fields

"""Applies edited copies of a dataset's DataFrames to its tables."""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa

from inspector.common.errors import DatasetError
from inspector.datasets.documents import Documents, whole_number
from inspector.datasets.files import Files
from inspector.datasets.read.fastjson import to_json
from inspector.datasets.read.numbering import MOST_CLASSES
from inspector.datasets.read.reading import MAX_DECLARED_SIDE, quoted, some_of
from inspector.datasets.schema import (
    FLAG,
    IMAGES,
    NO_ROW,
    OBJECTS,
    TEXT,
    Schema,
    column,
    id_columns,
    with_columns,
)
from inspector.datasets.tables import Tables, canonical, renumbered, stacked
from inspector.datasets.views import BOX_COLUMNS, KIND_NAMES, image_frame, object_frame
from inspector.structures import boxes
from inspector.structures.arrays import Array, Bools, Floats, Ints
from inspector.structures.masks import MAX_COORDINATE
from inspector.structures.polygons import ShapeKind


def edited(tables: Tables, images: pd.DataFrame | None, objects: pd.DataFrame | None) -> Tables:
    """Apply edited DataFrames to the tables, as `Dataset.replace` describes.

    None means no change.
    """
    image_edit = _Edit(tables, "images", image_frame(tables) if images is None else images)
    objects = object_frame(tables) if objects is None else objects
    owners = _Edit(tables, "objects", objects).frame["image"]
    image_of = image_edit.frame.index.get_indexer(pd.Index(owners))
    has_unknown_image = (image_of < 0) & ~owners.isin(range(len(tables.images))).to_numpy()
    _refuse(owners, has_unknown_image, "objects", "is not in the index of images")
    object_edit = _Edit(tables, "objects", objects[image_of >= 0])
    names, classes = _classes(tables, object_edit.frame["label"])
    table = with_columns(
        _object_table(object_edit), image=image_of[image_of >= 0], **{"class": classes}
    )
    still_used = {names[number] for number in np.unique(classes)}
    strays = [name for name in tables.strays if name in still_used]
    renamed, known = list(zip(tables.class_names, names, strict=False)), tables.skeletons
    result = replace(
        tables,
        class_names=tuple(names),
        class_ids={
            new: class_id for old, new in renamed if (class_id := tables.class_ids.get(old))
        },
        skeletons={new: known[old] for old, new in renamed if old in known},
        images=_image_table(image_edit),
        objects=table,
        findings=_findings(tables.findings, image_edit, object_edit),
        approved=_findings(tables.approved, image_edit, object_edit),
    ).with_classes((), [*strays, *(n for n in tables.strays if n in names)])
    kept = len(result.listed_classes) + len(strays)  # a stray class stays only while in use
    return replace(result, class_names=result.class_names[:kept], strays=tuple(strays))


class _Edit:
    """An edited frame, matched by its index with the rows of one of a dataset's tables."""

    def __init__(self, tables: Tables, part: Literal["images", "objects"], frame: object) -> None:
        if not isinstance(frame, pd.DataFrame):
            raise DatasetError(f"{part} must be a DataFrame, not a {type(frame).__name__}")
        needed = ["path"] if part == "images" else ["image", "label", *BOX_COLUMNS]
        if not len(frame) and not len(frame.columns):
            frame = pd.DataFrame(columns=needed)
        if missing := [name for name in needed if name not in frame]:
            raise DatasetError(f"{part} lacks the columns {some_of(missing)}")
        self.tables, self.part, self.frame = tables, part, frame
        self.schema: Schema = IMAGES if part == "images" else OBJECTS
        self.original: pd.DataFrame = (image_frame if part == "images" else object_frame)(tables)
        is_matched = part == "images" or len(self.original)
        for what, names in {"column": frame.columns, "index": frame.index}.items():
            if names.has_duplicates and (what == "column" or is_matched):
                repeated = quoted(names[names.duplicated()].tolist()[0])
                raise DatasetError(f"{part} repeats the {what} {repeated}; each must be unique")
        self.rows: Ints = self.original.index.get_indexer(frame.index)  # NO_ROW for a new one
        self.is_new: Bools = self.rows == NO_ROW

    def table(self) -> pa.Table:
        """The Arrow table for the edited frame.

        Each row starts as its original, or blank if it is new, and takes the frame's values for the
        shown fields and the id.
        """
        old: pa.Table = getattr(self.tables, self.part)
        table = stacked([old, self.schema.table(1)]).take(
            np.where(self.is_new, len(old), self.rows)
        )
        columns = {
            name: self._plain(name)
            for name, field in self.schema.items()
            if field.shown and name in self.frame
        }
        if "id" in self.frame:
            ids = self.frame["id"].convert_dtypes().astype("string")
            columns |= id_columns(pa.array(ids, TEXT, from_pandas=True))
        return self._with_other_columns(with_columns(table, **columns))

    def changed(self, *names: str) -> Bools:
        """Which rows are new, or differ from their original in one of these columns."""
        changed, old = self.is_new.copy(), ~self.is_new
        for name in filter(self.frame.__contains__, names):
            before = _values(self.original[name])[self.rows[old]]
            changed[old] |= _values(self.frame[name])[old] != before
        return changed

    def numbers(self, name: str, limit: float = math.inf, gaps: bool = True) -> Floats:
        """Read a column as floats within ±`limit`.

        An empty cell gives NaN if `gaps`, or else raises.
        """
        if name not in self.frame:
            return np.full(len(self.frame), np.nan)
        cells = self.frame[name]
        values = pd.to_numeric(cells, errors="coerce").to_numpy(float, copy=True, na_value=np.nan)
        sound = np.isfinite(values) & (np.abs(values) <= limit) | cells.isna().to_numpy() & gaps
        _refuse(cells, ~sound, self.part, "is not a usable number")
        return values

    def _plain(self, name: str) -> Array | pa.Array:
        field, cells = self.schema[name], self.frame[name]
        if field.type == TEXT:
            return pa.array(cells.astype("string").fillna(""), TEXT)
        values = self.numbers(name)
        if field.type == FLAG:
            return np.nan_to_num(values) != 0
        if pa.types.is_integer(field.type):
            unfit = (np.nan_to_num(values) % 1 != 0) | (np.abs(values) >= 2**63)
            _refuse(cells, unfit, self.part, "is not a whole number")
            return pa.array(pd.to_numeric(cells).astype("Int64"))
        return values

    def _with_other_columns(self, table: pa.Table) -> pa.Table:
        """Store the frame's unknown columns in each row's record.

        For objects they become attributes.
        """
        others = self.frame.drop(columns=self.original.columns, errors="ignore")
        if not len(others.columns):
            return table
        known = Documents(self.tables).records(self.part, self.rows[~self.is_new])
        texts = []
        for is_new, cells in zip(self.is_new, others.to_dict("records"), strict=True):
            record = {} if is_new else next(known)
            values = {str(k): v for k, v in cells.items() if pd.isna(v) is not True}
            if self.part == "objects" and values:
                nested = record.get("attributes")
                values = {"attributes": (nested if isinstance(nested, dict) else {}) | values}
            texts.append(to_json(record | values))
        return with_columns(table, extra=texts, record=NO_ROW)


def _image_table(edit: _Edit) -> pa.Table:
    table, cells = edit.table(), edit.frame["path"]
    _refuse(cells, cells.isna().to_numpy() | (cells == "").to_numpy(bool), "images", "is empty")
    moved, paths = edit.changed("path"), table["path"].to_pylist()
    sizes = np.column_stack([edit.numbers(name, MAX_DECLARED_SIDE) for name in ("width", "height")])
    _refuse(cells, np.fmin(*sizes.T) < 0, "images", "has a negative size")
    sizes = np.where(np.isnan(sizes), column(table, "size"), sizes.round()).astype(np.int64)
    root = next(filter(None, edit.tables.images["root"].unique().to_pylist()), "")
    for row in np.flatnonzero(moved).tolist():
        paths[row] = str(Path(str(cells.iloc[row])).expanduser().absolute())
        if not sizes[row].all():
            with suppress(DatasetError):  # `check` says what is wrong with the file
                sizes[row] = Files(root).image_size(paths[row])
    roots = np.where(edit.is_new, root, table["root"].to_numpy()).tolist()
    keys = np.where(moved, NO_ROW, column(table, "key"))
    return with_columns(table, path=paths, size=sizes, key=keys, root=roots)


def _object_table(edit: _Edit) -> pa.Table:
    table = edit.table()
    corners = np.column_stack([edit.numbers(n, MAX_COORDINATE, gaps=False) for n in BOX_COLUMNS])
    kinds = column(table, "kind")
    boxed = edit.changed("kind") & ~edit.is_new
    if boxed.any():
        cells = edit.frame["kind"]
        wrong = boxed & (cells != KIND_NAMES[ShapeKind.BOX]).to_numpy(bool)
        _refuse(cells, wrong, "objects", "is not its own; only a change to 'box' is possible")
        table = with_columns(
            table,
            kind=(kinds := np.where(boxed, ShapeKind.BOX, kinds)),
            span=column(table, "span") * ~boxed[:, None],
            shape=np.where(boxed, b"", table["shape"].to_numpy()),
        )
    areas = column(table, "area")
    stale = (edit.changed(*BOX_COLUMNS) | boxed) & (kinds == ShapeKind.BOX)
    if "area" in edit.frame:
        stale = stale & ~edit.changed("area") | np.isnan(areas)
    return with_columns(table, box=corners, area=np.where(stale, boxes.areas(corners), areas))


def _classes(tables: Tables, labels: pd.Series[Any]) -> tuple[list[str], Ints]:
    """Return the class names, and each label's position in them. Old classes keep their numbers."""
    _refuse(labels, labels.isna().to_numpy(), "objects", "is missing")
    categorical = labels.astype("category").cat
    given = [canonical(str(name)) for name in categorical.categories]
    names = list(tables.class_names)
    numbers = [n for name in categorical.categories if (n := whole_number(name)) is not None]
    if pd.api.types.is_numeric_dtype(categorical.categories) and len(numbers) == len(given) > 0:
        if not names and min(numbers) >= 0 and max(numbers) < MOST_CLASSES:
            names = list(map(str, range(max(numbers) + 1)))
        given = [names[n] if 0 <= n < len(names) else str(n) for n in numbers]
    elif isinstance(labels.dtype, pd.CategoricalDtype) and len(given) == len(names):
        fresh, gone = set(given) - set(names), set(names) - set(given)
        pairs = zip(names, given, strict=True)  # as `rename_categories` leaves them
        names = [new if new in fresh and old in gone else old for old, new in pairs]
    position = {name: index for index, name in enumerate(dict.fromkeys([*names, *given]))}
    return list(position), np.array([position[name] for name in given], np.int64)[categorical.codes]


def _findings(findings: pa.Table, images: _Edit, objects: _Edit) -> pa.Table:
    """Keep the findings of the rows that remain, except on objects whose class or id was
    changed.
    """
    if not len(findings):
        return findings
    mended = objects.changed("label")
    if "id" in objects.frame:
        new, old = (
            frame["id"].astype("string").fillna("") for frame in (objects.frame, objects.original)
        )
        kept = ~objects.is_new
        mended[kept] |= new.to_numpy()[kept] != old.to_numpy()[objects.rows[kept]]
    rows = {}
    for name, edit, gone in ("image", images, images.is_new), ("object", objects, mended):
        rows[name] = np.full(len(edit.original) + 1, NO_ROW)
        rows[name][edit.rows[~gone]] = np.flatnonzero(~gone)
    return renumbered(findings, rows)


def _values(cells: pd.Series[Any]) -> Array:
    """A column as an array that has NaN for its empty cells."""
    return cells.to_numpy(na_value=np.nan) if cells.hasnans else cells.to_numpy()


def _refuse(cells: pd.Series[Any], wrong: Bools, part: str, cause: str) -> None:
    """Raise a `DatasetError` about the first of `cells` that is `wrong`, if any is."""
    if wrong.any():
        ((index, value),) = cells[wrong].head(1).items()
        raise DatasetError(f"{part}, row {index}: the {cells.name} {quoted(value)} {cause}")

"""Tables with a row for each box: TensorFlow's, RetinaNet's, makesense.ai's and Kaggle's."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from inspector.common.errors import DatasetError
from inspector.datasets.errors import RecordError
from inspector.datasets.io.boxcolumns import box_columns
from inspector.datasets.io.boxrows import BoxRows, add_rows
from inspector.datasets.io.columns import (
    NUMBER,
    Columns,
    are_blank,
    as_numbers,
    columns_of,
    named,
    objects_in,
    plain_name,
    take_named,
)
from inspector.datasets.io.fastjson import parse_json, to_json
from inspector.datasets.io.lines import IMAGE_END
from inspector.datasets.io.listing import ListedImages
from inspector.datasets.io.numbering import names_file, names_in, numbered
from inspector.datasets.io.sheets import (
    SEPARATORS,
    Layout,
    find_header,
    first_rows,
    read_sheet,
    with_decimal_points,
)
from inspector.datasets.reading import Reading, quoted, some_of
from inspector.datasets.tables import Tables
from inspector.structures.arrays import Ints

# Names of columns as `plain_name` spells them, the likeliest first.
_FILES = (
    *("filename", "filepath", "imagepath", "imagename", "imagefile", "imagefilename", "imgname"),
    *("imgpath", "imgfile", "fname", "file", "path", "image", "img"),
)
_IMAGE_IDS = ("imageid", "imgid", "patientid", "studyinstanceuid", "frame", "id")
_OBJECT_LISTS = ("annotations", "objects")
_IMAGE_SIDES = [
    (f"{owner}{width}", f"{owner}{height}")
    for owner in ("image", "img", "im", "original", "frame", "")
    for width, height in (("width", "height"), ("w", "h"))
]
# The tables without a header, by their cells: an Image's name, Numbers, and a Word or a number.
_HEADERLESS = {
    "INNNN[WN]": "file,x1,y1,x2,y2,class",  # RetinaNet
    "INNNNWNN": "file,x1,y1,x2,y2,class,image_width,image_height",  # SKU-110K
    "INNWNNNN": "file,image_width,image_height,class,x1,y1,x2,y2",  # TensorFlow
    "[WN]NNNNINN": "class,left,top,w,h,file,image_width,image_height",  # makesense.ai
}
_IMAGE = re.compile(rf"(?:{IMAGE_END}|\.dcm|\.dicom)$")
_ABOUT_IMAGES = re.compile(rf"(?i:file|ima?g|path|name|frame|id|dcm)|{IMAGE_END}")  # a quick test
_FOOTER = r"(?i)^(?:(?:grand |sub)?totals?:?|sum|[[:punct:]]+)$"
_NUMBER = re.compile(NUMBER)


def recognises(path: Path, head: str) -> bool:
    return _layout(head, SEPARATORS) is not None


def read(reading: Reading, labels: list[Path]) -> Tables:
    images = ListedImages(reading, labels)
    parts = [add_sheet(reading, images, file, *read_columns(reading, file)) for file in labels]
    numbering = add_rows(reading, parts, _class_list(reading, labels[0]))
    images.add_unlisted()
    return numbered(images.tables(), [numbering] if numbering else [])


def read_columns(reading: Reading, file: Path) -> tuple[Columns, Ints]:
    """A table's columns as text, and each row's number."""
    head, separator = reading.files.head(file), reading.request.separator or ""
    if not (layout := _layout(head, separator if len(separator) == 1 else SEPARATORS)):
        raise DatasetError(
            f"{file}: no row names the columns of an image and a box, as"
            " filename,class,xmin,ymin,xmax,ymax does"
        )
    return read_sheet(reading, file, layout)


def add_sheet(
    reading: Reading, images: ListedImages, file: Path, columns: Columns, places: Ints
) -> BoxRows:
    """Add the images of a table's rows, and give its objects."""
    with naming(file):
        name_column = _image_column(columns)
        names = _image_names(columns, name_column, images, file)
        ids = columns[name_column] if named([name_column], _IMAGE_IDS) else None
        del columns[name_column]
        # Blank rows, totals, and the headers inside tables that were joined end to end.
        distinct = names.unique()
        footers = distinct.filter(pc.match_substring_regex(distinct, _FOOTER)).to_pylist()
        others = ["", name_column, *(name for name in footers if not images.find(file, name))]
        is_data = ~pc.is_in(names, pa.array(others)).to_numpy(zero_copy_only=False)
        box = box_columns(columns)
        if box:
            unnamed = pc.equal(names, "").to_numpy(zero_copy_only=False)
            for place in places[unnamed][
                ~are_blank(columns[box.names[0]].filter(unnamed))
            ].tolist():
                cause = "it names no image, so it is left out"
                reading.report("bad-record", f"{reading.where(file, place)}: {cause}")
            columns = with_decimal_points(columns, box.names) if box.names[1:] else columns
        columns = {name: cells.filter(is_data) for name, cells in columns.items()}
        encoded, places = names.filter(is_data).dictionary_encode(), places[is_data]
        owners = encoded.indices.to_numpy().astype(np.int64)
        firsts = np.unique(owners, return_index=True)[1]
        ids = take_named(columns, _IMAGE_IDS[:2]) if ids is None else ids.filter(is_data)
        splits = take_named(columns, ("split", "subset", "set"))
        declared = take_sizes(columns, firsts)
        first, _ = images.add(
            file,
            encoded.dictionary.to_pylist(),
            declared,
            () if splits is None else splits.take(firsts).to_pylist(),
            **({} if ids is None else {"id": ids.take(firsts).to_pylist()}),
        )
        columns, rows = _one_box_a_row(reading, file, columns, owners + first, places)
        part = BoxRows(file, columns, owners[rows], places[rows])
    part.first_image = first
    return part


@contextmanager
def naming(file: Path) -> Iterator[None]:
    """Put the file's name before the message of a refusal."""
    try:
        yield
    except DatasetError as error:
        raise DatasetError(f"{file}: {error}") from error


def _layout(head: str, separators: str) -> Layout | None:
    if head.lstrip().startswith(("{", "[")) or not _ABOUT_IMAGES.search(head[:8000]):
        return None
    if layout := find_header(
        head, separators, partial(_is_header, has_records="{" in head or "[]" in head)
    ):
        return layout
    for separator in separators:
        rows = first_rows(head, separator)
        kinds = ["".join(map(_kind_of, row)).rstrip("-") for row in rows]
        for pattern, names in _HEADERLESS.items():
            fitting = [bool(re.fullmatch(pattern, kind)) for kind in kinds]
            # RetinaNet gives an image without objects a row of empty cells.
            if any(fitting) and 2 * (sum(fitting) + kinds.count("I")) >= sum(map(bool, kinds)):
                start = next(number for number, kind in enumerate(kinds) if "I" in kind)
                return Layout(separator, names.split(","), start)
    return None


def _kind_of(cell: str) -> str:
    if _NUMBER.fullmatch(cell.replace(",", ".")):
        return "N"
    return "I" if _IMAGE.search(cell) else "W" if cell else "-"


def _is_header(names: list[str], has_records: bool) -> bool:
    if not named(names, (*_FILES, *_IMAGE_IDS, "name")):
        return False
    try:
        return bool(box_columns(names) or (has_records and named(names, _OBJECT_LISTS)))
    except DatasetError:  # reading will say what is in doubt
        return True


def _image_column(columns: Columns) -> str:
    """The column that holds names of image files, or else the one that is named for images."""
    likely = named(columns, (*_FILES, *_IMAGE_IDS, "name"))
    samples = {name: columns[name][:200].to_pylist() for name in (*likely, *columns)}
    with_files = [name for name, cells in samples.items() if any(map(_IMAGE.search, cells))]
    if not with_files and not likely:
        raise DatasetError(f"none of the columns {some_of(list(columns))} names an image")
    return (with_files or likely)[0]


def _image_names(columns: Columns, name: str, images: ListedImages, file: Path) -> pa.Array:
    """Kaggle keeps the frames of a video as `video_3/17.jpg`, under the id `3-17`."""
    parts = [columns[found] for found in named(columns, ("videoid", "videoframe"))]
    if len(parts) == 2 and len(parts[0]) and not images.find(file, columns[name][0].as_py()):
        folders = pc.binary_join_element_wise("video_", parts[0], "")
        return pc.binary_join_element_wise(folders, parts[1], "/")
    return columns[name]


def take_sizes(columns: Columns, firsts: Ints) -> list[tuple[Any, Any]]:
    """Each image's declared size, from its first row. A bare `width` may be the box's instead."""
    box = box_columns(columns)
    others = [name for name in columns if not box or name not in box.names]
    for pair in _IMAGE_SIDES:
        if len(names := named(others, pair)) != 2:
            continue
        rows = {name: cells.take(firsts) for name, cells in columns.items()}
        sides = np.column_stack([as_numbers(rows[name]) for name in names])
        if box and plain_name(names[0]) in ("width", "w"):
            numbers = np.clip(box.numbers(rows), -1e18, 1e18)
            of_box = (numbers[:, 2:], numbers[:, 2:] - numbers[:, :2])
            fits = [np.isclose(sides, known, atol=1).all(axis=1) for known in of_box]
            is_inset = (numbers[:, :2] > 1).any(axis=1)  # a box that fills its image tells nothing
            if 2 * ((fits[0] | fits[1]) & is_inset).sum() > is_inset.sum():
                continue
        for name in names:
            del columns[name]
        whole = np.nan_to_num(sides).clip(-1, 2**53).round().astype(np.int64).tolist()
        is_blank = (np.isnan(sides[:, 0]) | np.isnan(sides[:, 1])).tolist()
        return [
            (None, None) if blank else tuple(size)
            for size, blank in zip(whole, is_blank, strict=True)
        ]
    return [(None, None)] * len(firsts)


def _one_box_a_row(
    reading: Reading, file: Path, columns: Columns, images: Ints, places: Ints
) -> tuple[Columns, Ints]:
    """Spread out the cells that list an image's objects. Also gives each new row's old one."""
    box = box_columns(columns)
    name = box.names[0] if box else next(iter(named(columns, _OBJECT_LISTS)), "")
    is_listed = r"[{;]|\[\s*[\[(]"
    if (
        not name
        or (box and box.names[1:])
        or (box and not pc.any(pc.match_substring_regex(columns[name], is_listed)).as_py())
    ):
        return columns, np.arange(len(places))
    lists = [
        other
        for other, cells in columns.items()
        if other == name or pc.all(pc.starts_with(cells, "[")).as_py()
    ]
    is_blank = are_blank(columns[name]).tolist()
    cells_by_row = zip(*(columns.pop(other).to_pylist() for other in lists), strict=True)
    records, rows = [], []
    for row, cells in enumerate(cells_by_row):
        with reading.record(file, int(places[row]), int(images[row])):
            values = {} if is_blank[row] else dict(zip(lists, map(_parsed, cells), strict=True))
            found = objects_in(values.get(name))
            if found and found[0].keys() == {"bbox"}:  # its class may be in a list beside it
                found = objects_in(values | {name: [record.get("bbox") for record in found]})
            records += found
            rows += [row] * len(found)
    repeated = {other: cells.take(pa.array(rows, pa.int64())) for other, cells in columns.items()}
    return repeated | columns_of(records), np.array(rows, np.int64)


def _parsed(cell: str) -> Any:
    """A cell of JSON, of Python's lists and dicts, or of boxes parted by semicolons."""
    if not cell.startswith(("[", "{", "(")):
        return [cell] if len(_NUMBER.findall(cell)) == 4 else cell.strip(";").split(";")
    with suppress(DatasetError):
        return parse_json(cell.encode())
    try:
        return parse_json(to_json(ast.literal_eval(cell)))
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError) as error:
        raise RecordError(f"{quoted(cell)} is not a list of boxes") from error


def _class_list(reading: Reading, file: Path) -> dict[int, str]:
    """The names by number, from RetinaNet's rows of `name,id` or from a list of names."""
    folders = list(dict.fromkeys([file.parent, reading.top]))
    for folder in folders:
        for name in reading.files.names(folder, (".csv",)):
            for separator in SEPARATORS if "class" in name.lower() else "":
                rows = [
                    row
                    for row in first_rows(reading.files.head(folder / name), separator)
                    if any(row)
                ]
                if rows and all(len(row) == 2 and row[1].isdecimal() for row in rows):
                    table, _ = read_sheet(
                        reading, folder / name, Layout(separator, ["name", "id"], 0)
                    )
                    pairs = zip(table["id"].to_pylist(), table["name"].to_pylist(), strict=True)
                    return {
                        int(number): name
                        for number, name in pairs
                        if number.isdecimal() and len(number) < 9
                    }
    return names_in(reading, names_file(reading, folders))

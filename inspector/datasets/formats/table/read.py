"""Reads a table of boxes, such as TensorFlow's, RetinaNet's or Kaggle's, by its column names."""

from __future__ import annotations

import ast
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from inspector.common.errors import DatasetError
from inspector.datasets.errors import RecordError, naming
from inspector.datasets.read.fastjson import parse_json, to_json
from inspector.datasets.read.lines import IMAGE_END
from inspector.datasets.read.listing import ListedImages
from inspector.datasets.read.numbering import names_file, names_in, numbered
from inspector.datasets.read.reading import Reading, quoted, some_of
from inspector.datasets.read.tabular.box_columns import box_columns, take_sizes
from inspector.datasets.read.tabular.box_rows import BoxRows, add_rows
from inspector.datasets.read.tabular.columns import (
    NUMBER,
    Columns,
    are_blank,
    columns_of,
    has_match,
    named,
    objects_in,
    take_named,
)
from inspector.datasets.read.tabular.sheets import (
    SEPARATORS,
    Layout,
    class_tables,
    find_header,
    first_rows,
    read_sheet,
    with_decimal_points,
)
from inspector.datasets.tables import Tables
from inspector.structures.arrays import Ints

# Names of columns as `plain_name` spells them, the likeliest first.
IMAGE_IDS = ("imageid", "imgid", "patientid", "studyinstanceuid", "frame", "id")
IMAGE_COLUMNS = (
    *("filename", "filepath", "imagepath", "imagename", "imagefile", "imagefilename", "imgname"),
    *("imgpath", "imgfile", "fname", "file", "path", "image", "img", *IMAGE_IDS, "name"),
)
OBJECT_LISTS = ("annotations", "objects")
IMAGE_NAME = re.compile(rf"(?:{IMAGE_END}|\.dcm|\.dicom)$")

# The known tables without a header, by the kinds of their cells: I is an image's name, N a number,
# and W a word.
_HEADERLESS = {
    "INNNN[WN]": "file,x1,y1,x2,y2,class",  # RetinaNet
    "INNNNWNN": "file,x1,y1,x2,y2,class,image_width,image_height",  # SKU-110K
    "INNWNNNN": "file,image_width,image_height,class,x1,y1,x2,y2",  # TensorFlow
    "[WN]NNNNINN": "class,left,top,w,h,file,image_width,image_height",  # makesense.ai
}
_ABOUT_IMAGES = re.compile(rf"(?i:file|ima?g|path|name|frame|id|dcm)|{IMAGE_END}")  # a quick test


_FOOTER = r"(?i)^(?:(?:grand |sub)?totals?:?|sum|[[:punct:]]+)$"
_LISTS_BOXES = r"[{;]|\[\s*[\[(]"  # in a cell that holds more than four bare numbers


def layout_of(head: str, separators: str) -> Layout | None:
    """How the table that starts with `head` is laid out, or None if it is no table of boxes."""
    if head.lstrip().startswith(("{", "[")) or not _ABOUT_IMAGES.search(head[:8000]):
        return None
    has_records = "{" in head or "[]" in head

    def is_header(names: list[str]) -> bool:
        if not named(names, IMAGE_COLUMNS):
            return False
        try:
            return bool(box_columns(names) or (has_records and named(names, OBJECT_LISTS)))
        except DatasetError:  # reading will say what is in doubt
            return True

    headerless = (_headerless(head, separator) for separator in separators)
    return find_header(head, separators, is_header) or next(filter(None, headerless), None)


def _headerless(head: str, separator: str) -> Layout | None:
    kinds = ["".join(map(_kind_of, row)).rstrip("-") for row in first_rows(head, separator)]
    for pattern, names in _HEADERLESS.items():
        fitting = sum(bool(re.fullmatch(pattern, kind)) for kind in kinds)
        # RetinaNet gives an image without objects a row of empty cells.
        if fitting and 2 * (fitting + kinds.count("I")) >= sum(map(bool, kinds)):
            start = next(number for number, kind in enumerate(kinds) if "I" in kind)
            return Layout(separator, names.split(","), start)
    return None


def _kind_of(cell: str) -> str:
    if re.fullmatch(NUMBER, cell.replace(",", ".")):
        return "N"
    return "I" if IMAGE_NAME.search(cell) else "W" if cell else "-"


def recognises(path: Path, head: str) -> bool:
    return layout_of(head, SEPARATORS) is not None


def read(reading: Reading, labels: list[Path]) -> Tables:
    images = ListedImages(reading, labels)
    parts = [add_sheet(reading, images, file, *read_columns(reading, file)) for file in labels]
    numbering = add_rows(reading, parts, _class_list(reading, labels[0]))
    images.add_unlisted()
    return numbered(images.tables(), [numbering] if numbering else [])


def read_columns(reading: Reading, file: Path) -> tuple[Columns, Ints]:
    """A table's columns as text, and each row's number."""
    head, separator = reading.files.head(file), reading.request.separator or ""
    if not (layout := layout_of(head, separator if len(separator) == 1 else SEPARATORS)):
        raise DatasetError(
            f"{file}: no row names the columns of an image and a box, as"
            " filename,class,xmin,ymin,xmax,ymax does"
        )
    return read_sheet(reading, file, layout)


def add_sheet(
    reading: Reading, images: ListedImages, file: Path, columns: Columns, places: Ints
) -> BoxRows:
    """Add the images that a table's rows name, and return its objects for `add_rows`."""
    with naming(file):
        name_column = _image_column(columns)
        columns[name_column] = _image_names(columns, name_column, images, file)
        columns, places = _data_rows(reading, images, file, columns, name_column, places)
        names = columns.pop(name_column)
        if (box := box_columns(columns)) and len(box.names) == 4:
            columns = with_decimal_points(columns, box.names)
        encoded = names.dictionary_encode()
        owners = encoded.indices.to_numpy().astype(np.int64)
        firsts = np.unique(owners, return_index=True)[1]
        ids = names if named([name_column], IMAGE_IDS) else take_named(columns, IMAGE_IDS[:2])
        splits = take_named(columns, ("split", "subset", "set"))
        first_image, _ = images.add(
            file,
            encoded.dictionary.to_pylist(),
            take_sizes(columns, firsts),
            () if splits is None else splits.take(firsts).to_pylist(),
            **({} if ids is None else {"id": ids.take(firsts)}),
        )
        owners += first_image
        columns, rows = _one_box_per_row(reading, file, columns, owners, places)
        return BoxRows(file, columns, owners[rows], places[rows])


def _data_rows(
    reading: Reading,
    images: ListedImages,
    file: Path,
    columns: Columns,
    name_column: str,
    places: Ints,
) -> tuple[Columns, Ints]:
    """Drop the rows that are blank, totals, or repeated headers of tables that were joined."""
    names, distinct = columns[name_column], columns[name_column].unique()
    if box := box_columns(columns):
        is_unnamed = pc.equal(names, "").to_numpy(zero_copy_only=False)
        has_box = ~are_blank(columns[box.names[0]].filter(is_unnamed))
        for place in places[is_unnamed][has_box].tolist():
            cause = "it names no image, so it is left out"
            reading.report("bad-record", f"{reading.where(file, place)}: {cause}")
    footers = distinct.filter(pc.match_substring_regex(distinct, _FOOTER)).to_pylist()
    others = ["", name_column, *(name for name in footers if not images.find(file, name))]
    is_data = ~pc.is_in(names, pa.array(others)).to_numpy(zero_copy_only=False)
    return {name: cells.filter(is_data) for name, cells in columns.items()}, places[is_data]


def _image_column(columns: Columns) -> str:
    """The column that holds names of image files, or else the one that is named for images."""
    likely = named(columns, IMAGE_COLUMNS)
    samples = {name: columns[name][:200].to_pylist() for name in (*likely, *columns)}
    with_files = [name for name, cells in samples.items() if any(map(IMAGE_NAME.search, cells))]
    if not with_files and not likely:
        raise DatasetError(f"none of the columns {some_of(list(columns))} names an image")
    return (with_files or likely)[0]


def _image_names(columns: Columns, name: str, images: ListedImages, file: Path) -> pa.Array:
    """The name of each row's image. For Kaggle's videos, the id `3-17` means `video_3/17.jpg`."""
    parts = [columns[found] for found in named(columns, ("videoid", "videoframe"))]
    if len(parts) == 2 and len(parts[0]) and not images.find(file, columns[name][0].as_py()):
        folders = pc.binary_join_element_wise("video_", parts[0], "")
        return pc.binary_join_element_wise(folders, parts[1], "/")
    return columns[name]


def _one_box_per_row(
    reading: Reading, file: Path, columns: Columns, images: Ints, places: Ints
) -> tuple[Columns, Ints]:
    """Give each box its own row, if cells list several.

    Also returns the old row of each new one.
    """
    box = box_columns(columns)
    name = box.names[0] if box else next(iter(named(columns, OBJECT_LISTS)), "")
    is_one_cell = bool(name) and not (box and box.names[1:])
    if not is_one_cell or (box and not has_match(columns[name], _LISTS_BOXES)):
        return columns, np.arange(len(places))
    are_lists = {
        other: pc.all(pc.starts_with(cells, "[")).as_py() for other, cells in columns.items()
    }
    lists = [other for other in columns if other == name or are_lists[other]]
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
    """Parse a cell that holds JSON, Python's lists and dicts, or boxes separated by semicolons."""
    if not cell.startswith(("[", "{", "(")):
        return [cell] if len(re.findall(NUMBER, cell)) == 4 else cell.strip(";").split(";")
    with suppress(DatasetError):
        return parse_json(cell.encode())
    try:
        return parse_json(to_json(ast.literal_eval(cell)))
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError) as error:
        raise RecordError(f"{quoted(cell)} is not a list of boxes") from error


def _class_list(reading: Reading, file: Path) -> dict[int, str]:
    """The class names by number, from RetinaNet's rows of `name,id` or from a list of names."""
    folders = list(dict.fromkeys([file.parent, reading.top]))
    for pairs in class_tables(reading, folders):
        if all(number.isdecimal() and len(number) < 9 for _, number in pairs):
            return {int(number): name for name, number in pairs}
    return names_in(reading, names_file(reading, folders))

"""Open Images: a table of boxes as fractions, whose classes are codes that a second table names."""

from __future__ import annotations

from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa

from inspector.datasets.errors import ImagesNotFoundError
from inspector.datasets.formats.table.read import add_sheet, read_columns
from inspector.datasets.read.listing import ListedImages
from inspector.datasets.read.numbering import kept_apart
from inspector.datasets.read.reading import Reading
from inspector.datasets.read.tabular.box_rows import add_rows
from inspector.datasets.read.tabular.columns import named, plain_name
from inspector.datasets.read.tabular.sheets import SEPARATORS, class_tables, find_header
from inspector.datasets.tables import Tables

_NEEDED = {"imageid", "labelname", "xmin", "xmax", "ymin", "ymax"}
_CODE_STARTS = ("/m/", "/g/")


def recognises(path: Path, head: str) -> bool:
    is_header = find_header(head, SEPARATORS, lambda row: set(map(plain_name, row)) >= _NEEDED)
    return bool(is_header) and (any(map(head.__contains__, _CODE_STARTS)) or "IsGroupOf" in head)


def read(reading: Reading, labels: list[Path]) -> Tables:
    """Read the rows of the images that are present, since the tables cover millions of others."""
    images, parts = ListedImages(reading, labels), []
    names = dict(chain.from_iterable(class_tables(reading, _folders(reading, labels[0]))))
    for file in labels:
        columns, places = read_columns(reading, file)
        if len(needed := named(columns, ("imageid", "labelname"))) == 2:
            ids, codes = (columns[name].dictionary_encode() for name in needed)
            found = [bool(images.find(file, name)) for name in ids.dictionary.to_pylist()]
            if absent := len(found) - sum(found) - ("" in ids.dictionary.to_pylist()):
                cause = f"{absent:,} of its images are not here, so their boxes are left out"
                reading.report("unused-record", f"{file}: {cause}")
            used = {code: names.get(code, code) for code in codes.dictionary.to_pylist() if code}
            distinct = kept_apart(reading, used, file)
            written = [distinct.get(code, "") for code in codes.dictionary.to_pylist()]
            columns[needed[1]] = pa.array(written, pa.string()).take(codes.indices)
            is_here = np.array(found, bool)[ids.indices.to_numpy()]
            columns = {name: cells.filter(is_here) for name, cells in columns.items()}
            places = places[is_here]
        parts.append(add_sheet(reading, images, file, columns, places))
    if not reading.next_image:
        raise ImagesNotFoundError(
            f"none of the images of {labels[0]} is here, and their sizes are needed; name their"
            " folder with images= or --images"
        )
    add_rows(reading, parts, {})
    images.add_unlisted()
    return images.tables()


def _folders(reading: Reading, file: Path) -> list[Path]:
    """The folders that may hold the table of class names. FiftyOne keeps it in `metadata`."""
    homes = [reading.top, file.parent, file.parent.parent]
    return list(dict.fromkeys([*homes, *(home / "metadata" for home in homes)]))

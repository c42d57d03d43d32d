"""Tells a table of boxes by its header or, where it has none, by the kinds of its cells."""

from __future__ import annotations

import re

from inspector.common.errors import DatasetError
from inspector.datasets.read.lines import IMAGE_END
from inspector.datasets.read.tabular.box_columns import box_columns
from inspector.datasets.read.tabular.columns import NUMBER, named
from inspector.datasets.read.tabular.sheets import Layout, find_header, first_rows

# Names of columns as `plain_name` spells them, the likeliest first.
IMAGE_IDS = ("imageid", "imgid", "patientid", "studyinstanceuid", "frame", "id")
IMAGE_COLUMNS = (
    *("filename", "filepath", "imagepath", "imagename", "imagefile", "imagefilename", "imgname"),
    *("imgpath", "imgfile", "fname", "file", "path", "image", "img", *IMAGE_IDS, "name"),
)
OBJECT_LISTS = ("annotations", "objects")
IMAGE_NAME = re.compile(rf"(?:{IMAGE_END}|\.dcm|\.dicom)$")

# The tables without a header, by their cells: an Image's name, Numbers, and a Word or a number.
_HEADERLESS = {
    "INNNN[WN]": "file,x1,y1,x2,y2,class",  # RetinaNet
    "INNNNWNN": "file,x1,y1,x2,y2,class,image_width,image_height",  # SKU-110K
    "INNWNNNN": "file,image_width,image_height,class,x1,y1,x2,y2",  # TensorFlow
    "[WN]NNNNINN": "class,left,top,w,h,file,image_width,image_height",  # makesense.ai
}
_ABOUT_IMAGES = re.compile(rf"(?i:file|ima?g|path|name|frame|id|dcm)|{IMAGE_END}")  # a quick test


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

"""Tells from their names which columns of a table hold a box, and in what form."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from inspector.common.errors import DatasetError
from inspector.datasets.read.tabular.box_forms import BoxForm
from inspector.datasets.read.tabular.columns import (
    NUMBER,
    Columns,
    as_numbers,
    as_text,
    named,
    plain_name,
)
from inspector.structures.arrays import Floats, Ints

_PREFIX = re.compile(r"^(?:boundingbox|bndbox|bbox|box|bb|roi|rect|region|object|obj)(?=.)")
_UNIT = re.compile(r"(?<=.)(?:px|pixels?|norm|normali[sz]ed)$")
# The names of each pair of columns, with {} for the axis. An earlier one is the likelier.
_STARTS = ("{}min", "min{}", "{}tl", "topleft{}", "upperleftcorner{}", "{}start", "start{}")
_ENDS = ("{}max", "max{}", "{}br", "bottomright{}", "lowerrightcorner{}", "{}end", "end{}")
_CENTRES = ("{}center", "center{}", "{}centre", "centre{}", "c{}", "{}c", "{}mid")
_SIDES = [("w", "h"), ("width", "height")]
_IMAGE_SIDES = [
    (f"{owner}{width}", f"{owner}{height}")
    for owner in ("image", "img", "im", "original", "frame", "")
    for width, height in reversed(_SIDES)
]
_UNDECLARED = BoxForm.SIZE, BoxForm.CORNERS, BoxForm.CENTRE
# The columns that hold all four numbers in a cell.
_CELLS = {
    **dict.fromkeys(("bboxxyxy", "boxxyxy", "xyxy", "boxesstring"), (BoxForm.CORNERS,)),
    **dict.fromkeys(("bboxxywh", "boxxywh", "xywh"), (BoxForm.SIZE, BoxForm.CENTRE)),
    **dict.fromkeys(("bboxcxcywh", "boxcxcywh", "cxcywh"), (BoxForm.CENTRE,)),
    **dict.fromkeys(
        ("bbox", "bboxes", "box", "boxes", "boundingbox", "boundingboxes"), _UNDECLARED
    ),
}
_FOUR_GROUPS = r"[\s,;]+".join(f"(?P<{name}>{NUMBER})" for name in "abcd")
_FOUR_NUMBERS = rf"^[\s\[(]*{_FOUR_GROUPS}[\s\])]*$"


class BoxColumns(NamedTuple):
    names: tuple[str, ...]  # four columns, or one that holds the four numbers
    forms: tuple[BoxForm, ...]  # what the numbers may mean, the usual form first

    def numbers(self, columns: Columns) -> Floats:
        """(N, 4) the boxes' numbers as written, with NaN where one is missing or malformed."""
        if len(self.names) == 4:
            return np.column_stack([as_numbers(columns[name]) for name in self.names])
        cells = columns[self.names[0]]
        if is_list(cells) and not pa.types.is_nested(cells.type.value_type):
            is_whole = pc.equal(pc.list_value_length(cells), 4).fill_null(False)
            numbers = np.full((len(cells), 4), np.nan)
            whole = as_numbers(cells.filter(is_whole).flatten()).reshape(-1, 4)
            numbers[is_whole.to_numpy(zero_copy_only=False)] = whole
            return numbers
        parts = pc.extract_regex(as_text(cells), _FOUR_NUMBERS).flatten()
        return np.column_stack([as_numbers(part) for part in parts])


def is_list(values: pa.Array) -> bool:
    return isinstance(values, pa.ListArray | pa.LargeListArray | pa.FixedSizeListArray)


def box_columns(names: Iterable[str]) -> BoxColumns | None:
    """Find the box's columns among these names, or return None.

    Raises if the names are ambiguous.
    """
    names = list(names)
    by_part: dict[str, list[str]] = {}
    # Of `bbox_width` and `width`, the first is the box's and the second the image's.
    for name in sorted(names, key=lambda name: not _PREFIX.match(plain_name(name))):
        by_part.setdefault(_UNIT.sub("", _PREFIX.sub("", plain_name(name))), []).append(name)

    def first(pairs: Iterable[tuple[str, str]]) -> tuple[str, ...]:
        for pair in pairs:
            if all(map(by_part.__contains__, pair)):
                return tuple(_only(by_part[part]) for part in pair)
        return ()

    def on_both_axes(*patterns: str) -> list[tuple[str, str]]:
        return [(pattern.format("x"), pattern.format("y")) for pattern in patterns]

    if first(on_both_axes("{}3")):
        raise DatasetError("its columns x1 to y3 and on are the corners of a shape, and not a box")
    numbered = ("{}0", "{}1") if first(on_both_axes("{}0")) else ("{}1", "{}2")
    start = first([*on_both_axes(*_STARTS, numbered[0]), ("left", "top")])
    end = first([*on_both_axes(*_ENDS, numbered[1]), ("right", "bottom")])
    point, centre = first(on_both_axes("{}")), first(on_both_axes(*_CENTRES))
    if (start or point) and end:
        return BoxColumns((*(start or point), *end), (BoxForm.CORNERS,))
    for position, forms in (
        (start, (BoxForm.SIZE,)),
        (centre, (BoxForm.CENTRE,)),
        (point, (BoxForm.SIZE, BoxForm.CENTRE)),
    ):
        if position and (sides := first(_SIDES)):
            return BoxColumns((*position, *sides), forms)
    plain = {plain_name(name): name for name in names}
    return next((BoxColumns((plain[n],), forms) for n, forms in _CELLS.items() if n in plain), None)


def take_sizes(columns: Columns, rows: Ints) -> list[tuple[int, int] | tuple[None, None]]:
    """Remove the columns of the image's size, and return the size that each of `rows` declares."""
    box = box_columns(columns)
    others = [name for name in columns if not box or name not in box.names]
    chosen = {name: cells.take(rows) for name, cells in columns.items()}
    for pair in _IMAGE_SIDES:
        if len(names := named(others, pair)) == 2:
            sides = np.column_stack([as_numbers(chosen[name]) for name in names])
            if not (box and pair in _SIDES and _are_sides_of(box.numbers(chosen), sides)):
                del columns[names[0]], columns[names[1]]
                whole = np.nan_to_num(sides).clip(0, 2**53).round().astype(np.int64).tolist()
                return [(x, y) if x and y else (None, None) for x, y in whole]
    return [(None, None)] * len(rows)


def _are_sides_of(numbers: Floats, sides: Floats) -> bool:
    """Whether columns named only `width` and `height` describe the boxes, and not the images.

    `sides` (N, 2) holds those columns, and `numbers` (N, 4) the boxes as written.
    """
    with np.errstate(invalid="ignore", over="ignore"):
        readings = numbers[:, 2:], numbers[:, 2:] - numbers[:, :2]
        fits = np.any([np.isclose(sides, reading, atol=1).all(axis=1) for reading in readings], 0)
    is_inset = (numbers[:, :2] > 1).any(axis=1)  # a box that fills its image tells nothing
    return bool(2 * (fits & is_inset).sum() > is_inset.sum())


def _only(names: list[str]) -> str:
    """The first of the columns that could hold one part of a box.

    Raises if two have the same name.
    """
    if names[1:] and plain_name(names[0]) == plain_name(names[1]):
        raise DatasetError(f"both {names[0]} and {names[1]} name one part of a box; remove one")
    return names[0]

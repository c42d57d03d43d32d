"""Parses a YOLO line: an outline, or a box that may have keypoints, a score and a track id."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from inspector.datasets.errors import RecordError
from inspector.datasets.read.lines import count_numbers
from inspector.datasets.read.reading import number, numbers
from inspector.structures import rectangles
from inspector.structures.arrays import Floats
from inspector.structures.skeleton import Mark

_FIELD = re.compile(r"[^\s;]+")
IN_PIXELS = (
    "its boxes are in pixels, and YOLO's are fractions of the image. Nothing says whether they are"
    " corners, or a centre and sides, so write them as fractions: centre x, centre y, width, height"
)

MOST_FRACTION = 2  # a larger number is in pixels; a box may pass its image's edge
_MAX_SKEW = 8  # degrees off a right angle; DOTA's corners are typically 4 off


class Row(NamedTuple):
    values: list[float]  # a box's centre and sides, or three or more x, y pairs
    score: float = math.nan
    track: int | None = None
    keypoints: Sequence[float] = ()  # the numbers after the box


class RowLayout(NamedTuple):
    """What the lines of a dataset hold after the class."""

    keypoints: int | None  # how many fields follow each box; with None, a long line is an outline
    tracked: bool  # each ends in a track id
    marked: bool = True  # each keypoint has a mark after its x and y
    id_first: bool = False  # a track id comes before the box, as FairMOT and JDE write it


def fields_of(line: str) -> list[str]:
    line = line.partition("#")[0]
    if "," not in line and ";" not in line:
        return line.split()
    if len(fields := _FIELD.findall(line)) >= 5:  # any comma inside one is a decimal comma
        return [field.strip(",").replace(",", ".") for field in fields if field != ","]
    return _FIELD.findall(line.replace(",", " "))


def is_row(line: str) -> bool:
    fields = fields_of(line)
    if len(fields) < 5 or count_numbers(fields) < len(fields):
        return False
    fields = fields[:1] + fields[2:] if has_id_first(fields) else fields
    has_more = len(fields) == 6 or (len(fields) > 6 and fields[-1].isdecimal())
    label, *values = map(float, fields[:-1] if has_more else fields)
    return label.is_integer() and all(-1 <= value <= MOST_FRACTION for value in values)


def has_id_first(fields: list[str]) -> bool:
    """Whether a line could be a class, a track id and a box."""
    if len(fields) != 6 or count_numbers(fields) < 6:
        return False
    track, *box = map(float, fields[1:])
    return track.is_integer() and -1 <= track < 2**53 and max(box) <= MOST_FRACTION


def is_in_pixels(fields: list[str]) -> bool:
    """Whether a line is a class and a shape that was never divided by its image's size."""
    if len(fields) < 5 or count_numbers(fields) < len(fields):
        return False
    return fields[0].isdecimal() and min(float(fields[3]), float(fields[4])) > MOST_FRACTION


def parse_row(fields: list[str], layout: RowLayout) -> Row:
    if len(fields) < 5:
        raise RecordError(f"it has {len(fields)} fields, and a box needs 5")
    if layout.id_first and has_id_first(fields):
        return Row(
            numbers(fields[2:]), track=int(float(fields[1])) if float(fields[1]) >= 0 else None
        )
    if len(fields) == 5:
        return Row(numbers(fields[1:]))
    end, track = 5 + (layout.keypoints or 0), None
    is_long = layout.keypoints is None and len(fields) > 6
    if is_long and len(fields) % 10 == 0 and all(map(str.isdecimal, fields[::5])):
        raise RecordError("it holds several boxes, with no line end between them")
    if len(fields) > end and _is_id(fields[-1]) and (layout.tracked or not is_long):
        fields, track = fields[:-1], int(fields[-1])
    if layout.keypoints is None and len(fields) > 6:
        end = len(fields) - 1 + len(fields) % 2
        values = fields[1:end]
    elif end <= len(fields) <= end + 1:
        values = fields[1:5]
    else:
        raise RecordError(f"it has {len(fields)} fields, and a box with its keypoints has {end}")
    score = number(fields[end]) if fields[end:] else math.nan  # saved predictions end in one
    if score > 1 or score < 0:
        raise RecordError(f"its last number, {score:g}, is neither a score nor half of a point")
    return Row(numbers(values), score, track, numbers(fields[5:end]) if layout.keypoints else ())


def layout_of(lines: list[list[str]]) -> RowLayout:
    """Infer the layout from the fields of lines that are longer than a box, without `kpt_shape`.

    Coordinates are under 2, so a number of 2 or more is a keypoint's mark or a track id.
    """
    # A whole number in second place is a track id, as no dataset has all its centres on an edge.
    # But ids at the end of every line take precedence.
    is_id_last = all(_is_id(fields[-1]) for fields in lines)
    if lines and 10 * sum(map(has_id_first, lines)) >= 9 * len(lines) and not is_id_last:
        return RowLayout(None, False, id_first=True)
    lengths = set(map(len, lines))
    for spare in range(3) if len(lengths) == 1 else ():  # for a score and a track id
        count = min(lengths) - 5 - spare
        marks = {float(mark) for fields in lines for mark in fields[7 : 5 + count : 3]}
        if count % 3 == 0 and 2 in marks and marks <= {0, 1, 2}:
            return RowLayout(count, False)
    ids = [int(fields[-1]) for fields in lines if _is_id(fields[-1])]
    is_scored_box = lengths == {7} and len(lines) > 1  # or triangles that all end on an edge
    return RowLayout(None, 0 < len(ids) == len(lines) and (max(ids) > 1 or is_scored_box))


def keypoints_of(values: Sequence[float], marked: bool, size: tuple[int, int]) -> Floats:
    """(K, 3) keypoints in pixels.

    If the line has no marks, a negative coordinate means unlabelled.
    """
    points = np.reshape(values, (-1, 2 + marked))
    marks = points[:, 2] if marked else np.where((points < 0).any(axis=1), 0, Mark.VISIBLE)
    return np.column_stack([points[:, :2] * size, marks])


def are_rotated_boxes(corners: Floats) -> bool:
    """Whether a set's rings (N, 4, 2), in pixels, are rectangles of which some are turned."""
    tilts = np.abs((rectangles.measure(corners)[1] + 45) % 90 - 45)
    return bool(np.median(rectangles.skews(corners)) <= _MAX_SKEW and tilts.max() > 0.5)


def end_in_angles(lines: list[list[str]], total: int) -> bool:
    """Whether the lines seem to end in an angle.

    That is so if most of `total` lines have six numbers, and some of the sixth are no score or id.
    """
    sixths = [fields[5] for fields in lines if len(fields) == 6]
    odd = [
        field
        for field in sixths
        if not _is_id(field) and field != "-1" and not 0 <= float(field) <= 1
    ]
    return 2 * len(sixths) > total and 10 * len(odd) > len(sixths)


def may_be_poses(lines: list[list[str]]) -> bool:
    """Whether lines of numbers fit a box with keypoints as well as they fit an outline."""
    boxes = [numbers(fields[1:5]) for fields in lines]
    is_uniform = len(lines) > 1 and len(set(map(len, lines))) == 1 and len(lines[0]) > 9
    return is_uniform and all(
        0 < w <= 2 * min(x, 1 - x) + 0.1 and 0 < h <= 2 * min(y, 1 - y) + 0.1
        for x, y, w, h in boxes
    )


def _is_id(field: str) -> bool:
    return field.isdecimal() and len(field) < 19

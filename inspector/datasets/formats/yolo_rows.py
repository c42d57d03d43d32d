"""What the numbers on a YOLO line mean: an outline, or a box with keypoints, score and track id."""

from __future__ import annotations

import math
import re
from collections import Counter
from itertools import product
from typing import NamedTuple

import numpy as np

from inspector.core.arrays import Floats
from inspector.datasets.builder import RecordError
from inspector.datasets.lines import count_numbers
from inspector.datasets.reading import number, numbers

_FIELD = re.compile(r"[^\s;]+")
_USUAL = 0.8  # the share of lines that must have one length, as an outline's length varies
_FEWEST = 5  # lines; of fewer, an outline or two may look like a pose by chance
_SLACK = 0.05  # as a share of an image's or a box's side


class Row(NamedTuple):
    values: list[float]  # a box's centre and sides, or three or more x, y pairs
    score: float = math.nan
    is_tracked: bool = False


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
    label, *values = map(float, fields[:-1] if fields[5:] and fields[-1].isdecimal() else fields)
    return label.is_integer() and all(-1 < value <= 2 for value in values)


def parse_row(fields: list[str], keypoints: int | None) -> Row:
    """`keypoints` counts the fields to pass over after a box. With None, more make an outline."""
    if len(fields) < 5:
        raise RecordError(f"it has {len(fields)} fields, and a box needs 5")
    if len(fields) == 5:
        return Row(numbers(fields[1:]))
    if keypoints is None and len(fields) > 6:
        if len(fields) % 10 == 0 and all(map(str.isdecimal, fields[::5])):
            raise RecordError("it holds several boxes, with no line end between them")
        end, is_tracked = len(fields) - 1 + len(fields) % 2, False
        values, rest = fields[1:end], fields[end:]
    else:
        end = 5 + (keypoints or 0)
        is_tracked = len(fields) > end and fields[-1].isdecimal()
        values, rest = fields[1:5], fields[end : len(fields) - is_tracked]
        if len(fields) < end or len(rest) > 1:
            raise RecordError(
                f"it has {len(fields)} fields, and a box with its keypoints has {end}"
            )
    score = number(rest[0]) if rest else math.nan  # saved predictions end in one
    if score > 1 or score < 0:
        raise RecordError(f"its last number, {score:g}, is neither a score nor half of a point")
    return Row(numbers(values), score, is_tracked)


def keypoint_fields(lines: list[list[str]]) -> int | None:
    """The `keypoints` for `parse_row`, from the fields of some lines of a set that does not say."""
    length, count = max(Counter(map(len, lines)).items(), key=lambda pair: pair[1], default=(0, 0))
    usual = [fields for fields in lines if len(fields) == length == count_numbers(fields)]
    if length < 7 or not usual or count < _USUAL * len(lines):
        return None
    values = np.array([numbers(fields[1:]) for fields in usual]).clip(-9, 9)
    if len(usual) < _FEWEST and values.max() < 2:  # no coordinate is 2, as a mark or an id may be
        return None
    ends_whole = all(fields[-1].isdecimal() for fields in usual)
    if length == 7:  # a score and a track id, or a triangle
        return 0 if ends_whole else None
    for spare, each in product(range(2 + ends_whole), (3, 2)):
        fields = length - 5 - spare
        if fields >= 3 and not fields % each:
            poses = [_is_pose(row[: 4 + fields], each) for row in values]
            if 2 * sum(poses) > len(poses):
                return fields
    return None


def _is_pose(values: Floats, each: int) -> bool:
    """Whether these are a box and its keypoints, of `each` numbers, rather than an outline."""
    centre, sides, points = values[:2], values[2:4], values[4:].reshape(-1, each)
    if (sides <= 0).any() or (np.abs(centre - 0.5) + sides / 2 > 0.5 + _SLACK).any():
        return False
    if each == 3 and np.isin(points[:, 2], (0, 1, 2)).all():  # marks of visibility
        return True
    offsets = (points[(points[:, :2] > 0).any(axis=1), :2] - centre) / sides  # 0, 0 is unseen
    low, high = offsets.min(axis=0, initial=1), offsets.max(axis=0, initial=-1)
    # Keypoints fill their box and lie around its centre. An outline's first vertex is on its rim.
    is_inside = (np.abs(offsets) <= 0.5 + _SLACK).all()
    return bool(is_inside and (np.minimum(-low, high) > _SLACK).all())

"""Helpers for the formats that hold one record a line."""

from __future__ import annotations

import re
from collections.abc import Callable

from inspector.core.images import IMAGE_SUFFIXES
from inspector.datasets.reading import is_number, numbered_lines

IMAGE_END = rf"(?i:{'|'.join(map(re.escape, IMAGE_SUFFIXES))})"

_PATH_END = re.compile(rf"""({IMAGE_END})["']?(?:[\s,;|]+["']?|$)""")


def first_lines(head: str) -> list[str]:
    """Enough lines to tell a format by."""
    return [line for _, line in numbered_lines(head[:16_000])[:12] if not line.startswith("#")]


def mostly(head: str, fits: Callable[[str], object]) -> bool:
    """Whether at least half of the first lines fit, so that a bad one does not hide the format."""
    lines = first_lines(head)
    return 0 < len(lines) <= 2 * sum(bool(fits(line)) for line in lines)


def image_paths(line: str) -> list[str]:
    """The image paths that make up a line, or none. They end at a suffix, so may hold spaces."""
    *pieces, rest = _PATH_END.split(line.lstrip("\"'"))
    return [] if rest else [stem + end for stem, end in zip(pieces[::2], pieces[1::2], strict=True)]


def count_numbers(fields: list[str]) -> int:
    """How many fields at the start are numbers."""
    return next((index for index, field in enumerate(fields) if not is_number(field)), len(fields))

"""Helpers for the formats that hold one record a line."""

from __future__ import annotations

import re
from collections.abc import Callable

from inspector.datasets.errors import RecordError
from inspector.datasets.read.reading import Reading, is_number, numbered_lines, numbers, quoted
from inspector.structures.images import IMAGE_SUFFIXES

IMAGE_END = rf"(?i:{'|'.join(map(re.escape, IMAGE_SUFFIXES))})"
SEPARATOR = r"""["']?[\s,;|:#]++["']?"""

_PATH_END = re.compile(rf"""({IMAGE_END})(?:{SEPARATOR}|["']?$)""")
_BLANKS = str.maketrans(',;"', "   ")
_DECIMAL_COMMA = re.compile(r"(?<=\d),(?=\d+(?:[\s;]|$))")
_FIRST_SEPARATOR = re.compile(r"[,;\t]")
_QUOTED_CELL = re.compile(r'"[^"]*+(?:""[^"]*+)++"')  # how a spreadsheet saves text with a quote


def first_lines(head: str) -> list[str]:
    """The first few lines that are not comments, which are enough to tell a format."""
    return [line for _, line in numbered_lines(head[:16_000])[:12] if not line.startswith("#")]


def mostly(head: str, fits: Callable[[str], object]) -> bool:
    """Whether at least half of the first lines fit, so that a bad one does not hide the format."""
    lines = first_lines(head)
    return 0 < len(lines) <= 2 * sum(bool(fits(line)) for line in lines)


def image_paths(line: str) -> list[str]:
    """The image paths in a line, or [] if the line holds anything else. A path may hold spaces."""
    *pieces, rest = _PATH_END.split(line.lstrip("\"'"))
    return [] if rest else [stem + end for stem, end in zip(pieces[::2], pieces[1::2], strict=True)]


def cells_of(line: str) -> list[str]:
    """Split a line at commas, semicolons and spaces, dropping quotes. It must hold no free text."""
    return line.translate(_BLANKS).split()


def unquoted(cell: str) -> str:
    """Undo the quoting that a spreadsheet adds to a cell that holds a quotation mark."""
    return cell[1:-1].replace('""', '"') if _QUOTED_CELL.fullmatch(cell) else cell


def count_numbers(fields: list[str]) -> int:
    """How many fields at the start are numbers."""
    return next((index for index, field in enumerate(fields) if not is_number(field)), len(fields))


def split_name(line: str) -> tuple[str, list[float]]:
    """Split a line into the name at its start, which may hold spaces, and the numbers after it."""
    has_decimal_commas = len(line.replace(";", " ").split()) >= 5 and ", " not in line
    cells = cells_of(_DECIMAL_COMMA.sub(".", line) if has_decimal_commas else line)
    count = min(count_numbers(cells[::-1]), len(cells) - 1)
    return " ".join(cells[: len(cells) - count]), numbers(cells[len(cells) - count :])


def separator_of(line: str) -> str:
    """The separator of a line: a comma, or the semicolon or tab that a spreadsheet put in its
    place.
    """
    return match[0] if (match := _FIRST_SEPARATOR.search(line)) else ","


def may_have_ids(head: str) -> bool:
    """Whether the lines may start with an id, as in the `textlist` format.

    An id followed by x, y pairs makes an odd count of numbers before the text.
    """
    rows = [line.rstrip(";").split(";") for line in first_lines(head) if separator_of(line) == ";"]
    counts = [count for fields in rows if (count := count_numbers(fields)) < len(fields)]
    return bool(rows) and 2 * sum(count > 0 and not count % 2 for count in counts) <= len(counts)


def is_image_list(head: str) -> bool:
    return mostly(head, lambda line: len(image_paths(line)) == 1)


def split_outline(fields: list[str], separator: str) -> tuple[list[float], str]:
    """Split fields into the x, y pairs at the start and the text after them, which may be a
    number.
    """
    count = count_numbers(fields)
    if not count:
        raise RecordError("it holds no coordinates")
    if count_numbers(fields[count + 1 : -1]) >= 2:
        raise RecordError(f"{quoted(fields[count])} is not a number")
    if count % 2 and any(fields[count:]):
        raise RecordError(f"its {count} coordinates do not make x, y pairs", "bad-polygon")
    count -= count % 2
    return numbers(fields[:count]), separator.join(fields[count:]).strip()


def add_text(
    reading: Reading,
    image: int,
    ring: list[float],
    text: str,
    place: int | str,
    *,
    unreadable: bool = False,
    **attributes: str | None,
) -> None:
    """Add a region of text. An unreadable one, usually written `###`, is added as a crowd."""
    text = unquoted(text)
    known = {name: value for name, value in attributes.items() if value}
    crowd = unreadable or text.rstrip(",;") == "###"
    reading.add_object(
        image, "text", rings=[ring], crowd=crowd, text=text, place=place, attributes=known
    )

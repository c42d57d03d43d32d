"""Small pieces of English for messages."""

import re
from collections.abc import Mapping, Sequence
from typing import Any


def counted(count: int, noun: str) -> str:
    """A count with its noun, as in "1 box" and "1,200 boxes"."""
    ending = "" if count == 1 else "es" if noun.endswith(("s", "x", "tch")) else "s"
    return f"{count:,} {noun}{ending}"


def listed(items: Sequence[str]) -> str:
    """Items in a sentence, as in "a, b and c"."""
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def tallied(counts: Mapping[Any, int]) -> str:
    """Counts in a sentence, as in "3 found, 1 missed". A count of 0 is left out."""
    return ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)


def shortened(text: str, most: int) -> str:
    """A text cut to `most` characters, the last of which is an ellipsis if any were cut."""
    return text if len(text) <= most else text[: most - 1] + "…"


def with_short_names(text: str) -> str:
    """A text whose files have lost their folders and, if long, the middle of their names."""
    text = re.sub(r"""[^\s'"(]*[/\\](?=[^\s/\\]+\.\w{2,5}\b(?![/\\]))""", "", text)
    return re.sub(r"(?<![\w.-])([\w.-]{16})[\w.-]{8,}([\w.-]{10})(?![\w-])", r"\1…\2", text)

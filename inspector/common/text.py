"""Small pieces of English for messages."""

from collections.abc import Sequence


def counted(count: int, noun: str) -> str:
    """As in "1 box" and "1,200 boxes"."""
    ending = "" if count == 1 else "es" if noun.endswith(("s", "x", "tch")) else "s"
    return f"{count:,} {noun}{ending}"


def listed(items: Sequence[str]) -> str:
    """As in "a, b and c"."""
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))

"""HTML in which every string is text, unless it was made here."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from html import escape
from typing import TypeAlias

import pandas as pd

_VOID = {"img", "meta"}


class Html(str):
    """Markup, which `tag` does not escape again."""


Content: TypeAlias = str | Iterable["Content"]


def tag(name: str, /, *content: Content, **attributes: str) -> Html:
    """An element. In an attribute's name, "_" stands for "-", and is dropped at the end."""
    written = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{escape(value)}"'
        for key, value in attributes.items()
    )
    inner = "" if name in _VOID else f"{_joined(content)}</{name}>"
    return Html(f"<{name}{written}>{inner}")


def with_code(text: str) -> list[str]:
    """Our own prose, with what stands between backticks set as code."""
    return [tag("code", part) if at % 2 else part for at, part in enumerate(text.split("`"))]


def table(cells: pd.DataFrame, bars: Sequence[float] | None = None) -> Html:
    """A table of text. `bars` adds a last column of lengths, in proportion to the longest."""
    longest = max(bars or [0]) or 1

    def row(number: int, values: Iterable[str]) -> Html:
        ends = [] if bars is None else [tag("td", bar(bars[number] / longest), class_="bars")]
        return tag("tr", (tag("td", value) for value in values), ends)

    head = tag("tr", (tag("th", name) for name in cells.columns), [] if bars is None else tag("th"))
    body = (row(number, values) for number, values in enumerate(cells.to_numpy()))
    return tag("div", tag("table", tag("thead", head), tag("tbody", body)), class_="scroll")


def bar(share: float, color: str = "var(--accent)") -> Html:
    return tag("span", class_="bar", style=f"width:{share:.2%};background:{color}")


def _joined(content: Content) -> str:
    if isinstance(content, str):
        return content if isinstance(content, Html) else escape(content)
    return "".join(map(_joined, content))

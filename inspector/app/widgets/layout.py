"""Rows, panes and pagers. All of them fit a window from 900 px up."""

from __future__ import annotations

import math
from typing import Any

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from inspector.app.state.view import Number

ROW_HEIGHT = 26  # a table row's height in px
SEVERITY_MARKS = {
    "error": ":red[:material/error:]",
    "warning": ":orange[:material/warning:]",
    "info": ":blue[:material/info:]",
}


def toolbar(wrap: bool = True, **options: Any) -> DeltaGenerator:
    """A container for a row of controls, which wraps in a narrow window."""
    return st.container(
        horizontal=True, vertical_alignment="center", gap="xsmall", wrap=wrap, **options
    )


def panes(width: int, side_last: bool = False) -> tuple[DeltaGenerator, DeltaGenerator]:
    """A side pane and the main one. The side is `width` px wide, or less in a narrow window."""
    with st.container(horizontal=True, wrap=False):
        main = st.container(gap="xsmall") if side_last else None
        side = st.container(width=width, gap="xsmall", key="side-pane")
        return side, main or st.container(gap="xsmall")


def table_size(rows: int, most: int) -> dict[str, Any]:
    """The options that make a table as tall as its `rows`, but no taller than `most` rows."""
    return {"row_height": ROW_HEIGHT, "height": ROW_HEIGHT * min(max(rows, 1), most) + 37}


def headline_place() -> DeltaGenerator:
    return st.container(key="headline", width="stretch")


def pager(page: Number, count: int, size: int) -> slice:
    """Show page buttons for `count` items at `size` per page, and return the slice in view."""
    pages = max(math.ceil(count / size), 1)
    number = min(page.value or 1, pages)
    key = f"{page.name}-{number}-of-{pages}"  # a new key resets the widget to `default`
    if pages > 1:
        st.pagination(
            pages,
            default=number,
            max_visible_pages=5,
            width=80 + 38 * min(pages, 5),  # without a width, it hides pages that would fit
            key=key,
            on_change=lambda: page.set(st.session_state[key]),
        )
    return slice((number - 1) * size, number * size)


def dot(color: str) -> str:
    return f':color[●]{{foreground="{color}"}}'

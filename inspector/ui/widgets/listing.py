"""A list to choose from, and the pages of pictures beside it."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from inspector.ui.state.session import Session
from inspector.ui.widgets.components import asset
from inspector.ui.widgets.inputs import Option, bound


def choose(session: Session, **values: str | list[str]) -> None:
    """Set view options, which links keep, and go back to the first page of pictures."""
    listed = {name: [own] if isinstance(own, str) else own for name, own in values.items()}
    merged = session.extras | listed
    session.extras = {name: own for name, own in merged.items() if own and name != "sheet"}


def headline_place() -> DeltaGenerator:
    """Where the page's headline goes. It brings the style of all that this module draws."""
    st.html(f"<style>{asset('listing.css')}</style>")
    return st.container(key="headline", width="stretch")


def tabs(session: Session, name: str, titles: list[str]) -> str:
    """A row of views. What was picked in one does not carry over to the next."""
    title = Option(session, name, titles).value
    link = bound(name, title, lambda new: choose(session, pick=[], **{name: new}))
    st.segmented_control("View", titles, required=True, label_visibility="collapsed", **link)
    return title


def pager(session: Session, count: int, size: int) -> slice:
    """Which of `count` items are on the page in view."""
    pages, given = max(math.ceil(count / size), 1), session.extras.get("sheet", [""])[0]
    page = min(max(int(given), 1), pages) if given.isdecimal() and len(given) < 10 else 1

    key = f"sheet-{page}-of-{pages}"  # a new key makes the widget take its default

    def turn() -> None:
        session.extras = session.extras | {"sheet": [str(st.session_state[key])]}

    if pages > 1:
        width = 80 + 38 * min(pages, 5)  # left to itself in a row, it hides pages that would fit
        st.pagination(
            pages, default=page, max_visible_pages=5, width=width, key=key, on_change=turn
        )
    return slice((page - 1) * size, page * size)


def entry(label: str, count: int, key: str, chosen: bool, on_click: Callable[[], Any]) -> None:
    """A line of a list: Markdown at the left, and a count at the right."""
    st.button(
        f"{label} **{count:,}**",
        key=f"entry-{key}",
        type="secondary" if chosen else "tertiary",
        width="stretch",
        on_click=on_click,
    )


def entries(height: int) -> DeltaGenerator:
    """The container for `entry`, which scrolls beyond `height` pixels."""
    return st.container(key="entries", height=height, border=False, gap=None)


def dot(color: str) -> str:
    return f':color[●]{{foreground="{color}"}}'

"""The list of counts at a page's side, and the pages of crops that a chosen line shows."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import pandas as pd
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from inspector.app.state.view import Choice, Number, Phrases
from inspector.app.widgets.layout import pager, toolbar


def entries(height: int) -> DeltaGenerator:
    """The container for a list's lines, which scrolls beyond `height` px."""
    return st.container(key="entries", height=height, border=False, gap=None)


def choice_list(choice: Choice, lines: Mapping[str, tuple[str, int]], height: int) -> str:
    """List each value of `choice` with its Markdown title and count, and return the chosen one."""
    with entries(height):
        for value, (title, count) in lines.items():
            _line(title, count, value, value == choice.value, partial(choice.set, value))
    return choice.value


def pick_line(
    pick: Phrases, chosen: Sequence[str], title: str, count: int, key: str, *value: str
) -> None:
    """Show one line inside `entries` that sets `pick` to `value`. It is lit if that is `chosen`."""
    _line(title, count, key, value == tuple(chosen), partial(pick.set, value))


def page_of_cases(
    title: str, cases: pd.DataFrame, page: Number, size: int
) -> tuple[pd.DataFrame, DeltaGenerator]:
    """Show a Markdown heading with page buttons above the crops of `cases`, `size` on each page.

    Returns the cases on the page in view, and the heading's row, to which buttons can be added.
    """
    with (row := toolbar()):
        st.subheader(title, anchor=False, width="content")
        st.space("stretch")
        return cases.iloc[pager(page, len(cases), size)], row


def _line(title: str, count: int, key: str, chosen: bool, on_click: Callable[[], Any]) -> None:
    st.button(
        f"{title} **{count:,}**",
        key=f"entry-{key}",
        type="secondary" if chosen else "tertiary",
        width="stretch",
        on_click=on_click,
    )

"""Controls for the shared state, which any page may draw."""

from __future__ import annotations

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import streamlit as st

from inspector.ui.state.session import Session
from inspector.ui.widgets.text import file_name

MAX_NUMBER = 2**53 - 1
ROW_HEIGHT = 26  # px, of a table's row


def bound(key: str, value: Any, change: Callable[[Any], None]) -> dict[str, Any]:
    """Keywords for a widget that shows `value` and hands the user's new one to `change`.

    >>> st.toggle("Shuffle", **bound("shuffle", place.shuffle, set_shuffle))  # doctest: +SKIP
    """
    st.session_state[key] = value
    return {"key": key, "on_change": lambda: change(st.session_state[key])}


@dataclass(frozen=True)
class Option:
    """One of `values`, kept in the page's address under `name`. The first is the default."""

    session: Session
    name: str
    values: Sequence[str] = ("off", "on")

    @property
    def value(self) -> str:
        given = self.session.extras.get(self.name, [])
        return next((value for value in given if value in self.values), self.values[0])

    @property
    def on(self) -> bool:
        return self.value == "on"

    def set(self, value: str) -> None:
        self.session.extras = self.session.extras | {self.name: [value]}

    def buttons(self, label: str, **options: Any) -> str:
        options |= bound(f"option-{self.name}", self.value, self.set)
        st.segmented_control(
            label, self.values, required=True, label_visibility="collapsed", **options
        )
        return self.value

    def menu(self, label: str, width: int) -> str:
        link = bound(f"option-{self.name}", self.value, self.set)
        st.selectbox(label, self.values, label_visibility="collapsed", width=width, **link)
        return self.value

    def toggle(self, label: str, help: str) -> bool:
        link = bound(f"option-{self.name}", self.on, lambda on: self.set("on" if on else "off"))
        st.toggle(label, help=help, **link)
        return self.on


def toolbar(wrap: bool = True) -> Any:
    return st.container(horizontal=True, vertical_alignment="center", gap="xsmall", wrap=wrap)


def table_size(rows: int, most: int) -> dict[str, Any]:
    """Options for a table that is as tall as its rows, up to `most` of them."""
    return {"row_height": ROW_HEIGHT, "height": ROW_HEIGHT * min(max(rows, 1), most) + 37}


def place_input(session: Session, name: str, label: str, low: int = 0, **options: Any) -> None:
    """A number box for one field of `session.place`."""
    if abs(value := getattr(session.place, name)) > MAX_NUMBER:
        st.text(f"{label}: {value}")  # a browser would round it
        return
    link = bound(f"place-{name}", value, lambda new: setattr(session.place, name, new))
    st.number_input(label, min_value=min(low, value), step=1, **link, **options)


def image_picker(session: Session) -> None:
    """One row: previous, the image's number, next, a random one, and the file's name."""
    count, index = len(session.data), session.place.image
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall", wrap=False):
        step_button("Previous image", -1, session.step_image)
        number = bound("image-number", index, session.show_image)
        st.number_input("Image", 0, count - 1, label_visibility="collapsed", width=80, **number)
        step_button("Next image", 1, session.step_image)
        st.button(
            "",
            key="random-image",
            icon=":material/shuffle:",
            help="A random image",
            on_click=lambda: session.show_image(random.randrange(count)),
        )
        st.text(file_name(session.data.path(index)))


def step_button(help: str, steps: int, move: Callable[[int], None]) -> None:
    side = "left" if steps < 0 else "right"
    icon = f":material/chevron_{side}:"
    st.button("", key=f"step-{side}", icon=icon, help=help, on_click=move, args=(steps,))

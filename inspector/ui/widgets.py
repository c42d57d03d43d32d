"""Controls for the shared state, which any page may draw."""

from __future__ import annotations

import random
from collections.abc import Callable
from typing import Any

import streamlit as st

from inspector.ui.state import Session
from inspector.ui.text import file_name

MAX_NUMBER = 2**53 - 1


def bound(key: str, value: Any, change: Callable[[Any], None]) -> dict[str, Any]:
    """Keywords for a widget that shows `value` and hands the user's new one to `change`.

    >>> st.toggle("Shuffle", **bound("shuffle", place.shuffle, set_shuffle))  # doctest: +SKIP
    """
    st.session_state[key] = value
    return {"key": key, "on_change": lambda: change(st.session_state[key])}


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

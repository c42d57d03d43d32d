"""Sending the browser what a canvas will show after the next step, so that it need not wait."""

from __future__ import annotations

from typing import Any

import streamlit as st

from inspector.app.widgets.components import component
from inspector.app.widgets.payload import packed


def direction(key: str) -> int:
    """1 or −1: the way that the canvas of this key was last stepped, and so will be again."""
    return int(st.session_state.get(f"{key}-direction", 1))


def note_step(key: str, steps: int) -> None:
    st.session_state[f"{key}-direction"] = -1 if steps < 0 else 1


def placed(key: str, place: str) -> dict[str, str]:
    """The part of a canvas's data that names what it shows, so that no stale neighbour is used."""
    st.session_state[f"{key}-place"] = place
    return {"slot": key, "place": place}


def send_ahead(key: str, changes: dict[str, Any], buttons: tuple[str, str]) -> None:
    """`changes` turn the canvas's data into that one step further in its `direction`.

    Call it last on the page, which is then on its way while this is made. `buttons` are the CSS
    selectors of those that step back and on, as the arrow keys do.
    """
    data = {
        "slot": key,
        "from": st.session_state[f"{key}-place"],
        "steps": direction(key),
        "button": buttons[direction(key) > 0],
        "changes": changes,
    }
    component("ahead")(key="ahead", data=packed(data))

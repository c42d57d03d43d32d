"""Sends the browser the next picture in advance, so that an arrow key shows it at once."""

from __future__ import annotations

from typing import Any

import streamlit as st

from inspector.app.widgets.components import component
from inspector.app.widgets.payload import packed


def direction(key: str) -> int:
    """The direction, 1 or −1, in which the user last stepped this viewer or gallery."""
    return int(st.session_state.get(f"{key}-direction", 1))


def note_step(key: str, steps: int) -> None:
    st.session_state[f"{key}-direction"] = -1 if steps < 0 else 1


def placed(key: str, place: str) -> dict[str, str]:
    """Record what a viewer or gallery shows, and return that as fields for its data.

    The browser uses a picture that was sent ahead only if it was made for this `place`.
    """
    st.session_state[f"{key}-place"] = place
    return {"slot": key, "place": place}


def send_ahead(key: str, changes: dict[str, Any], buttons: tuple[str, str]) -> None:
    """Send the `changes` to a viewer's or gallery's data that its next step will bring.

    Call it last on the page, so that it delays nothing else. `buttons` are the CSS selectors of the
    Previous and Next buttons, which step as the arrow keys do.
    """
    data = {
        "slot": key,
        "from": st.session_state[f"{key}-place"],
        "steps": direction(key),
        "button": buttons[direction(key) > 0],
        "changes": changes,
    }
    component("ahead")(key="ahead", data=packed(data))

"""Parts of a page that can run again alone, so that a slider or a click is answered sooner."""

from __future__ import annotations

from collections.abc import Callable
from typing import Generic, Literal, NoReturn, TypeVar

import streamlit as st

from inspector.app.widgets.errors import boundary

T = TypeVar("T")
Name = Literal["picture", "details", "editor"]


class LivePart(Generic[T]):
    """A part of a page that is drawn at once, and can be drawn again alone by `redraw`.

    Any other input to it reruns the whole page. `result` is what `draw` last returned, or None if
    that raised an InspectorError.
    """

    def __init__(self, name: Name, draw: Callable[[], T]) -> None:
        self.result: T | None = None
        in_full_run = True

        @st.fragment(key=name)
        def fragment() -> None:
            asked = st.session_state.pop(f"redraw-{name}", False)
            if not (in_full_run or asked):
                st.rerun()
            self.result = None
            with st.container(gap="xsmall"), boundary():
                self.result = draw()

        fragment()
        in_full_run = False


def redraw(*names: Name) -> NoReturn:
    """Rerun only these parts, in this order. Call it from a callback."""
    st.session_state.update({f"redraw-{name}": True for name in names})
    st.rerun(list(names))

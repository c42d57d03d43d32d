"""While a slider is being dragged, only the picture and the editor run again.

The rest of the page, and its address, catch up in one full run once the slider rests.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NoReturn, TypeVar

import streamlit as st

from inspector.ui.errors import boundary

T = TypeVar("T")

_PARTS = ["picture", "editor"]


def live(part: str, draw: Callable[[], T]) -> T | None:
    """Draw one of the two parts. None if it ends in a message about the user's input."""
    in_full_run, result = True, None

    @st.fragment(key=part)
    def fragment() -> None:
        nonlocal result
        sliding = st.session_state.pop(f"sliding-{part}", False)
        if not in_full_run and not sliding:
            st.rerun()  # any other input to this part concerns the whole page
        with st.container(gap="xsmall"), boundary():
            result = draw()

    fragment()
    in_full_run = False
    return result


def follow_slider() -> NoReturn:
    """For a callback."""
    st.session_state.update({f"sliding-{part}": True for part in _PARTS})
    st.rerun(_PARTS)

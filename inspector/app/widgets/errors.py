"""Shows errors on the page as a sentence. Only the server's log gets a traceback."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

import streamlit as st

from inspector.app.widgets.terms import in_app_words
from inspector.app.widgets.text import literal
from inspector.common.errors import InspectorError


@contextmanager
def boundary() -> Iterator[None]:
    """Catch an InspectorError, show its message in place of the rest of the block, and go on."""
    try:
        yield
    except InspectorError as error:
        show_error(error)


def show_error(error: Exception) -> bool:
    """Show an error as a sentence. Returns True, which tells Streamlit that it was handled."""
    if isinstance(error, InspectorError):
        st.error(literal(in_app_words(error)), icon=":material/error:")
    else:
        st.error(
            f"Inspector failed here, through no fault of yours ({type(error).__name__})."
            " The terminal that runs it has the details.",
            icon=":material/bug_report:",
        )
    return True


def show_empty(advice: str) -> None:
    """Say that a result is empty. `advice` is Markdown that says what to change."""
    st.info(advice, icon=":material/search_off:")

"""Saving a decision and taking it back. Both are for callbacks, and redraw the whole app."""

from __future__ import annotations

from collections.abc import Callable

import streamlit as st
from msgspec.structs import replace

from inspector.app.state import opened
from inspector.app.state.session import Session
from inspector.app.widgets.text import literal
from inspector.common.errors import InspectorError
from inspector.datasets.editing.editor import Editor
from inspector.datasets.editing.edits import Edit

_OWN = "own-edits"  # this tab's, which its Undo takes back before another tab's


def save(session: Session, edit: Edit) -> None:
    if _change(session, lambda editor: editor.record(edit)):
        st.session_state.setdefault(_OWN, []).append(edit)
    st.rerun()


def undo(session: Session, edit: Edit | None) -> None:
    if edit and _change(session, lambda editor: editor.remove(edit)):
        own: list[Edit] = st.session_state.get(_OWN, [])
        if own[-1:] == [edit]:
            own.pop()
        st.toast(f"Undone: {literal(str(edit))}", duration=3)
    st.rerun()


def undoable(session: Session) -> Edit | None:
    edits = session.data.edited.edits if session.data.edited else ()
    own = (edit for edit in reversed(st.session_state.get(_OWN, ())) if edit in edits[::-1])
    return next(own, edits[-1] if edits else None)


def _change(session: Session, change: Callable[[Editor], None]) -> bool:
    try:
        file = session.source.edits or str(opened.edits_file(session.source))
        change(opened.editor(source := replace(session.source, edits=file)))
    except InspectorError as error:
        st.toast(f"Not saved: {literal(str(error))}", icon=":material/error:", duration="long")
        return False
    session.source = source
    return True

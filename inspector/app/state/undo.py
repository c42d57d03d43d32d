"""Saves edits of the labels, and provides one Undo and Redo for those and for the recipe.

Undo takes back this tab's changes, the latest first. When none is left, it goes on with the edits
that other tabs and earlier visits have saved. Call the functions that change something from
callbacks.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import streamlit as st
from msgspec.structs import replace

from inspector.app.state import caches, opened
from inspector.app.state.history import checksum
from inspector.app.state.session import Session
from inspector.app.widgets.text import literal
from inspector.common.errors import InspectorError
from inspector.datasets.editing.changes import Edited
from inspector.datasets.editing.editor import Editor
from inspector.datasets.editing.edits import Edit
from inspector.datasets.editing.targets import with_first_names


class Action(NamedTuple):
    title: str  # completes "Undo: …" or "Redo: …"
    run: Callable[[], None]


def next_undo(session: Session) -> Action | None:
    history, (edit, made_at) = session.history, _last_edit(session)
    if history.position and history.present.made_at > made_at:
        return Action(history.present.title, session.undo)
    return Action(str(edit), partial(undo_edit, session)) if edit else None


def next_redo(session: Session) -> Action | None:
    """The action that Redo would take: the oldest of the undone changes, or None."""
    revision, edits = session.history.undone, session.history.undone_edits
    if edits and not (revision and revision.made_at < edits[-1][1]):
        return Action(str(edits[-1][0]), partial(_redo_edit, session))
    return Action(revision.title, session.redo) if revision else None


def save_edit(session: Session, edit: Edit) -> None:
    edit = with_first_names(edit, session.data)
    if _change(session, "Not saved", lambda editor: editor.record(edit)):
        session.history.record_edit(edit)
    st.rerun()


def undo_edit(session: Session) -> None:
    edit, made_at = _last_edit(session)
    if edit:
        # Forget the edit even if it cannot be undone, or it would block Undo for all earlier
        # changes.
        session.history.edits_made_at.pop(checksum(edit), None)
        if _change(session, "Not undone", lambda editor: editor.remove(edit)):
            session.history.undone_edits.append((edit, made_at))
            st.toast(f"Undone: {literal(edit)}", duration=3)
    st.rerun()


def _redo_edit(session: Session) -> None:
    edit, made_at = session.history.undone_edits.pop()
    if _change(session, "Not redone", lambda editor: editor.record(edit)) and made_at:
        session.history.edits_made_at[checksum(edit)] = made_at


def _last_edit(session: Session) -> tuple[Edit | None, float]:
    """The edit that Undo would take back, and when this tab made it, or 0 if another did."""
    edited = session.data.edited if session.has_data else None
    if not edited or not edited.edits:
        return None, 0
    saved = _by_checksum(edited)
    for key, made_at in reversed(session.history.edits_made_at.items()):
        if key in saved:
            return saved[key], made_at
    return edited.edits[-1], 0


@caches.until_edited(2)
def _by_checksum(edited: Edited) -> dict[int, Edit]:
    return {checksum(edit): edit for edit in edited.edits}


def _change(session: Session, failure: str, change: Callable[[Editor], None]) -> bool:
    try:
        file = session.source.edits or str(opened.edits_file(session.source))
        change(opened.editor(source := replace(session.source, edits=file)))
    except InspectorError as error:
        st.toast(f"{failure}: {literal(error)}", icon=":material/error:", duration="long")
        return False
    session.source = source
    return True

"""The sidebar's count of the edits that only their file holds so far, with Undo."""

from __future__ import annotations

from pathlib import Path

import streamlit as st

from inspector.app.navigation import go_to
from inspector.app.review import saving
from inspector.app.state import opened
from inspector.app.state.session import Session
from inspector.app.widgets.layout import toolbar
from inspector.app.widgets.text import literal
from inspector.common.text import counted
from inspector.datasets.editing.changes import Edited

_MOST_LISTED = 15


def pending_edits(session: Session) -> None:
    if (edited := session.data.edited) is None:
        _offer_saved_edits(session)
        return
    if not (last := saving.undoable(session)):
        return
    with toolbar(wrap=False, key="pending"):
        title = counted(len(edited.edits), "pending edit")
        icon = ":material/warning:" if edited.stale else None
        menu = st.popover(
            title, icon=icon, type="tertiary", key="edits", on_change="rerun", width="stretch"
        )
        st.button(
            "",
            key="undo-edit",
            icon=":material/undo:",
            type="tertiary",
            help=f"Undo: {literal(str(last))}",
            on_click=saving.undo,
            args=(session, last),
        )
    if menu.open:
        with menu, st.container(width=520, gap="xsmall"):
            _listing(session, edited)


def _listing(session: Session, edited: Edited) -> None:
    st.caption(
        f"Saved in {literal(session.source.edits or '')}. The dataset's own files stay as they are:"
        " **Export** on the Browse page writes the result, and `--edits` applies it in a command."
    )
    if edited.stale:
        st.warning(f"{counted(len(edited.stale), 'edit')} no longer apply. Health lists them.")
    st.text("\n".join(str(edit) for edit in edited.edits[: -_MOST_LISTED - 1 : -1]))
    if (more := len(edited.edits) - _MOST_LISTED) > 0:
        st.caption(f"And {more:,} earlier ones.")
    st.button("Show before and after", on_click=go_to, args=("diff",))


def _offer_saved_edits(session: Session) -> None:
    """A link shows what it names, so edits that it does not name wait for a click."""

    def apply() -> None:
        session.source = opened.with_saved_edits(session.source)

    if file := opened.with_saved_edits(session.source).edits:
        about = f"{literal(Path(file).name)} holds edits of this dataset, which are not applied."
        st.button(
            "Apply the saved edits", key="apply-edits", size="small", help=about, on_click=apply
        )

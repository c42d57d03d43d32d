"""Shows in the sidebar the edits that are saved in their file but not yet exported."""

from __future__ import annotations

import streamlit as st

from inspector.app.navigation import go_to
from inspector.app.state.session import Session
from inspector.app.widgets.text import literal
from inspector.common.text import counted, listed
from inspector.datasets.editing.changes import Edited
from inspector.datasets.read.reading import some_of

_MAX_LISTED = 15


def pending_edits(session: Session) -> None:
    offer_saved_edits(session, "sidebar")
    if not (edited := session.data.edited) or not edited.edits:
        return
    title = counted(len(edited.edits), "pending edit")
    icon = ":material/warning:" if edited.stale else None
    with st.container(key="pending"):
        menu = st.popover(
            title, icon=icon, type="tertiary", key="edits", on_change="rerun", width="stretch"
        )
    if menu.open:
        with menu, st.container(width=520, gap="xsmall"):
            _listing(edited)


def _listing(edited: Edited) -> None:
    files = listed([literal(file) for file in edited.files])
    st.caption(
        f"Saved in {files}. The dataset's own files stay as they are: **Export** writes the result."
    )
    if note := _renumbering_note(edited):
        st.info(literal(note))
    if edited.stale:
        st.warning(f"{counted(len(edited.stale), 'edit')} no longer apply. Health lists them.")
    st.text("\n".join(str(edit) for edit in edited.edits[: -_MAX_LISTED - 1 : -1]))
    if (more := len(edited.edits) - _MAX_LISTED) > 0:
        st.caption(f"And {more:,} earlier ones.")
    st.button("Show before and after", on_click=go_to, args=("diff",))


def offer_saved_edits(session: Session, key: str) -> None:
    """Offer to apply the saved edits, if the tab was opened by a link that leaves them out."""
    if session.shows_unedited:
        st.button(
            "Apply the saved edits",
            key=f"saved-edits-{key}",
            size="small",
            help="This link shows the dataset without the edits that are saved for it.",
            on_click=setattr,
            args=(session, "shows_unedited", False),
        )


def _renumbering_note(edited: Edited) -> str:
    """Say which class numbers a merge has changed, or return "" if none has changed."""
    if not (names := edited.renumbered):
        return ""
    return (
        f"A merge has changed the numbers of {counted(len(names), 'class')}: {some_of(names)}."
        " A model that was trained before it has the old numbers."
    )

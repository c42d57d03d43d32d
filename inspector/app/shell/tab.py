"""The server's side of tab.js, which keeps the recipe's history in the browser over a reload."""

from __future__ import annotations

from uuid import uuid4

import streamlit as st

from inspector.app.state.history import History
from inspector.app.state.session import Session
from inspector.app.widgets.components import script


def keep_history(session: Session) -> None:
    state = st.session_state

    def restore() -> None:
        if (kept := state["tab-script"]["restore"]) and "history-restored" not in state:
            state["history-restored"] = True
            session.restore(History.from_json(kept))

    data = {
        "session": state.setdefault("session-id", uuid4().hex),
        "restored": "history-restored" in state,
        "history": session.history.to_json(),
    }
    mount = st.components.v2.component("inspector_tab", js=script("tab.js"))
    mount(key="tab-script", data=data, on_restore_change=restore)

"""The frame around every page."""

from __future__ import annotations

import streamlit as st

from inspector.app import export
from inspector.app.navigation import pages
from inspector.app.shell.sidebar import sidebar
from inspector.app.shell.tab import keep_history
from inspector.app.state.session import current
from inspector.app.widgets.components import asset
from inspector.app.widgets.errors import boundary, show_empty


def main() -> None:
    icon = asset("icon.svg")
    st.set_page_config("Inspector", icon, layout="wide", initial_sidebar_state=216)
    page = st.navigation(pages())
    st.logo(icon)
    st.html(f"<style>{asset('shell.css')}</style>")
    session = current()
    # Always there, so that a message does not shift the page and make its canvases start afresh.
    with st.container(key="notices"):
        with boundary():
            session.follow_address()
        with boundary():
            session.load()
        export.progress(session)
    keep_history(session)
    session.publish()
    with st.sidebar:
        sidebar(session, page.url_path)
    with boundary():
        if page.url_path not in ("", "audit") and not (session.has_data and len(session.data)):
            show_empty("There are no images to show. Open a dataset on the **Overview** page.")
        else:
            page.run()
    session.publish()

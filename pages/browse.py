"""The pictures: a gallery under filters, and one image up close."""

import streamlit as st

from inspector.app.browse import filters, gallery, viewer
from inspector.app.browse.view import BrowseView
from inspector.app.state.session import current
from inspector.app.widgets.errors import boundary


@st.fragment  # nothing here changes the sidebar, so a key or a click need not redraw it
def browse() -> None:
    view = BrowseView(current())
    with boundary():
        view.session.load()
        if view.mode.value == "image":
            viewer.close_up(view)
        else:
            bar = filters.filter_bar(view)
            gallery.results(view, bar)
    view.session.publish()


browse()

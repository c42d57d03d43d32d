"""The pictures: a gallery under filters, and one image up close."""

import streamlit as st

from inspector.ui.browse import filters, gallery, viewer
from inspector.ui.browse.state import Browsing
from inspector.ui.state.session import current
from inspector.ui.widgets.errors import boundary


@st.fragment  # nothing here changes the sidebar, so a key or a click need not redraw it
def browse() -> None:
    browsing = Browsing(current())
    with boundary():
        browsing.session.load()
        if browsing.in_viewer:
            viewer.close_up(browsing)
        else:
            bar = filters.filter_bar(browsing)
            gallery.results(browsing, bar)
    browsing.session.publish()


browse()
